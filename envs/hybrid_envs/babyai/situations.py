"""BabyAI's rules at the level of subgoals: the order of the clauses, and each one's steps."""

import dataclasses
from typing import Literal

from hybrid_envs.babyai import vocabulary as sg
from hybrid_envs.planning import ImpossibleError

_KEY = {
    "box": "A locked door is in the way. The key is hidden in the box.",
    "floor": "A locked door is in the way. The key is on the floor.",
    "hand": "A locked door is in the way. The agent is already holding the key.",
}
_HOLDING = {
    "load": "The agent is holding a load that it does not need.",
    "target": "The agent is already holding the target.",
}


@dataclasses.dataclass(frozen=True)
class Shape:
    """A mission whose clauses are only letters, such as "A and B, then C"."""

    first: tuple[str, ...]  # the errands of the part that has to be done first
    second: tuple[str, ...]
    says_after: bool
    done: tuple[str, ...] = ()

    @classmethod
    def of(cls, first: int, second: int, says_after: bool) -> "Shape":
        """The shape whose parts have that many clauses."""
        said = tuple(errand.name for errand in sg.ERRANDS[: first + second])
        if says_after:
            return cls(said[second:], said[:second], True)
        return cls(said[:first], said[first:], False)

    @property
    def task(self) -> str:
        parts = [" and ".join(part) for part in (self.first, self.second) if part]
        return " after you ".join(parts[::-1]) if self.says_after else ", then ".join(parts)

    @property
    def caption(self) -> str:
        sentences = [f"The agent has already {errand}." for errand in self.done]
        return " ".join(sentences) or "No errand has been run yet."

    @property
    def vocabulary(self) -> list[str]:
        return sorted(self.first + self.second)

    def after(self, subgoal: str) -> "Shape | None":
        waiting = [errand for errand in self.first if errand not in self.done]
        if subgoal not in self.vocabulary or subgoal in self.done:
            raise ImpossibleError("no such errand is left")
        if subgoal in self.second and waiting:
            raise ImpossibleError(f"the agent must {waiting[0]} first")
        done = tuple(sorted((*self.done, subgoal)))
        return None if len(done) == len(self.vocabulary) else dataclasses.replace(self, done=done)


@dataclasses.dataclass(frozen=True)
class Errand:
    """What stands between the agent and the end of one clause, as far as the first barrier."""

    task: str  # the subgoal that finishes it
    blocked: bool = False  # whether a thing is in the way
    key: Literal["box", "floor", "hand"] | None = None  # where it is, if a locked door is
    holding: Literal["load", "target"] | None = None  # other than that key

    @property
    def caption(self) -> str:
        sentences = [
            "An obstacle is in the way." * self.blocked,
            _KEY.get(self.key or ""),
            _HOLDING.get(self.holding or ""),
        ]
        return " ".join(filter(None, sentences)) or "Nothing is in the way."

    @property
    def vocabulary(self) -> list[str]:
        on_the_way = [subgoal.name for subgoal in sg.STEPS if subgoal not in sg.BY_VERB]
        return [*on_the_way, *[sg.FETCH.name] * (self.task == sg.DELIVER.name), self.task]

    def after(self, subgoal: str) -> "Errand | None":
        free_hands = (not self.holding, f"the agent must {sg.PUT_DOWN.name} first")
        clear = [
            (not self.blocked, f"the agent must {sg.TAKE_OBSTACLE.name} first"),
            (not self.key, f"the agent must {sg.UNLOCK.name} first"),
        ]
        # For each subgoal: its conditions, each with what to say if it fails, and its effect.
        rules: dict[str, tuple[list[tuple[bool, str]], dict]] = {
            sg.PUT_DOWN.name: (
                [(bool(self.holding), "the agent holds no load")],
                {"holding": None},
            ),
            sg.TAKE_OBSTACLE.name: (
                [(self.blocked, "no obstacle is in the way"), free_hands],
                {"blocked": False, "holding": "load"},
            ),
            sg.OPEN_BOX.name: ([(self.key == "box", "no box is needed")], {"key": "floor"}),
            sg.TAKE_KEY.name: (
                [
                    (self.key != "box", f"the agent must {sg.OPEN_BOX.name} first"),
                    (self.key == "floor", "no key has to be picked up"),
                    free_hands,
                ],
                {"key": "hand"},
            ),
            sg.UNLOCK.name: (
                [
                    (bool(self.key), "no door is locked"),
                    (self.key == "hand", f"the agent must {sg.TAKE_KEY.name} first"),
                ],
                {"key": None, "holding": "load"},
            ),
            sg.VISIT.name: ([*clear, (self.holding != "target", free_hands[1])], {}),
            sg.FETCH.name: ([*clear, free_hands], {"holding": "target"}),
            sg.OPEN_TARGET.name: (clear, {}),
            sg.DELIVER.name: (
                [*clear, (self.holding == "target", f"the agent must {sg.FETCH.name} first")],
                {},
            ),
        }
        if subgoal not in self.vocabulary:
            raise ImpossibleError("this task has no such subgoal")
        conditions, effect = rules[subgoal]
        for holds, reason in conditions:
            if not holds:
                raise ImpossibleError(reason)
        return None if subgoal == self.task else dataclasses.replace(self, **effect)
