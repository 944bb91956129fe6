"""Captions: the few facts about a state that index a guide's tables."""

from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Real, UInt32

from hybrid_envs.errors import TaskError
from hybrid_envs.planning import Agenda
from hybrid_envs.task import Task

DONE, UNREADY, NEAREST = range(3)


class Caption(NamedTuple):
    """Where a state stands towards one subgoal."""

    done: Bool[Array, ""]  # the task's state shows that the subgoal is achieved
    distance: Real[Array, ""]  # 0 when one action is left; the captioner's `span` is "very far"
    ready: Bool[Array, ""] | bool = True  # the agent holds what it needs and nothing in its way
    sought: Int[Array, ""] | int = 0  # the task's code for the thing that it is about, or 0

    def column(self, span: int) -> Int[Array, ""]:
        """The caption's column in a table that is `NEAREST + span + 1` wide."""
        pending = NEAREST + jnp.clip(self.distance, 0, span).astype(jnp.int32)
        return jnp.where(self.done, DONE, jnp.where(self.ready, pending, UNREADY))


def check_caption(caption: Any, source: str) -> None:
    """Raises `TaskError` unless `caption` is a `Caption` of two flags and two single numbers."""
    if not isinstance(caption, Caption):
        raise TaskError(
            f"{source} gives a {type(caption).__name__}; return Caption(done, distance, ready)"
        )
    for name, fact in caption._asdict().items():
        fact = jnp.asarray(fact)
        if fact.size != 1:
            raise TaskError(f"{source} gives a `{name}` of shape {fact.shape}, not one value")
        if name in ("done", "ready") and jnp.issubdtype(fact.dtype, jnp.floating):
            raise TaskError(
                f"{source} gives a real number as `{name}`; the order is "
                "Caption(done, distance, ready), and `done` and `ready` are flags"
            )


class Captioner(Protocol):
    """Turns states into facts. It is hashable; `caption` and `situation` are pure JAX functions.

    A captioner whose states do not show how far an episode has come may also have a method
    `situation_during(task, state, subgoal)`. Replans then use that, with the active subgoal's id.
    """

    @property
    def span(self) -> int:
        """The distance that counts as very far."""

    def agenda(self) -> Agenda:
        """The subgoals, and the situations that need a plan."""

    def caption(self, task: Task, state: Any, subgoal: Int[Array, ""]) -> Caption:
        """Where `state` stands towards the subgoal with this id."""

    def situation(self, task: Task, state: Any) -> Int[Array, ""]:
        """The key of `agenda().cases` that describes `state`."""


class Guesses(NamedTuple):
    """Where the thing that the plan is about may be, for all that a policy can know."""

    ruled_out: Bool[Array, "guess"]  # the right one never is
    weights: Float[Array, "guess"]  # those of one place add up to 1


class Searcher(Captioner, Protocol):
    """A captioner that can also caption a state as if the thing sought were elsewhere."""

    @property
    def guess_count(self) -> int:
        """With 1, there is nothing to search for, and the methods below are not called."""

    def guesses(self, task: Task, state: Any) -> Guesses: ...

    def as_guessed(self, state: Any, guess: Int[Array, ""]) -> Any:
        """The state to caption under the guess with this number."""


class Survey(NamedTuple):
    """How one clause of a mission stands. At most two subgoals can be worked on for it."""

    situation: Int[Array, ""]  # a key of `Agenda.cases`
    stages_beyond: Int[Array, ""]  # that lie on the way too, and that the situation leaves out
    step: Int[Array, ""]  # the id of the subgoal that the way leads to
    towards: Caption  # its caption
    place: Int[Array, ""]  # the captioner's code for where the way ends
    release: Int[Array, ""]  # the id of the subgoal that empties the agent's hands
    releasing: Caption

    def at_distance(self, distance: Real[Array, ""]) -> "Survey":
        return self._replace(towards=self.towards._replace(distance=distance))

    def caption(self, subgoal: Int[Array, ""]) -> Caption:
        towards = self.towards._replace(ready=self.towards.ready & (subgoal == self.step))
        pairs = zip(self.releasing, towards, strict=True)
        return Caption(*(jnp.where(subgoal == self.release, *pair) for pair in pairs))


class Instructor(Protocol):
    """What stands in for a captioner where a mission has clauses. Each is an errand of its plan."""

    @property
    def span(self) -> int: ...

    def agenda(self) -> Agenda:
        """Its cases are the shapes of a mission, and the situations of one clause."""

    def shape(self, task: Task, state: Any) -> Int[Array, ""]:
        """The case whose plan orders this mission's errands."""

    def is_done(self, task: Task, state: Any, errand: Int[Array, ""]) -> Bool[Array, ""]: ...

    def survey(self, task: Task, state: Any, errand: Int[Array, ""]) -> Survey: ...

    def search(
        self, task: Task, state: Any, survey: Survey, searched: UInt32[Array, ""]
    ) -> tuple[Survey, UInt32[Array, ""]]:
        """The survey for a policy that has looked only in `searched`, and where it has looked now.

        That record is 0 when a search begins.
        """
