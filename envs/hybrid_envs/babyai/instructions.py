"""A mission's words as numbers. Nothing but the text is read.

A mission has a first part and may have a second, each of one or two clauses. The four clauses are
always listed in that order, whichever part is said first.
"""

import functools
import re

import numpy as np
from jaxtyping import Int

from hybrid_envs.errors import TaskError
from hybrid_envs.minigrid.cells import COLOURS

CLAUSES = 4
NOTHING, GO_TO, PICK_UP, OPEN, PUT_NEXT = range(5)
VERBS = (None, "go to", "pick up", "open", "put")
NOUNS = (None, "key", "ball", "box", "door", "object")
ADJECTIVES = (None, *COLOURS)
PLACES = (None, "in front of you", "on your right", "behind you", "on your left")
# The words that each number of a clause stands for: its verb, and up to two descriptions.
WORDS = (VERBS, ADJECTIVES, NOUNS, PLACES, ADJECTIVES, NOUNS, PLACES)


def _one_of(words: tuple[str | None, ...]) -> str:
    return f"({'|'.join(filter(None, words))})"


_DESCRIPTION = f"(?:a|the) (?:{_one_of(ADJECTIVES)} )?{_one_of(NOUNS)}(?: {_one_of(PLACES)})?"
_CLAUSE = re.compile(f"{_one_of(VERBS)} {_DESCRIPTION}(?: next to {_DESCRIPTION})?")


def _refusal(mission: str, reason: str) -> TaskError:
    return TaskError(f"the mission {mission[:200]!r} is not in BabyAI's language: {reason}")


@functools.lru_cache(4096)
def parse(mission: str) -> Int[np.ndarray, "clause word"]:
    """For each clause, the index of each of its words in `WORDS`. A missing word or clause is 0.

    Example:
        parse("pick up a ball after you open the red door")[:, 0]  # OPEN, 0, PICK_UP, 0
    """
    text = " ".join(re.findall(r"\w+", mission.lower()))
    parts = text.split(" after you ")[::-1] if " after you " in text else text.split(" then ")
    numbers = np.zeros((CLAUSES, len(WORDS)), np.int32)
    for part, clauses in enumerate(each.split(" and ") for each in parts):
        for nth, clause in enumerate(clauses):
            found = _CLAUSE.fullmatch(clause)
            if not found or (found[1] == "put") != bool(found[6]):
                raise _refusal(
                    mission, f"{clause[:80]!r} is not like 'go to a grey ball behind you'"
                )
            if max(part, nth) > 1:
                raise _refusal(mission, "it may have one 'then', with one 'and' on each side")
            numbers[2 * part + nth] = list(map(tuple.index, WORDS, found.groups()))
    return numbers
