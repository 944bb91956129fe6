"""A whole run as one pure function."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from hybrid_envs.jax_settings import typed_key
from hybrid_jax.assembly import configure, with_fixed_guide
from hybrid_jax.config import SWEEPABLE, Config
from hybrid_jax.conflicts import refuse_unused
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import InputError, unknown
from hybrid_jax.training.program import Program
from hybrid_jax.training.schedule import traced_settings

HOST_SETTINGS = (
    *("seeds", "label", "eval_every", "checkpoint_seconds", "tensorboard", "backend", "repair"),
)


class Trained(struct.PyTreeNode):
    """What the function of `make_train` returns."""

    params: Any
    evaluation: dict[str, Array]  # means over the final evaluation's episodes
    metrics: dict[str, Array]  # by update: sums over finished episodes, and PPO's diagnostics


@entry_point
def make_train(
    config: Config | str | Path | None = None, **settings: Any
) -> Callable[..., Trained]:
    """A pure function that trains and evaluates one seed, for use inside your own JAX program.

    Args:
        config: a `Config` or a YAML file.
        **settings: as for `train`; they override `config`.

    Returns:
        `train_fn(key, **numbers)`, which can be jitted and vmapped. `numbers` replace continuous
        settings, such as `learning_rate`, and may be traced. It returns a `Trained`.

    Example:
        train_fn = make_train(env="MiniGrid-DoorKey-6x6-v0", steps=30_000)
        trained = jax.jit(jax.vmap(train_fn))(jax.random.split(jax.random.key(0), 8))
    """
    refuse_unused("make_train", settings, HOST_SETTINGS)
    config, parts = configure(config, settings)
    if config.start_from:
        raise InputError("make_train has no use for start_from; leave it out")
    if config.sweep:
        raise InputError("make_train takes no sweep; vmap its function over keyword numbers")
    guided = with_fixed_guide("make_train", config, parts)
    program = Program.of(config.replace(repair=False), guided, parts.network)
    pool, held_out = jax.jit(Program.pools)(program)
    defaults, updates = traced_settings(config), config.updates

    @entry_point
    def run(key: PRNGKeyArray, changed: dict[str, Any]) -> Trained:
        traced = defaults | {name: jnp.asarray(x, jnp.float32) for name, x in changed.items()}
        state, metrics = jax.lax.scan(
            lambda state, index: program.update(pool, traced, key, state, index),
            program.init(pool, key),
            jnp.arange(updates),
        )
        params = state.learning.params
        evaluation = program.evaluate(held_out, traced, key, params)
        return Trained(params, program.named_means(evaluation), program.named(metrics))

    def train_fn(key: PRNGKeyArray, **changed: Any) -> Trained:
        for name in changed.keys() - set(SWEEPABLE):
            raise unknown("continuous setting", name, SWEEPABLE)
        return run(typed_key(key), changed)

    return train_fn
