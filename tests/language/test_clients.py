"""Both kinds of client against a scripted server. Every answer here is scripted."""

import json
import random
import signal
import subprocess
import sys
import time

import pytest

import hybrid_jax
from hybrid_jax.errors import InputError, LLMError
from hybrid_jax.language import asking, transport
from hybrid_jax.language.addresses import is_this_machine
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Request
from hybrid_jax.language.replies import read_plan, read_score, read_yes
from scripted_server import chat, serve, token_limit

QUESTION = Request((("user", "Ready?"),), 4, probabilities=True)
PLAN = Request((("user", "Plan?"),), 200, choices=("a", "b"))
KEY = "sk-proj-0123456789abcdefghij"
both = pytest.mark.parametrize("backend", ["ollama", "openai"])


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between tries, which are noted instead of taken."""

    class Clock:
        perf_counter = time.perf_counter
        sleep = (noted := []).append

    monkeypatch.setattr(asking, "time", Clock)
    return Clock.noted


@pytest.fixture
def ask(server, tmp_path):
    def ask(backend, request=QUESTION, url=None, **options):
        llm = hybrid_jax.connect(f"{backend}:mock", url or server.url, **options)
        return Asker(llm, tmp_path, quiet=True).ask(request)

    return ask


def bodies(server):
    return [body for _, _, body in server.received]


def refusal(message, status=400, **details):
    return status, {"error": {"message": message, **details}}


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


@pytest.fixture
def proxy(monkeypatch):
    for proxy in serve():
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        yield proxy


@both
def test_a_local_server_is_not_reached_through_a_proxy(server, ask, proxy, backend):
    ask(backend)
    assert len(server.received) == 1 and not proxy.received


@both
def test_any_other_server_is(server, ask, proxy, backend, monkeypatch):
    monkeypatch.setattr(transport, "is_this_machine", lambda host: False)
    ask(backend)
    assert len(proxy.received) == 1 and not server.received


def test_the_names_of_this_machine():
    assert all(map(is_this_machine, ["localhost", "127.0.0.2", "::1", "0.0.0.0", "a.localhost"]))
    assert not any(map(is_this_machine, ["localhost.example", "127.0.0.1.example", "192.0.2.1"]))


@both
@pytest.mark.parametrize("place", ["variable", "path", "query", "password"])
def test_a_key_is_sent_but_reaches_no_file_or_message(
    server, backend, place, tmp_path, monkeypatch, capsys
):
    if place == "variable":
        monkeypatch.setenv(f"{backend.upper()}_API_KEY", KEY)
    url = {
        "path": f"{server.url}/{KEY}/v1",
        "query": f"{server.url}/v1?key={KEY}",
        "password": server.url.replace("//", f"//me:{KEY}@"),
    }.get(place, server.url)
    llm = hybrid_jax.connect(f"{backend}:mock", url)

    def echo():
        return f"{KEY} {server.paths[-1]} {server.received[-1][1]['Authorization']}"

    server.respond = lambda body: (200, chat(f"yes {echo()}") | {"model": KEY})
    report = hybrid_jax.precompute(
        "MiniGrid-Empty-5x5-v0", llm, tmp_path / "guide", plans="scripted", cache=tmp_path / "cache"
    )
    authorization = server.received[0][1]["Authorization"] or ""
    assert (KEY in server.paths[0]) == (place in ("path", "query"))
    assert authorization.split()[:1] == {"variable": ["Bearer"], "password": ["Basic"]}.get(
        place, []
    )
    shown = [str(report), *(path.read_text("latin-1") for path in tmp_path.rglob("*.*"))]
    for status in (400, 401, 403, 500):
        server.failures = [refusal(f"bad {echo()} {KEY[:12]}...", status)] * 4
        with pytest.raises(LLMError, match=str(status)) as caught:
            Asker(llm, tmp_path).ask(QUESTION)
        shown.append(str(caught.value))
    shown = "".join([*shown, *capsys.readouterr()])
    assert not any(secret in shown for secret in [KEY[:12], *authorization.split()[1:]])


def test_a_placeholder_key_does_not_spoil_answers(server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    server.reply = lambda messages: "pick up the key"
    assert ask("openai").text == "pick up the key"


@both
@pytest.mark.parametrize(
    "url",
    ["http://127.0.0.1:port", "http://127.0.0.1:99999", "http://[::1", "http://", "ftp://127.0.0.1"]
    + ["127.0.0.1:-1", f"http://me:{KEY}/@127.0.0.1", "http://127.0.0.1 /v1", "http://\x1b[2J"],
)
def test_a_bad_url_is_refused_without_being_quoted(backend, url):
    with pytest.raises(InputError, match="must have the form http://HOST:PORT/PATH") as caught:
        hybrid_jax.connect(f"{backend}:mock", url)
    assert KEY not in str(caught.value)


def test_only_ollama_takes_a_url_without_a_scheme(server, ask):
    assert ask("ollama", url=server.url.removeprefix("http://")).text == "yes"
    with pytest.raises(InputError, match="must have the form"):
        ask("openai", url=server.url.removeprefix("http://"))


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
