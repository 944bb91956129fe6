"""Several tasks as one, so that one policy learns them all. Each episode is of one of them."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from hybrid_envs.captions import Caption, Guesses, Survey
from hybrid_envs.errors import TaskError
from hybrid_envs.interface import Interface
from hybrid_envs.planning import Agenda
from hybrid_envs.spaces import Box, Discrete
from hybrid_envs.task import Outcome, Task

NO_SEARCH: Any = Guesses(np.zeros(1, bool), np.ones(1, np.float32))  # type: ignore[arg-type]


class MixedState(struct.PyTreeNode):
    which: Int[Array, ""]  # of the tasks this episode is of
    states: tuple[Any, ...]  # one for each task; only that one's moves


def _for_its_task(state: MixedState, function: Callable[[int, Any], Any]) -> Any:
    """`function(number of the task, its state)` for the task of this episode."""
    branches = [functools.partial(function, *each) for each in enumerate(state.states)]
    return jax.lax.switch(state.which, branches)


class Mixture(Task):
    """It is never `is_simple`: with a large pool, XLA aborts on compiling it as one kernel."""

    tasks: tuple[Task, ...]
    names: tuple[str, ...] = struct.field(pytree_node=False)

    @classmethod
    def of(cls, tasks: Sequence[Task], names: Sequence[str]) -> "Mixture":
        """Raises `TaskError` unless one policy fits all of `tasks`."""

        def traits(task: Task) -> dict[str, Any]:
            seen = jax.eval_shape(lambda key: task.observe(task.reset(key)), jax.random.PRNGKey(0))
            return {
                "observations": (seen, jax.eval_shape(task.features, seen)),
                "actions": jax.tree.map(
                    np.ndarray.tolist, jax.tree.map(np.asarray, vars(task.action_space))
                ),
                "ways to be judged (by success, or by return)": task.has_success,
            }

        first, *others = map(traits, tasks)
        for name, other in zip(names[1:], others, strict=True):
            if differing := [trait for trait in first if first[trait] != other[trait]]:
                raise TaskError(f"{names[0]} and {name} have different {differing[0]}")
        return cls(tuple(tasks), tuple(names))

    @property
    def action_space(self) -> Discrete | Box:
        return self.tasks[0].action_space

    @property
    def action_names(self) -> tuple[str, ...] | None:
        return self.tasks[0].action_names

    @property
    def max_steps(self) -> Any:
        return functools.reduce(jnp.maximum, [task.max_steps for task in self.tasks])

    @property
    def has_success(self) -> bool:
        return self.tasks[0].has_success

    def reset(self, key: PRNGKeyArray) -> MixedState:
        choice, key = jax.random.split(key)
        which = jax.random.randint(choice, (), 0, len(self.tasks))
        return MixedState(which, tuple(task.reset(key) for task in self.tasks))

    def first_states(self, training: int, held_out: int) -> MixedState:
        """The tasks take turns, in the pool and in evaluation."""
        count, turns = len(self.tasks), np.r_[:training, :held_out]
        sizes = share_of(training, count), share_of(held_out, count)
        rows = turns // count + sizes[0] * (np.arange(len(turns)) >= training)
        states = tuple(task.first_states(*sizes) for task in self.tasks)
        return MixedState(jnp.asarray(turns % count), jax.tree.map(lambda leaf: leaf[rows], states))

    def step(self, state: MixedState, action: Array, key: PRNGKeyArray) -> tuple[Any, Outcome]:
        def step(i: int, own: Any) -> tuple[MixedState, Outcome]:
            after, outcome = self.tasks[i].step(own, action, key)
            states = (*state.states[:i], after, *state.states[i + 1 :])
            return state.replace(states=states), outcome._replace(
                reward=jnp.float32(outcome.reward)
            )

        return _for_its_task(state, step)

    def observe(self, state: MixedState) -> PyTree:
        return _for_its_task(state, lambda i, own: self.tasks[i].observe(own))

    def observe_seeking(self, state: MixedState, sought: Int[Array, ""]) -> PyTree:
        return _for_its_task(state, lambda i, own: self.tasks[i].observe_seeking(own, sought))

    def features(self, observation: PyTree) -> PyTree:
        return self.tasks[0].features(observation)

    @property
    def part_names(self) -> tuple[str, ...]:
        return self.names

    def part(self, state: MixedState) -> Int[Array, ""]:
        return state.which

    def interface(self) -> Interface:
        first, *others = (task.interface() for task in self.tasks)
        if first.record is None or any(other.record != first.record for other in others):
            raise TaskError("these tasks read their observations differently; name one as env=")
        return first

    def rewind(self, state: MixedState) -> Any:
        raise TaskError("a certificate is for one task; certify each of these by its own id")

    def original(self) -> Any:
        raise TaskError("this run has several tasks; name the one to play as env")


def share_of(episodes: int, tasks: int) -> int:
    """How many first states each task needs, for that many in all."""
    return -(-episodes // tasks)


@dataclasses.dataclass(frozen=True)
class MixedCaptioner:
    """Each task's own captioner. They have to share their subgoals."""

    captioners: tuple[Any, ...]

    @property
    def span(self) -> int:
        return max(captioner.span for captioner in self.captioners)

    def _case(self, task: Any, own_case: Any) -> Any:
        return own_case * len(self.captioners) + task

    def agenda(self) -> Agenda:
        agendas = [captioner.agenda() for captioner in self.captioners]
        cases = {
            self._case(i, index): dataclasses.replace(case, start=self._case(i, case.start))
            for i, agenda in enumerate(agendas)
            for index, case in agenda.cases.items()
        }
        name = ",".join(dict.fromkeys(agenda.name for agenda in agendas))
        return Agenda(name, agendas[0].subgoals, cases)

    def caption(self, task: Any, state: MixedState, subgoal: Int[Array, ""]) -> Caption:
        def caption(i: int, own: Any) -> Caption:
            caption = self.captioners[i].caption(task.tasks[i], own, subgoal)
            return caption._replace(distance=caption.distance * self.span / self.captioners[i].span)

        return _for_its_task(state, caption)

    def situation(self, task: Any, state: MixedState) -> Int[Array, ""]:
        return _for_its_task(
            state, lambda i, own: self._case(i, self.captioners[i].situation(task.tasks[i], own))
        )

    @property
    def guess_count(self) -> int:
        return max(captioner.guess_count for captioner in self.captioners)

    def as_guessed(self, state: MixedState, guess: Int[Array, ""]) -> MixedState:
        states = (
            captioner.as_guessed(own, guess % captioner.guess_count)
            if captioner.guess_count > 1
            else own
            for captioner, own in zip(self.captioners, state.states, strict=True)
        )
        return state.replace(states=tuple(states))

    def guesses(self, task: Any, state: MixedState) -> Guesses:
        """A task with fewer guesses is padded with ones that are ruled out and weigh nothing."""

        def guesses(i: int, own: Any) -> Guesses:
            captioner = self.captioners[i]
            found = (
                captioner.guesses(task.tasks[i], own) if captioner.guess_count > 1 else NO_SEARCH
            )
            spare = 0, self.guess_count - captioner.guess_count
            return Guesses(
                jnp.pad(found.ruled_out, spare, constant_values=True), jnp.pad(found.weights, spare)
            )

        return _for_its_task(state, guesses)


@dataclasses.dataclass(frozen=True)
class MixedInstructor:
    """Each task's own `Instructor`. They have to share one agenda."""

    captioners: tuple[Any, ...]

    @property
    def span(self) -> int:
        return max(captioner.span for captioner in self.captioners)

    def agenda(self) -> Agenda:
        return self.captioners[0].agenda()

    def _ask(self, method: str, task: Any, state: MixedState, *arguments: Any) -> Any:
        def ask(i: int, own: Any) -> Any:
            return getattr(self.captioners[i], method)(task.tasks[i], own, *arguments)

        return _for_its_task(state, ask)

    def shape(self, task: Any, state: MixedState) -> Int[Array, ""]:
        return self._ask("shape", task, state)

    def is_done(self, task: Any, state: MixedState, errand: Int[Array, ""]) -> Array:
        return self._ask("is_done", task, state, errand)

    def survey(self, task: Any, state: MixedState, errand: Int[Array, ""]) -> Survey:
        return self._ask("survey", task, state, errand)

    def search(self, task: Any, state: MixedState, survey: Survey, searched: Array) -> tuple:
        """Distances are then in the units of the longest span."""
        survey, searched = self._ask("search", task, state, survey, searched)
        stretch = jnp.array([self.span / captioner.span for captioner in self.captioners])
        return survey.at_distance(survey.towards.distance * stretch[state.which]), searched
