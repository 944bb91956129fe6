"""Which thing in a scene is the target, its lock, that lock's key, and so on."""

import numpy as np
from jaxtyping import UInt8

from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.cells import colour, kind
from hybrid_envs.minigrid.world import BOXED, MAX_GATES, Scene


def cast(scene: Scene, rooms: UInt8[np.ndarray, "cell"], stride: int) -> list[int]:
    """A row of `Layouts.roles`.

    The lock is a locked door between the agent and the target. Gates lead to its key, or to the
    target where nothing is locked.
    """
    what, where = scene.what, scene.where
    moves = (1, stride, -1, -stride)
    things = range(len(what))
    doors = {
        i: {int(rooms[where[i] + move]) for move in (0, *moves)} - {0}
        for i in things
        if kind(what[i]) in cells.DOORS and where[i] >= 0
    }
    unlocked = {i: sides for i, sides in doors.items() if kind(what[i]) != cells.LOCKED}
    links = unlocked | {-1: {int(rooms[where[scene.target] + m]) for m in (0, *moves)} - {0}}

    def room_of(thing: int) -> int:
        if where[thing] <= BOXED:
            return room_of(BOXED - where[thing])
        return int(rooms[where[thing] if where[thing] >= 0 else scene.position])

    # A goal is a room of its own, entered from the floor beside it.
    passages = links if kind(what[scene.target]) == cells.GOAL else unlocked
    near = _routes(int(rooms[scene.position]), passages)
    lock = key = -1
    route = near.get(room_of(scene.target), [])
    if room_of(scene.target) not in near:
        far = _routes(room_of(scene.target), passages)
        keys = [i for i in things if kind(what[i]) == cells.KEY and room_of(i) in near]
        pairs = [
            (colour(what[k]) != colour(what[door]), room_of(k) not in sides, door, k)
            for door, sides in doors.items()
            if door not in unlocked and sides & near.keys() and sides & far.keys()
            for k in keys
        ]
        # Behind several locked doors, the first on the way is the lock, if its key is at hand.
        whole_way = _routes(int(rooms[scene.position]), doors | passages).get(
            room_of(scene.target), []
        )
        first = next((door for door in whole_way if door in doors.keys() - unlocked.keys()), None)
        if not pairs and first is not None:
            pairs = [
                (False, False, first, k) for k in keys if colour(what[k]) == colour(what[first])
            ]
        if pairs:
            _, _, lock, key = min(pairs)
            route = near[room_of(key)]

    box = BOXED - where[key] if key >= 0 and where[key] <= BOXED else -1
    obstacles = [
        i
        for i in things
        if lock >= 0 and kind(what[i]) in cells.PORTABLE and where[i] - where[lock] in moves
        if room_of(i) in near and i not in (key, box)
    ]
    gates = [door for door in (scene.first, *route) if door not in (-1, scene.target)]
    gates = (gates + [-1] * MAX_GATES)[:MAX_GATES]
    return [scene.target, lock, key, box, [*obstacles, -1][0], *gates]


def _routes(start: int, doors: dict[int, set[int]]) -> dict[int, list[int]]:
    """For each room that can be reached from `start`, the fewest doors that lead there."""
    routes: dict[int, list[int]] = {start: []}
    queue = [start]
    for room in queue:
        for door, sides in doors.items():
            if room in sides:
                for beyond in sides - routes.keys():
                    routes[beyond] = [*routes[room], door]
                    queue.append(beyond)
    return routes
