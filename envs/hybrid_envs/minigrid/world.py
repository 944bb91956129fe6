"""The state of a grid world: `Layouts` holds what never changes, `World` what does.

Positions are flat indices into a grid padded with wall, so a view never leaves the array.
"""

import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, UInt8

from hybrid_envs.fusion import once

VIEW = 7  # MiniGrid's usual view, in cells across

# Values of `World.where` for a thing that is not on the grid. One in box b is at BOXED - b.
CARRIED, GONE, BOXED = -1, -2, -3

# Columns of `Layouts.roles`. Gates are the closed doors on the way, in the order they are met.
# The second thing is what the target has to be put near, or must not be mistaken for.
TARGET, LOCK, LOCK_KEY, KEY_BOX, OBSTACLE, SECOND, FIRST_GATE = range(7)
MAX_GATES = 5
UNREACHABLE = 255


@dataclasses.dataclass(frozen=True)
class Size:
    """The size of a grid and of the agent's view, which together fix how cells are numbered."""

    height: int
    width: int
    view: int = VIEW

    @property
    def padding(self) -> int:
        return self.view - 1

    @property
    def stride(self) -> int:
        """The change of position from one row to the next."""
        return self.width + self.padding

    @property
    def moves(self) -> Int[np.ndarray, "4"]:
        """The change of position for a step east, south, west and north."""
        return np.array([1, self.stride, -1, -self.stride], np.int32)

    def position[T: (int, Array)](self, row: T, column: T) -> T:
        return (row + self.padding) * self.stride + column + self.padding

    def positions(self) -> Int[Array, "row column"]:
        """The position of every cell of the grid."""
        rows, columns = jnp.indices((self.height, self.width))
        return self.position(rows, columns)

    def coordinates[T: (int, Array)](self, position: T) -> tuple[T, T]:
        """The row and column of a position."""
        return position // self.stride - self.padding, position % self.stride - self.padding


class Layouts(struct.PyTreeNode):
    """The distinct floor plans of a task."""

    terrain: UInt8[Array, "layout cell"]  # wall, lava or floor
    roles: Int[Array, "layout role"]  # the thing that plays each role, or -1
    rooms: UInt8[Array, "layout cell"]  # each door and goal is a room of its own; walls are 0
    walks: UInt8[Array, "layout cell landmark"]  # cells to walk to each door and goal
    size: Size = struct.field(pytree_node=False)
    missions: Any = None  # a `Mission` for each, if layouts are told apart by their words too
    beyond: Any = None  # with a row for each lock: the room behind it, or 0 if the target is there


class World(struct.PyTreeNode):
    """One episode's state. Things are the goals, doors, keys, balls and boxes."""

    layout: Int[Array, ""]  # row of Layouts
    position: Int[Array, ""]
    direction: Int[Array, ""]  # 0 east, 1 south, 2 west, 3 north
    time: Int[Array, ""]  # steps taken in this episode
    what: Int[Array, "thing"]  # cell codes
    where: Int[Array, "thing"]  # positions, or CARRIED, GONE, BOXED - box

    def with_spare_things(self, count: int) -> Self:
        """A batch of worlds with that many more things, which are gone."""
        return self.replace(what=widened(self.what, count), where=widened(self.where, count, GONE))


def widened(by_thing: Int[Array, "world thing"], count: int, value: int = 0) -> Array:
    return jnp.pad(by_thing, ((0, 0), (0, count)), constant_values=value)


class Scene(NamedTuple):
    """One moment of one episode. The fields are those of `World`."""

    terrain: UInt8[np.ndarray, "height width"]
    position: int
    direction: int
    time: int
    what: list[int]
    where: list[int]
    target: int  # the thing that the mission is about
    first: int = -1  # a door that the mission says to open before the target
    mission: str = ""  # its words
    lock: int = -1  # a locked door to cast as the lock, wherever it leads
    second: int = -1  # the thing in the role SECOND


def manhattan(layouts: Layouts, a: Int[Array, "..."], b: Int[Array, "..."]) -> Int[Array, "..."]:
    (row_a, column_a), (row_b, column_b) = map(layouts.size.coordinates, (a, b))
    return jnp.abs(row_a - row_b) + jnp.abs(column_a - column_b)


def pick(values: Int[Array, "thing"], mask: Bool[Array, "thing"]) -> Int[Array, ""]:
    """The value of the one thing that `mask` selects, or 0."""
    return jnp.where(mask, values, 0).sum()


def carried(world: World) -> Int[Array, ""]:
    """The code of what the agent holds, or 0."""
    return pick(world.what, world.where == CARRIED)


def thing_in_role(layouts: Layouts, world: World, role: int | Array) -> tuple[Array, Array]:
    """The code and position of the thing that plays `role`: (0, GONE) if none does."""
    plays = jnp.arange(world.what.size) == layouts.roles[world.layout, role]
    return pick(world.what, plays), pick(world.where - GONE, plays) + GONE


def contents(layouts: Layouts, world: World, positions: Int[Array, "..."]) -> Int[Array, "..."]:
    """The code of the thing at each position, or else of the terrain there.

    It takes one thing after another, so that a core works on many cells at once.
    """

    def add(things: Array, thing: tuple[Array, Array]) -> tuple[Array, None]:
        what, where = thing
        return jnp.maximum(things, jnp.where(positions == where, what, 0)), None

    nothing = jnp.zeros_like(positions)
    things, _ = jax.lax.scan(add, nothing, (world.what, world.where), unroll=64)
    return jnp.where(things > 0, things, once(layouts.terrain[world.layout, positions]))
