"""Asking many questions at once, each at most once: the answer cache and retries."""

import dataclasses
import hashlib
import json
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rich.console
import rich.progress

from hybrid_jax.errors import LLMError
from hybrid_jax.files import cache_folder, write_whole
from hybrid_jax.language.llm import LLM, BusyError, Reply, Request

TRIES = 4
LONGEST_WAIT = 300.0


def patiently[T](call: Callable[[], T]) -> T:
    """Tries again while the server is busy, waiting as long as it asks or else ever longer."""
    for attempt in range(TRIES):
        try:
            return call()
        except BusyError as error:
            wait = 0.5 * 2**attempt if error.wait is None else max(error.wait, 0)
            if wait > LONGEST_WAIT:
                raise LLMError(
                    f"{error} and asks for a wait of {wait:.0f} s; try again then"
                ) from None
            if attempt == TRIES - 1:
                raise LLMError(f"{error} (tried {TRIES} times)") from None
            time.sleep(wait)
    raise AssertionError("unreachable")


class Asker:
    """A model behind a cache with one file for each answer, so writers never share a file."""

    calls_in_process = 0

    def __init__(
        self, llm: LLM, cache: Path | None = None, workers: int = 4, quiet: bool = False
    ) -> None:
        self.llm, self.workers = llm, workers
        self.identity = dict(patiently(lambda: llm.identity))
        self.folder = cache or cache_folder() / "answers"
        self.console = rich.console.Console(stderr=True, quiet=quiet, markup=False)
        self.calls = self.tokens = 0  # of this asker; cached answers do not count
        self._counting = threading.Lock()

    def _question(self, request: Request) -> dict:
        return {"llm": self.identity, "request": dataclasses.asdict(request)}

    def _path(self, request: Request) -> Path:
        key = json.dumps(self._question(request), sort_keys=True)
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()}.json"

    def cached(self, request: Request) -> Reply | None:
        try:
            return Reply(**json.loads(self._path(request).read_bytes())["reply"])
        except (FileNotFoundError, ValueError):
            return None

    def announce(self, requests: Sequence[Request], note: str = "") -> None:
        new = sum(self.cached(request) is None for request in set(requests))
        self.console.print(f"{new} LLM calls to make, {len(set(requests)) - new} cached{note}")

    def ask(self, request: Request) -> Reply:
        if reply := self.cached(request):
            return reply
        began = time.perf_counter()
        reply = patiently(lambda: self.llm.ask(request))
        reply = dataclasses.replace(reply, seconds=round(time.perf_counter() - began, 3))
        entry = self._question(request) | {"reply": dataclasses.asdict(reply)}
        write_whole(self._path(request), json.dumps(entry, indent=1))
        with self._counting:
            self.calls += 1
            Asker.calls_in_process += 1
            self.tokens += reply.tokens
        return reply

    def each[T, R](self, label: str, job: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Runs jobs concurrently. Give one kind of prompt at a time: servers reuse a prefix."""
        pool = ThreadPoolExecutor(self.workers)
        try:
            results = pool.map(job, items)
            hidden = not self.console.is_terminal
            return list(
                rich.progress.track(
                    results, label, len(items), console=self.console, disable=hidden
                )
            )
        finally:
            pool.shutdown(cancel_futures=True)
