"""MiniGrid's rules at the level of subgoals."""

import dataclasses
from typing import Literal

from hybrid_envs.minigrid import vocabulary as sg
from hybrid_envs.planning import ImpossibleError

_SUBGOALS_ON_THE_WAY = (
    sg.GATES,
    sg.TAKE_OBSTACLE,
    sg.DROP_OBSTACLE,
    sg.OPEN_BOX,
    sg.TAKE_KEY,
    sg.UNLOCK,
    sg.DROP_KEY,
)
_KEY = {
    "box": "The key is hidden in the box.",
    "floor": "The key is on the floor.",
    "hand": "The agent is already holding the key.",
}
_OBSTACLE = {
    "door": "An obstacle blocks the locked door.",
    "hand": "The agent is already holding the obstacle.",
}


@dataclasses.dataclass(frozen=True)
class GridSituation:
    """What stands between the agent and the end of a grid task."""

    task: str  # the subgoal that wins
    gates: bool = False  # whether closed doors are on the way to everything else
    locked: bool = False  # whether a locked door is in the way
    key: Literal["box", "floor", "hand"] | None = None  # where it is, if it matters
    obstacle: Literal["door", "floor", "hand"] | None = None  # likewise

    def relevant(self) -> "GridSituation":
        """Without what has stopped mattering, so that equal problems are equal situations."""
        if self.locked:
            return dataclasses.replace(self, obstacle=None) if self.obstacle == "floor" else self
        needs_hands = self.task == sg.FETCH.name
        return dataclasses.replace(
            self,
            key="hand" if needs_hands and self.key == "hand" else None,
            obstacle="hand" if needs_hands and self.obstacle == "hand" else None,
        )

    @property
    def caption(self) -> str:
        sentences = [
            "Closed doors are on the way to everything else." * self.gates,
            "The door is locked." * self.locked,
            _OBSTACLE.get(self.obstacle or ""),
            _KEY.get(self.key or ""),
        ]
        return " ".join(filter(None, sentences)) or "Nothing is in the way."

    @property
    def vocabulary(self) -> list[str]:
        return list(dict.fromkeys([*(subgoal.name for subgoal in _SUBGOALS_ON_THE_WAY), self.task]))

    def after(self, subgoal: str) -> "GridSituation | None":
        reached = self.exactly_after(subgoal)
        return reached and reached.relevant()

    def exactly_after(self, subgoal: str) -> "GridSituation | None":
        """Like `after`, but it remembers where things are once they have stopped mattering."""
        held = "key" if self.key == "hand" else "obstacle" if self.obstacle == "hand" else None
        free_hands = (not held, f"the agent must put down the {held} first")
        way_open = (not self.gates, f"the agent must {sg.GATES.name} first")
        unlocked = (not self.locked, "the agent must unlock the door first")
        has_key = (self.key == "hand", "the agent must pick up the key first")
        needs_hands = self.task == sg.FETCH.name
        # For each subgoal: its conditions, each with what to say if it fails, and its effect.
        rules: dict[str, tuple[list[tuple[bool, str]], dict]] = {
            self.task: ([way_open, unlocked, *[free_hands] * needs_hands], {}),
            sg.GATES.name: ([(self.gates, "no closed door is on the way")], {"gates": False}),
            sg.OPEN_BOX.name: (
                [(self.key == "box", "no box is needed"), way_open],
                {"key": "floor"},
            ),
            sg.TAKE_KEY.name: (
                [
                    way_open,
                    (self.key != "box", "the agent must open the box first"),
                    (self.key != "hand", "the agent is already holding the key"),
                    (self.key == "floor", "no key is needed"),
                    free_hands,
                ],
                {"key": "hand"},
            ),
            sg.UNLOCK.name: (
                [
                    (self.locked, "no door is locked"),
                    way_open,
                    (self.obstacle != "door", "the agent must pick up the obstacle first"),
                    has_key,
                ],
                {"locked": False},
            ),
            sg.DROP_KEY.name: ([has_key], {"key": "floor"}),
            sg.TAKE_OBSTACLE.name: (
                [
                    (self.obstacle in ("door", "floor"), "no obstacle is in the way"),
                    way_open,
                    free_hands,
                ],
                {"obstacle": "hand"},
            ),
            sg.DROP_OBSTACLE.name: (
                [(self.obstacle == "hand", "the agent is not holding the obstacle")],
                {"obstacle": "floor"},
            ),
        }
        if subgoal not in rules:
            raise ImpossibleError("this task has no such subgoal")
        conditions, effect = rules[subgoal]
        for holds, reason in conditions:
            if not holds:
                raise ImpossibleError(reason)
        return None if subgoal == self.task else dataclasses.replace(self, **effect)


@dataclasses.dataclass(frozen=True)
class Delivery:
    """A task in which the target has to be put near another thing, in one open room."""

    holds_target: bool
    task = sg.PUT_NEAR.name
    vocabulary = (sg.FETCH.name, sg.PUT_NEAR.name)

    @property
    def caption(self) -> str:
        if self.holds_target:
            return "The agent is already holding the target."
        return "The target is on the floor."

    def after(self, subgoal: str) -> "Delivery | None":
        if subgoal not in self.vocabulary:
            raise ImpossibleError("this task has no such subgoal")
        if subgoal == self.task and not self.holds_target:
            raise ImpossibleError("the agent must pick up the target first")
        if subgoal != self.task and self.holds_target:
            raise ImpossibleError("the agent is already holding the target")
        return None if self.holds_target else Delivery(True)
