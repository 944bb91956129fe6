"""Craftax-Classic as a task, stepped by its own package."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from craftax.craftax_classic.constants import Achievement, load_all_textures_given_size
from craftax.craftax_classic.envs import craftax_symbolic_env as symbolic
from craftax.craftax_classic.game_logic import is_game_over
from craftax.craftax_classic.renderer import make_craftax_pixel_renderer
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hybrid_envs.adapters import craftax_view
from hybrid_envs.adapters.craftax_step import craftax_step, rebound
from hybrid_envs.errors import TaskError
from hybrid_envs.goals import aimed_at
from hybrid_envs.interface import Interface, as_arrays
from hybrid_envs.names import milestone_named
from hybrid_envs.spaces import Discrete
from hybrid_envs.task import Outcome, Task

MILESTONES = tuple(achievement.name.lower().replace("_", " ") for achievement in Achievement)
CLASSES = symbolic.CraftaxClassicSymbolicEnv, symbolic.CraftaxClassicSymbolicEnvNoAutoReset
NEVER = 2**31 - 1  # a time limit that no episode meets
CELL_PIXELS = 16
PLACES = {  # the things that a guide can seek, each with its kind in the view
    **{name: name for name in ("tree", "water", "grass", "furnace", "cow", "zombie", "skeleton")},
    **{f"{name} ore": name for name in ("coal", "iron", "diamond")},
    "rock": "stone",
    "table": "crafting_table",
    "ripe plant": "ripe_plant",
}


def achievements(state: Any) -> dict[str, Bool[Array, ""]]:
    return dict(zip(MILESTONES, state.achievements, strict=True))


@dataclasses.dataclass(frozen=True, eq=False)
class _Game:
    """An environment with its parameters, which are constants of the compiled program."""

    env: Any
    params: Any


class _Turned(Interface):
    """For a policy of the turned view: takes the game's observation, and gives its action."""

    def observe(self, numbers: Array) -> Array:
        return craftax_view.encode(craftax_view.view_of(numbers), 0)

    def own_action(self, numbers: Array, action: Array) -> Array:
        return jnp.asarray(craftax_view.OWN_ACTIONS)[craftax_view.view_of(numbers).faced, action]


class CraftaxTask(Task):
    """A state is Craftax's own.

    With `observation` "own", so are the 1,345 features and the actions. With "planes", the same
    features are turned so that the player faces up, and its moves are left, right, ahead and back.
    """

    game: _Game = struct.field(pytree_node=False)
    time_limit: Int[Array, ""] | int
    goal: str | None = struct.field(pytree_node=False, default=None)
    observation: str = struct.field(pytree_node=False, default="own")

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
        if self.observation != "own":
            action = jnp.asarray(craftax_view.OWN_ACTIONS)[state.player_direction - 1, action]
        after, reward = craftax_step(key, state, action, params, self.game.env.static_env_params)
        died, timed_out = is_game_over(after, params), after.timestep >= self.max_steps
        outcome = Outcome(reward, died, timed_out)
        return after, aimed_at(achievements(after)[self.goal], outcome) if self.goal else outcome

    def observe(self, state: Any) -> Array:
        return self.observe_seeking(state, 0)

    def observe_seeking(self, state: Any, sought: Int[Array, ""] | int) -> Array:
        own = self.game.env.get_obs(state)
        if self.observation == "own":
            return own
        return craftax_view.encode(craftax_view.view_of(own), sought)

    def interface(self) -> Interface:
        own = as_arrays(Task.interface(self.replace(observation="own")))
        return (
            own
            if self.observation == "own"
            else _Turned(own.example, own.action_space, self.features)
        )

    def features(self, observation: Array) -> Float[Array, "... feature"]:
        return observation if self.observation == "own" else observation / jnp.float32(255)

    def mark_of(self, place: str) -> int:
        return craftax_view.KINDS.index(PLACES[place]) if place in PLACES else 0

    def milestones(self, state: Any) -> dict[str, Bool[Array, ""]]:
        return achievements(state)

    def with_goal(self, milestone: str) -> "CraftaxTask":
        return self.replace(goal=milestone_named(milestone, MILESTONES))

    def painter(self) -> Callable[[Any], Array]:
        # Left to itself, Craftax makes textures of three sizes and stores them in its own folder.
        textures = {CELL_PIXELS: load_all_textures_given_size(CELL_PIXELS)}
        return rebound(make_craftax_pixel_renderer, load_all_textures=lambda: textures)(CELL_PIXELS)

    def with_time_limit(self, steps: Int[Array, ""]) -> "CraftaxTask":
        return self.replace(time_limit=steps)


def load_craftax_task(env: Any = None, params: Any = None) -> CraftaxTask:
    """The task of one of Craftax-Classic's symbolic environments; by default, the standard game."""
    env = CLASSES[1]() if env is None else env
    if type(env) not in CLASSES:
        raise TaskError(f"{type(env).__name__} is not one of Craftax-Classic's symbolic tasks")
    params = env.default_params if params is None else params
    return CraftaxTask(_Game(env, params), params.max_timesteps)
