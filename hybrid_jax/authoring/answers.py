"""A model's scores and done flags, as a guide stores them."""

from typing import Annotated

import pydantic

KEPT_CHARACTERS = 4000  # of a reply. The answer cache has all of it

type Probability = Annotated[float, pydantic.Field(ge=0, le=1)]


def shortened(reply: str) -> str:
    """A reply as a guide holds it. A long one, which is mostly reasoning, loses its middle."""
    left_out, half = len(reply) - KEPT_CHARACTERS, KEPT_CHARACTERS // 2
    if left_out <= 0:
        return reply
    return f"{reply[:half]}[{left_out} characters left out]{reply[-half:]}"


class Record(pydantic.BaseModel, extra="forbid"):
    """A part of guide.json. A field that it does not know is an error."""


class Answer(Record):
    """A score or a done flag for one caption."""

    caption: str
    value: Probability | None  # None: the reply was malformed
    reply: str | None = None


class Answers(Record):
    """For each subgoal's name, an answer to each of its captions."""

    source: str  # "llm", or the control that made them
    by_subgoal: dict[str, list[Answer]]
