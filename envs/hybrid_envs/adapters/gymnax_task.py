"""A gymnax environment as a task, with its own resets, dynamics, rewards and observations.

It needs only the methods that such environments share, so it does not import gymnax.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from hybrid_envs.adapters.gymnax_flags import gives_cast_flags
from hybrid_envs.adapters.gymnax_wrappers import innermost, without_resets
from hybrid_envs.errors import TaskError, blaming
from hybrid_envs.interface import Interface, as_arrays, one_hot
from hybrid_envs.spaces import Box, Discrete
from hybrid_envs.task import LONGEST_EPISODE, Outcome, Task

SUCCESS_KEYS = ("success", "is_success")  # of `info`


class GymnaxState(struct.PyTreeNode):
    own: Any  # the environment's state
    observation: Any  # kept, since it may be random
    time: Int[Array, ""]


@dataclasses.dataclass(frozen=True, eq=False)
class _Source:
    """An environment with its parameters, which are constants of the compiled program."""

    env: Any
    params: Any

    @functools.cached_property
    def actions(self) -> Discrete | Box:
        with blaming(f"{type(self.env).__name__}.action_space(params)"):
            space = self.env.action_space(self.params)
        if hasattr(space, "n"):
            return Discrete(int(space.n))
        if hasattr(space, "low") and np.issubdtype(space.dtype, np.floating):
            return Box(*(np.broadcast_to(bound, space.shape) for bound in (space.low, space.high)))
        raise TaskError(f"the action space is {space!r}; it has to be Discrete or a Box of floats")

    @functools.cached_property
    def observations(self) -> Any:
        """The declared observation space, or None."""
        try:
            return self.env.observation_space(self.params)
        except (AttributeError, NotImplementedError):
            return None

    def is_stock(self, method: str) -> bool:
        """Whether the environment has this method from gymnax's base class."""
        owner = next((kind for kind in type(self.env).__mro__ if method in vars(kind)), None)
        is_base = owner is not None and owner.__module__ == "gymnax.environments.environment"
        return is_base and method not in vars(self.env)

    @functools.cached_property
    def resets_in_step_only(self) -> bool:
        """Whether `step` is gymnax's own, which adds nothing to `step_env` but a reset."""
        return self.is_stock("step") and hasattr(self.env, "is_truncated")

    @property
    def shows_last_state(self) -> bool:
        return all(hasattr(innermost(self.env), name) for name in ("step_env", "reset_env"))

    @functools.cached_property
    def ends_at_time_limit(self) -> bool:
        """Whether it is written for gymnax before 1.1, whose `is_terminal` includes the limit."""
        kinds = type(innermost(self.env)).__mro__
        own = {
            name
            for kind in kinds
            if not kind.__module__.startswith("gymnax")
            for name in vars(kind)
        }
        return "is_terminal" in own and "is_terminated" not in own


def _one_hot(space: Any, observation: Any) -> Any:
    """The observation as floats, with each part that `space` calls discrete as a one-hot vector."""
    parts: Any = getattr(space, "spaces", None)
    if isinstance(parts, Mapping) and isinstance(observation, Mapping):
        return {name: _one_hot(parts.get(name), part) for name, part in observation.items()}
    if isinstance(parts, tuple | list) and type(observation) in (tuple, list):
        return [_one_hot(*pair) for pair in zip(parts, observation, strict=True)]
    if hasattr(space, "n") and jnp.issubdtype(getattr(observation, "dtype", float), jnp.integer):
        return one_hot(observation, space.n)
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), observation)


def _lies_in_unit_interval(space: Any) -> bool:
    if (parts := getattr(space, "spaces", None)) is not None:
        return all(map(_lies_in_unit_interval, getattr(parts, "values", lambda: parts)()))
    if hasattr(space, "low"):
        return bool(np.all(np.asarray(space.low) == 0) and np.all(np.asarray(space.high) == 1))
    return hasattr(space, "n")


class GymnaxTask(Task):
    source: _Source = struct.field(pytree_node=False)
    types: tuple[Any, ...] = struct.field(pytree_node=False, default=())  # of a state's leaves
    # The observation's shape, if it is kept as one row of flags.
    flags: tuple[int, ...] | None = struct.field(pytree_node=False, default=None)
    time_limit: Int[Array, ""] | None = None  # replaces that of the parameters

    @property
    def params(self) -> Any:
        if self.time_limit is None:
            return self.source.params
        return self.source.params.replace(max_steps_in_episode=self.time_limit)

    @property
    def action_space(self) -> Discrete | Box:
        return self.source.actions

    @property
    def max_steps(self) -> Any:
        return self.params.max_steps_in_episode

    @property
    def observes_flags(self) -> bool:
        return _lies_in_unit_interval(self.source.observations)

    def _typed(self, state: GymnaxState) -> GymnaxState:
        """A reset and a step may give a field different types; a loop needs one."""
        leaves, structure = jax.tree.flatten(state)
        types = self.types or [None] * len(leaves)
        state = jax.tree.unflatten(structure, map(jnp.asarray, leaves, types))
        if self.flags is None:
            return state
        return state.replace(observation=state.observation.astype(bool).ravel())

    def reset(self, key: PRNGKeyArray) -> GymnaxState:
        observation, own = self.source.env.reset(key, self.params)
        return self._typed(GymnaxState(own, observation, jnp.int32(0)))

    def step(self, state: Any, action: Array, key: PRNGKeyArray) -> tuple[GymnaxState, Outcome]:
        env, time = self.source.env, state.time + 1
        if self.source.resets_in_step_only:
            observation, own, reward, ended, info = env.step_env(
                key, state.own, action, self.params
            )
            cut = env.is_truncated(own, self.params)
        else:
            observation, own, reward, ended, cut, info = self._whole_step(state, action, key)
        cut = cut | (time >= jnp.maximum(self.max_steps, LONGEST_EPISODE))
        ended, cut = (_single(flag, "an ending flag").astype(bool) for flag in (ended, cut))
        ended = ended & ~cut if self.source.ends_at_time_limit else ended
        success = next((info[name] for name in SUCCESS_KEYS if name in info), None)
        if success is not None:
            success = (_single(success, "success") >= 1) & (ended | cut)
        outcome = Outcome(_single(reward, "the reward").astype(jnp.float32), ended, cut, success)
        return self._typed(GymnaxState(own, observation, time)), outcome

    def _whole_step(self, state: GymnaxState, action: Array, key: PRNGKeyArray) -> tuple:
        """Through a wrapper's or a subclass's `step`, which gives a new episode when one ends."""
        observation, own, reward, *flags, info = self.source.env.step(
            key, state.own, action, self.params
        )
        if len(flags) == 2:
            ended, cut = flags
        elif "terminated" in info and "truncated" in info:
            ended, cut = info["terminated"], info["truncated"]
        else:
            cut = jnp.logical_and(flags[0], state.time + 1 >= self.max_steps)
            ended = jnp.logical_and(flags[0], ~cut)
        over = _single(jnp.logical_or(ended, cut), "an ending flag")
        if self.source.shows_last_state:
            last = without_resets(self.source.env).step(key, state.own, action, self.params)[:2]
        else:  # the step before has to stand in
            last = info.get("final_observation", state.observation), state.own
        observation, own = jax.tree.map(
            lambda last, new: jnp.where(over, last, new), tuple(last), (observation, own)
        )
        return observation, own, reward, ended, cut, info

    def observe(self, state: Any) -> PyTree:
        return state.observation

    def features(self, observation: PyTree) -> PyTree:
        if self.flags is not None:
            return observation.astype(jnp.float32).reshape(*observation.shape[:-1], *self.flags)
        return _one_hot(self.source.observations, observation)

    def interface(self) -> Interface:
        return as_arrays(Task.interface(self.replace(flags=None)))

    def own_state(self, state: Any) -> Any:
        if not self.source.shows_last_state:
            raise TaskError(
                "captions need the state that ends an episode, which this step does not show; "
                "give the environment step_env and reset_env, as gymnax's have"
            )
        return state.own

    def with_time_limit(self, steps: Int[Array, ""]) -> "GymnaxTask":
        return self.replace(time_limit=steps)

    def rewind(self, state: Any) -> GymnaxState:
        def rewound(path: tuple, leaf: Array) -> Array:
            return jnp.full_like(leaf, -1) if getattr(path[-1], "name", "") == "time" else leaf

        return jax.tree.map_with_path(rewound, state)


def _single(value: Any, what: str) -> Array:
    if jnp.size(value) != 1:
        raise TaskError(f"step gives {what} of shape {jnp.shape(value)}; it has to be one value")
    return jnp.reshape(value, ())


def load_gymnax_task(env: Any, params: Any) -> GymnaxTask:
    name = type(env).__name__
    if not hasattr(params, "max_steps_in_episode"):
        raise TaskError(f"{name}'s parameters have no max_steps_in_episode; give it a time limit")
    task, key = GymnaxTask(_Source(env, params)), jax.random.PRNGKey(0)
    with blaming(f"{name}.reset"):
        first = jax.eval_shape(task.reset, key)
    with blaming(f"{name}.step"):
        action = jax.eval_shape(task.action_space.sample, key)
        second, _ = jax.eval_shape(task.step, first, action, key)
    if len({jax.tree.structure(first), jax.tree.structure(second)}) > 1:
        return task  # which `check_shapes` refuses, saying where they differ
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    types = (None if a.dtype == b.dtype else jnp.promote_types(a.dtype, b.dtype) for a, b in pairs)
    if _observes_cast_flags(task.source, second, action):
        task = task.replace(flags=second.observation.shape)
    return task.replace(types=tuple(types))


def _observes_cast_flags(source: _Source, state: GymnaxState, action: Any) -> bool:
    """Whether every observation is certain to be one array of zeros and ones, as MinAtar's are."""
    env, params, key = source.env, source.params, jax.random.PRNGKey(0)
    return (
        getattr(state.observation, "dtype", None) == jnp.float32
        and source.resets_in_step_only
        and source.is_stock("reset")
        and gives_cast_flags(lambda: env.reset_env(key, params)[0])
        and gives_cast_flags(lambda *given: env.step_env(key, *given, params)[0], state.own, action)
    )
