"""Reading and replacing some rows of a batch, in the ways that are quick on a CPU."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from hybrid_jax.backend.kernels import kernel
from hybrid_jax.ppo.rollout import Episodes, take

RESTARTED_AT_ONCE = 1 / 16  # of the environments


def take_rows(tree: Any, index: Int[Array, "row"]) -> Any:
    """`take`, with each row copied as one run of numbers."""
    flat = jax.tree.map(lambda leaf: leaf.reshape(len(leaf), math.prod(leaf.shape[1:])), tree)
    taken = kernel(take)(flat, index)
    return jax.tree.map(lambda new, old: new.reshape(len(index), *old.shape[1:]), taken, tree)


def restart_ended(
    reset: Callable, episodes: Episodes, ended: Bool[Array, "env"], keys: Array
) -> Episodes:
    """Replaces each episode that ended with `reset(key)`, which is not computed for the others."""

    def restart_some(now: tuple[Array, Episodes]) -> tuple[Array, Episodes]:
        pending, episodes = now
        chosen, rows = jax.lax.top_k(pending, math.ceil(RESTARTED_AT_ONCE * len(ended)))
        fresh = jax.vmap(reset)(keys[rows])
        rows = jnp.where(chosen > 0, rows, len(ended))  # a row past the end is not written
        episodes = jax.tree.map(lambda old, new: old.at[rows].set(new), episodes, fresh)
        return pending.at[rows].set(0), episodes

    start = ended.astype(jnp.float32), episodes
    return jax.lax.while_loop(lambda now: now[0].any(), restart_some, start)[1]
