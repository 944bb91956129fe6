"""Compiling many small operations as one CPU kernel. What they compute does not change.

XLA gives each reduction and gather a kernel of its own, which takes about 15 ms to compile. A call
that it is told is small becomes one function, in half the time. Such a call cannot hold a sort, a
scatter, a collective or a library routine, and it multiplies matrices slowly.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import xla_metadata_call
from jaxtyping import Array


def kernel(function: Callable) -> Callable:
    """`function` as one kernel. The program has to be compiled with `compiler_options`."""

    def call(*arguments: Any) -> Any:
        traced, shapes = jax.make_jaxpr(lambda: function(*arguments), return_shape=True)()

        # XLA aborts on an input that such a call does not read. So empty ones stay outside, and an
        # element of each of the others is handed back, whatever else is simplified away.
        def body(given: dict[int, Array]) -> tuple[list[Array], list[Array]]:
            inputs = [
                given[i] if x.size else jnp.zeros_like(x) for i, x in enumerate(traced.consts)
            ]
            read = [jax.lax.slice(x, [0] * x.ndim, [1] * x.ndim) for x in given.values()]
            return jax.core.eval_jaxpr(traced.jaxpr, inputs), read

        small = xla_metadata_call(body, xla_cpu_small_call=True, inlineable=False)
        results, _ = jax.lax.optimization_barrier(
            small({i: x for i, x in enumerate(traced.consts) if x.size})
        )
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return call


def in_turn(function: Callable) -> Callable:
    """`jax.vmap(function)` as a loop, which inside a kernel builds no arrays of indices."""
    return lambda *batches: jax.lax.map(lambda row: function(*row), batches)
