"""Searching a level room by room. A set of rooms is one integer, with a bit for each."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from hybrid_envs.babyai.routes import Board, beside, board_of, route
from hybrid_envs.babyai.verifier import MissionWorld
from hybrid_envs.babyai.ways import map_of
from hybrid_envs.minigrid.distances import CELL

MOST_ROOMS = 32

type Rooms = UInt32[Array, ""]


def _boards(task: Any) -> UInt32[np.ndarray, "room row"]:
    """The cells inside each room's walls."""
    size, pitch = task.layouts.size, task.room_size - 1
    corners = list(itertools.product(range(1, size.height, pitch), range(1, size.width, pitch)))
    boards = np.zeros((len(corners), size.height), np.uint32)
    for room, (row, column) in enumerate(corners):
        boards[room, row : row + pitch - 1] = (1 << pitch - 1) - 1 << column
    return boards


def count(task: Any) -> int:
    return len(_boards(task))


def worth(task: Any) -> int:
    """The distance that a room still to be searched counts as."""
    return CELL * 2 * task.room_size


def _bits(task: Any) -> UInt32[np.ndarray, "room"]:
    return np.uint32(1) << np.arange(count(task), dtype=np.uint32)


def _cells(task: Any, rooms: Rooms) -> Board:
    is_chosen = rooms & _bits(task) > 0
    return jnp.bitwise_or.reduce(jnp.where(is_chosen[:, None], _boards(task), 0), axis=0)


def entered(task: Any, state: MissionWorld) -> Rooms:
    """The room that the agent stands in. In a doorway, there is none."""
    is_inside = (board_of(task.layouts.size, state.position[None]) & _boards(task)).any(axis=1)
    return jnp.where(is_inside, _bits(task), 0).sum()


def shows(task: Any, rooms: Rooms, position: Int[Array, ""]) -> Bool[Array, ""]:
    """Whether a position lies in one of these rooms, or in one of their walls."""
    inside = _cells(task, rooms)
    return (board_of(task.layouts.size, position[None]) & (inside | beside(inside))).any()


def search_left(
    task: Any, state: MissionWorld, searched: Rooms, place: Int[Array, ""]
) -> Float[Array, ""]:
    """The rooms still to be searched, and the walk to the nearest, as one distance.

    However long that walk is, it counts as less than a room, so entering one is always a gain.
    """
    size, world_map = task.layouts.size, map_of(task, state)
    goals = (_cells(task, ~searched) & world_map.free) | board_of(size, place[None])
    walk = route(size, world_map, state, goals).distance
    others = count(task) - 1 - jax.lax.population_count(searched).astype(jnp.int32)
    return worth(task) * (jnp.maximum(others, 0) + 1 + walk / (walk + worth(task) / 2))
