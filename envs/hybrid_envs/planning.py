"""What a planner is asked, and how its plans are checked. Host code, for any kind of task."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Protocol

from hybrid_envs.subgoals import Subgoal


class ImpossibleError(ValueError):
    """A plan breaks the task's rules. The message says how, in words a planner can use."""


class Situation(Protocol):
    """What is left to do, with no colours or distances. Hashable."""

    @property
    def task(self) -> str: ...

    @property
    def caption(self) -> str: ...

    @property
    def vocabulary(self) -> Sequence[str]: ...

    def after(self, subgoal: str) -> "Situation | None":
        """The situation once `subgoal` is achieved, or None if that wins. May be impossible."""


@dataclasses.dataclass(frozen=True)
class Case:
    """One value of a captioner's `situation`."""

    situation: Situation
    start: int  # the case in which such an episode began
    steps: Mapping[str, tuple[int, ...]]  # the subgoal ids that each name stands for here


@dataclasses.dataclass(frozen=True)
class Agenda:
    """Everything that a guide for a family of tasks has to cover."""

    name: str
    subgoals: tuple[Subgoal, ...]  # by id
    cases: Mapping[int, Case]

    @property
    def situations(self) -> list[Situation]:
        return list(dict.fromkeys(case.situation for case in self.cases.values()))

    @property
    def needed(self) -> list[Subgoal]:
        """The subgoals that some situation calls for, each once."""
        names = {name for situation in self.situations for name in solve(situation)}
        return [subgoal for subgoal in dict.fromkeys(self.subgoals) if subgoal.name in names]


def check(situation: Situation, plan: Sequence[str]) -> list[str]:
    """The plan up to the step that wins. Raises `ImpossibleError` if it does not get there."""
    seen = [situation]
    for number, subgoal in enumerate(plan, 1):
        try:
            reached = seen[-1].after(subgoal)
        except ImpossibleError as error:
            raise ImpossibleError(f'step {number}, "{subgoal}", is impossible: {error}') from None
        if reached is None:
            return list(plan[:number])
        if reached in seen:
            raise ImpossibleError(f'step {number}, "{subgoal}", undoes an earlier step')
        seen.append(reached)
    raise ImpossibleError("the plan stops before the task is finished")


def workable_plans(situation: Situation, seen: tuple[Situation, ...] = ()) -> list[list[str]]:
    """Every plan that passes `check`."""
    plans = []
    for subgoal in situation.vocabulary:
        try:
            reached = situation.after(subgoal)
        except ImpossibleError:
            continue
        if reached is None:
            plans.append([subgoal])
        elif reached not in seen:
            plans += [[subgoal, *rest] for rest in workable_plans(reached, (*seen, situation))]
    return plans


def solve(situation: Situation) -> list[str]:
    """A shortest plan."""
    return min(workable_plans(situation), key=len)
