"""A guided run on a gymnax task: MountainCar, where the flag is the only thing that pays."""

import jax.numpy as jnp

import hybrid_jax
from hybrid_envs import Caption, Checklist


def energy(state):
    """What it takes to climb to the flag is about 1."""
    return (state.velocity**2 / 2 + 0.0025 / 3 * (1 + jnp.sin(3 * state.position))) / 0.00166


subgoals = {
    "swing higher and higher": lambda state: Caption(energy(state) >= 1, 1 - energy(state)),
    "drive to the flag": lambda state: Caption(state.position >= 0.5, (0.5 - state.position) / 1.7),
}
captioner = Checklist("drive up the hill", subgoals, span=1)
result = hybrid_jax.train(env="MountainCar-v0", captioner=captioner, steps=200_000)
print(f"return: {result.summary['return'][0]:.0f}")
