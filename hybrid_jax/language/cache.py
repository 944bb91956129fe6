"""The answer cache. Each answer has its own file, so writers never share one."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pydantic

from hybrid_envs.files import write_whole
from hybrid_jax.language.dialects import TOP_TOKENS
from hybrid_jax.language.llm import MAX_REPLY_CHARACTERS, Reply, Request
from hybrid_jax.language.replies import answer_of, may_be_unfinished_reasoning

MAX_ENTRY_BYTES = 16 * 2**20


class Entry(pydantic.BaseModel):
    """What is read of a file. It also holds the model and the request, for people to read."""

    format: Literal[1, 2] = 1  # files of format 1 do not state it
    reply: Reply
    # Answers with the same label came from the same weights, whatever the model's name was.
    weights: str = ""
    context: int | None = None  # how much room there was to think in


@dataclasses.dataclass(frozen=True)
class AnswerCache:
    """The answers of one model."""

    folder: Path
    identity: Mapping[str, Any]  # written into each file
    key: Mapping[str, Any]  # tells this model from others, and is only hashed
    context: int | None

    def path(self, request: Request) -> Path:
        question = {"llm": self.key, "request": dataclasses.asdict(request)}
        name = hashlib.sha256(json.dumps(question, sort_keys=True).encode()).hexdigest()
        return self.folder / f"{name}.json"

    def read(self, request: Request) -> Entry | None:
        """None if there is no answer, or only one that is damaged or cannot be trusted."""
        try:
            with self.path(request).open("rb") as file:
                entry = Entry.model_validate_json(file.read(MAX_ENTRY_BYTES))
        except (FileNotFoundError, ValueError):
            return None
        from_a_server = self.identity.get("backend") in ("ollama", "openai")
        if entry.format == 1 and from_a_server and _may_be_misrecorded(entry.reply):
            return None
        if entry.context != self.context and may_be_unfinished_reasoning(request, entry.reply):
            return None
        return entry if _is_an_answer(entry.reply) else None

    def write(self, request: Request, reply: Reply, weights: str) -> None:
        """Stores nothing for an empty reply, which may be a failure that the server kept quiet."""
        if _is_an_answer(reply):
            entry = {
                "format": 2,
                "llm": self.identity,
                "request": dataclasses.asdict(request),
                "reply": dataclasses.asdict(reply),
                "weights": weights,
                "context": self.context,
            }
            write_whole(self.path(request), json.dumps(entry, indent=1))


def _is_an_answer(reply: Reply) -> bool:
    return len(reply.text) <= MAX_REPLY_CHARACTERS and bool(answer_of(reply))


def _may_be_misrecorded(reply: Reply) -> bool:
    """Whether an answer of format 1 shows one of the ways in which that format lost information.

    It kept only the least likely of two tokens with the same text, and took the probabilities of a
    reasoning model's first thought for those of its answer.
    """
    if not reply.first_token:
        return False
    likeliest = max(reply.first_token, key=lambda token: reply.first_token[token])
    lost_a_token = TOP_TOKENS // 2 < len(reply.first_token) < TOP_TOKENS
    return lost_a_token or not answer_of(reply).lower().startswith(likeliest.strip().lower())
