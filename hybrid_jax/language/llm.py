"""The protocol that a language model implements."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol

MAX_REPLY_CHARACTERS = 200_000  # reasoning included; a longer reply is refused


@dataclasses.dataclass(frozen=True)
class Request:
    """One question for a model.

    Attributes:
        messages: the conversation so far, as (role, text).
        max_tokens: how long the answer may be. A model's reasoning comes on top of it.
        choices: if given, the answer should be a JSON list of these.
        probabilities: whether `Reply.first_token` is wanted.
    """

    messages: tuple[tuple[str, str], ...]
    max_tokens: int
    choices: tuple[str, ...] = ()
    probabilities: bool = False


@dataclasses.dataclass(frozen=True)
class Reply:
    """A model's answer. Only the text is needed, as in `Reply("yes")`.

    Attributes:
        text: what the model wrote.
        first_token: the probability of each of the likeliest first tokens of the answer.
        tokens: how many tokens it generated.
        cut_off: whether it stopped because it ran out of tokens.
        seconds: how long it took.
        sent: the parameters that the server accepted, which may be fewer than we would like.
        served_by: what the server reported of the model that answered.
    """

    text: str
    first_token: Mapping[str, float] = dataclasses.field(default_factory=dict)
    tokens: int = 0
    cut_off: bool = False
    seconds: float = 0.0
    sent: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    served_by: Mapping[str, str] = dataclasses.field(default_factory=dict)


class BusyError(RuntimeError):
    """Raised by `LLM.ask` for a failure that may pass, to have the request tried again."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait  # seconds, if the server named a time


class LLM(Protocol):
    """A language model. `hybrid_jax.connect` makes one, and you can write your own."""

    @property
    def identity(self) -> Mapping[str, Any]:
        """All that decides an answer besides the request, as JSON. It is stored, so no secrets."""

    def ask(self, request: Request) -> Reply:
        """The model's reply. This is called from several threads at once."""
