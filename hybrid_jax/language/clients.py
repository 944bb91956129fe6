"""Ollama, and any OpenAI-compatible endpoint."""

import contextlib
import email.utils
import functools
import math
import os
import time
from collections.abc import Iterator
from typing import Any

import httpx
import ollama

from hybrid_jax.errors import InputError, LLMError
from hybrid_jax.language.llm import LLM, BusyError, Reply, Request
from hybrid_jax.language.replies import MAX_STEPS

TOP_TOKENS = 20  # the most that either kind of server gives
TEMPLATE_TOKENS = 64  # room for a chat template's own text


def connect(name: str, url: str | None = None, timeout: float = 300, context: int = 4096) -> LLM:
    """The model that `ollama:MODEL` or `openai:MODEL` names."""
    backend, _, model = name.partition(":")
    if backend not in BACKENDS or not model:
        raise InputError(f"llm must be ollama:MODEL or openai:MODEL, not {name!r}")
    return BACKENDS[backend](model, url, timeout, context)


def _messages(request: Request, context: int) -> list[dict[str, str]]:
    """Ollama cuts a long prompt without a word, so refuse any that might not fit."""
    most = sum(len(text.encode()) for _, text in request.messages)  # a token is at least a byte
    needed = most + request.max_tokens + TEMPLATE_TOKENS
    if needed > context:
        raise LLMError(
            f"a prompt and its reply may take {needed} tokens but the context is {context}; "
            "shorten the prompt or raise --context"
        )
    return [{"role": role, "content": text} for role, text in request.messages]


def _schema(request: Request) -> dict[str, Any]:
    step = {"type": "string", "enum": list(request.choices)}
    return {"type": "array", "items": step, "minItems": 1, "maxItems": MAX_STEPS}


def _first_token(logprobs: list[dict] | None) -> dict[str, float]:
    options = (logprobs[0].get("top_logprobs") if logprobs else None) or []
    return {option["token"]: math.exp(option["logprob"]) for option in options}


def _raise_if_busy(response: httpx.Response) -> None:
    if response.status_code in (408, 429, 502, 503, 504):
        header = response.headers.get("retry-after", "")
        date = email.utils.parsedate_tz(header)
        wait = email.utils.mktime_tz(date) - time.time() if date else None
        with contextlib.suppress(ValueError):
            wait = float(header)
        raise BusyError(f"the server answered {response.status_code}", wait)


@contextlib.contextmanager
def _explained(url: httpx.URL, timeout: float, remedy: str) -> Iterator[None]:
    address = url.netloc.decode()
    try:
        yield
    except httpx.TimeoutException:
        raise BusyError(f"{address} timed out after {timeout:g} s; raise --timeout") from None
    except (ConnectionError, httpx.ConnectError, httpx.UnsupportedProtocol):
        raise LLMError(f"no server answers at {address}; {remedy}") from None
    except httpx.TransportError as error:
        raise BusyError(f"the connection to {address} broke ({type(error).__name__})") from None


class Ollama:
    """A model on an Ollama server, at `url` or else `OLLAMA_HOST`."""

    def __init__(self, model: str, url: str | None, timeout: float, context: int) -> None:
        self.model, self.timeout, self.context = model, timeout, context
        self.client = ollama.Client(
            url, timeout=timeout, event_hooks={"response": [_raise_if_busy]}
        )
        # Every option that shapes greedy output is set, as the defaults vary by model.
        self.options = {
            "temperature": 0,
            "seed": 0,
            "repeat_penalty": 1,
            "presence_penalty": 0,
            "frequency_penalty": 0,
            "num_ctx": context,
        }

    @contextlib.contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            with _explained(
                self.client._client.base_url, self.timeout, "run `ollama serve` or set --url"
            ):
                yield
        except ollama.ResponseError as error:
            raise LLMError(f"Ollama refused the request: {error}") from None

    @functools.cached_property
    def identity(self) -> dict[str, Any]:
        with self._calling():
            digests = {
                str(entry.model).lower(): entry.digest for entry in self.client.list().models
            }
        digest = digests.get(self.model.lower()) or digests.get(f"{self.model.lower()}:latest")
        if not digest:
            raise LLMError(f"Ollama has no model {self.model!r}; run `ollama pull {self.model}`")
        return {"backend": "ollama", "model": self.model, "digest": digest, "options": self.options}

    def ask(self, request: Request) -> Reply:
        with self._calling():
            response = self.client.chat(
                self.model,
                _messages(request, self.context),
                think=False,
                logprobs=request.probabilities,
                top_logprobs=TOP_TOKENS if request.probabilities else None,
                format=_schema(request) if request.choices else None,
                options=self.options | {"num_predict": request.max_tokens},
            )
        return Reply(
            response.message.content or "",
            _first_token(response.model_dump()["logprobs"]),
            response.eval_count or 0,
            response.done_reason == "length",
        )


class OpenAICompatible:
    """A model at `url` or else `OPENAI_BASE_URL`, with the key in `OPENAI_API_KEY`."""

    def __init__(self, model: str, url: str | None, timeout: float, context: int) -> None:
        url = url or os.environ.get("OPENAI_BASE_URL")
        if not url:
            raise InputError("openai:MODEL needs --url or OPENAI_BASE_URL, such as http://HOST/v1")
        self.model, self.timeout, self.context = model, timeout, context
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        self.client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=timeout,
            event_hooks={"response": [_raise_if_busy]},
        )
        self.options = {"temperature": 0, "seed": 0}
        self.gives_probabilities = True

    @property
    def identity(self) -> dict[str, Any]:
        url = self.client.base_url
        public = f"{url.netloc.decode()}{url.path}"  # without any password or query
        return {"backend": "openai", "model": self.model, "url": public, "options": self.options}

    def ask(self, request: Request) -> Reply:
        body: dict[str, Any] = {
            "model": self.model,
            "max_tokens": request.max_tokens,
            **self.options,
        }
        body["messages"] = _messages(request, self.context)
        if request.probabilities and self.gives_probabilities:
            body |= {"logprobs": True, "top_logprobs": TOP_TOKENS}
        if request.choices:  # OpenAI takes only an object at a schema's root
            schema = {
                "type": "object",
                "properties": {"plan": _schema(request)},
                "required": ["plan"],
                "additionalProperties": False,
            }
            named = {"name": "plan", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        with _explained(self.client.base_url, self.timeout, "start it or correct --url"):
            response = self.client.post("chat/completions", json=body)
        if response.is_client_error and "logprobs" in body and "logprobs" in response.text:
            self.gives_probabilities = False
            return self.ask(request)
        if response.status_code in (401, 403):  # such a reply may quote the key
            raise LLMError(f"the server answered {response.status_code}; check OPENAI_API_KEY")
        try:
            content = response.raise_for_status().json()
            choice = content["choices"][0]
            return Reply(
                choice["message"]["content"] or "",
                _first_token((choice.get("logprobs") or {}).get("content")),
                (content.get("usage") or {}).get("completion_tokens", 0),
                choice.get("finish_reason") == "length",
            )
        except (httpx.HTTPStatusError, ValueError, LookupError, TypeError):
            text = response.text.replace(self._key, "***") if self._key else response.text
            raise LLMError(
                f"the server answered {response.status_code} for model {self.model!r}: "
                f"{' '.join(text.split())[:300]}"
            ) from None


BACKENDS: dict[str, type[Ollama] | type[OpenAICompatible]] = {
    "ollama": Ollama,
    "openai": OpenAICompatible,
}
