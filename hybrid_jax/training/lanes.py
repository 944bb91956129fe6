"""The lanes of a run. A lane is one seed at one point of the sweep."""

import itertools
from typing import Any

from hybrid_jax.config import Config
from hybrid_jax.errors import InputError


def sweep_points(config: Config) -> list[dict[str, float]]:
    sweep = config.sweep or {}
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]


def lanes_of(config: Config) -> list[dict[str, Any]]:
    seeds = range(config.seed, config.seed + config.seeds)
    return [point | {"seed": seed} for point in sweep_points(config) for seed in seeds]


def lane_of(config: Config, seed: int | None, point: int, run: Any) -> int:
    """The lane of a seed, by default the first, at a point of the sweep."""
    seeds, points = range(config.seed, config.seed + config.seeds), len(sweep_points(config))
    seed = config.seed if seed is None else seed
    if seed not in seeds or point not in range(points):
        raise InputError(f"{run} has seeds {seeds[0]} to {seeds[-1]} and points 0 to {points - 1}")
    return int(point) * config.seeds + seeds.index(seed)
