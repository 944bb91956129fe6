"""Which thing in a scene is the target, its lock, that lock's key, and so on."""

import numpy as np
from jaxtyping import UInt8

from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.cells import colour, kind
from hybrid_envs.minigrid.world import BOXED, MAX_GATES, Scene


class _Map:
    """A scene's rooms and doors. `near` has a route to each room that needs no key."""

    def __init__(self, scene: Scene, rooms: UInt8[np.ndarray, "cell"], stride: int) -> None:
        self.scene, self.rooms, self.moves = scene, rooms, (1, stride, -1, -stride)
        self.kinds = [kind(code) for code in scene.what]
        self.doors = {
            i: self.sides(i)
            for i, where in enumerate(scene.where)
            if self.kinds[i] in cells.DOORS and where >= 0
        }
        self.locked = {i: s for i, s in self.doors.items() if self.kinds[i] == cells.LOCKED}
        self.passages = {i: s for i, s in self.doors.items() if i not in self.locked}
        if self.kinds[scene.target] == cells.GOAL:  # a room of its own, entered from beside it
            self.passages[-1] = self.sides(scene.target)
        self.near = _routes(int(rooms[scene.position]), self.passages)
        self.keys = [
            i for i, k in enumerate(self.kinds) if k == cells.KEY and self.room_of(i) in self.near
        ]

    def sides(self, thing: int) -> set[int]:
        return {int(self.rooms[self.scene.where[thing] + move]) for move in (0, *self.moves)} - {0}

    def room_of(self, thing: int) -> int:
        where = self.scene.where[thing]
        if where <= BOXED:
            return self.room_of(BOXED - where)
        return int(self.rooms[where if where >= 0 else self.scene.position])

    def fits(self, key: int, door: int) -> bool:
        return colour(self.scene.what[key]) == colour(self.scene.what[door])

    def lock_and_key(self) -> tuple[int, int]:
        """Those that open the way to the target, or to the scene's `lock`. Otherwise −1."""
        target = self.room_of(self.scene.target)
        if target in self.near:
            return -1, -1
        far = _routes(target, self.passages)
        locks = [i for i, s in self.locked.items() if s & self.near.keys() and s & far.keys()]
        pairs = [
            (not self.fits(key, door), self.room_of(key) not in self.locked[door], door, key)
            for door in ([self.scene.lock] if self.scene.lock >= 0 else locks)
            for key in self.keys
        ]
        if not pairs:  # behind several locked doors, the first on the way, if its key is at hand
            start = int(self.rooms[self.scene.position])
            way = _routes(start, self.doors | self.passages).get(target, [])
            first = [door for door in way if door in self.locked][:1]
            pairs = [(False, False, i, k) for i in first for k in self.keys if self.fits(k, i)]
        return min(pairs)[2:] if pairs else (-1, -1)


def cast(scene: Scene, rooms: UInt8[np.ndarray, "cell"], stride: int) -> list[int]:
    """A row of `Layouts.roles`.

    The lock is a locked door between the agent and the target. Gates lead to its key, or to the
    target where nothing is locked.
    """
    grid, where = _Map(scene, rooms, stride), scene.where
    lock, key = grid.lock_and_key()
    route = grid.near.get(grid.room_of(scene.target if key < 0 else key), [])
    box = BOXED - where[key] if key >= 0 and where[key] <= BOXED else -1
    obstacles = [
        i
        for i, its_kind in enumerate(grid.kinds)
        if lock >= 0 and its_kind in cells.PORTABLE and where[i] - where[lock] in grid.moves
        if grid.room_of(i) in grid.near and i not in (key, box)
    ]
    gates = [door for door in (scene.first, *route) if door not in (-1, scene.target)]
    gates = (gates + [-1] * MAX_GATES)[:MAX_GATES]
    return [scene.target, lock, key, box, [*obstacles, -1][0], scene.second, *gates]


def locks_to_try(
    scene: Scene, rooms: UInt8[np.ndarray, "cell"], stride: int
) -> list[tuple[int, int]]:
    """Each lock whose key is at hand, with the room behind it. That is 0 if it holds the target.

    Those come first. Where none does, there is one entry, and no lock in it.
    """
    grid = _Map(scene, rooms, stride)
    target, found = grid.room_of(scene.target), []
    for door, sides in grid.locked.items():
        behind = sides - grid.near.keys() - {grid.room_of(door)}
        if behind and sides & grid.near.keys() and any(grid.fits(key, door) for key in grid.keys):
            reached = _routes(min(behind), grid.passages)
            found.append((0 if target in reached else min(reached), door))
    if not found or min(found)[0] > 0:
        return [(-1, 0)]
    return [(door, room) for room, door in sorted(found)]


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
