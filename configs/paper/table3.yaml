# The hybrid row of the paper's Table 3; add --method ppo for its baseline.
# docs/results.md lists each deviation. Run it from the repository's root.
env: MiniGrid-DoorKey-6x6-v0
steps: 30_000
seeds: 3
guide: configs/paper/guide
shaping: off
period: 1000
budget: 0
embedding_size: 384
observation: symbolic
shared: false
envs: 1
rollout: 256
minibatches: 4
epochs: 4
learning_rate: 3e-4
anneal: false
gamma: 0.99
gae_lambda: 0.95
clip: 0.2
entropy: 0.01
value_weight: 1.0 # the paper's 0.5 weighs the squared error, and ours weighs half of it
max_grad_norm: 0.5
least_chance: 0
