"""What asking a chat server takes, whichever API it has."""

import abc
import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import httpx

from hybrid_jax.errors import InputError, LLMError
from hybrid_jax.language.completions import Completion
from hybrid_jax.language.dialects import Dialect
from hybrid_jax.language.llm import BusyError, Reply, Request
from hybrid_jax.language.replies import answer_of, may_be_unfinished_reasoning
from hybrid_jax.language.transport import RefusedError, Transport

TEMPLATE_TOKENS = 64  # room for a chat template's own text
LEAST_ROOM = 200  # tokens that must be left for a reply that may be that long
LIST_LENGTH = 12  # the most items in a list of choices, unless there are many choices

_FAILURES = ("error", "content_filter", "abort", "insufficient_system_resource", "load", "unload")
# OpenAI refuses a request outright if its model has too few tokens to think in.
_NO_ROOM_TO_THINK = re.compile(r"output limit was reached|tokens.{0,40} below minimum")


def list_schema(choices: tuple[str, ...]) -> dict[str, Any]:
    """The JSON schema of a list of `choices`."""
    item = {"type": "string", "enum": list(choices)}
    longest = max(LIST_LENGTH, len(choices) + 4)
    return {"type": "array", "items": item, "minItems": 1, "maxItems": longest}


class ChatModel(abc.ABC):
    """A model on a server. It adapts to the server's parameters, and lets the model think."""

    def __init__(self, model: str, context: int, transport: Transport) -> None:
        self.model, self.context, self.transport = model, context, transport
        self.dialect = Dialect()
        self.reasons: bool | None = None  # whether the model thinks first; None until we know

    @property
    @abc.abstractmethod
    def identity(self) -> Mapping[str, Any]:
        """See `LLM.identity`."""

    @abc.abstractmethod
    def parameters(self, request: Request, token_limit: int) -> dict[str, Any]:
        """What we would like to send besides the model's name and the messages."""

    @abc.abstractmethod
    def complete(self, messages: list[dict[str, str]], parameters: dict[str, Any]) -> Completion:
        """Makes one call to the server."""

    def ask(self, request: Request) -> Reply:
        """The model's reply. One that thinks first may use what is left of the context."""
        room = self._room_for_reply(request)
        if self.reasons or request.max_tokens >= room:
            return self._ask_within(request, room)[0]
        try:
            reply, reasoned = self._ask_within(request, request.max_tokens)
        except RefusedError as error:
            if not _NO_ROOM_TO_THINK.search(error.reason):
                raise
            reply, reasoned = Reply("", cut_off=True), True
        if not reply.cut_off:
            return reply
        if reasoned or not answer_of(reply):
            self.reasons = True
            return self._ask_within(request, room)[0]
        if self.reasons is False or not may_be_unfinished_reasoning(request, reply):
            return reply
        # Some models' reasoning has only a closing tag. One longer reply tells whether this is so.
        longer, reasoned = self._ask_within(request, room)
        self.reasons = self.reasons or reasoned
        return longer if reasoned else reply

    def _room_for_reply(self, request: Request) -> int:
        """Ollama cuts a long prompt without a word, so this refuses any that might not fit."""
        # A token is at least a byte.
        prompt = sum(len(text.encode()) for _, text in request.messages)
        needed = TEMPLATE_TOKENS + max(
            prompt + min(request.max_tokens, LEAST_ROOM), request.max_tokens
        )
        if needed > self.context:
            raise LLMError(
                f"a prompt and its reply may take {needed} tokens but the context is "
                f"{self.context}; shorten the prompt or raise --context"
            )
        room = self.context - TEMPLATE_TOKENS - prompt
        # Rounded, so that prompts of about one length are sent with the same parameters.
        return min(room, max(room - room % 256, request.max_tokens))

    def _ask_within(self, request: Request, token_limit: int) -> tuple[Reply, bool]:
        """A reply, and whether the model reasoned before it."""
        completion, sent = self._complete_adapting(request, token_limit)
        if completion.finish_reason in _FAILURES:
            raise BusyError(f"the server gave up on a reply ({completion.finish_reason})")
        hide = self.transport.secrets.out_of_reply
        reply = Reply(
            hide(completion.text),
            {hide(token): chance for token, chance in completion.first_token.items()},
            completion.token_count,
            completion.cut_off,
            # A schema is long and follows from the request, so only its presence is recorded.
            sent={k: "schema" if k.endswith("format") else v for k, v in sent.items()},
            served_by={name: hide(value)[:200] for name, value in completion.served_by.items()},
        )
        return reply, completion.reasoned

    def _complete_adapting(
        self, request: Request, token_limit: int
    ) -> tuple[Completion, dict[str, Any]]:
        """Gives up one refused parameter after another. Only a dialect that worked is kept."""
        messages = [{"role": role, "content": text} for role, text in request.messages]
        wanted, dialect = self.parameters(request, token_limit), self.dialect
        while True:
            sent = dialect.apply(wanted)
            try:
                with self.reading_a_response():
                    completion = self.complete(messages, sent)
            except RefusedError as error:
                adapted = dialect.after_refusal(error.reason, sent)
                if adapted is None or _NO_ROOM_TO_THINK.search(error.reason):
                    message = f"asking the model {self.model!r} failed: {error}"
                    raise RefusedError(message, error.reason) from None
                dialect = adapted
            else:
                self.dialect = Dialect(
                    self.dialect.refused | dialect.refused,
                    min(self.dialect.top_tokens, dialect.top_tokens),
                )
                return completion, sent

    @contextlib.contextmanager
    def reading_a_response(self) -> Iterator[None]:
        """Explains a response that does not have the shape that the API gives it."""
        try:
            yield
        except (json.JSONDecodeError, UnicodeError):
            raise BusyError("the server's response is not whole JSON") from None
        except (httpx.HTTPError, httpx.InvalidURL):
            raise LLMError("the server redirects the request in vain; correct --url") from None
        except InputError:
            raise
        except (ValueError, TypeError, RecursionError):
            raise LLMError(
                "the server's response is not that of a chat API; check --url, and whether "
                "--llm should begin with ollama: or openai:"
            ) from None
