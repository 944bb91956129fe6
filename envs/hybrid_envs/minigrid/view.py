"""MiniGrid's first-person view."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt8

from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.world import VIEW, Layouts, World, carried, contents

AGENT = (VIEW // 2, VIEW - 1)
COLUMN, ROW = np.indices((VIEW, VIEW), np.int32).reshape(2, -1)

once = jax.lax.optimization_barrier  # or XLA would work the value out again for each cell


@functools.cache
def _light_table() -> Int[np.ndarray, "lit clear"]:
    """Which cells of the next row are lit, from a row's lit and clear cells, all as bit masks."""
    lit, clear = np.mgrid[: 1 << VIEW, : 1 << VIEW]
    spread = np.zeros_like(lit)
    for _ in range(VIEW):
        passes = (lit | spread) & clear
        spread = (passes | passes << 1 | passes >> 1) & ((1 << VIEW) - 1)
    return spread.astype(np.uint8)


def visible(codes: Int[Array, "49"]) -> Bool[Array, "49"]:
    """The cells that no wall or shut door hides. Light spreads row by row from the agent."""
    clear = (cells.kind(codes) != cells.WALL) & (cells.kind(codes) < cells.CLOSED)
    clear_rows = once((clear << COLUMN).reshape(VIEW, VIEW).sum(axis=0))
    lit, seen = jnp.int32(1 << AGENT[0]), jnp.zeros_like(codes)
    for row in reversed(range(VIEW)):
        spread = once(jnp.asarray(_light_table())[lit, clear_rows[row]].astype(jnp.int32))
        seen, lit = jnp.where(row == ROW, lit | spread, seen), spread
    return (seen >> COLUMN) & 1 > 0


def view(layouts: Layouts, world: World, see_through: bool) -> UInt8[Array, "7 7"]:
    """Cell codes by (column, row), as in Farama's image. The agent's cell shows what it holds."""
    ahead, right = layouts.moves[:, None], np.roll(layouts.moves, -1)[:, None]
    offsets = (AGENT[1] - ROW) * ahead + (COLUMN - AGENT[0]) * right
    codes = contents(layouts, world, world.position + jnp.asarray(offsets)[world.direction])
    own_cell = (AGENT[0] == COLUMN) & (AGENT[1] == ROW)
    codes = once(jnp.where(own_cell, jnp.maximum(carried(world), cells.FLOOR), codes))
    return (codes if see_through else codes * visible(codes)).astype(jnp.uint8).reshape(VIEW, VIEW)
