"""Dense layers whose gradients XLA computes quickly on a CPU. They are the same gradients."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

VECTOR = 16  # numbers that a core multiplies at once

keep = jax.lax.optimization_barrier  # or XLA would rewrite these products as the slow ones


@jax.custom_vjp
def _affine(
    inputs: Float[Array, "row in"], weights: Float[Array, "in out"], bias: Float[Array, "out"]
) -> Float[Array, "row out"]:
    return inputs @ weights + bias


def _forward(inputs: Array, weights: Array, bias: Array) -> tuple[Array, tuple[Array, Array]]:
    return inputs @ weights + bias, (inputs, weights)


def _backward(kept: tuple[Array, Array], slopes: Array) -> tuple[Array, Array, Array]:
    """A product reads its first matrix slowly when that is transposed, and a sum its columns."""
    inputs, weights = kept
    is_narrowing = weights.shape[1] < len(weights) and len(weights) % VECTOR == 0
    by_weight = keep(slopes.T @ inputs).T if is_narrowing else inputs.T @ slopes
    return slopes @ weights.T, by_weight, keep(jnp.ones(len(slopes))) @ slopes


_affine.defvjp(_forward, _backward)


def _intercept(call: Callable, arguments: tuple, options: dict, context: Any) -> Any:
    layer = context.module
    if type(layer) is not nn.Dense or context.method_name != "__call__" or options:
        return call(*arguments, **options)
    return _affine(*arguments, *(layer.get_variable("params", x) for x in ("kernel", "bias")))


def quick_gradients() -> Any:
    """A context for the default networks, whose dense layers are plain ones on rows of floats."""
    return nn.intercept_methods(_intercept)
