"""The way to the nearest of some cells, in a world whose things may have moved.

A board is a set of cells, with one bit for each and one integer for each row. So a breadth-first
search takes a few operations for each step of distance, and needs no table of the layout.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt32

from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.distances import CELL, turns_to_face
from hybrid_envs.minigrid.world import Size, World

WIDEST = 32
STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # rows and columns: east, south, west, north

type Board = UInt32[Array, "row"]


def board_of(
    size: Size, positions: Int[Array, "n"], chosen: Bool[Array, "n"] | bool = True
) -> Board:
    """The chosen positions, leaving out any that are not on the grid."""
    rows, columns = size.coordinates(positions)
    bits = jnp.where(chosen & (positions >= 0), jnp.uint32(1) << columns.astype(jnp.uint32), 0)
    in_row = rows[:, None] == np.arange(size.height)
    return jnp.bitwise_or.reduce(jnp.where(in_row, bits[:, None], 0), axis=0)


def has(board: Board, row: Int[Array, ""], column: Int[Array, ""]) -> Bool[Array, ""]:
    return board[row] >> column.astype(jnp.uint32) & 1 > 0


def beside(board: Board) -> Board:
    """The cells that are one step from any of these."""
    return board << 1 | board >> 1 | jnp.pad(board[1:], (0, 1)) | jnp.pad(board[:-1], (1, 0))


class Map(NamedTuple):
    """The cells of a world, by what it takes to walk through them."""

    free: Board  # empty floor
    doors: Board  # those that need no key
    closed: Board  # those of them that are shut
    barriers: Board  # locked doors, and things that can be picked up

    @classmethod
    def of(cls, size: Size, floor: Board, world: World) -> "Map":
        kinds = cells.kind(world.what)
        closed = board_of(size, world.where, kinds == cells.CLOSED)
        doors = closed | board_of(size, world.where, kinds == cells.OPEN)
        barriers = board_of(size, world.where) & ~doors
        return cls(floor & ~barriers, doors, closed, barriers)


class Route(NamedTuple):
    """The way with the fewest barriers, as far as the first of them."""

    exists: Bool[Array, ""]
    barriers: Int[Array, ""]  # on the whole way
    end: Int[Array, ""]  # the position of the first barrier, or else of the goal
    waypoint: Int[Array, ""]  # that of the first door before `end`, or else `end`
    distance: Int[Array, ""]  # until the agent faces `end`. A cell or a shut door counts as `CELL`


class _Flood(NamedTuple):
    reached: Board
    # What has been reached since the last barrier, by its distance from there modulo 3. That is
    # enough to find the way back. The first holds the farthest cells, the second those before.
    rings: tuple[Board, Board, Board]
    distance: Int[Array, ""]
    barriers: Int[Array, ""]
    grew: Bool[Array, ""]


def _flood(world_map: Map, goals: Board, until: Board) -> _Flood:
    """Spreads from `goals` to any cell of `until`. It crosses barriers only once it is stuck."""
    passable, nothing = world_map.free | world_map.doors, jnp.zeros_like(goals)

    def spread(flood: _Flood) -> _Flood:
        border = beside(flood.reached) & ~flood.reached
        is_stuck = ~(border & passable).any()
        new = border & jnp.where(is_stuck, world_map.barriers, passable)
        newest, older, oldest = (jnp.where(is_stuck, 0, ring) for ring in flood.rings)
        return _Flood(
            reached=flood.reached | new,
            rings=(oldest | new, newest, older),
            distance=jnp.where(is_stuck, 0, flood.distance + 1),
            barriers=flood.barriers + is_stuck,
            grew=new.any(),
        )

    first = _Flood(goals, (goals, nothing, nothing), jnp.int32(0), jnp.int32(0), goals.any())
    return jax.lax.while_loop(lambda now: now.grew & ~(now.reached & until).any(), spread, first)


def route(size: Size, world_map: Map, world: World, goals: Board) -> Route:
    """The agent's way to face the nearest of `goals`."""
    next_to_agent = beside(board_of(size, world.position[None]))
    flood = _flood(world_map, goals, next_to_agent)
    rings, steps = jnp.stack(flood.rings), jnp.array(STEPS)

    def step(ring: Array, cell: Array, heading: Array) -> tuple[Array, Array]:
        """The next cell, which lies in that ring, and the direction to it with the fewest turns."""
        is_nearer = jnp.stack([has(rings[ring], *(cell + move)) for move in steps])
        direction = jnp.where(is_nearer, turns_to_face(heading), 3).argmin()
        return cell + steps[direction], direction

    def walk_on(number: Array, now: tuple) -> tuple:
        cell, heading, waypoint, shut_doors = now
        is_first_door = (waypoint == 0) & has(world_map.doors, *cell)
        waypoint = jnp.where(is_first_door, size.position(*cell), waypoint)
        return *step(number % 3, cell, heading), waypoint, shut_doors + has(world_map.closed, *cell)

    start = jnp.stack(size.coordinates(world.position))
    cell, direction = step(jnp.int32(0), start, world.direction)
    first = cell, direction, jnp.int32(0), jnp.int32(0)
    last, _, waypoint, shut_doors = jax.lax.fori_loop(1, flood.distance + 1, walk_on, first)
    end = size.position(*last)
    return Route(
        exists=flood.grew,
        barriers=flood.barriers,
        end=end,
        waypoint=jnp.where(waypoint > 0, waypoint, end),
        distance=CELL * (flood.distance + shut_doors) + turns_to_face(world.direction)[direction],
    )
