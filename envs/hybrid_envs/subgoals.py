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
class Wording:
    """Another way to command a subgoal, for reading plans that are written in free text.

    Attributes:
        pattern: a regular expression for the command's first words. The command is in lower case,
            with no punctuation and single spaces, and "put it down" is read as "put down it".
        vagueness: where a command fits several subgoals, the least vague wording is preferred.
    """

    pattern: str
    vagueness: int = 0


@dataclasses.dataclass(frozen=True)
class Subgoal:
    """One thing that a plan can ask for. Its name speaks of roles, so it fits every episode.

    Attributes:
        name: what plans and prompts call it.
        phrase: what the policy is told.
        done: the caption once it is achieved.
        undone: the caption of the same condition before that.
        pending: the caption for how far there is to go. `{distance}` is one of `DISTANCES`.
        unready: the caption while something else is needed first.
        variants: where the phrase depends on the thing sought, pairs of `Caption.sought` and the
            phrase for it.
        wordings: how a free-text plan may put it, besides by its name.

    Example:
        Subgoal(
            "ring the bell",
            "ring the bell",
            "The bell has rung.",
            "The bell has not rung yet.",
            "The bell is {distance} the agent.",
            wordings=(Wording("(?:sound|strike) the bell"),),
        )
    """

    name: str
    phrase: str
    done: str
    undone: str
    pending: str
    unready: str = "The agent cannot do this yet."
    variants: tuple[tuple[int, str], ...] = ()
    wordings: tuple[Wording, ...] = ()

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


def plain_subgoal(name: str) -> Subgoal:
    """A subgoal whose captions say nothing of what it is about."""
    return Subgoal(
        name,
        name,
        "The agent has done it.",
        "The agent has not done it yet.",
        "The place to do it is {distance} the agent.",
    )
