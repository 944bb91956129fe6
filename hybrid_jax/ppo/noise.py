"""The randomness of a rollout. One call draws all of it, since each call is slow to compile."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray, UInt32


class Noise(struct.PyTreeNode):
    """Two random words for each step of each environment, and any number of spare ones.

    A key's draws are hashes of it, so keys that differ in one bit are independent.
    """

    words: UInt32[Array, "... word"]

    @classmethod
    def draw(cls, key: PRNGKeyArray, shape: tuple[int, ...], spare: int = 0) -> "Noise":
        return cls(jax.random.bits(key, (*shape, 2 + spare), jnp.uint32))

    @property
    def uniform(self) -> Float[Array, "..."]:
        """In (0, 1). Picks a discrete action."""
        return ((self.words[..., 0] >> 9) + 0.5) / 2**23

    @property
    def step_key(self) -> UInt32[Array, "... 2"]:
        return self.words[..., :2]

    @property
    def reset_key(self) -> UInt32[Array, "... 2"]:
        return self.step_key ^ np.array([1, 0], np.uint32)

    @property
    def action_key(self) -> UInt32[Array, "... 2"]:
        """For a policy that is a distribution."""
        return self.step_key ^ np.array([2, 0], np.uint32)

    @property
    def spare(self) -> UInt32[Array, "... spare"]:
        return self.words[..., 2:]
