"""A whole run as one pure function."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from hybrid_jax.assembly import assemble, configure, task_for, with_trained_oracle
from hybrid_jax.budgets import with_budget
from hybrid_jax.config import SWEEPABLE, Config
from hybrid_jax.errors import InputError, unknown
from hybrid_jax.training.program import Program, numbers_of, updates_of


class Trained(struct.PyTreeNode):
    params: Any
    evaluation: dict[str, Array]  # means over the final evaluation's episodes
    metrics: dict[str, Array]  # by update: sums over finished episodes, and PPO's diagnostics


def make_train(
    config: Config | str | Path | None = None, **settings: Any
) -> Callable[..., Trained]:
    """`train_fn(key, **numbers)`, which trains one seed and can be jitted and vmapped.

    `numbers` replace continuous settings, such as `learning_rate`, and may be traced.
    """
    config, parts = configure(config, settings)
    if config.sweep:
        raise InputError("make_train takes no sweep; vmap its function over keyword numbers")
    config = with_budget(config)
    guided, _ = assemble(config, parts, task_for(config, parts))
    program = Program.of(config, parts, with_trained_oracle(config, guided)[0])
    pool, held_out = jax.jit(Program.pools)(program)
    defaults, updates = numbers_of(config), updates_of(config)

    def train_fn(key: PRNGKeyArray, **changed: Any) -> Trained:
        for name in changed.keys() - set(SWEEPABLE):
            raise unknown("continuous setting", name, SWEEPABLE)
        numbers = defaults | changed
        state, metrics = jax.lax.scan(
            lambda state, index: program.update(pool, numbers, key, state, index),
            program.init(pool, key),
            jnp.arange(updates),
        )
        params = state.learning.params
        evaluation = program.evaluate(held_out, numbers, key, params)
        return Trained(params, program.named(evaluation), program.named(metrics))

    return train_fn
