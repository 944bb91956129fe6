"""Each seed's results in a set of runs, labelled by the settings in which the runs differ."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hybrid_jax.config import SETTINGS, Config
from hybrid_jax.errors import InputError
from hybrid_jax.storage.folder import FREE_ON_RESUME, RunFolder
from hybrid_jax.storage.metrics import Row, read_rows

NOT_A_METHOD = ("env", "seed", "seeds", "sweep", "eval_every", "eval_episodes", *FREE_ON_RESUME)


@dataclasses.dataclass(frozen=True)
class History:
    """One seed of one method on one task."""

    method: str
    task: str
    seed: int
    rows: list[Row]

    def final(self, metric: str) -> float:
        return self.rows[-1][f"eval_{metric}"]

    def last_quarter(self, metric: str) -> float:
        """The mean over the last 25% of training episodes, to the nearest stretch of metrics."""
        ended = [row for row in reversed(self.rows) if row["episodes"]]
        counts = np.array([row["episodes"] for row in ended])
        weights = np.clip(counts.sum() / 4 - (np.cumsum(counts) - counts), 0, counts)
        return (
            float(np.average([row[metric] for row in ended], weights=weights)) if ended else np.nan
        )

    def curve(self, metric: str, evaluated: bool) -> tuple[list[int], list[float]]:
        name = f"eval_{metric}" if evaluated else metric
        rows = [row for row in self.rows if row[name] is not None]
        return [row["step"] for row in rows], [row[name] for row in rows]

    def steps_to(self, threshold: float) -> float:
        """The step of the first evaluation whose success is at least `threshold`."""
        reached = (
            step
            for step, value in zip(*self.curve("success", True), strict=True)
            if value >= threshold
        )
        return next(reached, np.inf)


def read_histories(runs: Sequence[str | Path]) -> list[History]:
    found: list[tuple[Config, dict, int, list[Row]]] = []
    for folder in map(RunFolder, runs):
        config, lanes, rows = folder.config, folder.summary["lanes"], read_rows(folder.metrics)
        if not rows or rows[-1]["step"] != folder.summary["steps"]:
            raise InputError(f"{folder.metrics} stops before the run does")
        own = {"own": "+".join(folder.record["parts"]) or None}
        for i, lane in enumerate(lanes):
            found.append(
                (
                    config,
                    dataclasses.asdict(config) | own | lane,
                    lane["seed"],
                    rows[i :: len(lanes)],
                )
            )
    names = [name for name in (*SETTINGS, "own") if name not in NOT_A_METHOD]
    # A budget that differs between tasks, but not within one, does not tell methods apart.
    if len({(c.env, c.steps) for c, *_ in found}) == len({c.env for c, *_ in found}):
        names.remove("steps")
    differing = [
        name for name in names if len({str(settings[name]) for _, settings, *_ in found}) > 1
    ]
    histories = {}
    for config, settings, seed, rows in found:
        changed = [
            n for n in differing if n != "method" and settings[n] != getattr(Config, n, None)
        ]
        method = " ".join([config.method, *(f"{name}={settings[name]}" for name in changed)])
        if (method, config.env, seed) in histories:
            raise InputError(
                f"seed {seed} of {method} on {config.env} is in more than one of these runs"
            )
        histories[method, config.env, seed] = History(method, config.env, seed, rows)
    return list(histories.values())
