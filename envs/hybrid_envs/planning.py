"""What a planner is asked, and how its plans are checked. Host code, for any kind of task."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from hybrid_envs.subgoals import Subgoal


class ImpossibleError(ValueError):
    """A plan breaks the task's rules. The message says how, in words a planner can use."""


class Situation(Protocol):
    """What is left to do, with no colours or distances. It must be hashable.

    `after` may forget what no longer matters, such as a key that has been used. A situation that
    does so can also have a method `exactly_after`, which forgets nothing. Free-text plans, which
    may well put that key down, are then followed with it.
    """

    @property
    def task(self) -> str:
        """What wins, in words."""

    @property
    def caption(self) -> str:
        """How things stand, in words."""

    @property
    def vocabulary(self) -> Sequence[str]:
        """The names of the subgoals that can be tried."""

    def after(self, subgoal: str) -> "Situation | None":
        """The situation once `subgoal` is achieved, or None if that wins.

        Raises `ImpossibleError` if it cannot be achieved now.
        """


@dataclasses.dataclass(frozen=True)
class Case:
    """What one value of a captioner's `situation` stands for."""

    situation: Situation
    start: int  # the case in which such an episode began
    steps: Mapping[str, tuple[int, ...]]  # the subgoal ids that each name stands for here


@dataclasses.dataclass(frozen=True)
class Agenda:
    """Everything that a guide for a family of tasks has to cover."""

    name: str
    subgoals: tuple[Subgoal, ...]  # by id
    cases: Mapping[int, Case]
    replans_on_failure: bool = True  # False where the plan is looked up anew at every step

    @property
    def situations(self) -> list[Situation]:
        return list(dict.fromkeys(case.situation for case in self.cases.values()))

    @property
    def needed(self) -> list[Subgoal]:
        """The subgoals that some situation calls for, each once."""
        names = {name for situation in self.situations for name in solve(situation)}
        return [subgoal for subgoal in dict.fromkeys(self.subgoals) if subgoal.name in names]

    @property
    def phrases(self) -> list[str]:
        """What the policy may be told for the subgoals that are needed, each once."""
        return list(dict.fromkeys(p for subgoal in self.needed for p in subgoal.phrases.values()))


def check(situation: Situation, plan: Sequence[str]) -> list[str]:
    """The plan up to the step that wins. Raises `ImpossibleError` if it does not get there."""
    seen = {situation}
    for number, subgoal in enumerate(plan, 1):
        try:
            reached = situation.after(subgoal)
        except ImpossibleError as error:
            raise ImpossibleError(f'step {number}, "{subgoal}", is impossible: {error}') from None
        if reached is None:
            return list(plan[:number])
        if reached in seen:
            raise ImpossibleError(f'step {number}, "{subgoal}", undoes an earlier step')
        seen.add(reached)
        situation = reached
    raise ImpossibleError("the plan stops before the task is finished")


def _outcomes(situation: Situation) -> Iterator[tuple[str, Situation | None]]:
    """Each subgoal that is possible now, with the situation that it leads to."""
    for subgoal in situation.vocabulary:
        try:
            yield subgoal, situation.after(subgoal)
        except ImpossibleError:
            continue


def workable_plans(situation: Situation, seen: tuple[Situation, ...] = ()) -> list[list[str]]:
    """Every plan that passes `check` and leads through none of the situations in `seen`."""
    plans, seen = [], (*seen, situation)
    for subgoal, reached in _outcomes(situation):
        if reached is None:
            plans.append([subgoal])
        elif reached not in seen:
            plans += [[subgoal, *rest] for rest in workable_plans(reached, seen)]
    return plans


def solve(situation: Situation) -> list[str]:
    """A shortest plan. Among equally short ones, it is the first in the vocabulary's order."""
    plan_to: dict[Situation, list[str]] = {situation: []}
    frontier = collections.deque([situation])
    while frontier:
        here = frontier.popleft()
        for subgoal, reached in _outcomes(here):
            if reached is None:
                return [*plan_to[here], subgoal]
            if reached not in plan_to:
                plan_to[reached] = [*plan_to[here], subgoal]
                frontier.append(reached)
    raise ImpossibleError(f"no plan finishes {situation.task!r} from {situation.caption!r}")
