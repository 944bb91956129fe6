"""Each seed's results in a set of runs, with the names of its method and its task."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_jax.analysis.identity import read_identities, tell_apart
from hybrid_jax.analysis.naming import Traits, name_methods
from hybrid_jax.errors import InputError
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.metrics import Row, read_rows

LOST_ROWS = "history is incomplete"  # in the warning that a run stores when it finds rows missing


@dataclasses.dataclass(frozen=True)
class History:
    """One seed of one method on one task."""

    method: str
    task: str
    seed: int
    rows: list[Row]
    traits: Traits = dataclasses.field(default_factory=dict)  # of the method
    is_whole: bool = True  # False if the run has lost rows of metrics

    @property
    def measure(self) -> str:
        """What the task is judged by: "success" if it has one, or else "return"."""
        return "return" if self.rows[-1].get("eval_success") is None else "success"

    @property
    def has_evaluation_curve(self) -> bool:
        return len(self.curve("return", evaluated=True)[0]) > 1

    def final(self, metric: str) -> float:
        """The metric's mean in the final evaluation."""
        return self.rows[-1][f"eval_{metric}"]

    def last_quarter(self, metric: str) -> float:
        """The mean over the last 25% of training episodes, to the nearest stretch of metrics."""
        ended = [row for row in reversed(self.rows) if row["episodes"]]
        if not ended or not self.is_whole:
            return np.nan
        counts = np.array([row["episodes"] for row in ended])
        weights = np.clip(counts.sum() / 4 - (np.cumsum(counts) - counts), 0, counts)
        return float(np.average([row[metric] for row in ended], weights=weights))

    def curve(self, metric: str, evaluated: bool) -> tuple[list[int], list[float]]:
        """Steps, and the metric at each: in evaluations, or else in training episodes."""
        name = f"eval_{metric}" if evaluated else metric
        rows = [row for row in self.rows if row[name] is not None]
        return [row["step"] for row in rows], [row[name] for row in rows]

    def steps_to(self, threshold: float) -> float:
        """The step of the first evaluation whose `measure` is at least `threshold`, or infinity."""
        points = zip(*self.curve(self.measure, evaluated=True), strict=True)
        return next((step for step, value in points if value >= threshold), np.inf)

    def by_episodes(self) -> "History":
        """The same, with the training episodes so far in the place of each row's step."""
        if not self.is_whole:
            raise InputError(f"seed {self.seed} of {self.method} has lost rows, and so episodes")
        totals = itertools.accumulate(row["episodes"] for row in self.rows)
        rows = [row | {"step": total} for row, total in zip(self.rows, totals, strict=True)]
        return dataclasses.replace(self, rows=rows)


type Groups = dict[str, dict[str, list[History]]]  # by method, then by task


def _final_row(summary: dict[str, Any], lane: int) -> Row:
    """A row that holds only a lane's final evaluation, for a run whose own last row is lost."""
    row = {"step": summary["steps"], "episodes": 0}
    for metric in ("success", "return"):
        row |= {metric: None, f"eval_{metric}": summary[metric] and summary[metric][lane]}
    return row


def _rows_by_lane(folder: RunFolder) -> list[tuple[bool, int, list[Row]]]:
    """For each lane, whether its rows are whole, its seed and its rows."""
    summary, rows = folder.summary, read_rows(folder.metrics)
    lanes = summary["lanes"]
    if sum(row["step"] >= summary["steps"] for row in rows) < len(lanes):
        return [(False, lane["seed"], [_final_row(summary, i)]) for i, lane in enumerate(lanes)]
    found = [(lane["seed"], rows[i :: len(lanes)]) for i, lane in enumerate(lanes)]
    for seed, own in found:
        steps = [row.get("step") or 0 for row in own]
        if summary["steps"] not in steps or any(row.get("seed") != seed for row in own):
            raise InputError(f"{folder.metrics} lacks rows, or was sorted; restore it")
        if steps != sorted(set(steps)) or own[-1].get("eval_return") is None:
            raise InputError(f"{folder.metrics} was sorted or edited; restore it")
    is_whole = not any(LOST_ROWS in warning for warning in summary["warnings"])
    return [(is_whole, seed, own) for seed, own in found]


def read_histories(
    runs: Sequence[str | Path], labels: Sequence[str] | None = None
) -> list[History]:
    """Reads finished runs.

    Args:
        runs: run folders.
        labels: a name for each run's method, in place of its `label` setting.

    Returns:
        A history for each seed and point of a sweep. Two share a `method` or a `task` only if
        they are of the same one.
    """
    if labels is not None and (isinstance(labels, str) or len(labels) != len(runs)):
        raise InputError(f"give one label for each of the {len(runs)} runs, or none")
    folders, identities, lanes = set(), [], []
    for i, folder in enumerate(map(RunFolder, runs)):
        identities += read_identities(folder, labels[i] if labels else None)
        lanes += [(folder.path, *lane) for lane in _rows_by_lane(folder)]
        if folder.path.resolve() in folders:
            raise InputError(f"{folder.path} is more than one of these runs; give it once")
        folders.add(folder.path.resolve())
    tell_apart(identities)
    methods = {frozenset(identity.traits.items()): identity.traits for identity in identities}
    names = dict(zip(methods, name_methods(list(methods.values())), strict=True))

    histories: list[History] = []
    sources: dict[tuple[str, str, int], Path] = {}
    for identity, (path, is_whole, seed, rows) in zip(identities, lanes, strict=True):
        key = names[frozenset(identity.traits.items())], identity.task, seed
        if key in sources:
            raise InputError(
                f"seed {seed} of {key[0]} on {identity.task} is in more than one of these runs, "
                f"{sources[key]} and {path}; leave one out, or give them different labels"
            )
        sources[key] = path
        histories.append(History(*key, rows, identity.traits, is_whole))
    return histories
