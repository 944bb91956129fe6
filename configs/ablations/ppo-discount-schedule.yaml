# Plain PPO under the warm-up's discount schedule.
method: ppo
horizon: 0.8
