import time

import pytest

import hybrid_jax
from exchanges import QUESTION
from hybrid_jax.language import asking
from hybrid_jax.language.asking import Asker


@pytest.fixture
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
