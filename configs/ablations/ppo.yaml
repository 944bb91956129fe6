# Plain PPO.
method: ppo
# Plain PPO's tuned settings.
rollout: 32
epochs: 2
shared: false
gae_lambda: 0.95
entropy: 0.06
