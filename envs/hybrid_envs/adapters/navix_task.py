"""Any `navix.Environment` as a task, on its own layouts, rules, rewards and time limit."""

from typing import Any

import jax
import jax.numpy as jnp
import navix
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray
from navix.rendering.cache import RenderingCache
from navix.states import State

from hybrid_envs.errors import TaskError, blaming
from hybrid_envs.interface import Interface, as_arrays
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid import vocabulary as sg
from hybrid_envs.minigrid import world as w
from hybrid_envs.minigrid.families import Family, covering
from hybrid_envs.minigrid.scenes import build
from hybrid_envs.minigrid.task import GridTask, kinds_in
from hybrid_envs.spaces import Discrete
from hybrid_envs.task import EVALUATION_SEED, Outcome

KINDS = {
    "goal": cells.GOAL,
    "door": cells.OPEN,
    "key": cells.KEY,
    "ball": cells.BALL,
    "box": cells.BOX,
}


class NavixState(struct.PyTreeNode):
    layout: Int[Array, ""]  # row of Layouts
    time: Int[Array, ""]
    navix: State  # without its rendering cache, which is most of its bytes


class NavixTask(GridTask):
    """Steps with navix's own functions. The view and captions read the same state as a `World`."""

    env: navix.Environment = struct.field(pytree_node=False)

    is_simple = False

    @property
    def action_space(self) -> Discrete:
        return Discrete(len(self.env.action_set))

    @property
    def action_names(self) -> tuple[str, ...]:
        names = (getattr(action, "__name__", "action") for action in self.env.action_set)
        return tuple(name.lstrip("_") for name in names)

    def step(self, state: Any, action: Int[Array, ""], key: PRNGKeyArray) -> tuple[Any, Outcome]:
        # navix's actions change their input's dictionaries in place, so they get a copy.
        before = jax.tree.map(lambda leaf: leaf, state.navix).replace(key=key)
        zero = jnp.int32(0)
        timestep = navix.Timestep(state.time, zero, zero, jnp.float32(0), zero, before)
        env = self.env.replace(observation_fn=navix.observations.none, max_steps=self.max_steps)
        after = env._step(timestep, action)
        stepped = jax.tree.map(
            lambda new, old: jnp.asarray(new, old.dtype), after.state.replace(key=None), state.navix
        )
        reward = jnp.asarray(after.reward, jnp.float32)
        ended, cut = after.is_termination(), after.is_truncation() | (after.t >= self.max_steps)
        outcome = Outcome(reward, ended, cut, ended & (reward > 0))  # navix's own sense of a win
        return NavixState(state.layout, after.t, stepped), outcome

    def observe_seeking(self, state: Any, sought: Int[Array, ""]) -> Any:
        if self.observation != "own":
            return super().observe_seeking(state, sought)
        drawable = state.navix.replace(cache=RenderingCache.init(state.navix.grid))
        return self.env.observation_fn(drawable)

    def features(self, observation: Any) -> Any:
        if self.observation != "own":
            return super().features(observation)
        return jax.tree.map(lambda leaf: leaf.astype(jnp.float32), observation)

    def interface(self) -> Interface:
        if self.observation != "own":
            raise TaskError(
                "our view of a navix task is read from its state; for a policy that needs "
                "only observations, train with `observation: own`"
            )
        return as_arrays(super().interface())

    def own_state(self, state: Any) -> State:
        return state.navix

    def world(self, state: Any) -> w.World:
        return _world(state.navix).replace(layout=state.layout, time=state.time)


def _world(state: State) -> w.World:
    size, agent = w.Size(*state.grid.shape), state.get_player()
    names = [name for name in KINDS if name in state.entities]
    first_box = sum(state.entities[name].shape[0] for name in names if name != "box")
    what, where = [jnp.zeros(0, jnp.int32)], [jnp.zeros(0, jnp.int32)]
    for name in names:
        entity: Any = state.entities[name]
        row, column = entity.position.T
        away = jnp.full_like(row, w.GONE)
        if name == "key" and "box" in names:
            boxes = state.get_boxes()
            holds = (boxes.pocket == entity.id[:, None]) & (boxes.position[:, 1] >= 0)
            away = jnp.where(holds.any(axis=1), w.BOXED - first_box - holds.argmax(axis=1), away)
        if KINDS[name] in cells.PORTABLE:
            away = jnp.where(entity.id == agent.pocket, w.CARRIED, away)
        tint, shut = entity.colour.astype(jnp.int32), entity.symbolic_state.astype(jnp.int32)
        what.append(cells.encode(jnp.int32(KINDS[name]), tint, shut))
        where.append(jnp.where((row >= 0) & (column >= 0), size.position(row, column), away))
    position = size.position(agent.position[0], agent.position[1])
    nothing = jnp.zeros(1, jnp.int32)  # so that a task with no things still has a slot
    things = jnp.concatenate([*what, nothing]), jnp.concatenate([*where, nothing + w.GONE])
    world = w.World(nothing[0], position, agent.direction, nothing[0], *things)
    return jax.tree.map(lambda leaf: leaf.astype(jnp.int32), world)


def _terrain(state: State) -> Array:
    fixed = {name: state.entities[name] for name in ("wall", "lava") if name in state.entities}
    index, tint, _ = jnp.moveaxis(navix.observations.symbolic(state.replace(entities=fixed)), -1, 0)
    return 8 * index + tint


def _mission(what: list[int], where: list[int], named: int | None) -> tuple[str, int, int]:
    """(mission, target, door to open first), as far as the things in a scene tell."""
    slots = {code: i for i, code in reversed(list(enumerate(what))) if where[i] >= 0}
    by_kind = {cells.kind(code): slot for code, slot in slots.items()}
    red, blue = (cells.COLOURS.index(name) for name in ("red", "blue"))
    if named in where:
        door = cells.kind(what[where.index(named)]) in cells.DOORS
        goal = cells.kind(what[where.index(named)]) == cells.GOAL
        return (sg.VISIT if door else sg.REACH if goal else sg.FETCH).name, where.index(named), -1
    if cells.GOAL in by_kind:
        return sg.REACH.name, by_kind[cells.GOAL], -1
    if cells.BOX in by_kind or cells.BALL in by_kind:
        return sg.FETCH.name, by_kind.get(cells.BOX, by_kind.get(cells.BALL, -1)), -1
    if cells.LOCKED in by_kind:
        return sg.UNLOCK.name, by_kind[cells.LOCKED], -1
    if {8 * cells.CLOSED + red, 8 * cells.CLOSED + blue} <= slots.keys():
        return sg.OPEN_TARGET.name, slots[8 * cells.CLOSED + blue], slots[8 * cells.CLOSED + red]
    return sg.REACH.name, len(what) - 1, -1


def _drop(state: State) -> State:
    """navix's `drop` counts as walking ahead, so it wins at a goal and kills at lava."""
    events = state.events
    return navix.actions.drop(state).replace(events=events)


def with_safe_drop(env: navix.Environment) -> navix.Environment:
    actions = tuple(_drop if action is navix.actions.drop else action for action in env.action_set)
    return env.replace(action_set=actions)


def has_own_observation(env: navix.Environment) -> bool:
    """Whether `env` was given an observation that our view of its state does not stand in for."""
    known = navix.observations
    return env.observation_fn not in (known.none, known.symbolic, known.symbolic_first_person)


def load_navix_task(
    env: navix.Environment, layouts: int, held_out: int, observation: str
) -> NavixTask:
    """The task with `layouts + held_out` first states, which are analysed on the host."""
    name = type(env).__name__
    if type(env).step is not navix.Environment.step:
        raise TaskError(f"{name} replaces step, which also resets; put its rules in _step")
    seeds = [*range(layouts), *range(EVALUATION_SEED, EVALUATION_SEED + held_out)]
    fixed = with_safe_drop(env)

    def reset(seed: Array) -> tuple:
        state = fixed.reset(jax.random.PRNGKey(seed)).state
        named = state.mission[0].position.reshape(2) if state.mission else jnp.full(2, 1 - w.VIEW)
        named_at = w.Size(*state.grid.shape).position(named[0], named[1])
        return state.replace(key=None, cache=None), _world(state), _terrain(state), named_at

    with blaming(f"{name}.reset"):
        states, *read = jax.jit(jax.vmap(reset))(jnp.array(seeds))
    worlds, terrains, named = jax.device_get(read)
    scenes, missions = [], []
    for i, (what, where) in enumerate(
        zip(worlds.what.tolist(), worlds.where.tolist(), strict=True)
    ):
        mission, target, first = _mission(what, where, int(named[i]))
        missions.append(mission)
        scenes.append(
            w.Scene(
                terrains[i], worlds.position[i], worlds.direction[i], 0, what, where, target, first
            )
        )
    plans, worlds = build(scenes, w.Size(*terrains.shape[1:]))
    task = NavixTask(
        layouts=plans,
        starts=NavixState(worlds.layout, worlds.time, states),
        time_limit=env.max_steps,
        pool_size=layouts,
        family=covering(Family("", mission=missions[0]), np.asarray(plans.roles)),
        see_through=False,
        kinds=kinds_in(plans, worlds, False),
        observation=observation,
        env=fixed,
    )
    return jax.device_put(task)
