"""Connecting to a model by its name."""

import numbers

from hybrid_jax.errors import InputError
from hybrid_jax.language.llm import LLM

LONGEST_TIMEOUT = 86_400


def connect(name: str, url: str | None = None, timeout: float = 300, context: int = 4096) -> LLM:
    """A model on a server, for `precompute` and `audit`. Nothing is sent yet.

    Args:
        name: `ollama:MODEL`, or `openai:MODEL` for any server with OpenAI's chat API.
        url: the server; by default `OLLAMA_HOST` or `OPENAI_BASE_URL`.
        timeout: the most seconds that one whole reply may take.
        context: how many tokens a prompt, the model's reasoning and its answer may take together.

    Returns:
        An object that follows the `LLM` protocol.

    Example:
        llm = connect("openai:my-model", "http://localhost:8000/v1", context=16_384)
    """
    backend, _, model = name.partition(":")
    if backend not in ("ollama", "openai") or not model or not model.isprintable():
        raise InputError(f"llm must be ollama:MODEL or openai:MODEL, not {name!r}")
    if not (isinstance(timeout, numbers.Real) and 0 < timeout <= LONGEST_TIMEOUT):
        raise InputError(f"timeout must be above 0 and at most {LONGEST_TIMEOUT}, not {timeout!r}")
    check_count("context", context, 10**7)
    # Each package takes up to a second to import, so only the one that is needed is.
    if backend == "ollama":
        from hybrid_jax.language.ollama_api import Ollama

        return Ollama(model, url, float(timeout), int(context))
    from hybrid_jax.language.openai_api import OpenAICompatible

    return OpenAICompatible(model, url, float(timeout), int(context))


def check_count(name: str, value: object, most: int, least: int = 1) -> None:
    """Refuses an option that is not a whole number within its range."""
    if not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
