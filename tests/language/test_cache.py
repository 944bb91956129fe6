"""The answer cache. Answers are scripted, but for those in the fixtures (see guide-0.1.0.md)."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import hybrid_jax
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Request
from scripted_server import chat

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUESTION = Request((("user", "Ready?"),), 4, probabilities=True)


def ask(server, backend, cache, request=QUESTION, path="", **options):
    llm = hybrid_jax.connect(f"{backend}:mock", server.url + path, **options)
    return Asker(llm, cache, quiet=True).ask(request)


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


def test_paths_that_are_hidden_are_still_told_apart(server, tmp_path):
    for path in ("/first/v1", "/second/v1"):
        ask(server, "openai", tmp_path, path=path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    "content",
    [b"{}", b"[]", b"", b"\xff", b'{"reply": {"text": 7}}', b'{"reply": null}', b"[" * 100_000],
    ids=lambda content: str(content[:20]),
)
def test_a_damaged_entry_is_asked_for_again(server, tmp_path, content):
    ask(server, "ollama", tmp_path)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(content)
    assert [ask(server, "ollama", tmp_path).text for _ in range(2)] == ["yes", "yes"]
    assert len(server.received) == 2


def yes_with(chance, **reported):
    return chat("Yes", tokens=[("Yes", [("Yes", chance), ("No", 1 - chance)])]) | reported


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        (yes_with(0.9), yes_with(0.7), True),
        (chat("Yes"), chat("No"), True),
        (yes_with(0.9, model="m-2025"), yes_with(0.9, model="m-2026"), True),
        (yes_with(0.9, system_fingerprint="a"), yes_with(0.91, system_fingerprint="b"), False),
    ],
)
def test_other_weights_behind_a_name_are_noticed(server, tmp_path, before, after, changed):
    def calls_and_probes(content):
        server.respond = lambda body: (200, content)
        asker = Asker(hybrid_jax.connect("openai:mock", server.url), tmp_path, quiet=True)
        requests = [Request((("user", f"{n}"),), 4, probabilities=True) for n in range(10)]
        asker.announce(requests)
        asker.each("", asker.ask, requests)
        return asker.calls, asker.probes

    assert calls_and_probes(before) == (10, 0)
    assert calls_and_probes(after) == ((10, 1) if changed else (0, 4))
    assert calls_and_probes(after) == (0, 4)


def released_name(entry):
    question = json.dumps({"llm": entry["llm"], "request": entry["request"]}, sort_keys=True)
    return f"{hashlib.sha256(question.encode()).hexdigest()}.json"


def released_entries(backend):
    paths = sorted((FIXTURES / "cache-0.1.0" / backend).iterdir())
    entries = [json.loads(path.read_text()) for path in paths]
    assert list(map(released_name, entries)) == [path.name for path in paths]
    return entries


@pytest.fixture
def record_doorkey(server, tmp_path):
    """Records with the released Ollama cache, on a server that has the same weights."""
    llm = released_entries("ollama")[0]["llm"]
    server.model, server.digest = llm["model"], llm["digest"]
    shutil.copytree(FIXTURES / "cache-0.1.0/ollama", tmp_path / "cache")
    return lambda out: hybrid_jax.precompute(
        "MiniGrid-DoorKey-5x5-v0",
        hybrid_jax.connect(f"ollama:{server.model}", server.url),
        tmp_path / out,
        plans="fallback",
        cache=tmp_path / "cache",
        quiet=True,
    )


def test_a_released_cache_gives_the_released_guide_with_no_call(server, record_doorkey, tmp_path):
    released = (FIXTURES / "guide-0.1.0/guide.json").read_text()
    shutil.copytree(FIXTURES / "guide-0.1.0", tmp_path / "old")
    record_doorkey("old")
    assert (tmp_path / "old/guide.json").read_text() == released
    new = record_doorkey("new").recording.model_dump(exclude={"embedder"})
    assert new == json.loads(released) | {"choices": []}
    assert not server.received


@pytest.mark.parametrize(
    "reply",
    [
        {"text": "", "first_token": {}, "cut_off": False},  # an error that was cached
        {"text": "<think>Let me", "first_token": {"<think>": 1.0}},
        {"first_token": {"<think>": 0.9999, "No": 1e-8}},
        {"text": "Yes", "first_token": {"Yes": 0.01, "No": 0.09}},  # the larger "Yes" was lost
    ],
)
def test_a_released_answer_that_may_be_wrong_is_asked_for_again(record_doorkey, tmp_path, reply):
    entry = next(e for e in released_entries("ollama") if e["request"]["probabilities"])
    entry["reply"] |= reply
    (tmp_path / "cache" / released_name(entry)).write_text(json.dumps(entry))
    assert record_doorkey("new").calls == 1


@pytest.mark.parametrize("same_model", [True, False])
def test_a_released_openai_cache_is_used_if_the_model_still_agrees(server, tmp_path, same_model):
    replies = {}
    for entry in released_entries("openai"):
        entry["llm"]["url"] = f"127.0.0.1:{server.server_port}/v1/"
        (tmp_path / released_name(entry)).write_text(json.dumps(entry))
        replies[entry["request"]["messages"][-1][1]] = entry["reply"]

    def replay(body):
        reply = replies[body["messages"][-1]["content"]]
        return 200, chat(reply["text"], tokens=[("Yes", list(reply["first_token"].items()))])

    if same_model:
        server.respond = replay
    llm = hybrid_jax.connect("openai:smollm2-135m", server.url + "/v1")
    vetting = hybrid_jax.precompute(
        "MiniGrid-Empty-5x5-v0", llm, tmp_path / "guide", plans="fallback", cache=tmp_path
    )
    assert (vetting.calls, vetting.probes) == ((0, 4) if same_model else (19, 1))
