import time

import pytest

import hybrid_jax
from hybrid_jax.errors import LLMError
from hybrid_jax.language import asking
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Request

QUESTION = Request((("user", "Ready?"),), 4, probabilities=True)
both = pytest.mark.parametrize("backend", ["ollama", "openai"])


def ask(server, backend, cache, request=QUESTION, **options):
    return Asker(hybrid_jax.connect(f"{backend}:mock", server.url, **options), cache).ask(request)


@both
def test_a_stopped_server(server, backend, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(LLMError, match=f"no server answers at 127.0.0.1:{server.server_port}"):
        ask(server, backend, tmp_path)


@both
def test_a_timeout_is_retried_and_then_named(server, backend, tmp_path, monkeypatch):
    monkeypatch.setattr(asking, "TRIES", 2)
    server.delay = 30
    with pytest.raises(LLMError, match="timed out after 1 s.*tried 2 times"):
        ask(server, backend, tmp_path, timeout=1)
    assert len(server.received) == 2


@both
def test_a_rate_limit_is_waited_out(server, backend, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    server.failures = [(429, {}, [("Retry-After", "7")]), (503, {})]
    assert ask(server, backend, tmp_path).text == "yes"
    assert waits == [7, 1]


@both
def test_an_overlong_prompt_is_never_sent(server, backend, tmp_path):
    with pytest.raises(LLMError, match="raise --context"):
        ask(server, backend, tmp_path, Request((("user", "word " * 1000),), 4))
    assert not server.received


def test_a_server_without_probabilities_is_asked_for_text(server, tmp_path):
    server.failures = [(400, {"error": "logprobs is not supported"})]
    assert ask(server, "openai", tmp_path).text == "yes"
    assert ["logprobs" in body for _, _, body in server.received] == [True, False]


def test_the_key_is_sent_but_reaches_no_file_or_message(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    llm = hybrid_jax.connect("openai:mock", server.url)
    hybrid_jax.precompute(
        "MiniGrid-Empty-5x5-v0", llm, tmp_path / "guide", plans="scripted", cache=tmp_path / "cache"
    )
    assert server.received[0][1]["Authorization"] == "Bearer sk-secret"
    assert not [path for path in tmp_path.rglob("*.*") if b"sk-secret" in path.read_bytes()]
    for status in (400, 401):
        server.failures = [(status, {"error": "bad key sk-secret"})]
        with pytest.raises(LLMError, match=str(status)) as caught:
            ask(server, "openai", tmp_path)
        assert "sk-secret" not in str(caught.value) + "".join(capsys.readouterr())


def test_any_change_of_model_prompt_or_option_misses_the_cache(server, tmp_path):
    for _ in range(2):
        ask(server, "ollama", tmp_path)
    assert len(server.received) == 1
    ask(server, "ollama", tmp_path, Request((("user", "Ready? "),), 4, probabilities=True))
    ask(server, "ollama", tmp_path, Request(QUESTION.messages, 5, probabilities=True))
    ask(server, "ollama", tmp_path, context=2048)
    server.digest = "two"  # other weights under the same name
    ask(server, "ollama", tmp_path)
    assert len(server.received) == 5
