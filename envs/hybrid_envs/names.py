"""The names that `Facts` give to things, with no functions behind them. Imports no JAX."""

import dataclasses
import difflib
from collections.abc import Sequence

from hybrid_envs.errors import TaskError
from hybrid_envs.subgoals import Subgoal, plain_subgoal

LONGEST_MANUAL = 200_000


@dataclasses.dataclass(frozen=True)
class Names:
    """All that a language model is told about a task. Each kind of name is sorted."""

    milestones: tuple[str, ...]
    holdings: tuple[str, ...] = ()
    places: tuple[str, ...] = ()  # the things that have a distance
    goal: str | None = None
    manual: str | None = None

    @property
    def subgoals(self) -> tuple[Subgoal, ...]:
        """Each milestone with the words of its captions, which no belief changes."""
        return tuple(plain_subgoal(name) for name in self.milestones)


def plainly(name: str) -> str:
    """A name in lower case, with single spaces in place of underscores."""
    return " ".join(name.lower().replace("_", " ").split())


def milestone_named(text: str, milestones: Sequence[str]) -> str:
    """The milestone that `text` names, in any case and with spaces or underscores."""
    matches = [name for name in milestones if name == text or plainly(name) == plainly(text)]
    if text in matches or len(matches) == 1:
        return text if text in matches else matches[0]
    nearest = difflib.get_close_matches(text[:100], milestones, n=1, cutoff=0)[0]
    raise TaskError(f"unknown goal {text[:100]!r}; did you mean {nearest!r}?")
