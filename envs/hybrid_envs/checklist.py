"""A captioner for a user's own task: subgoals in order, and a function for each."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from hybrid_envs.captions import Caption
from hybrid_envs.minigrid.task import Task
from hybrid_envs.planning import Agenda, Case, ImpossibleError
from hybrid_envs.subgoals import Subgoal


@dataclasses.dataclass(frozen=True)
class _Remaining:
    task: str
    vocabulary: tuple[str, ...]  # what is left, in order
    achieved: tuple[str, ...]

    @property
    def caption(self) -> str:
        return f"Done so far: {', '.join(self.achieved) or 'nothing'}."

    def after(self, subgoal: str) -> "_Remaining | None":
        first, *rest = self.vocabulary
        if subgoal != first:
            raise ImpossibleError(f"the agent must {first} first")
        return _Remaining(self.task, tuple(rest), (*self.achieved, first)) if rest else None


@dataclasses.dataclass(frozen=True, eq=False)
class Checklist:
    """Subgoals that have to be achieved in the order given.

    Attributes:
        mission: the task, in words.
        subgoals: for each subgoal's text, a pure JAX function from a state to its `Caption`.
            The state is a `navix.states.State`, or for a `MiniGrid-*` id a `World`.
        span: the distance that counts as very far.
    """

    mission: str
    subgoals: Mapping[str, Callable[[Any], Caption]]
    span: int

    def __post_init__(self) -> None:
        if not self.subgoals or self.span < 1:
            raise ValueError("a Checklist needs at least one subgoal and a span of at least 1")

    def _captions(self, task: Task, state: Any) -> Caption:
        captions = [describe(task.own_state(state)) for describe in self.subgoals.values()]
        return jax.tree.map(lambda *facts: jnp.array(facts), *captions)

    def caption(self, task: Task, state: Any, subgoal: Int[Array, ""]) -> Caption:
        return jax.tree.map(lambda facts: facts[subgoal], self._captions(task, state))

    def situation(self, task: Task, state: Any) -> Int[Array, ""]:
        """The subgoal after the last one that is done."""
        count = len(self.subgoals)
        return jnp.minimum(
            (self._captions(task, state).done * jnp.arange(1, count + 1)).max(), count - 1
        )

    def agenda(self) -> Agenda:
        names = tuple(self.subgoals)
        texts = (
            "The agent has done it.",
            "The agent has not done it yet.",
            "The place to do it is {distance} the agent.",
        )
        subgoals = tuple(Subgoal(name, name, *texts) for name in names)
        steps = {name: (index,) for index, name in enumerate(names)}
        cases = {
            done: Case(_Remaining(self.mission, names[done:], names[:done]), 0, steps)
            for done in range(len(names))
        }
        return Agenda(self.mission, subgoals, cases)
