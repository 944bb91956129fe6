"""Reading scenes from Farama's own environments, and from subclasses of them."""

import copy
import hashlib
import inspect
import random
from collections.abc import Iterable
from typing import Any

import gymnasium
import minigrid.wrappers
import numpy as np
from minigrid.minigrid_env import MiniGridEnv

from hybrid_envs.errors import TaskError, blaming
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.endings import on_open_in_order
from hybrid_envs.minigrid.families import Family
from hybrid_envs.minigrid.rules import ACTION_NAMES
from hybrid_envs.minigrid.view import WIDEST_VIEW
from hybrid_envs.minigrid.world import BOXED, CARRIED, GONE, Scene, Size

TERRAIN = {"wall": cells.WALL, "lava": cells.LAVA, "floor": cells.TILE}
MOST_CELLS = 100 * 100
MOST_THINGS = 1000
DIGESTED_LAYOUTS = 64

# These watch or reshape an episode, and change neither what happens nor what can be seen.
HARMLESS_WRAPPERS = (
    gymnasium.wrappers.HumanRendering,
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.PassiveEnvChecker,
    gymnasium.wrappers.RecordEpisodeStatistics,
    gymnasium.wrappers.RecordVideo,
    gymnasium.wrappers.RenderCollection,
    minigrid.wrappers.ImgObsWrapper,
)


def make_farama(env_id: str) -> Any:
    """The environment of a registered id, without wrappers."""
    # By its spec, so that gymnasium does not warn of a newer version of a published task.
    with blaming(f"making {env_id}"):
        return unwrap(gymnasium.make(gymnasium.registry[env_id]))


def unwrap(env: Any) -> Any:
    """The `MiniGridEnv` inside `env`. Raises `TaskError` for a wrapper that changes the task."""
    inner = env.unwrapped
    name = type(inner).__name__
    if not isinstance(inner, MiniGridEnv):
        raise TaskError(
            f"{name} is a Gymnasium environment but no MiniGridEnv, so it cannot run in JAX; "
            "use its gymnax version, or write it as a hybrid_envs.Task"
        )
    while env is not inner:
        if type(env) is gymnasium.wrappers.TimeLimit:
            is_fixed = getattr(inner, "fixed_max_steps", True)  # BabyAI's may vary by mission
            if env._max_episode_steps < inner.max_steps or not is_fixed:
                raise TaskError(
                    f"a TimeLimit ends {name} before its own max_steps, which sets its reward; "
                    f"pass max_steps={env._max_episode_steps} instead of max_episode_steps"
                )
        elif type(env) not in HARMLESS_WRAPPERS:
            raise TaskError(
                f"the wrapper {type(env).__name__} may change the task and cannot run in JAX; "
                "pass the environment without it"
            )
        env = env.env
    if inner.action_space != gymnasium.spaces.Discrete(len(ACTION_NAMES)):
        raise TaskError(f"{name} has the actions {inner.action_space}, not MiniGrid's seven")
    if inner.width * inner.height > MOST_CELLS or inner.agent_view_size > WIDEST_VIEW:
        raise TaskError(
            f"{name} is too large: a grid may have {MOST_CELLS:,} cells, "
            f"and a view be {WIDEST_VIEW} across"
        )
    return inner


def private_copy(env: Any) -> Any:
    """A copy of an unwrapped environment that can be reset and stepped, and draws nothing."""
    if replaced := replaced_on_object(env):
        raise TaskError(
            f"{replaced[0]} was replaced on this {type(env).__name__} object, where it cannot be "
            "copied and checked; override it in a subclass"
        )
    with blaming(f"copying {type(env).__name__}"):
        twin = copy.deepcopy(env, {id(env.window): None, id(env.clock): None})
    twin.render_mode = None
    return twin


def replaced_on_object(env: Any) -> list[str]:
    """The names of `MiniGridEnv`'s methods that were assigned to on `env` itself."""
    return [name for name in vars(env) if callable(vars(MiniGridEnv).get(name))]


def replaced_methods(env: Any) -> set[str]:
    """The names of `MiniGridEnv`'s methods and properties that Farama did not write for `env`."""
    names = set()
    for name in vars(MiniGridEnv):
        found = inspect.getattr_static(env, name)
        found = getattr(found, "fget", getattr(found, "__func__", found))
        code = getattr(found, "__code__", None)
        is_faramas = code and found.__globals__["__name__"].startswith("minigrid.")
        if callable(found) and not is_faramas:
            names.add(name)
    return names


def size_of(env: Any) -> Size:
    return Size(env.height, env.width, env.agent_view_size)


def reset(env: Any, seed: int) -> Any:
    """The first observation. A generator that draws from global sources is seeded as well."""
    if type(env).__module__.startswith("minigrid."):
        return env.reset(seed=seed)[0]
    before = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        with blaming(f"{type(env).__name__}.reset(seed={seed})"):
            return env.reset(seed=seed)[0]
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])


def layouts_digest(env: Any) -> str:
    """A hash of the first layouts, the time limit and the view."""
    env, digest = private_copy(env), hashlib.sha256()
    for seed in range(DIGESTED_LAYOUTS):
        reset(env, seed)
        numbers = (
            *env.agent_pos,
            env.agent_dir,
            env.max_steps,
            env.agent_view_size,
            env.see_through_walls,
        )
        digest.update(env.grid.encode().tobytes() + np.array(numbers, "<i8").tobytes())
    return digest.hexdigest()


def things_of(env: Any) -> list[Any]:
    """The objects of an episode, in an order that does not depend on where portable ones lie."""
    found = [thing for thing in env.grid.grid if thing and thing.type not in TERRAIN]
    found += [env.carrying] if env.carrying else []
    for thing in found:  # which grows, so that a box in a box is opened too
        if len(found) > MOST_THINGS:
            raise TaskError(f"a layout may hold {MOST_THINGS:,} things besides walls and lava")
        if thing.contains:
            found.append(thing.contains)
    target = getattr(env, "obj", None)
    if getattr(target, "type", None) == "box" and target not in found:  # it has been opened
        found.append(target)
    return sorted(found, key=lambda thing: thing.encode() if thing.can_pickup() else ())


def contents_of(env: Any, things: list[Any]) -> tuple[np.ndarray, list[int], list[int]]:
    """The present terrain of an unwrapped environment, and what and where its `things` are."""
    size, terrain = size_of(env), bytearray([cells.FLOOR]) * len(env.grid.grid)
    places = {id(env.carrying): [CARRIED]}  # lists, as one object may stand in several cells
    for index, thing in enumerate(env.grid.grid):
        if thing is None:
            continue
        if thing.type in TERRAIN:
            terrain[index] = 8 * TERRAIN[thing.type] + cells.COLOUR_INDEX[thing.color]
        else:
            places.setdefault(id(thing), []).append(size.position(*divmod(index, env.width)))
    for slot, thing in _boxes_outside_in(things, set(places)):
        places.setdefault(id(thing.contains), []).append(BOXED - slot)
    return (
        np.frombuffer(terrain, np.uint8).reshape(env.height, env.width),
        [cells.encode(*thing.encode()) for thing in things],
        [(places.get(id(thing)) or [GONE]).pop(0) for thing in things],
    )


def read(env: Any, family: Family, things: list[Any]) -> Scene:
    """The present scene of an unwrapped environment whose objects are `things`."""
    terrain, what, where = contents_of(env, things)
    targets = [family.is_target(env, thing) for thing in things]
    if not any(targets):
        raise TaskError(f"a layout of {type(env).__name__} has nothing to win by, such as a goal")
    column, row = map(int, env.agent_pos)
    return Scene(
        terrain=terrain,
        position=size_of(env).position(row, column),
        direction=int(env.agent_dir),
        time=env.step_count,
        what=what,
        where=where,
        target=targets.index(True),
        first=things.index(env.red_door) if family.ending is on_open_in_order else -1,
        mission=env.mission,
        second=next((i for i, thing in enumerate(things) if family.is_second(env, thing)), -1),
    )


def _boxes_outside_in(things: list[Any], present: set[int]) -> list[tuple[int, Any]]:
    """(slot, box) for each unopened box that holds something. `present` are ids on the grid."""
    full = [(slot, thing) for slot, thing in enumerate(things) if thing.contains]
    found = [(slot, box) for slot, box in full if id(box) in present]
    for _, outer in found:
        found += [(slot, box) for slot, box in full if box is outer.contains]
    return found


def draw_scenes(
    env: Any, family: Family, seeds: Iterable[int], sorts: dict[tuple, int] | None = None
) -> tuple[list[Scene], list[int]]:
    """The distinct first scenes that the reset seeds give, and which of them each seed gives.

    If `sorts` is given, it gets the first seed whose layout holds each sort of thing.
    """
    env = private_copy(env)
    if "reset" not in replaced_methods(env):
        env.gen_obs = lambda: None  # most of the time of a reset, and not needed
    fixed = size_of(env), env.max_steps
    scenes: list[Scene] = []
    numbers: dict[tuple, int] = {}
    drawn = []
    for seed in seeds:
        reset(env, seed)
        if (size_of(env), env.max_steps) != fixed or env.grid.width != env.width:
            raise TaskError(
                f"{type(env).__name__} changes its size or max_steps when it is reset; "
                "they have to be the same in every episode"
            )
        if sorts is not None:
            for sort in {
                (type(thing), thing.type, thing.color) for thing in env.grid.grid if thing
            }:
                sorts.setdefault(sort, seed)
        scene = read(env, family, things_of(env))
        drawn.append(numbers.setdefault((scene.terrain.tobytes(), repr(scene[1:])), len(scenes)))
        if drawn[-1] == len(scenes):
            scenes.append(scene)
    return scenes, drawn
