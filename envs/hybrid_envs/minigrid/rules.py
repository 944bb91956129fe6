"""MiniGrid's seven actions."""

import jax.numpy as jnp
from jaxtyping import Array, Int

from hybrid_envs.fusion import once
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.cells import colour, kind
from hybrid_envs.minigrid.world import BOXED, CARRIED, GONE, Layouts, World, carried, contents, pick

LEFT, RIGHT, FORWARD, PICKUP, DROP, TOGGLE, DONE = range(7)
ACTION_NAMES = ("left", "right", "forward", "pickup", "drop", "toggle", "done")


def act(layouts: Layouts, world: World, action: Int[Array, ""]) -> World:
    """The world after one action."""
    front = world.position + jnp.asarray(layouts.size.moves)[world.direction]
    ahead, held = contents(layouts, world, front), carried(world)
    facing, seen = world.where == front, kind(ahead)

    walkable = (seen == cells.EMPTY) | (seen == cells.TILE) | (seen == cells.OPEN)
    walkable |= (seen == cells.GOAL) | (seen == cells.LAVA)
    takes = (action == PICKUP) & (held == 0) & (seen >= cells.KEY) & (seen <= cells.BOX)
    drops = (action == DROP) & (seen == cells.EMPTY)
    unpacks = (action == TOGGLE) & (seen == cells.BOX)
    inside = world.where == BOXED - pick(jnp.arange(facing.size), facing)
    where = jnp.where(facing & takes, CARRIED, jnp.where(facing & unpacks, GONE, world.where))
    where = jnp.where((drops & (world.where == CARRIED)) | (unpacks & inside), front, where)

    fits = held == 8 * cells.KEY + colour(ahead)
    opens = (seen == cells.CLOSED) | ((seen == cells.LOCKED) & fits)
    swings = (action == TOGGLE) & (opens | (seen == cells.OPEN))
    swung = 8 * jnp.where(opens, cells.OPEN, cells.CLOSED) + colour(ahead)

    after = world.replace(
        position=jnp.where((action == FORWARD) & walkable, front, world.position),
        direction=(world.direction + (action == RIGHT) + 3 * (action == LEFT)) & 3,
        time=world.time + 1,
        what=jnp.where(facing & swings, swung, world.what),
        where=where,
    )
    return once(after)
