"""A captioner for a user's own task: subgoals in order, and a function for each."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from hybrid_envs.captions import Caption, check_caption
from hybrid_envs.errors import TaskError, blaming
from hybrid_envs.planning import Agenda, Case, ImpossibleError
from hybrid_envs.subgoals import plain_subgoal
from hybrid_envs.task import Task

MOST_SUBGOALS = 100
WIDEST_SPAN = 10_000  # a guide has a column for each whole distance up to this
STEPS_IN_A_SPAN = 64  # the columns for any other span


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


class Checklist:
    """Subgoals that have to be achieved in the order given.

    Args:
        mission: the task, in words.
        subgoals: for each subgoal's text, a pure JAX function from a state to its `Caption`.
            The state is a gymnax task's own, a `navix.states.State`, or for MiniGrid a
        `ReadableWorld`.
        span: the distance that counts as very far, in the units of the captions' distances.

    Example:
        reach = lambda state: Caption(done=state.position >= 0.5, distance=0.5 - state.position)
        captioner = Checklist("drive up the hill", {"reach the flag": reach}, span=1.7)
    """

    def __init__(
        self, mission: str, subgoals: Mapping[str, Callable[[Any], Caption]], span: float
    ) -> None:
        if not isinstance(subgoals, Mapping) or not 0 < len(subgoals) <= MOST_SUBGOALS:
            raise TaskError(f"a Checklist needs a dict of 1 to {MOST_SUBGOALS} subgoals")
        for text, describe in subgoals.items():
            if not (isinstance(text, str) and text.strip() and callable(describe)):
                raise TaskError(f"a Checklist maps a subgoal's text to a function, unlike {text!r}")
        if not (isinstance(span, int | float | np.number) and 0 < span < math.inf):
            raise TaskError(f"a Checklist's span must be a number above 0, not {span!r}")
        self.mission: str = mission
        self.subgoals: dict[str, Callable[[Any], Caption]] = dict(subgoals)
        counts_cells = span == int(span) and span <= WIDEST_SPAN
        self.span = int(span) if counts_cells else STEPS_IN_A_SPAN
        self._unit: float = span / self.span

    def _captions(self, task: Task, state: Any) -> Caption:
        """Every subgoal's caption, stacked."""
        captions = []
        for text, describe in self.subgoals.items():
            with blaming(f"the function of the subgoal {text!r}"):
                caption = describe(task.own_state(state))
                check_caption(caption, f"the subgoal {text!r}")
            done, distance, ready, sought = (jnp.reshape(fact, ()) for fact in caption)
            distance = distance if self._unit == 1 else distance / self._unit
            captions.append(Caption(done.astype(bool), distance, ready.astype(bool), sought))
        return jax.tree.map(lambda *facts: jnp.array(facts), *captions)

    def caption(self, task: Task, state: Any, subgoal: Int[Array, ""]) -> Caption:
        return jax.tree.map(lambda facts: facts[subgoal], self._captions(task, state))

    def situation(self, task: Task, state: Any) -> Int[Array, ""]:
        """The first subgoal that is not done. A later one may hold before its turn has come."""
        return jnp.argmin(self._captions(task, state).done.at[-1].set(False))

    def situation_during(self, task: Task, state: Any, subgoal: Int[Array, ""]) -> Int[Array, ""]:
        """The subgoal after the last one that is still done, of those up to the active one."""
        ids = jnp.arange(len(self.subgoals))
        still_done = self._captions(task, state).done & (ids <= subgoal)
        return jnp.minimum((still_done * (ids + 1)).max(), ids[-1])

    def agenda(self) -> Agenda:
        names = tuple(self.subgoals)
        subgoals = tuple(plain_subgoal(name) for name in names)
        steps = {name: (index,) for index, name in enumerate(names)}
        cases = {
            done: Case(_Remaining(self.mission, names[done:], names[:done]), 0, steps)
            for done in range(len(names))
        }
        return Agenda(self.mission, subgoals, cases)
