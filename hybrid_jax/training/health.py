"""Signs that a run's guide is not doing its job, noticed while the run can still be stopped."""

import collections
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hybrid_jax.storage.metrics import Row

WINDOW = 0.1  # the share of the run, up to now, whose episodes are judged
LEAST_EPISODES = 40  # in that window, for a lane to be judged
LEAST_STEPS = 20_000  # before which no run has had the time to learn
WATCHED = ("advances", "failures", "success", "finished")

type Means = Mapping[str, np.ndarray]  # by name, each lane's mean over some episodes


class Sign(NamedTuple):
    message: str
    shows: Callable[[Means], np.ndarray]  # for each lane
    earliest: float  # the share of the run before which a healthy run may show it too


STALLED = Sign(
    "the pointer stalled (under 0.05 advances an episode); check that the plan's first step can "
    "be done and is noticed when it is, and that scale is not small beside the task's rewards",
    lambda means: means["advances"] < 0.05,
    earliest=0.25,
)
FAILING = Sign(
    "failure replans fired on nearly every subgoal; raise budget, or train for longer",
    lambda means: (
        means["failures"] > 9 * (means["advances"] + means.get("success", means.get("finished", 0)))
    ),
    earliest=0.5,
)


def signs_for(longest_plan: int) -> list[Sign]:
    """The signs that can apply. Without a guide, the longest plan has 0 steps."""
    # A plan of one step has nothing to advance to.
    return [STALLED] * (longest_plan > 1) + [FAILING] * (longest_plan > 0)


class Health:
    """Warns of each sign once, as soon as it shows.

    Attributes:
        messages: the warnings so far.
    """

    def __init__(self, signs: list[Sign], steps: int) -> None:
        self.messages: list[str] = []
        self._unseen, self._steps = list(signs), steps
        self._recent: collections.deque[tuple[int, dict[str, np.ndarray]]] = collections.deque()

    def watch(self, rows: list[Row]) -> None:
        """Takes the rows of the next stretch, and judges the recent training episodes."""
        if not self._unseen:
            return
        step = rows[0]["step"]
        totals = {
            name: np.array([(row[name] or 0) * row["episodes"] for row in rows], float)
            for name in WATCHED
            if name in rows[0]
        }
        self._recent.append((step, totals | {"episodes": np.array([r["episodes"] for r in rows])}))
        while self._recent[0][0] <= step - WINDOW * self._steps:
            self._recent.popleft()
        sums = {
            name: np.sum([stretch.get(name, 0) for _, stretch in self._recent], axis=0)
            for name in self._recent[-1][1]
        }
        means = {name: total / np.maximum(sums["episodes"], 1) for name, total in sums.items()}
        due = [s for s in self._unseen if step >= max(s.earliest * self._steps, LEAST_STEPS)]
        for message in self._judge(due, means, sums["episodes"] >= LEAST_EPISODES, step):
            warnings.warn(message, stacklevel=2)

    def conclude(self, evaluation: Means, horizons: list[float]) -> list[str]:
        """Judges the end of the run. Returns the new messages, for the caller to warn of."""
        signs = list(self._unseen) if "advances" in evaluation else []  # it may have had no guide
        new = self._judge(signs, evaluation, np.True_, self._steps)
        if short := [horizon for horizon in horizons if horizon < 1]:
            ends = " to ".join(dict.fromkeys(f"{end:.4g}" for end in (min(short), max(short))))
            new.append(
                f"in {len(short)} of {len(horizons)} seeds the task was not won often enough for "
                f"the warm-up to finish: it ended at h = {ends}, short of the exact objective"
            )
            self.messages.append(new[-1])
        return new

    def _judge(self, signs: list[Sign], means: Means, judged: Any, step: int) -> list[str]:
        new = []
        for sign in signs:
            lanes = sign.shows(means) & judged
            if lanes.any():
                self._unseen.remove(sign)
                new.append(f"in {lanes.sum()} of {lanes.size} seeds at step {step} {sign.message}")
        self.messages += new
        return new
