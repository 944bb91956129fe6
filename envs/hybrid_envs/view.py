"""MiniGrid's first-person view."""

import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt8

from hybrid_envs import cells
from hybrid_envs.world import VIEW, Layouts, World, carried, contents

AGENT = (VIEW // 2, VIEW - 1)


@functools.cache
def _light_table() -> Int[np.ndarray, "lit clear"]:
    """Which cells of the next row are lit, from a row's lit and clear cells, all as bit masks."""
    lit, clear = np.mgrid[: 1 << VIEW, : 1 << VIEW]
    spread = np.zeros_like(lit)
    for _ in range(VIEW):
        passes = (lit | spread) & clear
        spread = (passes | passes << 1 | passes >> 1) & ((1 << VIEW) - 1)
    return spread.astype(np.uint8)


def visible(codes: Int[Array, "7 7"]) -> Bool[Array, "7 7"]:
    """The cells that no wall or shut door hides. Light spreads row by row from the agent."""
    clear = (cells.kind(codes) != cells.WALL) & (cells.kind(codes) < cells.CLOSED)
    bits = (1 << np.arange(VIEW, dtype=np.int32))[:, None]
    clear_rows = (clear * bits).sum(axis=0)
    lit, rows = jnp.asarray(1 << AGENT[0], jnp.uint8), []
    for row in reversed(range(VIEW)):
        spread = jnp.asarray(_light_table())[lit, clear_rows[row]]
        rows.append(lit | spread)
        lit = spread
    return jnp.stack(rows[::-1]) & bits > 0


def view(layouts: Layouts, world: World, see_through: bool) -> UInt8[Array, "7 7"]:
    """Cell codes by (column, row), as in Farama's image. The agent's cell shows what it holds."""
    column, row = np.mgrid[:VIEW, :VIEW]
    ahead, right = layouts.moves[:, None, None], np.roll(layouts.moves, -1)[:, None, None]
    offsets = (AGENT[1] - row) * ahead + (column - AGENT[0]) * right
    codes = contents(layouts, world, world.position + jnp.asarray(offsets)[world.direction])
    own_cell = (column == AGENT[0]) & (row == AGENT[1])
    codes = jnp.where(own_cell, jnp.maximum(carried(world), cells.FLOOR), codes)
    return (codes if see_through else codes * visible(codes)).astype(jnp.uint8)
