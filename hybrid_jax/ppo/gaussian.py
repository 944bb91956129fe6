"""The default policy for continuous actions."""

import math

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Gaussian(struct.PyTreeNode):
    """Independent normal numbers, with distrax's methods. Both arrays have a row for each action.

    So a batch can be split into rows, which draw the same actions however they are grouped.
    """

    mean: Float[Array, "..."]
    log_deviation: Float[Array, "..."]

    def sample(self, seed: PRNGKeyArray) -> Array:
        return self.mean + jnp.exp(self.log_deviation) * jax.random.normal(seed, self.mean.shape)

    def mode(self) -> Array:
        return self.mean

    def log_prob(self, action: Array) -> Array:
        standardised = (action - self.mean) * jnp.exp(-self.log_deviation)
        return -0.5 * jnp.square(standardised) - self.log_deviation - LOG_ROOT_TWO_PI

    def entropy(self) -> Array:
        return 0.5 + LOG_ROOT_TWO_PI + self.log_deviation
