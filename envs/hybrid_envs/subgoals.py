"""A subgoal, and the words that describe a state to a language model."""

import dataclasses

DISTANCES = (
    "right in front of",
    "very close to",
    "close to",
    "some way from",
    "far from",
    "very far from",
)


@dataclasses.dataclass(frozen=True)
class Subgoal:
    """One step that a plan can hold. Its name speaks of roles, so it fits every episode."""

    name: str
    phrase: str  # what the policy is told
    done: str  # the caption once it is achieved
    undone: str  # the same condition before that
    pending: str  # how far there is to go; {distance} is one of DISTANCES
    unready: str = "The agent cannot do this yet."  # the caption while something else is needed
    # Where the phrase depends on the thing sought: (`Caption.sought`, the phrase for it).
    variants: tuple[tuple[int, str], ...] = ()

    @property
    def phrases(self) -> dict[int, str]:
        """What the policy is told, by `Caption.sought`."""
        return dict(self.variants) or {0: self.phrase}

    @property
    def conditions(self) -> tuple[str, ...]:
        """The captions that are asked whether they are done."""
        return self.done, self.unready, self.undone

    @property
    def captions(self) -> tuple[str, ...]:
        """The captions that are scored: done, unready, then from nearest to farthest."""
        return self.done, self.unready, *(self.pending.format(distance=d) for d in DISTANCES)
