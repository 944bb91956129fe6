"""What the library needs of a task: a reset, a step, an observation and an action space."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from hybrid_envs.errors import TaskError
from hybrid_envs.interface import Interface, as_arrays
from hybrid_envs.spaces import Box, Discrete

EVALUATION_SEED = 1_000_000_000  # a pool resets with seeds 0, 1, ...; evaluation from here on
LONGEST_EPISODE = 100_000  # steps, for a task that does not end at its own `max_steps`
_NO_ORIGINAL = (
    "agents need one of Farama's MiniGrid environments or a subclass of one, "
    "and GIFs need that, Craftax or a task with a painter"
)


class Outcome(NamedTuple):
    """What one step of a task gave."""

    reward: Float[Array, ""]
    terminated: Bool[Array, ""]  # the task itself has ended the episode
    truncated: Bool[Array, ""]  # the time limit is reached, whether or not the step terminated
    success: Bool[Array, ""] | None = None  # the episode ends won; None if the task has no winning


class Mirror(Protocol):
    """One episode of an environment outside JAX, read as states of a task."""

    @property
    def task(self) -> "Task":
        """The task whose states `read` gives."""

    def time(self, env: Any) -> int:
        """The steps taken so far. Raises `TaskError` if `env` is not in this episode."""

    def read(self) -> Any:
        """The present state."""

    def picture(self, width: int) -> np.ndarray:
        """The present state as an RGB image of at most `width` pixels across."""


class Task(struct.PyTreeNode):
    """A task as training sees it. Its methods are pure JAX functions, unless they say otherwise.

    A subclass gives `action_space`, `max_steps`, `reset`, `step` and `observe`. It is a frozen
    pytree, and a state is any pytree of arrays. `hybrid_envs.check_task` tests one.

    Example:
        class Corridor(hybrid_envs.Task):
            action_space, max_steps = hybrid_envs.Discrete(2), 50

            def reset(self, key):
                return {"place": jnp.int32(0), "time": jnp.int32(0)}

            def step(self, state, action, key):
                place, time = jnp.maximum(state["place"] + 2 * action - 1, 0), state["time"] + 1
                won = place == 9
                outcome = hybrid_envs.Outcome(1.0 * won, won, time >= self.max_steps, won)
                return {"place": place, "time": time}, outcome

            def observe(self, state):
                return jax.nn.one_hot(state["place"], 10)
    """

    if TYPE_CHECKING:

        @property
        def action_space(self) -> Discrete | Box: ...

        @property
        def max_steps(self) -> Any: ...

    def __init_subclass__(cls, **options: Any) -> None:
        inherited = getattr(cls, "__dataclass_fields__", {}).keys()
        for name in (inherited & vars(cls).keys()) - inspect.get_annotations(cls).keys():
            raise TaskError(f"{cls.__name__}.{name} needs an annotation to replace its parent's")
        super().__init_subclass__(**options)

    def reset(self, key: PRNGKeyArray) -> Any:
        """The first state of an episode."""
        raise NotImplementedError(f"{type(self).__name__} needs a method reset(key)")

    def step(self, state: Any, action: Array, key: PRNGKeyArray) -> tuple[Any, Outcome]:
        """The state that `action` leads to. The end of an episode does not reset it."""
        raise NotImplementedError(f"{type(self).__name__} needs a method step(state, action, key)")

    def observe(self, state: Any) -> PyTree:
        """What the agent may see of `state`, in the form in which a rollout stores it."""
        raise NotImplementedError(f"{type(self).__name__} needs a method observe(state)")

    def observe_seeking(self, state: Any, sought: Int[Array, ""]) -> PyTree:
        """The observation under a guide. A task may mark in it what `Caption.sought` names."""
        return self.observe(state)

    def mark_of(self, place: str) -> int:
        """The `Caption.sought` for one of the places that `Facts` name; 0 marks nothing."""
        return 0

    def features(self, observation: PyTree) -> PyTree:
        """Observations of any batch shape as the float arrays that a network reads."""
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), observation)

    def own_state(self, state: Any) -> Any:
        """The state as the task's author knows it, for the functions of a `Checklist`."""
        return state

    def milestones(self, state: Any) -> dict[str, Bool[Array, ""]]:
        """By name, whether the episode has achieved each thing that a run should count."""
        return {}

    @property
    def part_names(self) -> tuple[str, ...]:
        """For several tasks in one, the name of each. Results are then also given for each."""
        return ()

    def part(self, state: Any) -> Int[Array, ""]:
        """The number of the one that `state` is of."""
        raise NotImplementedError

    def with_goal(self, milestone: str) -> "Task":
        """The task in which that milestone is the only reward, and ends the episode."""
        raise TaskError("this task has no milestones to choose a goal from; name them with Facts")

    def first_states(self, training: int, held_out: int) -> Any:
        """A batch of first states: `training` for a pool, and then `held_out` for evaluation."""
        seeds = np.r_[:training, EVALUATION_SEED : EVALUATION_SEED + held_out].astype(np.int32)
        return jax.vmap(lambda seed: self.reset(jax.random.PRNGKey(seed)))(seeds)

    def with_time_limit(self, steps: Int[Array, ""]) -> "Task":
        """The same task with another `max_steps`, which may be traced.

        A task that does not replace this keeps its own limit. `make_gymnax` can then shorten its
        episodes, but not lengthen them.
        """
        if not isinstance(steps, jax.core.Tracer) and steps > self.max_steps:
            raise TaskError(
                f"{type(self).__name__}'s episodes end after {self.max_steps} steps; for longer "
                "ones, give it a method with_time_limit(steps) that returns a copy with that limit"
            )
        return self

    def rewind(self, state: Any) -> Any:
        """`state` with its clock at −1, so that a certificate's states do not differ by time."""
        raise TaskError(f"to be certified, {type(self).__name__} needs a method rewind(state)")

    def scene_of(self, state: Any) -> Int[Array, "..."]:
        """Numbers that never change in an episode: episodes that differ in them share no state."""
        return jnp.zeros(1, jnp.int32)

    @property
    def has_success(self) -> bool:
        """Whether the task says when it is won. One that does not is judged by its return."""

        def outcome(task: Task, key: PRNGKeyArray) -> Outcome:
            return task.step(task.reset(key), task.action_space.sample(key), key)[1]

        key = jax.ShapeDtypeStruct((2,), jnp.uint32)
        return jax.eval_shape(outcome, self, key).success is not None

    @property
    def milestone_names(self) -> tuple[str, ...]:
        if type(self).milestones is Task.milestones:
            return ()
        key = jax.ShapeDtypeStruct((2,), jnp.uint32)
        return tuple(jax.eval_shape(lambda key: self.milestones(self.reset(key)), key))

    @property
    def observes_flags(self) -> bool:
        """Whether all features are known to lie from 0 to 1, and so need no scaling."""
        return False

    @property
    def is_simple(self) -> bool:
        """Whether stepping and observing hold no sort, scatter, matrix product or library call."""
        return False

    @property
    def action_names(self) -> tuple[str, ...] | None:
        return None

    def describe(self, state: Any) -> list[str]:
        """Lines of text that show a state to a person. Runs on the host, as do those below."""
        return repr(jax.tree.map(lambda leaf: leaf.tolist(), self.own_state(state))).splitlines()

    def painter(self) -> Callable[[Any], Float[Array, "row column 3"]] | None:
        """A pure JAX function from a state to its picture, from 0 to 255, if the task has one."""
        return None

    def interface(self) -> Interface:
        """How a trained policy reads the environment's own observations, with no state at hand."""
        example = jax.eval_shape(lambda key: self.observe(self.reset(key)), jax.random.PRNGKey(0))
        interface = Interface(example, self.action_space, self.features)
        return as_arrays(interface) if type(self).features is Task.features else interface

    def original(self) -> Any:
        """A new copy of the Gymnasium environment that this task reproduces."""
        raise TaskError(_NO_ORIGINAL)

    def mirror(self, env: Any) -> Mirror:
        """Follows the episode that `env`, which is like `original()`, has just begun."""
        raise TaskError(_NO_ORIGINAL)
