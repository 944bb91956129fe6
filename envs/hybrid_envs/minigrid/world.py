"""The state of a grid world: `Layouts` holds what never changes, `World` what does.

Positions are flat indices into a grid padded with wall, so a view never leaves the array.
"""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, UInt8

VIEW = 7
PAD = VIEW - 1

# Values of `World.where` for a thing that is not on the grid. One in box b is at BOXED - b.
CARRIED, GONE, BOXED = -1, -2, -3

# Columns of `Layouts.roles`. Gates are the closed doors on the way, in the order they are met.
TARGET, LOCK, LOCK_KEY, KEY_BOX, OBSTACLE, FIRST_GATE = range(6)
MAX_GATES = 5
UNREACHABLE = 255


class Layouts(struct.PyTreeNode):
    """The distinct floor plans of a task."""

    terrain: UInt8[Array, "layout cell"]  # wall, lava or floor
    roles: Int[Array, "layout role"]  # the thing that plays each role, or -1
    rooms: UInt8[Array, "layout cell"]  # each door and goal is a room of its own; walls are 0
    walks: UInt8[Array, "layout cell landmark"]  # cells to walk to each door and goal
    height: int = struct.field(pytree_node=False)
    width: int = struct.field(pytree_node=False)

    @property
    def stride(self) -> int:
        return self.width + PAD

    @property
    def moves(self) -> Int[np.ndarray, "4"]:
        """The change of position for a step east, south, west and north."""
        return np.array([1, self.stride, -1, -self.stride], np.int32)


class World(struct.PyTreeNode):
    """One episode's state. Things are the goals, doors, keys, balls and boxes."""

    layout: Int[Array, ""]  # row of Layouts
    position: Int[Array, ""]
    direction: Int[Array, ""]  # 0 east, 1 south, 2 west, 3 north
    time: Int[Array, ""]  # steps taken in this episode
    what: Int[Array, "thing"]  # cell codes
    where: Int[Array, "thing"]  # positions, or CARRIED, GONE, BOXED - box


def flat[T: (int, Array)](row: T, column: T, width: int) -> T:
    """The position of a grid cell."""
    return (row + PAD) * (width + PAD) + column + PAD


def coordinates(layouts: Layouts, position: Int[Array, "..."]) -> tuple[Array, Array]:
    """The row and column of a position."""
    return position // layouts.stride - PAD, position % layouts.stride - PAD


def manhattan(layouts: Layouts, a: Int[Array, "..."], b: Int[Array, "..."]) -> Int[Array, "..."]:
    (row_a, column_a), (row_b, column_b) = coordinates(layouts, a), coordinates(layouts, b)
    return jnp.abs(row_a - row_b) + jnp.abs(column_a - column_b)


def pick(values: Int[Array, "thing"], mask: Bool[Array, "thing"]) -> Int[Array, ""]:
    """The value of the one thing that `mask` selects, or 0."""
    return jnp.where(mask, values, 0).sum()


def carried(world: World) -> Int[Array, ""]:
    """The code of what the agent holds, or 0."""
    return pick(world.what, world.where == CARRIED)


def player(layouts: Layouts, world: World, role: int | Array) -> tuple[Array, Array]:
    """The code and position of the thing that plays `role`: (0, GONE) if none does."""
    plays = jnp.arange(world.what.size) == layouts.roles[world.layout, role]
    return pick(world.what, plays), pick(world.where - GONE, plays) + GONE


def contents(layouts: Layouts, world: World, positions: Int[Array, "..."]) -> Int[Array, "..."]:
    """The code of the thing at each position, or else of the terrain there."""
    things = jnp.where(positions[..., None] == world.where, world.what, 0).max(axis=-1)
    return jnp.where(things > 0, things, layouts.terrain[world.layout, positions])
