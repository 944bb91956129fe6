"""Requests and responses for the tests of the clients."""

import pytest

from hybrid_jax.language.llm import Request

QUESTION = Request((("user", "Ready?"),), 4, probabilities=True)
PLAN = Request((("user", "Plan?"),), 200, choices=("a", "b"))
KEY = "sk-proj-0123456789abcdefghij"
both = pytest.mark.parametrize("backend", ["ollama", "openai"])


def bodies(server):
    return [body for _, _, body in server.received]


def refusal(message, status=400, **details):
    return status, {"error": {"message": message, **details}}
