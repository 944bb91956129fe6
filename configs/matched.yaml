# navix's PPO settings, for comparing speed at equal work: 147 inputs, two 2×64 tanh networks.
env: MiniGrid-DoorKey-8x8-v0
method: ppo
steps: 1_000_000
observation: symbolic
hidden: [64, 64]
shared: false
envs: 16
rollout: 128
minibatches: 8
epochs: 1
learning_rate: 2.5e-4
anneal: true
gamma: 0.99
gae_lambda: 0.95
clip: 0.2
entropy: 0.01
value_weight: 0.5
max_grad_norm: 0.5
least_chance: 0
