"""The protocol that a language model implements."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol


@dataclasses.dataclass(frozen=True)
class Request:
    messages: tuple[tuple[str, str], ...]  # (role, text)
    max_tokens: int
    choices: tuple[str, ...] = ()  # if given, the reply should be a JSON list of these
    probabilities: bool = False  # whether `Reply.first_token` is wanted


@dataclasses.dataclass(frozen=True)
class Reply:
    text: str
    first_token: Mapping[str, float] = dataclasses.field(default_factory=dict)  # probabilities
    tokens: int = 0  # generated
    cut_off: bool = False  # it ran into `max_tokens`
    seconds: float = 0.0


class BusyError(RuntimeError):
    """Raised by `LLM.ask` for a failure that may pass, to have the request tried again."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait  # seconds, if the server named a time


class LLM(Protocol):
    @property
    def identity(self) -> Mapping[str, Any]:
        """All that decides an answer besides the request, as JSON. It is stored, so no secrets."""

    def ask(self, request: Request) -> Reply:
        """Called from several threads at once."""
