"""The IQM and its stratified bootstrap intervals (after Agarwal et al., 2021)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2000
# A method that wins on 70% of seeds has an IQM of 0.9, yet wins on all of 7 seeds in 8% of studies.
# No interval that is drawn from so few results can be wrong only 5% of the time.
FEWEST_SEEDS = 8

type ByTask = Sequence[ArrayLike]  # for each task, its seeds' results along the last axis


class Estimate(NamedTuple):
    """A statistic, such as an IQM or a difference of two, with its 95% interval."""

    value: np.ndarray
    low: np.ndarray  # NaN, like `high`, if a task has too few seeds for an interval
    high: np.ndarray

    def __format__(self, digits: str) -> str:
        value, low, high = (format(number, digits or ".3f") for number in self)
        return value if np.isnan(self.low) else f"{value} [{low}, {high}]"

    def __str__(self) -> str:
        return format(self)


def iqm(*tasks: np.ndarray) -> np.ndarray:
    """The mean of the middle half of all results. Each task weighs the same, whatever its seeds."""
    results = np.concatenate(tasks, axis=-1)
    count, seeds = results.shape[-1], np.array([task.shape[-1] for task in tasks])
    order = results.argsort(axis=-1)
    weights = np.repeat(count / (len(tasks) * seeds), seeds)[order]
    ends, cut = weights.cumsum(axis=-1), count // 4
    kept = np.clip(ends, cut, count - cut) - np.clip(ends - weights, cut, count - cut)
    return np.average(np.take_along_axis(results, order, axis=-1), axis=-1, weights=kept)


def estimate(first: ByTask, second: ByTask = ()) -> Estimate:
    """The IQM of `first`, less that of `second` if given, with a 95% interval.

    Seeds are resampled within each task. A plain percentile interval is too narrow for few seeds,
    so it is widened as Student's t widens a normal one.

    Example:
        >>> print(estimate([[0.0, 0.4, 0.6, 0.7]]))
        0.500
    """

    def statistic(*tasks: np.ndarray) -> np.ndarray:
        return iqm(*tasks[: len(first)]) - (iqm(*tasks[len(first) :]) if second else 0)

    return _with_interval(statistic, [*first, *second])


def _share_won(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Mann and Whitney's U over the number of pairs, along the last axis."""

    def one(x: np.ndarray, y: np.ndarray) -> float:
        beaten = sum(np.searchsorted(np.sort(y), x, side).mean() for side in ("left", "right"))
        return np.nan if np.isnan(x.sum() + y.sum()) else beaten / (2 * len(y))

    return np.vectorize(one, signature="(n),(m)->()")(first, second)


def chance_of_improvement(first: ByTask, second: ByTask) -> Estimate:
    """The chance that a seed of `first` beats one of `second`, as a mean over tasks.

    A tie counts as half. Only results on one task are compared, so tasks need no common scale.

    Example:
        >>> print(chance_of_improvement([[1, 3]], [[1, 2]]))
        0.625
    """

    def statistic(*tasks: np.ndarray) -> np.ndarray:
        pairs = zip(tasks[: len(first)], tasks[len(first) :], strict=True)
        return np.mean([_share_won(x, y) for x, y in pairs], axis=0)

    return _with_interval(statistic, [*first, *second])


def _with_interval(statistic: Callable[..., np.ndarray], results: ByTask) -> Estimate:
    tasks = [np.asarray(task, float) for task in results]
    value, seeds = statistic(*tasks), min(task.shape[-1] for task in tasks)
    if seeds < FEWEST_SEEDS or np.isnan(value).any():
        return Estimate(value, value * np.nan, value * np.nan)
    from scipy import stats  # takes longer to import than all the rest of a report

    result = stats.bootstrap(
        tasks,
        lambda *resampled, axis: statistic(*resampled),
        n_resamples=RESAMPLES,
        batch=200,
        axis=-1,
        confidence_level=1 - 2 * stats.norm.sf(stats.t.isf(0.025, seeds - 1)),
        method="percentile",
        rng=0,
    )
    return Estimate(value, *result.confidence_interval)
