"""Both kinds of client against a scripted server. Every answer here is scripted."""

import random
import signal
import subprocess
import sys
import time

import pytest

import hybrid_jax
from exchanges import both, refusal
from hybrid_jax.errors import LLMError
from hybrid_jax.language import asking, transport
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Request
from hybrid_jax.language.replies import read_score, read_yes
from scripted_server import chat

pytestmark = pytest.mark.usefixtures("waits")


@both
def test_a_stopped_server(server, ask, backend):
    server.shutdown()
    server.server_close()
    with pytest.raises(LLMError, match=f"no server answers at 127.0.0.1:{server.server_port}"):
        ask(backend)


@both
@pytest.mark.parametrize("slowness", [{"delay": 600}, {"drip": 0.1}])
def test_a_reply_that_stalls_or_drips_times_out(server, ask, backend, slowness, monkeypatch):
    monkeypatch.setattr(asking, "TRIES", 1)
    vars(server).update(slowness)
    with pytest.raises(LLMError, match="timed out after 0.5 s; raise --timeout"):
        ask(backend, timeout=0.5)


@both
def test_a_busy_server_is_waited_for(server, ask, backend, waits):
    server.failures = [(429, {}, [("Retry-After", "7")]), (500, {})]
    server.failures += [(503, {}, [("Retry-After", "nan")])]
    assert ask(backend).text == "yes"
    assert waits == [7, 1, 2]


def test_an_empty_account_is_named_at_once(server, ask):
    server.failures = [refusal("You exceeded your quota", 429, code="insufficient_quota")]
    with pytest.raises(LLMError, match="You exceeded your quota"):
        ask("openai")
    assert len(server.received) == 1


@pytest.mark.parametrize(
    ("backend", "content"),
    [
        ("openai", chat("", "error")),
        ("openai", chat("Ye", "content_filter")),
        ("openai", chat(None, refusal="I cannot help")),
        ("openai", {"choices": []}),
        ("openai", {"error": {"message": "upstream failed", "code": 502}}),
        ("openai", b'{"choices": [{"mess'),
        ("ollama", {"error": "the runner stopped"}),
        ("ollama", chat("Ye", None) | {"done": False}),
    ],
)
def test_a_failure_with_status_200_is_retried_and_never_cached(
    server, ask, backend, content, tmp_path
):
    server.failures = [(200, content)] * 5
    with pytest.raises(LLMError, match="tried 4 times"):
        ask(backend)
    assert not list(tmp_path.iterdir())
    assert ask(backend).text == "yes"


@both
def test_an_empty_reply_is_not_cached(server, ask, backend):
    server.failures = [(200, chat(""))]
    assert [ask(backend).text, ask(backend).text] == ["", "yes"]


@both
def test_an_overlong_prompt_is_never_sent(server, ask, backend):
    with pytest.raises(LLMError, match="raise --context"):
        ask(backend, Request((("user", "word " * 1000),), 4))
    assert not server.received


@both
def test_tokens_with_the_same_text_are_summed(server, ask, backend):
    tokens = [("Yes", [("Yes", 0.9), ("No", 0.09), ("Yes", 0.01)])]
    server.respond = lambda body: (200, chat("Yes", tokens=tokens))
    assert read_yes(ask(backend)) == pytest.approx(0.91)


def test_content_in_parts_is_joined(server, ask):
    parts = [{"type": "thinking", "thinking": [{"text": "No"}]}, {"type": "text", "text": "Yes"}]
    server.respond = lambda body: (200, chat(parts))
    assert ask("openai").text == "Yes"


# Scripted stand-ins for providers, worded after their error messages.
@both
@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((200, b"<html>Sign in</html>"), "did not answer as an LLM server does"),
        ((200, {"choices": 7, "message": 7}), "not that of a chat API"),
        ((200, b'{"a":' * 100_000), "not that of a chat API"),
        ((400, {"error": "bad\x1b[2J\nnews"}), r"bad\\x1b\[2J news"),
        ((200, chat("yes " * 1_250_000)), "5,000,000 characters, and at most 200,000"),
    ],
)
def test_a_bad_response_gets_one_line(server, ask, backend, response, message, tmp_path):
    server.failures = [response]
    with pytest.raises(LLMError, match=message) as caught:
        ask(backend)
    assert str(caught.value).isprintable() and not list(tmp_path.iterdir())


def test_a_response_past_the_limit_is_not_read_to_its_end(server, ask, monkeypatch):
    monkeypatch.setattr(transport, "MAX_BODY_BYTES", 2**20)
    server.failures = [(200, b" " * 2**21)]
    with pytest.raises(LLMError, match="sent over 1 MB"):
        ask("openai")


@both
def test_a_mangled_response_gives_a_reply_or_our_error(server, backend, tmp_path):
    rng = random.Random(0)
    odd = [None, [], {}, "", "\ud800", -1, 1e400, float("nan"), True, [[]], {"text": 1}, "\x1b"]

    def mangled(value):
        if rng.random() < 0.06:
            return rng.choice(odd)
        if isinstance(value, dict):
            return {name: mangled(item) for name, item in value.items() if rng.random() > 0.03}
        return list(map(mangled, value)) if isinstance(value, list) else value

    whole = chat("Yes", tokens=[("Yes", [("Yes", 0.6), ("No", 0.2)])])
    server.respond = lambda body: (rng.choice([200] * 5 + [302, 400]), mangled(whole))
    asker, outcomes = Asker(hybrid_jax.connect(f"{backend}:mock", server.url), tmp_path), []
    for number in range(120):
        try:
            score = read_score(asker.ask(Request((("user", f"{number}"),), 4)))
            outcomes.append(score and round(score, 6))
        except LLMError as error:
            assert str(error).isprintable()
            outcomes.append("error")
    assert {0.75, "error"} <= set(outcomes)
    assert all(outcome in (None, "error") or 0 <= outcome <= 1 for outcome in outcomes)


def test_ctrl_c_ends_a_stalled_precompute_at_once(server, tmp_path):
    server.delay = 600
    command = ["precompute", "--env", "MiniGrid-Empty-5x5-v0", "--out", tmp_path, "--llm"]
    command += ["ollama:mock", "--url", server.url, "--plans", "scripted", "--cache", tmp_path]
    program = (  # a test runner in the background hands down an ignored SIGINT
        "import signal, sys, hybrid_jax.cli;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "sys.exit(hybrid_jax.cli.main())"
    )
    process = subprocess.Popen([sys.executable, "-c", program, *command])
    try:
        while len(server.received) < 4 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130 and len(server.received) == 4
    finally:
        process.kill()
