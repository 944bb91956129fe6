"""How the continuous settings change as a run goes on."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from hybrid_jax.config import SWEEPABLE, UNSCHEDULED, Config
from hybrid_jax.guidance import warmup
from hybrid_jax.guidance.guided import ShapingSettings
from hybrid_jax.ppo.objective import Hyperparameters

LEAST_PATIENCE = 100_000  # steps

# Arguments of the compiled program, so they may differ by lane.
type TracedSettings = dict[str, Any]


def traced_settings(config: Config) -> TracedSettings:
    given = {name: getattr(config, name) for name in (*SWEEPABLE, "anneal")}
    given["horizon"] = config.first_horizon
    patience = max(config.patience * config.updates, LEAST_PATIENCE / config.batch)
    given["updates"] = config.updates
    given["impatience"] = (
        config.warms_up and config.patience > 0
    ) / patience  # its share per update
    counts = {"period": np.int32(config.period), "budget": np.int32(config.budget)}
    return {name: np.float32(value) for name, value in given.items()} | counts


def horizon_at(
    settings: TracedSettings, index: Any, trust: Array, record: warmup.Record | None
) -> Array:
    """h at update number `index`, where the scores have the weight `trust`.

    It follows the clock. With a `record` it is held back until the task is being won, unless the
    guide has been given up.
    """
    warmed = index / settings["updates"] / settings["warmup"]
    if record is not None:
        warmed = jnp.minimum(warmed, jnp.maximum(record.earned, 1 - trust))
    return warmup.horizon(settings["horizon"], warmed)


def at_update(
    settings: TracedSettings, index: Int[Array, ""], trust: Array, record: warmup.Record | None
) -> tuple[ShapingSettings, Hyperparameters]:
    """The settings of update number `index`, where the scores have the weight `trust`."""
    elapsed, gamma = index / settings["updates"], settings["gamma"]
    first_horizon, horizon = settings["horizon"], horizon_at(settings, index, trust, record)
    scale = trust * settings["scale"] + (1 - trust) * jnp.minimum(settings["scale"], 1)
    # As h rises, a critic left to find out that waiting now costs Φ would long prefer to wait.
    drift = warmup.standing_cost(gamma, horizon) - warmup.standing_cost(gamma, first_horizon)
    hyper = Hyperparameters(
        discount=horizon * gamma,
        learning_rate=settings["learning_rate"] * (1 - settings["anneal"] * elapsed),
        reward_unit=jnp.maximum(scale, 1),
        prior=-scale * drift,
        **{name: settings[name] for name in UNSCHEDULED},
    )
    shaping = ShapingSettings(gamma, horizon, scale, settings["period"], settings["budget"], trust)
    return shaping, hyper


def at_the_end(settings: TracedSettings) -> ShapingSettings:
    """The settings of evaluation and of agents, which have no warm-up."""
    rest = settings["scale"], settings["period"], settings["budget"]
    return ShapingSettings(settings["gamma"], np.float32(1), *rest)
