"""MiniGrid's first-person view."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt8

from hybrid_envs.fusion import once
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.world import Layouts, World, carried, contents

WIDEST_TABLE = 9  # the widest view whose light is looked up; the table has 4^width entries
WIDEST_VIEW = 31  # a row of cells is a mask of 32 bits


def _spread(lit: Any, clear: Any, width: int) -> Any:
    """Which cells of the next row are lit, from a row's lit and clear cells, all as bit masks."""
    spread = 0
    for _ in range(width):
        passes = (lit | spread) & clear
        spread = (passes | passes << 1 | passes >> 1) & ((1 << width) - 1)
    return spread


@functools.cache
def _spread_table(width: int) -> Int[np.ndarray, "lit clear"]:
    lit, clear = np.mgrid[: 1 << width, : 1 << width]
    return _spread(lit, clear, width).astype(np.min_scalar_type((1 << width) - 1))


def _columns_and_rows(width: int) -> Int[np.ndarray, "2 cell"]:
    return np.indices((width, width), np.int32).reshape(2, -1)


def visible(codes: Int[Array, "cell"], width: int) -> Bool[Array, "cell"]:
    """The cells that no wall or shut door hides. Light spreads row by row from the agent."""
    columns, rows = _columns_and_rows(width)
    clear = (cells.kind(codes) != cells.WALL) & (cells.kind(codes) < cells.CLOSED)
    clear_rows = once((clear << columns).reshape(width, width).sum(axis=0))
    lit, seen = jnp.int32(1 << width // 2), jnp.zeros_like(codes)
    for row in reversed(range(width)):
        if width <= WIDEST_TABLE:
            spread = jnp.asarray(_spread_table(width))[lit, clear_rows[row]].astype(jnp.int32)
        else:
            spread = _spread(lit, clear_rows[row], width)
        spread = once(spread)
        seen, lit = jnp.where(row == rows, lit | spread, seen), spread
    return (seen >> columns) & 1 > 0


def positions_in_view(layouts: Layouts, world: World) -> Int[Array, "cell"]:
    width, moves = layouts.size.view, layouts.size.moves
    columns, rows = _columns_and_rows(width)
    ahead, right = width - 1 - rows, columns - width // 2
    offsets = ahead * moves[:, None] + right * np.roll(moves, -1)[:, None]
    return world.position + jnp.asarray(offsets)[world.direction]


def view(layouts: Layouts, world: World, see_through: bool) -> UInt8[Array, "column row"]:
    """Cell codes, laid out as in Farama's image. The agent's cell shows what it holds."""
    width = layouts.size.view
    columns, rows = _columns_and_rows(width)
    codes = contents(layouts, world, positions_in_view(layouts, world))
    own_cell = (rows == width - 1) & (columns == width // 2)
    codes = once(jnp.where(own_cell, jnp.maximum(carried(world), cells.FLOOR), codes))
    seen = codes if see_through else codes * visible(codes, width)
    return seen.astype(jnp.uint8).reshape(width, width)
