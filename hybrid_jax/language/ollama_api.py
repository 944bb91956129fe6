"""A model behind Ollama's own API."""

import os
from typing import Any

import httpx

from hybrid_jax.errors import LLMError
from hybrid_jax.language.addresses import Address, Secrets, key_from
from hybrid_jax.language.chat import ChatModel, list_schema
from hybrid_jax.language.completions import Completion, Token
from hybrid_jax.language.llm import BusyError, Request
from hybrid_jax.language.transport import Transport, unusable_environment


def _address(url: str) -> Address:
    """Ollama lets a URL leave out its scheme, and then its host and port too."""
    if "://" in url:
        return Address.parse(url)
    server, slash, path = url.partition("/")
    server = f"127.0.0.1{server}" if server[:1] in ("", ":") else server
    has_port = ":" in server.rpartition("@")[2].rpartition("]")[2]
    return Address.parse(f"http://{server}{'' if has_port else ':11434'}{slash}{path}")


class Ollama(ChatModel):
    """A model on an Ollama server, at `url` or else `OLLAMA_HOST`."""

    def __init__(self, model: str, url: str | None, timeout: float, context: int) -> None:
        address = _address((url or os.environ.get("OLLAMA_HOST", "")).strip())
        key = key_from("OLLAMA_API_KEY")
        remedy = "run `ollama serve` or set --url"
        transport = Transport(timeout, Secrets(key, address), "OLLAMA_API_KEY", remedy)
        super().__init__(model, context, transport)
        try:
            import ollama  # makes a client of its own from the environment
        except (ValueError, ImportError, httpx.InvalidURL):
            raise unusable_environment() from None
        self.client = ollama.Client(
            address.base,
            timeout=timeout,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            transport=transport,
            params=address.query,
            auth=address.login,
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

    @property
    def identity(self) -> dict[str, Any]:
        """Holds the digest of the weights that the server has under this name now."""
        with self.reading_a_response():
            digests = {str(m.model).lower(): m.digest for m in self.client.list().models}
        digest = digests.get(self.model.lower()) or digests.get(f"{self.model.lower()}:latest")
        if not digest:
            raise LLMError(f"Ollama has no model {self.model!r}; run `ollama pull {self.model}`")
        digest = self.transport.secrets.out_of_reply(digest)[:200]
        return {"backend": "ollama", "model": self.model, "digest": digest, "options": self.options}

    def parameters(self, request: Request, token_limit: int) -> dict[str, Any]:
        # Some models think all the same.
        wanted = {"think": False, "options": self.options | {"num_predict": token_limit}}
        if request.probabilities:
            wanted["logprobs"] = True
        if request.choices:
            wanted["format"] = list_schema(request.choices)
        return wanted

    def complete(self, messages: list[dict[str, str]], parameters: dict[str, Any]) -> Completion:
        response = self.client.chat(self.model, messages, **parameters)
        if response.done is False:  # as when the model's process dies
            raise BusyError("Ollama stopped in the middle of a reply; see its log")
        return Completion(
            response.message.content or "",
            response.done_reason,
            response.eval_count or 0,
            [Token.model_validate(token) for token in response.logprobs or ()],
            reasoned_apart=bool(response.message.thinking),
        )
