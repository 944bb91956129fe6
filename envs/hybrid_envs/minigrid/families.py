"""The MiniGrid families that are supported, and their ids."""

import dataclasses
import difflib
import re
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium
import minigrid  # noqa: F401  (registers the ids)

from hybrid_envs.minigrid import endings
from hybrid_envs.minigrid import vocabulary as sg
from hybrid_envs.minigrid.world import FIRST_GATE, TARGET


def _goal(env: Any, thing: Any) -> bool:
    return thing.type == "goal"


def _obj(env: Any, thing: Any) -> bool:
    return thing is env.obj


@dataclasses.dataclass(frozen=True)
class Family:
    """Tasks that end the same way and share one guide."""

    name: str
    features: str = ""  # what a layout may hold, of: gates, lock, box, obstacle
    mission: str = sg.REACH.name  # the subgoal that wins
    ending: endings.Ending = endings.on_goal
    is_target: Callable[[Any, Any], bool] = _goal  # (Farama environment, object)
    told: int = TARGET  # the role whose colour the mission text gives away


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
            lambda e, t: (t.type, t.color) == (e.targetType, e.targetColor),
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
    )
}

IDS = {
    env_id: FAMILIES[match[1]]
    for env_id in sorted(gymnasium.registry)
    if (match := re.match(r"MiniGrid-([A-Za-z]+?)(S\d|\d|-)", env_id)) and match[1] in FAMILIES
}


def is_navix(env: object) -> bool:
    """Whether `env` is a `navix.Environment` or the id of one of navix's own."""
    return not isinstance(env, str) or env.startswith("Navix-")


def unknown_task(env_id: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(env_id, known, n=1, cutoff=0)[0]
    return f"unknown task {env_id!r}; did you mean {nearest!r}?"


def family_of(env_id: str) -> Family:
    if env_id not in IDS:
        supported = f"Supported: Navix-* ids and {', '.join(IDS)}"
        raise ValueError(f"{unknown_task(env_id, IDS)} {supported}")
    return IDS[env_id]
