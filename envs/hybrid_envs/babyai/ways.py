"""Where the agent has to go next to finish one clause: to its thing, to a barrier or to a key."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from hybrid_envs.babyai.instructions import CLAUSES, GO_TO, OPEN, PUT_NEXT
from hybrid_envs.babyai.routes import STEPS, Board, Map, Route, beside, board_of, has, route
from hybrid_envs.babyai.verifier import MissionWorld
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.distances import CELL, turns_to_face
from hybrid_envs.minigrid.world import BOXED, CARRIED, carried, pick

MOST_LOCKS = 3  # of which each hides the key to the one before


class Way(NamedTuple):
    route: Route
    barriers: Int[Array, ""]  # on all the routes that the clause is known to need
    holds_target: Bool[Array, ""]  # the thing to put, or the only one to go to
    to_key: Bool[Array, ""]  # the route ends at the key of a locked door that is in the way
    to_box: Bool[Array, ""]  # or at the box that holds this key
    has_key: Bool[Array, ""]  # or at that door, with its key in hand


def map_of(task: Any, state: MissionWorld) -> Map:
    return Map.of(task.layouts.size, task.floors[state.layout], state)


def way_to_finish(task: Any, state: MissionWorld, clause: Int[Array, ""]) -> Way:
    size, world_map, kinds = task.layouts.size, map_of(task, state), cells.kind(state.what)
    verb, members = state.mission.verbs[clause], state.mission.members >> clause
    targets, landmarks = members & 1 > 0, members >> CLAUSES & 1 > 0
    in_hand = state.where == CARRIED

    def route_to(goals: Board, things: Bool[Array, "thing"]) -> Route:
        """If the only one of those `things` is in hand, it can be put down anywhere."""
        here = beside(board_of(size, state.position[None]))
        return route(
            size, world_map, state, jnp.where(goals.any() | ~(things & in_hand).any(), goals, here)
        )

    def code_at(position: Array) -> Int[Array, ""]:
        return pick(state.what, state.where == position)

    # What ends the clause. A locked door to open, or a taken spot to put a thing, is a barrier too.
    spots = beside(board_of(size, state.where, landmarks)) & task.floors[state.layout]
    goals = jnp.where(verb == PUT_NEXT, spots, board_of(size, state.where, targets))
    easy = jnp.where((verb == PUT_NEXT) | (verb == OPEN), goals & ~world_map.barriers, goals)
    is_hard = goals.any() & ~easy.any()
    last = route_to(
        jnp.where(is_hard, goals, easy), jnp.where(verb == PUT_NEXT, landmarks, targets)
    )
    must_close_first = (verb == OPEN) & (cells.kind(code_at(last.end)) == cells.OPEN)
    last = last._replace(
        barriers=last.barriers + is_hard, distance=last.distance + CELL * must_close_first
    )

    # The way to the landmark is cleared first, as that takes empty hands.
    holds_one = (targets & in_hand).any()
    must_fetch = (verb == PUT_NEXT) & ~holds_one
    fetch = jax.lax.cond(
        must_fetch,
        lambda: route_to(board_of(size, state.where, targets), targets),
        lambda: last._replace(barriers=jnp.int32(0)),
    )
    chosen = jax.tree.map(lambda a, b: jnp.where(last.barriers > 0, a, b), last, fetch)

    def key_for(way: Route) -> Int[Array, ""]:
        """The code of the key that the route's first barrier needs, or 0."""
        barrier = code_at(way.end)
        is_lock = (way.barriers > 0) & (cells.kind(barrier) == cells.LOCKED)
        return is_lock * (8 * cells.KEY + cells.colour(barrier))

    def lacks_key(now: tuple) -> Bool[Array, ""]:
        way, _, locks = now
        return (key_for(way) > 0) & (key_for(way) != carried(state)) & (locks < MOST_LOCKS)

    def go_for_key(now: tuple) -> tuple:
        way, barriers, locks = now
        keys = state.what == key_for(way)
        box = BOXED - jnp.where(keys, state.where, 0).min()
        places = keys | ((jnp.arange(keys.size) == box) & (kinds == cells.BOX))
        way = route_to(board_of(size, state.where, places), places)
        return way, barriers + way.barriers, locks + 1

    start = chosen, last.barriers + fetch.barriers, jnp.int32(0)
    way, barriers, locks = jax.lax.while_loop(lacks_key, go_for_key, start)
    to_key = (locks > 0) & (way.barriers == 0)
    return Way(
        route=way,
        barriers=barriers,
        holds_target=holds_one & ((verb == PUT_NEXT) | ((verb == GO_TO) & ~goals.any())),
        to_key=to_key,
        to_box=to_key & (cells.kind(code_at(way.end)) == cells.BOX),
        has_key=(key_for(way) > 0) & (key_for(way) == carried(state)),
    )


def turns_to_a_free_spot(task: Any, state: MissionWorld) -> Int[Array, ""]:
    """Turns until the agent faces empty floor that is on no doorstep: 3 if none is beside it."""
    size, world_map = task.layouts.size, map_of(task, state)
    doors = (world_map.doors | world_map.barriers) & ~task.floors[state.layout]
    spots, (row, column) = world_map.free & ~beside(doors), size.coordinates(state.position)
    is_free = jnp.stack([has(spots, row + down, column + right) for down, right in STEPS])
    return jnp.where(is_free, turns_to_face(state.direction), 3).min()
