"""The IQM and its stratified bootstrap intervals (Agarwal et al., 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 2000

type Strata = Sequence[np.ndarray]  # for each task, its seeds' results along the last axis


class Estimate(NamedTuple):
    value: np.ndarray
    low: np.ndarray  # the 95% interval; NaN where a task has only one seed
    high: np.ndarray

    def __str__(self) -> str:
        return f"{self.value:.3f}" + (
            "" if np.isnan(self.low) else f" [{self.low:.3f}, {self.high:.3f}]"
        )


def iqm(*strata: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of the middle half of all results."""
    return stats.trim_mean(np.concatenate(strata, axis=axis), 0.25, axis=axis)


def estimate(first: Strata, second: Strata = ()) -> Estimate:
    """The IQM of `first`, less that of `second` if given. Seeds are resampled within each task."""

    def statistic(*strata: np.ndarray, axis: int = -1) -> np.ndarray:
        less = iqm(*strata[len(first) :], axis=axis) if second else 0
        return iqm(*strata[: len(first)], axis=axis) - less

    strata = [np.asarray(stratum, float) for stratum in (*first, *second)]
    value = statistic(*strata)
    if min(stratum.shape[-1] for stratum in strata) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    result = stats.bootstrap(
        strata, statistic, n_resamples=RESAMPLES, batch=200, axis=-1, method="percentile", rng=0
    )
    return Estimate(value, *result.confidence_interval)
