"""A model behind any server that has OpenAI's chat API."""

import json
import os
from typing import Any

import httpx
import openai
import pydantic

from hybrid_jax.errors import InputError, LLMError
from hybrid_jax.language.addresses import Address, Secrets, key_from
from hybrid_jax.language.chat import ChatModel, list_schema
from hybrid_jax.language.completions import Completion, Token
from hybrid_jax.language.llm import BusyError, Request
from hybrid_jax.language.transport import Transport

GREEDY = {"temperature": 0, "seed": 0}


# The package's own types are not checked, and lack the fields that other servers add.
class _Part(pydantic.BaseModel):
    type: str = "text"
    text: str = ""


class _Message(pydantic.BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Logprobs(pydantic.BaseModel):
    content: list[Token] | None = None


class _Choice(pydantic.BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    error: Any = None


class _TokenDetails(pydantic.BaseModel):
    reasoning_tokens: int | None = None


class _Usage(pydantic.BaseModel):
    completion_tokens: int | None = None
    completion_tokens_details: _TokenDetails | None = None


class _Response(pydantic.BaseModel):
    choices: list[_Choice]
    usage: _Usage | None = None
    model: str | None = None
    system_fingerprint: str | None = None


class OpenAICompatible(ChatModel):
    """A model at `url` or else `OPENAI_BASE_URL`, with the key in `OPENAI_API_KEY`."""

    def __init__(self, model: str, url: str | None, timeout: float, context: int) -> None:
        url = url or os.environ.get("OPENAI_BASE_URL")
        if not url:
            raise InputError("openai:MODEL needs --url or OPENAI_BASE_URL, such as http://HOST/v1")
        self.address, key = Address.parse(url), key_from("OPENAI_API_KEY")
        remedy = "start it or correct --url"
        transport = Transport(timeout, Secrets(key, self.address), "OPENAI_API_KEY", remedy)
        super().__init__(model, context, transport)
        self._headers: dict[str, Any] = {} if key else {"Authorization": openai.omit}
        if key and "api-version" in dict(self.address.query):  # Azure's sign, and its header
            self._headers["api-key"] = key
        http_client: Any = httpx.Client(transport=transport, auth=self.address.login)
        self.client = openai.OpenAI(
            base_url=self.address.base,
            api_key=key or "none",
            default_query=dict(self.address.query),
            timeout=timeout,
            max_retries=0,  # the asker tries again, for every kind of model alike
            http_client=http_client,
        )

    @property
    def identity(self) -> dict[str, Any]:
        return {"backend": "openai", "model": self.model, "url": self.address.public}

    @property
    def cache_identity(self) -> dict[str, Any]:
        """Names cached answers. It is only hashed, so it can hold the whole path."""
        return self.identity | {"url": self.address.location, "options": GREEDY}

    def parameters(self, request: Request, token_limit: int) -> dict[str, Any]:
        wanted: dict[str, Any] = {"max_tokens": token_limit, **GREEDY}
        if request.probabilities:
            wanted["logprobs"] = True
        if request.choices:  # OpenAI takes only an object at a schema's root
            schema = {
                "type": "object",
                "properties": {"plan": list_schema(request.choices)},
                "required": ["plan"],
                "additionalProperties": False,
            }
            named = {"name": "plan", "strict": True, "schema": schema}
            wanted["response_format"] = {"type": "json_schema", "json_schema": named}
        return wanted

    def complete(self, messages: Any, parameters: dict[str, Any]) -> Completion:
        try:
            raw = self.client.chat.completions.with_raw_response.create(
                model=self.model, messages=messages, extra_headers=self._headers, **parameters
            )
        except openai.APIError:  # the transport has raised every other failure itself
            raise LLMError("the server redirects the request; correct --url") from None
        response = _Response.model_validate(json.loads(raw.content))
        choice = response.choices[0] if response.choices else _Choice(error="no choices")
        message, usage = choice.message, response.usage or _Usage()
        if failure := message.refusal or choice.error:
            raise BusyError(f"the model gave no answer: {self.transport.quote(str(failure))}")
        content = message.content or ""
        parts = [_Part(text=content)] if isinstance(content, str) else content
        return Completion(
            "".join(part.text for part in parts if part.type in ("text", "output_text")),
            choice.finish_reason,
            usage.completion_tokens or 0,
            (choice.logprobs or _Logprobs()).content or (),
            reasoned_apart=bool(
                message.reasoning
                or message.reasoning_content
                or any(part.type in ("thinking", "reasoning") for part in parts)
                or (usage.completion_tokens_details or _TokenDetails()).reasoning_tokens
            ),
            served_by={
                "model": response.model or "",
                "fingerprint": response.system_fingerprint or "",
            },
        )
