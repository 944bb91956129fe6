"""Where requests and keys go, and where they do not."""

import pytest

import hybrid_jax
from exchanges import KEY, QUESTION, both, refusal
from hybrid_jax.errors import InputError, LLMError
from hybrid_jax.language import transport
from hybrid_jax.language.addresses import is_this_machine
from hybrid_jax.language.asking import Asker
from scripted_server import chat, serve

pytestmark = pytest.mark.usefixtures("waits")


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
