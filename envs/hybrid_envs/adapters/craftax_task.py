"""Craftax-Classic as a task, stepped by its own package."""

import dataclasses
import difflib
from typing import Any

import jax
import jax.numpy as jnp
from craftax.craftax_classic.constants import Achievement
from craftax.craftax_classic.envs import craftax_symbolic_env as symbolic
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hybrid_envs.errors import TaskError
from hybrid_envs.task import Discrete, Outcome, Task

MILESTONES = tuple(achievement.name.lower().replace("_", " ") for achievement in Achievement)
CLASSES = symbolic.CraftaxClassicSymbolicEnv, symbolic.CraftaxClassicSymbolicEnvNoAutoReset
NEVER = 2**31 - 1  # a time limit that no episode meets


@dataclasses.dataclass(frozen=True, eq=False)
class _Game:
    """An environment with its parameters, which are constants of the compiled program."""

    env: Any
    params: Any


class CraftaxTask(Task):
    """A state is Craftax's own, and an observation its 1,345 symbolic features."""

    game: _Game = struct.field(pytree_node=False)
    time_limit: Int[Array, ""] | int
    goal: str | None = struct.field(pytree_node=False, default=None)

    milestone_names = MILESTONES
    observes_flags = True

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.game.env.num_actions)

    @property
    def max_steps(self) -> Any:
        return self.time_limit

    @property
    def has_success(self) -> bool:
        return self.goal is not None

    def reset(self, key: PRNGKeyArray) -> Any:
        return jax.tree.map(jnp.asarray, self.game.env.reset_env(key, self.game.params)[1])

    def step(self, state: Any, action: Array, key: PRNGKeyArray) -> tuple[Any, Outcome]:
        # Craftax's `done` includes its time limit. Without one, `done` is a death.
        params = self.game.params.replace(max_timesteps=NEVER)
        _, after, reward, died, _ = self.game.env.step_env(key, state, action, params)
        timed_out = after.timestep >= self.max_steps
        if self.goal is None:
            return after, Outcome(reward, died, timed_out)
        won = self.milestones(after)[self.goal]
        return after, Outcome(won.astype(jnp.float32), died | won, timed_out, won)

    def observe(self, state: Any) -> Float[Array, "feature"]:
        return self.game.env.get_obs(state)

    def milestones(self, state: Any) -> dict[str, Bool[Array, ""]]:
        return dict(zip(MILESTONES, state.achievements, strict=True))

    def with_goal(self, milestone: str) -> "CraftaxTask":
        name = " ".join(milestone.lower().replace("_", " ").split())
        if name not in MILESTONES:
            nearest = difflib.get_close_matches(name[:100], MILESTONES, n=1, cutoff=0)[0]
            raise TaskError(f"unknown goal {milestone[:100]!r}; did you mean {nearest!r}?")
        return self.replace(goal=name)

    def with_time_limit(self, steps: Int[Array, ""]) -> "CraftaxTask":
        return self.replace(time_limit=steps)


def load_craftax_task(env: Any = None, params: Any = None) -> CraftaxTask:
    """The task of one of Craftax-Classic's symbolic environments; by default, the standard game."""
    env = CLASSES[1]() if env is None else env
    if type(env) not in CLASSES:
        raise TaskError(f"{type(env).__name__} is not one of Craftax-Classic's symbolic tasks")
    params = env.default_params if params is None else params
    return CraftaxTask(_Game(env, params), params.max_timesteps)
