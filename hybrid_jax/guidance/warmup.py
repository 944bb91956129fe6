"""How much the guide counts as a run goes on: the horizon warm-up, and giving a bad guide up."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

type Scalar = Float[Array, ""]


def horizon(start: Scalar, elapsed: Scalar) -> Scalar:
    """h, rising from `start` to 1 as `elapsed`, the share of the warm-up, goes from 0 to 1."""
    return 1 - (1 - start) * (1 - jnp.minimum(elapsed, 1))
