# The reference hybrid: the shipped guide, invariant shaping, both replan triggers.
env: MiniGrid-DoorKey-8x8-v0
seeds: 8
method: hybrid
shaping: invariant
oracle: events
period: 50
budget: 25
