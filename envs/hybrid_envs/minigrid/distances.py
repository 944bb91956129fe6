"""How far the agent has to go. A cell counts as `CELL`; a turn or a shut door counts as 1."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.cells import kind
from hybrid_envs.minigrid.world import Layouts, World, contents, manhattan

CELL = 3  # more than a turn and a door together, so every step of a shortest walk gains

type Metric = Callable[[Layouts, World, Array, Array], Array]


def walking(layouts: Layouts, world: World, starts: Int[Array, "n"], end: Int[Array, ""]) -> Array:
    """Cells from each start to `end`, around walls and lava and through doors.

    Exact for a door or goal, and for anything else where rooms are rectangles.
    """
    walks = layouts.walks[world.layout, starts].astype(jnp.int32) + layouts.walks[world.layout, end]
    same_room = layouts.rooms[world.layout, starts] == layouts.rooms[world.layout, end]
    return jnp.where(same_room, manhattan(layouts, starts, end), walks.min(axis=-1))


def straight(layouts: Layouts, world: World, starts: Int[Array, "n"], end: Int[Array, ""]) -> Array:
    """Rows plus columns from each start to `end`, whatever lies between."""
    return manhattan(layouts, starts, end)


METRICS: dict[str, Metric] = {"walking": walking, "straight": straight}


def turns_to_face(direction: Int[Array, ""]) -> Int[Array, "4"]:
    """The turns from `direction` to east, south, west and north."""
    return 2 - jnp.abs(((jnp.arange(4) - direction) & 3) - 2)


def _surroundings(layouts: Layouts, world: World) -> tuple[Array, Array, Array]:
    """The four cells beside the agent, the kind in each, and the turns needed to face each."""
    beside = world.position + layouts.size.moves
    return beside, kind(contents(layouts, world, beside)), turns_to_face(world.direction)


def to_face(layouts: Layouts, world: World, end: Int[Array, ""], metric: Metric = walking) -> Array:
    """The distance until the agent faces the position `end`: 0 once it does."""
    beside, kinds, turns = _surroundings(layouts, world)
    cluttered = (kinds >= cells.KEY) & (kinds <= cells.BOX)
    delay = jnp.where(beside == end, 0, (kinds >= cells.CLOSED) + 2 * CELL * cluttered)
    return (CELL * metric(layouts, world, beside, end) + turns + delay).min()


def to_face_near(layouts: Layouts, world: World, end: Int[Array, ""]) -> Array:
    """The distance until the agent faces empty floor in one of the eight cells around `end`."""
    beside, kinds, turns = _surroundings(layouts, world)
    pairs = zip(layouts.size.coordinates(beside), layouts.size.coordinates(end), strict=True)
    gap = sum(jnp.maximum(jnp.abs(own - other) - 1, 0) for own, other in pairs)
    return (CELL * gap + turns + 2 * CELL * (kinds != cells.EMPTY)).min()


def on_doorstep(layouts: Layouts, position: Int[Array, "..."], door: Array) -> Bool[Array, "..."]:
    gap = jnp.abs(position - door)
    return (position >= 0) & ((gap == 1) | (gap == layouts.size.stride))


def to_free_spot(layouts: Layouts, world: World, door: Int[Array, ""]) -> Int[Array, ""]:
    """Turns until the agent faces floor off the doorstep of `door`: 3 if none is beside it."""
    beside, kinds, turns = _surroundings(layouts, world)
    return jnp.where((kinds == cells.EMPTY) & ~on_doorstep(layouts, beside, door), turns, 3).min()
