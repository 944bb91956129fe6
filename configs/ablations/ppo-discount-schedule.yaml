# Plain PPO under the warm-up's discount schedule.
method: ppo
horizon: 0.8
# Plain PPO's tuned settings.
rollout: 32
epochs: 2
shared: false
gae_lambda: 0.95
entropy: 0.06
