"""Playing a Farama environment so that all of its rules show. Nothing here uses our own rules."""

import dataclasses
import random
from collections.abc import Iterator
from typing import Any

from hybrid_envs.minigrid.rules import DONE, DROP, FORWARD, LEFT, PICKUP, RIGHT, TOGGLE

type Cell = tuple[int, int]  # (column, row)

STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # by direction
ENDS = ("goal", "lava")


@dataclasses.dataclass(frozen=True)
class Style:
    """How one episode is played, as a series of errands: walk to a cell, and act on it."""

    purpose: float  # the share of errands that lead towards a win; the rest try anything
    careful: bool = False  # never walks into lava or onto a goal by choice
    idle: bool = False  # only turns, until the time limit


def _reachable(env: Any) -> dict[Cell, Cell | None]:
    """Each cell that the agent can come to face, with the cell from which it does."""
    start = int(env.agent_pos[0]), int(env.agent_pos[1])
    came_from: dict[Cell, Cell | None] = {start: None}
    queue = [start]
    for column, row in queue:
        for right, down in STEPS:
            cell = column + right, row + down
            if cell not in came_from and 0 <= cell[0] < env.width and 0 <= cell[1] < env.height:
                came_from[cell] = column, row
                thing = env.grid.get(*cell)
                if thing is None or (thing.can_overlap() and thing.type not in ENDS):
                    queue.append(cell)
    return came_from


def _walk(env: Any, came_from: dict[Cell, Cell | None], end: Cell) -> Iterator[int]:
    """The actions after which the agent faces `end`."""
    route = [end]
    while (previous := came_from[route[0]]) is not None:
        route.insert(0, previous)
    direction = int(env.agent_dir)
    for here, there in zip(route, route[1:], strict=False):
        wanted = STEPS.index((there[0] - here[0], there[1] - here[1]))
        yield from ([], [RIGHT], [LEFT, LEFT], [LEFT])[(wanted - direction) % 4]
        direction = wanted
        if there != end:
            yield FORWARD


def _purposeful(
    env: Any, seen: dict[Cell, Any], handled: set[int], rng: random.Random
) -> tuple[Cell, int] | None:
    """The errand most likely to lead on: the goal, a door that will open, then a new thing."""
    things = [(cell, thing) for cell, thing in seen.items() if thing]
    shut = [(cell, door) for cell, door in things if door.type == "door" and not door.is_open]
    held = env.carrying and (env.carrying.type, env.carrying.color)
    needed = {("key", door.color) for _, door in shut if door.is_locked}
    portable = [(cell, thing) for cell, thing in things if thing.can_pickup()]
    choices = (
        [(cell, FORWARD) for cell, thing in things if thing.type == "goal"],
        [
            (cell, TOGGLE)
            for cell, door in shut
            if not door.is_locked or held == ("key", door.color)
        ],
        [(cell, TOGGLE) for cell, thing in things if thing.contains],
        [(cell, PICKUP) for cell, thing in portable if (thing.type, thing.color) in needed],
        [(cell, PICKUP) for cell, thing in portable if id(thing) not in handled],
    )
    errands = next(filter(None, choices), None)
    if not errands:
        return None
    cell, action = rng.choice(errands)
    if action == PICKUP and held:
        free = [cell for cell, thing in seen.items() if thing is None]
        return (rng.choice(free[:8]), DROP) if free else None
    return cell, action


def _curious(seen: dict[Cell, Any], careful: bool, rng: random.Random) -> tuple[Cell, int]:
    """Any action on any cell. Each sort of thing is as likely, however rare it is."""
    by_sort: dict[Any, list[Cell]] = {}
    for cell, thing in seen.items():
        by_sort.setdefault(thing and (type(thing), thing.encode()), []).append(cell)
    cell = rng.choice(rng.choice(list(by_sort.values())))
    ends = careful and seen[cell] and seen[cell].type in ENDS
    return cell, rng.choice((PICKUP, DROP, TOGGLE, DONE, *(() if ends else (FORWARD, FORWARD))))


def explore(env: Any, style: Style, rng: random.Random) -> Iterator[int]:
    """Actions without end, each chosen once `env` has taken the one before."""
    handled: set[int] = set()
    while style.idle:
        yield rng.choice((LEFT, RIGHT))
    while True:
        came_from = _reachable(env)
        seen = {cell: env.grid.get(*cell) for cell, before in came_from.items() if before}
        handled.add(id(env.carrying))
        errand = _purposeful(env, seen, handled, rng) if rng.random() < style.purpose else None
        cell, action = errand or _curious(seen, style.careful, rng)
        yield from _walk(env, came_from, cell)
        yield action
