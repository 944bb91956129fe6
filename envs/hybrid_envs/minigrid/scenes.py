"""From scenes, read on the host, to the arrays of `Layouts` and `World`."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Bool, Int, UInt8
from scipy import ndimage

from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.missions import Mission, word_codes
from hybrid_envs.minigrid.roles import cast
from hybrid_envs.minigrid.world import GONE, LOCK, UNREACHABLE, Layouts, Scene, Size, World

LANDMARKS = (*cells.DOORS, cells.GOAL)


def padded(terrain: UInt8[np.ndarray, "scene height width"], size: Size) -> np.ndarray:
    """With wall all round, so that a view never leaves it."""
    padding = ((0, 0), (size.padding, size.padding + 1), (size.padding, 0))
    return np.pad(terrain, padding, constant_values=cells.GREY_WALL)


def build(
    scenes: Sequence[Scene], size: Size, things: int = 1, landmarks: int = 1
) -> tuple[Layouts, World]:
    """The distinct layouts of `scenes`, and a batch of worlds that point into them.

    `things` and `landmarks` are the least sizes of those axes, to match arrays built earlier.
    """
    things = max(things, *(len(scene.what) for scene in scenes))
    what = np.array([s.what + [0] * (things - len(s.what)) for s in scenes], np.int32)
    where = np.array([s.where + [GONE] * (things - len(s.what)) for s in scenes], np.int32)
    terrain = padded(np.array([s.terrain for s in scenes]), size)
    floor = (terrain == cells.FLOOR) | (terrain >> 3 == cells.TILE)
    terrain = terrain.reshape(len(scenes), -1)

    fixed = np.isin(what >> 3, LANDMARKS) & (where >= 0)
    marks = np.where(fixed, where, 0)
    rooms = _rooms(floor, marks)
    roles = np.array(
        [cast(s, r, size.stride) for s, r in zip(scenes, rooms, strict=True)], np.int32
    )
    barred = (what >> 3 == cells.LOCKED) & (np.arange(things) != roles[:, LOCK, None])

    seen: dict[bytes, int] = {}
    keys = (
        b"".join(map(np.ndarray.tobytes, row))
        for row in zip(terrain, marks, barred, roles, strict=True)
    )
    layout = np.array([seen.setdefault(key, len(seen)) for key in keys], np.int32)
    _, rows = np.unique(layout, return_index=True)

    walkable = floor.reshape(terrain.shape)[rows]
    np.put_along_axis(walkable, (marks * barred)[rows], False, axis=1)
    sources = np.sort(np.pad((marks * ~barred)[rows], ((0, 0), (landmarks, 0))), axis=1)
    sources = sources[:, -max(landmarks, (sources > 0).sum(axis=1).max()) :]
    walks = _walks(walkable, sources, size.stride)

    position, direction, time = np.array([s[1:4] for s in scenes], np.int32).T
    layouts = Layouts(terrain[rows], roles[rows], rooms[rows], walks, size)  # type: ignore[arg-type]
    return layouts, World(layout, position, direction, time, what, where)  # type: ignore[arg-type]


def with_missions(
    layouts: Layouts, worlds: World, missions: Sequence[str]
) -> tuple[Layouts, World]:
    """A layout for each pair of a floor plan and a mission that these worlds have."""
    pairs: dict[tuple[int, str], int] = {}
    keys = zip(worlds.layout.tolist(), missions, strict=True)
    rows = np.array([pairs.setdefault(key, len(pairs)) for key in keys], np.int32)
    plans, texts = zip(*pairs, strict=True)
    read = jax.jit(jax.vmap(Mission.of))(np.array([word_codes(text) for text in texts]))
    layouts = jax.tree.map(lambda leaf: leaf[list(plans)], layouts)
    return layouts.replace(missions=jax.device_get(read)), worlds.replace(layout=rows)


def _rooms(
    floor: Bool[np.ndarray, "scene row column"], marks: Int[np.ndarray, "scene thing"]
) -> UInt8[np.ndarray, "scene cell"]:
    """Numbers the connected stretches of floor between landmarks, then the landmarks."""
    open_floor = floor.reshape(len(floor), -1).copy()
    np.put_along_axis(open_floor, marks, False, axis=1)
    rooms = np.array([ndimage.label(grid)[0].ravel() for grid in open_floor.reshape(floor.shape)])
    own_room = rooms.max(axis=1, keepdims=True) + np.cumsum(marks > 0, axis=1)
    np.put_along_axis(rooms, marks, own_room * (marks > 0), axis=1)
    return np.minimum(rooms, 255).astype(np.uint8)


def _walks(
    walkable: Bool[np.ndarray, "layout cell"],
    sources: Int[np.ndarray, "layout landmark"],
    stride: int,
) -> UInt8[np.ndarray, "layout cell landmark"]:
    """Breadth-first search from every landmark of every layout at once. Source 0 means none."""
    unvisited = np.repeat(walkable, sources.shape[1], axis=0).ravel()
    walks = np.full(unvisited.size, UNREACHABLE, np.uint8)
    starts = np.arange(sources.size) * walkable.shape[1] + sources.ravel()
    frontier = starts[sources.ravel() > 0]
    unvisited[frontier] = False
    for distance in range(UNREACHABLE):
        walks[frontier] = distance
        reached = []
        for move in (1, stride, -1, -stride):
            reached.append((frontier + move)[unvisited[frontier + move]])
            unvisited[reached[-1]] = False
        frontier = np.concatenate(reached)
        if not frontier.size:
            break
    return np.ascontiguousarray(walks.reshape(*sources.shape, -1).swapaxes(1, 2))
