"""The MiniGrid families that are built in, and which of Farama's classes belongs to each."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from minigrid import envs
from minigrid.core.world_object import Lava

from hybrid_envs.minigrid import endings
from hybrid_envs.minigrid import vocabulary as sg
from hybrid_envs.minigrid.world import FIRST_GATE, KEY_BOX, LOCK, OBSTACLE, TARGET


def _goal(env: Any, thing: Any) -> bool:
    return thing.type == "goal"


def _obj(env: Any, thing: Any) -> bool:
    return thing is env.obj


def _nothing(env: Any, thing: Any) -> bool:
    return False


def _named(kind: str, colour: str) -> Callable[[Any, Any], bool]:
    """Tells the thing whose type and colour the environment holds in these attributes."""
    return lambda env, thing: (
        (thing.type, thing.color) == (getattr(env, kind), getattr(env, colour))
    )


def _beyond(cell: str) -> Callable[[Any, Any], bool]:
    """Tells the thing in Memory's hallway that lies beyond the cell in this attribute."""

    def is_there(env: Any, thing: Any) -> bool:
        column, row = getattr(env, cell)
        return thing is env.grid.get(column, row + (1 if row > env.height // 2 else -1))

    return is_there


@dataclasses.dataclass(frozen=True)
class Family:
    """Tasks that end the same way and share one guide."""

    name: str
    features: str = ""  # what a layout may hold, of: gates, lock, box, obstacle
    mission: str = sg.REACH.name  # the subgoal that wins
    ending: endings.Ending = endings.on_goal
    is_target: Callable[[Any, Any], bool] = _goal  # (Farama environment, object)
    told: int = TARGET  # the role whose colour the mission text gives away
    is_second: Callable[[Any, Any], bool] = _nothing
    picks_up: bool = True  # if not, `pickup` toggles


FAMILIES = {
    family.name: family
    for family in (
        Family("Empty"),
        Family("FourRooms"),
        Family("LavaGap"),
        Family("SimpleCrossing"),
        Family("LavaCrossing"),
        Family("DistShift"),
        Family("MultiRoom", "gates"),
        Family("DoorKey", "lock"),
        Family("LockedRoom", "gates lock", told=FIRST_GATE),
        Family("Unlock", "lock", sg.UNLOCK.name, endings.on_open, lambda e, t: t is e.door),
        Family(
            "Fetch",
            "",
            sg.FETCH.name,
            endings.on_first_pickup,
            _named("targetType", "targetColor"),
        ),
        Family("UnlockPickup", "lock", sg.FETCH.name, endings.on_pickup, _obj),
        Family("BlockedUnlockPickup", "lock obstacle", sg.FETCH.name, endings.on_pickup, _obj),
        Family("KeyCorridor", "gates lock", sg.FETCH.name, endings.on_pickup, _obj),
        Family("ObstructedMaze", "gates lock box obstacle", sg.FETCH.name, endings.on_pickup, _obj),
        Family(
            "RedBlueDoors",
            "gates",
            sg.OPEN_TARGET.name,
            endings.on_open_in_order,
            lambda e, t: t is e.blue_door,
        ),
        Family(
            "GoToDoor", "", sg.VISIT.name, endings.on_done, lambda e, t: t.color == e.target_color
        ),
        Family(
            "GoToObject",
            "",
            sg.APPROACH.name,
            endings.on_done,
            _named("targetType", "target_color"),
        ),
        Family(
            "PutNear",
            "",
            sg.PUT_NEAR.name,
            endings.on_drop,
            _named("move_type", "moveColor"),
            is_second=_named("target_type", "target_color"),
        ),
        Family(
            "Memory",
            "",
            sg.APPROACH.name,
            endings.on_choice,
            _beyond("success_pos"),
            told=LOCK,  # which nothing plays, as the mission gives nothing away
            is_second=_beyond("failure_pos"),
            picks_up=False,
        ),
    )
}

_BY_CLASS = {
    envs.BlockedUnlockPickupEnv: "BlockedUnlockPickup",
    envs.CrossingEnv: "SimpleCrossing",
    envs.DistShiftEnv: "DistShift",
    envs.DoorKeyEnv: "DoorKey",
    envs.EmptyEnv: "Empty",
    envs.FetchEnv: "Fetch",
    envs.FourRoomsEnv: "FourRooms",
    envs.GoToDoorEnv: "GoToDoor",
    envs.GoToObjectEnv: "GoToObject",
    envs.KeyCorridorEnv: "KeyCorridor",
    envs.LavaGapEnv: "LavaGap",
    envs.LockedRoomEnv: "LockedRoom",
    envs.MemoryEnv: "Memory",
    envs.MultiRoomEnv: "MultiRoom",
    envs.ObstructedMaze_1Dlhb: "ObstructedMaze",
    envs.ObstructedMaze_Full: "ObstructedMaze",
    envs.ObstructedMaze_Full_V1: "ObstructedMaze",
    envs.PutNearEnv: "PutNear",
    envs.RedBlueDoorEnv: "RedBlueDoors",
    envs.UnlockEnv: "Unlock",
    envs.UnlockPickupEnv: "UnlockPickup",
}
_FEATURE_ROLES = {"gates": FIRST_GATE, "lock": LOCK, "box": KEY_BOX, "obstacle": OBSTACLE}


def is_built_in(kind: type) -> bool:
    """Whether `kind` is itself one of Farama's classes that has a family here."""
    return kind in _BY_CLASS


def inherited_family(env: Any) -> Family | None:
    """The family of the nearest of Farama's classes that `env` is an instance of."""
    name = next((_BY_CLASS[kind] for kind in type(env).__mro__ if kind in _BY_CLASS), None)
    if name == "SimpleCrossing" and env.obstacle_type is Lava:
        name = "LavaCrossing"
    return FAMILIES[name] if name else None


def covering(family: Family, roles: np.ndarray) -> Family:
    """`family`, with the name and features of one whose guide covers layouts with these roles.

    That is itself or else the first built-in family that does. Failing both, it gets a new name.
    """
    features = [name for name, role in _FEATURE_ROLES.items() if (roles[:, role] >= 0).any()]
    for other in (FAMILIES.get(family.name), *FAMILIES.values()):
        if other and other.mission == family.mission and {*features} <= {*other.features.split()}:
            return dataclasses.replace(family, name=other.name, features=other.features)
    return dataclasses.replace(family, name="Custom", features=" ".join(features))
