"""The stretches into which a run is cut, and the rows of metrics that each gives."""

import collections
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from hybrid_jax.config import Config
from hybrid_jax.guidance.environment import ON, by_part
from hybrid_jax.storage.metrics import Row
from hybrid_jax.training.program import UPDATE_METRICS

STRETCHES = 50  # in a run, unless that would make one longer than LONGEST_STRETCH
LONGEST_STRETCH = 100_000  # steps per seed
LEAST_REPAIR, MOST_REPAIRS = 8192, 250  # the fewest steps between repairs, and the most in a run
LAST_REPAIR = 0.9  # the share of the run after which the guide is fixed
EVALUATED = ("success", "return")  # the metrics that get an `eval_` column, if the task has them


class Stretch(NamedTuple):
    """Updates that run as one call of the compiled program."""

    start: int
    stop: int  # one past the last update
    evaluates: bool  # whether an evaluation follows it
    repairs: bool  # whether a repair of the guide does


def stretches(config: Config, done: int = 0) -> Iterator[Stretch]:
    """The stretches after `done` updates. They end at the same updates after any resume."""
    updates = config.updates
    repair_every = max(1, LEAST_REPAIR // config.batch, updates // MOST_REPAIRS)
    usual = repair_every if config.repair else updates // STRETCHES
    length = max(1, min(usual, LONGEST_STRETCH // config.batch))
    between = max(1, config.eval_every // config.batch) if config.eval_every else updates
    while done < updates:
        stop = min(updates, done + length, (done // between + 1) * between)
        if config.repair:  # at the same updates, however often the run is evaluated
            stop = min(stop, (done // repair_every + 1) * repair_every)
        repairs = config.repair and stop % repair_every == 0 and stop <= LAST_REPAIR * updates
        yield Stretch(done, stop, stop % between == 0 or stop == updates, repairs)
        done = stop


def _six_digits(value: float) -> float:
    return float(f"{value:.6g}")


def _columns(names: Iterable[str]) -> dict[str, str]:
    """A column for each metric, such as `reached_make_pick`, whatever a user calls a milestone."""
    columns: dict[str, str] = {}
    for name in names:
        column = "_".join(re.findall(r"\w+", name.lower()))
        while column in columns.values():
            column += "_"
        columns[name] = column
    return columns


def episodes_in(rows: list[Row], lanes: int) -> list[int]:
    """The training episodes that each lane has ended."""
    return [sum(row["episodes"] for row in rows[lane::lanes]) for lane in range(lanes)]


def rows_of(
    lanes: list[Row], step: int, updates: int, sums: Any, evaluation: Any, earlier: list[int] | None
) -> list[Row]:
    """A row for each lane, with means over a stretch's updates or over the episodes that it ended.

    Args:
        lanes: each lane's seed and point of the sweep.
        step: the step at which the stretch ends.
        updates: how many updates it has.
        sums: by name, each lane's sum over the stretch.
        evaluation: by name, each lane's mean in the evaluation after it; None if there was none.
        earlier: each lane's episodes before the stretch; None if rows have been lost.
    """
    rows, columns = [], _columns(sums)
    for i, lane in enumerate(lanes):
        episodes = int(sums["episodes"][i])
        # A swept `horizon` is where h starts, and the metric of that name is where h stands.
        row = {"step": step} | {f"first_{k}" if k in sums else k: v for k, v in lane.items()}
        for name, values in sums.items():
            count = updates if name in UPDATE_METRICS else episodes
            if part := by_part(name):
                count = 1 if part[0] == "episodes" else sums[f"episodes{ON}{part[1]}"][i]
            row[columns[name]] = _six_digits(values[i] / count) if count else None
        row |= {"episodes": episodes, "total_episodes": earlier and earlier[i] + episodes}
        for name in sums:
            if (by_part(name) or [name])[0] in EVALUATED:
                row[f"eval_{columns[name]}"] = (
                    _six_digits(evaluation[name][i]) if evaluation else None
                )
        rows.append(row)
    return rows


def whole_stretches(rows: list[Row], lanes: int, last_step: int) -> list[Row]:
    """The rows up to `last_step`, without any stretch that lacks the row of some lane."""
    counts = collections.Counter(row["step"] for row in rows)
    return [row for row in rows if row["step"] <= last_step and counts[row["step"]] == lanes]


def missing_history(rows: list[Row], config: Config, done: int) -> list[str]:
    """A warning if `rows` lack any stretch of the first `done` updates."""
    recorded = {row["step"] for row in rows}
    expected = [each.stop * config.batch for each in stretches(config) if each.stop <= done]
    missing = [step for step in expected if step not in recorded]
    if not missing:
        return []
    return [
        f"the run's history is incomplete: metrics.csv has lost {len(missing)} stretches between "
        f"steps {missing[0]} and {missing[-1]}; its weights are not affected"
    ]
