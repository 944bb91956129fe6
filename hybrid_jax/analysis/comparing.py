"""What a report says of each method on each task, before it is written in any format."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hybrid_jax.analysis.histories import Groups, History
from hybrid_jax.analysis.statistics import Estimate, chance_of_improvement, estimate

METRICS = ("success", "return")
NOTHING, NOT_MEASURED, NOT_REACHED = "–", "not measured", "not reached"

type Score = Callable[[History, str], float]  # one seed's result on a metric
type Seeds = Sequence[Sequence[History]]  # for each task, its seeds


class Result(NamedTuple):
    estimate: Estimate
    results: list[float]  # of the seeds that it was made from


@dataclasses.dataclass(frozen=True)
class Line:
    """One method on one task, or on all its tasks. Text stands where there is no number."""

    method: str
    task: str
    seeds: Seeds
    own: dict[str, Result | str]  # by metric
    time_to_solve: float | str  # the median, in steps or episodes; "" for several tasks
    by_seed: list[tuple[int, float]]  # in the task's measure; empty for several tasks


@dataclasses.dataclass(frozen=True)
class Difference:
    """One method less the first, on one task or on all that they share."""

    method: str
    task: str
    by_metric: dict[str, Result | str]
    improvement: Estimate | str  # the chance that a seed has a higher return than one of the first


def _scores(score: Score, metric: str, seeds: Seeds) -> list[list[float]]:
    return [[score(history, metric) for history in task] for task in seeds]


def _result(score: Score, metric: str, seeds: Seeds, less: Seeds = ()) -> Result | str:
    """The IQM of a metric, or the difference of two."""
    if metric == "success" and any(h.measure != metric for task in (*seeds, *less) for h in task):
        return NOTHING
    first, second = _scores(score, metric, seeds), _scores(score, metric, less)
    results = [result for task in (*first, *second) for result in task]
    if np.isnan(results).any():
        return NOT_MEASURED
    if metric == "return" and len(seeds) > 1 and not 0 <= min(results) <= max(results) <= 1:
        return NOTHING  # these tasks' returns have no common scale
    return Result(estimate(first, second), results)


def _titled(by_task: dict[str, list[History]]) -> list[tuple[str, list[str]]]:
    """A title and its tasks for each row: every task alone, then all those with a success."""
    rows = [(task, [task]) for task in by_task]
    judged = [task for task, seeds in by_task.items() if seeds[0].measure == "success"]
    if len(judged) > 1:
        which = "" if len(judged) == len(by_task) else " with a success"
        rows.append((f"all {len(judged)} tasks{which}", judged))
    return rows


def _time_to(seeds: Sequence[History], threshold: float) -> float | str:
    if not all(history.has_evaluation_curve and history.is_whole for history in seeds):
        return NOT_MEASURED
    median = np.median([history.steps_to(threshold) for history in seeds])
    return NOT_REACHED if np.isinf(median) else float(median)


def lines(groups: Groups, score: Score, measure: str, threshold: float | None) -> Iterator[Line]:
    """`threshold` is what counts as solved on the tasks that are judged by `measure`."""
    for method, by_task in groups.items():
        for title, tasks in _titled(by_task):
            seeds = [by_task[task] for task in tasks]
            own = {metric: _result(score, metric, seeds) for metric in METRICS}
            if len(tasks) > 1:
                yield Line(method, title, seeds, own, "", [])
                continue
            has_threshold = threshold is not None and seeds[0][0].measure == measure
            time = _time_to(seeds[0], threshold or 0) if has_threshold else NOTHING
            by_seed = [(history.seed, score(history, history.measure)) for history in seeds[0]]
            yield Line(method, title, seeds, own, time, by_seed)


def differences(groups: Groups, score: Score) -> Iterator[Difference]:
    (_, base_by_task), *others = groups.items()
    for method, by_task in others:
        shared = {task: seeds for task, seeds in by_task.items() if task in base_by_task}
        for title, tasks in _titled(shared):
            seeds, less = ([side[task] for task in tasks] for side in (by_task, base_by_task))
            by_metric = {metric: _result(score, metric, seeds, less) for metric in METRICS}
            chance = chance_of_improvement(*(_scores(score, "return", x) for x in (seeds, less)))
            yield Difference(
                method, title, by_metric, NOT_MEASURED if np.isnan(chance.value) else chance
            )
