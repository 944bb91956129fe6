"""Reading scenes from Farama's own environments."""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np

from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.families import Family, family_of
from hybrid_envs.minigrid.scenes import Scene
from hybrid_envs.minigrid.world import BOXED, CARRIED, GONE, flat

TERRAIN = {"wall": cells.GREY_WALL, "lava": 8 * cells.LAVA}


def make_farama(env_id: str) -> Any:
    """Farama's environment, without wrappers."""
    family_of(env_id)
    # By its spec, so that gymnasium does not warn of a newer version of a published task.
    return gymnasium.make(gymnasium.registry[env_id]).unwrapped


def things_of(env: Any) -> list[Any]:
    """The objects of an episode, in an order that does not depend on where portable ones lie."""
    found = [thing for thing in env.grid.grid if thing and thing.type not in TERRAIN]
    found += [env.carrying] if env.carrying else []
    found += [thing.contains for thing in found if thing.contains]
    if hasattr(env, "obj") and env.obj not in found:  # a target box that has been opened
        found.append(env.obj)
    return sorted(found, key=lambda thing: thing.encode() if thing.can_pickup() else ())


def read(env: Any, family: Family, things: list[Any]) -> Scene:
    """The present scene of an unwrapped environment whose objects are `things`."""
    terrain = bytearray([cells.FLOOR]) * len(env.grid.grid)
    places = {id(env.carrying): CARRIED}
    for index, thing in enumerate(env.grid.grid):
        if thing is None:
            continue
        if thing.type in TERRAIN:
            terrain[index] = TERRAIN[thing.type]
        else:
            places[id(thing)] = flat(index // env.width, index % env.width, env.width)
    for slot, thing in enumerate(things):
        if thing.contains and id(thing) in places:
            places[id(thing.contains)] = BOXED - slot
    column, row = map(int, env.agent_pos)
    return Scene(
        terrain=np.frombuffer(terrain, np.uint8).reshape(env.height, env.width),
        position=flat(row, column, env.width),
        direction=int(env.agent_dir),
        time=env.step_count,
        what=[cells.encode(*thing.encode()) for thing in things],
        where=[places.get(id(thing), GONE) for thing in things],
        target=[family.is_target(env, thing) for thing in things].index(True),
        first=things.index(env.red_door) if hasattr(env, "red_door") else -1,
    )


def draw_scenes(env: Any, family: Family, seeds: Iterable[int]) -> tuple[list[Scene], list[int]]:
    """The distinct first scenes that the reset seeds give, and which of them each seed gives.

    Afterwards `env` gives no observations.
    """
    env.gen_obs = lambda: None  # most of the time of a reset, and not needed
    scenes: list[Scene] = []
    numbers: dict[tuple, int] = {}
    drawn = []
    for seed in seeds:
        env.reset(seed=seed)
        scene = read(env, family, things_of(env))
        drawn.append(numbers.setdefault((scene.terrain.tobytes(), repr(scene[1:])), len(scenes)))
        if drawn[-1] == len(scenes):
            scenes.append(scene)
    return scenes, drawn
