"""The lanes of a run. A lane is one seed at one point of the sweep."""

import itertools
from typing import Any

from hybrid_jax.config import Config


def sweep_points(config: Config) -> list[dict[str, float]]:
    sweep = config.sweep or {}
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]


def lanes_of(config: Config) -> list[dict[str, Any]]:
    seeds = range(config.seed, config.seed + config.seeds)
    return [point | {"seed": seed} for point in sweep_points(config) for seed in seeds]
