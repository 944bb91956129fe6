"""Keeping XLA from fusing a computation into everything that reads it."""

import jax

once = jax.lax.optimization_barrier  # or the value would be worked out again wherever it is used
