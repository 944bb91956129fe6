"""Craftax's own step, at a quarter of the cost.

Nine tenths of a step go into drawing the cells on which creatures may appear, by running sums over
the whole map. Only cells near the player can be drawn, and all are equally likely. So Craftax's
function is given that part of the map, and a draw that finds the same cell by counting.
"""

import math
import types
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from craftax.craftax_classic import game_logic
from jaxtyping import Array, Float, Int, PRNGKeyArray

SPAWNED = ("cows", "zombies", "skeletons")


def rebound(function: Callable, **names: Any) -> Callable:
    """A copy of `function` in which these global names mean something else."""
    return types.FunctionType(function.__code__, function.__globals__ | names)


def _choice(key: PRNGKeyArray, cells: Array, shape: tuple, p: Float[Array, "cell"]) -> Array:
    """`jax.random.choice` among the equally likely cells of a square: a row, then a column."""
    side = math.isqrt(cells.size)
    allowed = (p > 0).reshape(side, side)
    up_to = jnp.arange(side) <= jnp.arange(side)[:, None]
    in_row = allowed.sum(axis=1)
    through_row = (in_row * up_to).sum(axis=1)
    drawn = through_row[-1] * (1 - jax.random.uniform(key, shape))
    row = (through_row < drawn).sum()
    column = ((allowed[row] * up_to).sum(axis=1) < drawn - (through_row - in_row)[row]).sum()
    return (row * side + column).reshape(shape)


_random = types.SimpleNamespace(**vars(jax.random) | {"choice": _choice})
_spawn = rebound(game_logic.spawn_mobs, jax=types.SimpleNamespace(lax=jax.lax, random=_random))


def _moved(state: Any, offset: Int[Array, "2"]) -> Any:
    mobs = {name: getattr(state, name) for name in SPAWNED}
    mobs = {name: each.replace(position=each.position + offset) for name, each in mobs.items()}
    return state.replace(player_position=state.player_position + offset, **mobs)


def _spawn_nearby(state: Any, key: PRNGKeyArray, params: Any, static: Any) -> Any:
    """Craftax's `spawn_mobs` on the square that holds every living creature."""
    radius, (rows, columns) = int(params.mob_despawn_distance), static.map_size
    side = 2 * radius + 1
    if rows != columns or side > rows:
        return game_logic.spawn_mobs(state, key, params, static)
    corner = jnp.clip(state.player_position - radius, 0, rows - side)
    nearby = _moved(state, -corner).replace(
        map=jax.lax.dynamic_slice(state.map, corner, (side, side)),
        mob_map=jax.lax.dynamic_slice(state.mob_map, corner, (side, side)),
    )
    nearby = _moved(_spawn(nearby, key, params, static.replace(map_size=(side, side))), corner)
    mob_map = jax.lax.dynamic_update_slice(state.mob_map, nearby.mob_map, corner)
    return nearby.replace(map=state.map, mob_map=mob_map)


craftax_step = rebound(game_logic.craftax_step, spawn_mobs=_spawn_nearby)
