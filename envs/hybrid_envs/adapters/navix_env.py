"""MiniGrid's tasks as `navix.Environment`s."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import navix
import numpy as np
from flax import struct
from jaxtyping import Array, PRNGKeyArray
from navix import entities, spaces
from navix.rendering.cache import RenderingCache
from navix.states import State

from hybrid_envs.minigrid import cells, farama, rules
from hybrid_envs.minigrid.cells import kind
from hybrid_envs.minigrid.scenes import build
from hybrid_envs.minigrid.task import Task, load_task
from hybrid_envs.minigrid.world import CARRIED, GONE, VIEW, Layouts, World, coordinates, flat

SPARE_THINGS = 2  # a layout from outside the pool may have more doors than any in it


class GridState(State):
    """A navix state whose entities mirror `world`. It carries no rendering cache."""

    layouts: Layouts = None  # type: ignore[assignment]  # this episode's alone
    world: World = None  # type: ignore[assignment]


class GridTimestep(navix.Timestep):
    def is_truncation(self) -> Array:
        """As in Farama, a last permitted step is a time-out even when it also terminates."""
        return self.info["truncated"]


class MiniGridEnv(navix.Environment):
    """MiniGrid's rules, reward, time limit and view, reset from a pool of Farama's layouts."""

    env_id: str = struct.field(pytree_node=False, default="")
    task: Task = None  # type: ignore[assignment]

    def from_minigrid(self, env: Any) -> navix.Timestep:
        """The timestep that matches a Farama environment of this task, at any of its steps."""
        env = env.unwrapped
        if (env.height, env.width, env.max_steps) != (self.height, self.width, self.max_steps):
            raise ValueError(f"that Farama environment's size or time limit is not {self.env_id}'s")
        scene = farama.read(env, self.task.family, farama.things_of(env))
        layouts, worlds = build([scene], things=self.task.starts.what.shape[1])
        return _begin(
            self, layouts, jax.tree.map(lambda leaf: leaf[0], worlds), jax.random.PRNGKey(0)
        )

    def step(self, timestep: navix.Timestep, action: Array) -> navix.Timestep:
        return self._compiled_step(timestep, action)

    @functools.cached_property
    def _compiled_step(self) -> Callable[[navix.Timestep, Array], navix.Timestep]:
        """Outside `jit`, navix's step would be compiled anew on every call."""
        return jax.jit(super().step)

    def _reset(self, key: PRNGKeyArray, cache: RenderingCache | None = None) -> navix.Timestep:
        world = self.task.start(jax.random.randint(key, (), 0, len(self.task.starts.time)))
        return _begin(self, self.task.layouts, world, key)

    def _step(self, timestep: navix.Timestep, action: Array) -> navix.Timestep:
        state: Any = timestep.state
        action = jnp.asarray(action, jnp.int32)
        task = self.task.replace(layouts=state.layouts, max_steps=self.max_steps)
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
        positions = flat(*jnp.indices((self.height, self.width)), self.width)  # type: ignore[call-arg]
        terrain = kind(layouts.terrain[0, positions])
        found = _entities(layouts, world, self.task.kinds)
        if cells.LAVA in self.task.kinds:
            lava = _places(layouts, positions.ravel(), terrain.ravel() == cells.LAVA)
            found["lava"] = entities.Lava.create(lava)
        cache = RenderingCache(jnp.zeros(0, jnp.uint8))
        grid = -(terrain == cells.WALL).astype(jnp.int32)
        state = GridState(key, grid, cache, found, layouts=layouts, world=world)
        zero, nothing = jnp.int32(0), jnp.float32(0)
        info = {"return": nothing, "truncated": jnp.asarray(False)}
        return GridTimestep(
            world.time, self.observation_fn(state), zero, nothing, zero, state, info
        )


def _begin(env: MiniGridEnv, layouts: Layouts, world: World, key: PRNGKeyArray) -> navix.Timestep:
    own = jax.tree.map(lambda leaf: jnp.asarray(leaf)[world.layout][None], layouts)
    own = own.replace(rooms=None, walks=None)
    return env._timestep(own, jax.tree.map(jnp.asarray, world.replace(layout=np.int32(0))), key)


def _places(layouts: Layouts, positions: Array, shown: Array) -> Array:
    """(row, column) pairs, with navix's (0, -1) for what is not on the grid."""
    pairs = jnp.stack(coordinates(layouts, positions), axis=-1)
    return jnp.where((shown & (positions >= 0))[:, None], pairs, jnp.array([0, -1]))


def _entities(layouts: Layouts, world: World, kinds: tuple[int, ...]) -> dict[str, Any]:
    """Every kind of entity has a row for each thing; a thing's id is its index."""
    ids, tints, seen = jnp.arange(world.what.size), cells.colour(world.what), kind(world.what)
    pocket = jnp.where(world.where == CARRIED, ids, -1).max()

    def places(*wanted: int) -> Array:
        return _places(layouts, world.where, jnp.isin(seen, jnp.array(wanted)))

    here = jnp.stack(coordinates(layouts, world.position))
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


def make(env_id: str, layouts: int = 2048) -> MiniGridEnv:
    task = load_task(env_id, layouts)
    spare = ((0, 0), (0, SPARE_THINGS))
    what, where = (
        jnp.pad(task.starts.what, spare),
        jnp.pad(task.starts.where, spare, constant_values=GONE),
    )
    task = task.replace(starts=task.starts.replace(what=what, where=where))

    def first_person(state: Any) -> Array:
        return jnp.asarray(cells.TRIPLES)[task.replace(layouts=state.layouts).view(state.world)]

    return MiniGridEnv.create(  # type: ignore[return-value]
        height=task.layouts.height,
        width=task.layouts.width,
        max_steps=task.max_steps,
        observation_fn=first_person,
        observation_space=spaces.Discrete.create(11, (VIEW, VIEW, 3), jnp.uint8),
        action_space=spaces.Discrete.create(rules.ACTIONS),
        env_id=env_id,
        task=task,
    )
