"""Scripted servers that refuse a parameter, and scripted models that think first."""

import json

import pytest

import hybrid_jax
from exchanges import KEY, PLAN, QUESTION, bodies, both, refusal
from hybrid_jax.errors import LLMError
from hybrid_jax.language.llm import Request
from hybrid_jax.language.replies import read_plan, read_yes
from scripted_server import chat, token_limit

pytestmark = pytest.mark.usefixtures("waits")


def openai_reasoning(body):
    if "max_tokens" in body:
        return refusal(
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead."
        )
    if "temperature" in body:
        return refusal("Unsupported value: 'temperature' does not support 0 with this model.")
    if "logprobs" in body:
        return refusal("You are not allowed to request logprobs from this model", 403)
    if body["max_completion_tokens"] < 500:
        return refusal("Could not finish because max_tokens or model output limit was reached")


def gemini(body):
    if "seed" in body:
        return 400, [{"error": {"message": 'Unknown name "seed": Cannot find field.'}}]


def azure(body):
    if body["top_logprobs"] > 5:
        return refusal("Invalid value for 'top_logprobs': must be less than or equal to 5.")


def no_probabilities(body):
    if "logprobs" in body:
        return 400, {"error": "logprobs is not supported"}


USUAL = {"max_tokens": 8, "temperature": 0, "seed": 0, "logprobs": True, "top_logprobs": 20}


@pytest.mark.parametrize(
    ("provider", "sent"),
    [
        (openai_reasoning, {"max_completion_tokens": 3840, "seed": 0}),
        (gemini, {name: value for name, value in USUAL.items() if name != "seed"}),
        (azure, USUAL | {"top_logprobs": 5}),
        (no_probabilities, {"max_tokens": 8, "temperature": 0, "seed": 0}),
    ],
)
def test_a_refused_parameter_is_adapted_once_and_recorded(server, provider, sent, tmp_path):
    server.respond = lambda body: provider(body) or (200, chat("yes"))
    llm = hybrid_jax.connect("openai:mock", server.url)
    options = {"plans": "scripted", "cache": tmp_path / "cache", "workers": 1, "quiet": True}
    vetting = hybrid_jax.precompute("MiniGrid-Empty-5x5-v0", llm, tmp_path, **options)
    assert json.loads((tmp_path / "guide.json").read_text())["llm"]["sent"]["scores"] == [sent]
    last = bodies(server)[-1]
    assert last == sent | {"model": "mock", "messages": last["messages"]}
    assert vetting.calls == 11 and len(server.received) <= 11 + 7
    assert "Scores of 0 or 1, as the model gave no probabilities: 8 of 8" in str(vetting)


def test_a_refusal_that_no_change_mends_is_shown_and_changes_nothing(server):
    llm = hybrid_jax.connect("openai:mock", server.url)
    server.failures = [refusal("the prompt is too long for max_tokens")] * 2
    with pytest.raises(LLMError, match="the prompt is too long"):
        llm.ask(QUESTION)
    assert llm.ask(QUESTION).sent["max_tokens"] == 4


def test_azure_gets_its_query_and_header(server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    path = "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    ask("openai", url=server.url + path)
    assert server.paths == [path] and server.received[0][1]["api-key"] == KEY


THOUGHT = "Okay, let me see.\n" + "No, that is not it.\n" * 60


def thinker(style, answer):
    """A scripted model that needs 600 tokens to think, and shows it in one of several ways."""

    def respond(body):
        ends = token_limit(body) > 600
        thought, finish = (THOUGHT, "stop") if ends else (THOUGHT[: token_limit(body)], "length")
        tokens = [("No", [("No", 0.9), ("Yes", 0.1)]), (thought, [])]
        tokens += [("</think>", []), (answer, [(answer, 0.8), ("No", 0.2)])] * ends
        if style == "apart":
            return 200, chat(answer * ends, finish, tokens, thinking=thought, reasoning=thought)
        if style == "hidden":
            return 200, chat(answer * ends, finish)
        opening = "<think>" if style == "tagged" else ""
        tokens[0] = (opening + "Okay", [("Okay", 0.9), ("No", 0.01)])
        return 200, chat(opening + thought + f"</think>{answer}" * ends, finish, tokens)

    return respond


@both
@pytest.mark.parametrize("style", ["apart", "hidden", "tagged", "closing tag only"])
def test_a_model_that_thinks_gets_room_to(server, ask, backend, style):
    server.respond = thinker(style, "Yes")
    assert read_yes(ask(backend)) == pytest.approx(1 if style == "hidden" else 0.8)
    server.respond = thinker(style, '["a", "b"]')
    assert read_plan(ask(backend, PLAN)) == ["a", "b"]
    server.respond = thinker(style, "1. a\n2. b")
    free_text = Request(PLAN.messages, 200)
    assert read_plan(ask(backend, free_text, context=512)) is None
    assert read_plan(ask(backend, free_text)) == ["a", "b"]


def test_a_model_that_only_rambles_is_given_room_once(server):
    server.respond = lambda body: (200, chat("The agent is", "length"))
    llm = hybrid_jax.connect("openai:mock", server.url)
    assert [llm.ask(QUESTION).sent["max_tokens"] for _ in range(3)] == [4, 4, 4]
    assert len(server.received) == 4
