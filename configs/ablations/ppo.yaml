# Plain PPO.
method: ppo
