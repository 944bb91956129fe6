"""MiniGrid's tasks as `navix.Environment`s."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import navix
from flax import struct
from jaxtyping import Array, PRNGKeyArray
from navix import entities, spaces
from navix.rendering.cache import RenderingCache
from navix.states import State

from hybrid_envs.babyai.building import Level
from hybrid_envs.errors import TaskError
from hybrid_envs.jax_settings import with_standard_settings
from hybrid_envs.minigrid import cells, farama
from hybrid_envs.minigrid.building import FaramaTask
from hybrid_envs.minigrid.cells import kind
from hybrid_envs.minigrid.view import view
from hybrid_envs.minigrid.world import CARRIED, Layouts, World

SPARE_THINGS = 2  # a layout from outside the pool may have more doors than any in it
# Fields of a navix environment that MiniGrid's rules take the place of.
FIXED = ("action_set", "penalty_coeff", "reward_fn", "termination_fn", "transitions_fn")


class GridState(State):
    """A navix state whose entities mirror `world`. It carries no rendering cache."""

    layouts: Layouts = None  # type: ignore[assignment]  # this episode's alone
    world: World = None  # type: ignore[assignment]


class GridTimestep(navix.Timestep):
    def is_truncation(self) -> Array:
        """As in Farama, a last permitted step is a time-out even when it also terminates."""
        return self.info["truncated"]


@dataclasses.dataclass(frozen=True)
class FirstPerson:
    """MiniGrid's image, as a navix observation function."""

    see_through: bool

    def __call__(self, state: Any) -> Array:
        return jnp.asarray(cells.TRIPLES)[view(state.layouts, state.world, self.see_through)]


class MiniGridEnv(navix.Environment):
    """MiniGrid's rules, reward, time limit and view, reset from a pool of Farama's layouts."""

    env_id: str = struct.field(pytree_node=False, default="")
    task: FaramaTask | Level = None  # type: ignore[assignment]
    longest_mission: int = struct.field(pytree_node=False, default=0)  # in steps, on BabyAI

    def __post_init__(self) -> None:
        size = self.task.layouts.size
        own = {field.name: field.default for field in dataclasses.fields(navix.Environment)}
        own |= {"height": size.height, "width": size.width}
        own |= {"max_steps": self.longest_mission or self.max_steps}
        for name in (*FIXED, "height", "width", "max_steps"):
            if getattr(self, name) != own[name]:
                raise TaskError(
                    f"{self.env_id} has MiniGrid's rules, so its {name} cannot be replaced; "
                    "start from a Navix-* id to choose that"
                )

    @with_standard_settings
    def from_minigrid(self, env: Any) -> navix.Timestep:
        """The timestep that matches a Farama environment of this task, at any of its steps."""
        env = farama.unwrap(env)
        is_own_limit = isinstance(self.task, Level) or env.max_steps == self.max_steps
        if farama.size_of(env) != self.task.layouts.size or not is_own_limit:
            raise TaskError(f"that Farama environment's size or time limit is not {self.env_id}'s")
        layouts, worlds = self.task.present_state(env)
        return _begin(
            self, layouts, jax.tree.map(lambda leaf: leaf[0], worlds), jax.random.PRNGKey(0)
        )

    @with_standard_settings
    def reset(self, key: PRNGKeyArray, cache: RenderingCache | None = None) -> navix.Timestep:
        return super().reset(key, cache)

    @with_standard_settings
    def step(self, timestep: navix.Timestep, action: Array) -> navix.Timestep:
        return self._compiled_step(timestep, action)

    @functools.cached_property
    def _compiled_step(self) -> Callable[[navix.Timestep, Array], navix.Timestep]:
        """Outside `jit`, navix's step would be compiled anew on every call."""
        return jax.jit(super().step)

    def _reset(self, key: PRNGKeyArray, cache: RenderingCache | None = None) -> navix.Timestep:
        return _begin(self, self.task.layouts, self.task.reset(key), key)

    def _step(self, timestep: navix.Timestep, action: Array) -> navix.Timestep:
        state: Any = timestep.state
        action = jnp.asarray(action, jnp.int32)
        task = self.task.replace(layouts=state.layouts, time_limit=self.max_steps)
        world, outcome = task.step(state.world.replace(time=timestep.t), action, state.key)
        after = self._timestep(state.layouts, world, state.key)
        return after.replace(
            action=action,
            reward=outcome.reward,
            step_type=jnp.where(outcome.terminated, 2, outcome.truncated).astype(jnp.int32),
            info={
                "return": timestep.info["return"] + outcome.reward,
                "truncated": outcome.truncated,
            },
        )

    def _timestep(self, layouts: Layouts, world: World, key: PRNGKeyArray) -> navix.Timestep:
        positions = layouts.size.positions()
        terrain = kind(layouts.terrain[0, positions])
        found = _entities(layouts, world, self.task.kinds)
        if cells.LAVA in self.task.kinds:
            lava = _places(layouts, positions.ravel(), terrain.ravel() == cells.LAVA)
            found["lava"] = entities.Lava.create(lava)
        grid = -(terrain == cells.WALL).astype(jnp.int32)
        state = GridState(key, grid, None, found, layouts=layouts, world=world)  # type: ignore[arg-type]
        is_ours = isinstance(self.observation_fn, FirstPerson)
        drawable = state if is_ours else state.replace(cache=RenderingCache.init(grid))
        zero, nothing = jnp.int32(0), jnp.float32(0)
        info = {"return": nothing, "truncated": jnp.asarray(False)}
        return GridTimestep(
            world.time, self.observation_fn(drawable), zero, nothing, zero, state, info
        )


@jax.jit
def _begin(env: MiniGridEnv, layouts: Layouts, world: World, key: PRNGKeyArray) -> navix.Timestep:
    own = jax.tree.map(lambda leaf: leaf[world.layout][None], layouts)
    own = own.replace(rooms=None, walks=None)
    return env._timestep(own, world.replace(layout=jnp.int32(0)), key)


def _places(layouts: Layouts, positions: Array, shown: Array) -> Array:
    """(row, column) pairs, with navix's (0, -1) for what is not on the grid."""
    pairs = jnp.stack(layouts.size.coordinates(positions), axis=-1)
    return jnp.where((shown & (positions >= 0))[:, None], pairs, jnp.array([0, -1]))


def _entities(layouts: Layouts, world: World, kinds: tuple[int, ...]) -> dict[str, Any]:
    """Every kind of entity has a row for each thing; a thing's id is its index."""
    ids, tints, seen = jnp.arange(world.what.size), cells.colour(world.what), kind(world.what)
    pocket = jnp.where(world.where == CARRIED, ids, -1).max()

    def places(*wanted: int) -> Array:
        return _places(layouts, world.where, jnp.isin(seen, jnp.array(wanted)))

    here = jnp.stack(layouts.size.coordinates(world.position))
    fits = (world.what == 8 * cells.KEY + tints[:, None]).argmax(axis=1)
    lock = jnp.where(seen == cells.LOCKED, fits, -1)
    found = {
        cells.GOAL: entities.Goal.create(places(cells.GOAL), jnp.ones(ids.shape)),
        cells.OPEN: entities.Door.create(places(*cells.DOORS), lock, tints, seen == cells.OPEN),
        cells.KEY: entities.Key.create(places(cells.KEY), tints, ids),
        cells.BALL: entities.Ball.create(places(cells.BALL), tints, jnp.zeros(ids.shape), ids),
        cells.BOX: entities.Box.create(places(cells.BOX), tints, ids, jnp.full_like(ids, -1)),
    }
    named = {cells.KIND_NAMES[k]: entity for k, entity in found.items() if k in kinds}
    return named | {"player": entities.Player.create(here, world.direction, pocket)[None]}


def as_navix(env_id: str, task: FaramaTask | Level) -> MiniGridEnv:
    task = task.replace(starts=task.starts.with_spare_things(SPARE_THINGS))
    size = task.layouts.size
    return MiniGridEnv.create(  # type: ignore[return-value]
        height=size.height,
        width=size.width,
        max_steps=int(task.max_steps),
        observation_fn=FirstPerson(task.see_through),
        observation_space=spaces.Discrete.create(11, (size.view, size.view, 3), jnp.uint8),
        action_space=spaces.Discrete.create(task.action_space.count),
        env_id=env_id,
        longest_mission=int(task.max_steps) * isinstance(task, Level),
        task=task,
    )
