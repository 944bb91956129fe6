"""Asking many questions at once, each at most once, and trying again when a server is busy."""

import collections
import concurrent.futures
import dataclasses
import json
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import rich.console
import rich.progress

from hybrid_envs.files import cache_folder
from hybrid_jax.errors import InputError, LLMError, one_line
from hybrid_jax.language.cache import AnswerCache
from hybrid_jax.language.clients import check_count
from hybrid_jax.language.llm import LLM, MAX_REPLY_CHARACTERS, BusyError, Reply, Request
from hybrid_jax.language.transport import in_background
from hybrid_jax.language.weights import same_weights, spread

TRIES = 4
LONGEST_WAIT = 300.0
MAX_WORKERS = 256

_worker = threading.local()  # in a worker's thread, `stopped` is set once its batch is given up


def patiently[T](call: Callable[[], T]) -> T:
    """Tries again while the server is busy, waiting as long as it asks or else ever longer."""
    for attempt in range(TRIES):
        if hasattr(_worker, "stopped") and _worker.stopped.is_set():
            raise concurrent.futures.CancelledError
        try:
            return call()
        except BusyError as error:
            message, wait = one_line(error, 600), error.wait
        wait = 0.5 * 2**attempt if wait is None or math.isnan(wait) else max(wait, 0)
        if wait > LONGEST_WAIT:
            raise LLMError(f"{message}; it asks for a wait of {wait:.0f} s, so try again then")
        if attempt < TRIES - 1:
            time.sleep(wait)
    raise LLMError(f"{message} (tried {TRIES} times)")


def _identity_of(llm: LLM) -> dict[str, Any]:
    identity = patiently(lambda: getattr(llm, "identity", None))
    try:
        return json.loads(json.dumps(dict(identity)))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise InputError(
            "llm must be ollama:MODEL, openai:MODEL, or an object with `ask` and an `identity` "
            "that is a dict of JSON values"
        ) from None


def _checked(reply: object) -> Reply:
    """A reply that can be stored: of a bounded length, in valid Unicode and plain floats."""
    if not (isinstance(reply, Reply) and isinstance(reply.text, str)):
        raise LLMError("the model's `ask` must return a hybrid_jax.language.llm.Reply of a text")
    if len(reply.text) > MAX_REPLY_CHARACTERS:
        raise LLMError(
            f"a reply has {len(reply.text):,} characters, and at most {MAX_REPLY_CHARACTERS:,} "
            "are read; use a server that keeps to the token limit, or lower --context"
        )

    def valid(text: str) -> str:
        return text.encode(errors="replace").decode()

    return dataclasses.replace(
        reply,
        text=valid(reply.text),
        first_token={valid(token): float(p) for token, p in reply.first_token.items()},
        served_by={name: valid(value) for name, value in reply.served_by.items()},
    )


class Asker:
    """A model behind the answer cache.

    Attributes:
        calls: how many answers the model gave that were not in the cache.
        probes: how many cached questions it was asked again, to see that it has not changed.
        tokens: how many tokens it generated for `calls`.
    """

    calls_in_process = 0  # calls and probes, by all askers

    def __init__(
        self, llm: LLM, cache: str | Path | None = None, workers: int = 4, quiet: bool = False
    ) -> None:
        check_count("workers", workers, MAX_WORKERS)
        self.llm, self.workers, self.identity = llm, workers, _identity_of(llm)
        self.cache = AnswerCache(
            Path(cache).expanduser() if cache else cache_folder() / "answers",
            self.identity,
            getattr(llm, "cache_identity", self.identity),
            getattr(llm, "context", None),
        )
        self.console = rich.console.Console(stderr=True, quiet=quiet, markup=False)
        self.calls = self.probes = self.tokens = 0
        # Ollama's identity holds a digest of the weights. An OpenAI server's holds only a name.
        self._known_by_name_only = self.identity.get("backend") == "openai"
        self._weights = uuid.uuid4().hex  # the label of the answers that this asker stores
        self._still_served = {self._weights: True}  # by label
        self._counting, self._probing = threading.Lock(), threading.Lock()
        self._asking: dict[Request, threading.Lock] = {}

    def announce(self, requests: Sequence[Request], note: str = "") -> None:
        """Says how many calls `requests` will take, after checking the cached answers."""
        distinct = list(dict.fromkeys(requests))
        self._probe(distinct)
        new = sum(self.cached(request) is None for request in distinct)
        self.console.print(f"{new} LLM calls to make, {len(distinct) - new} cached{note}")

    def cached(self, request: Request) -> Reply | None:
        """The stored answer, if it came from the weights that are served now."""
        self._probe([request])
        entry = self.cache.read(request)
        if entry and (not self._known_by_name_only or self._still_served.get(entry.weights)):
            return entry.reply
        return None

    def ask(self, request: Request) -> Reply:
        """The cached answer, or else the model's."""
        with self._asking.setdefault(request, threading.Lock()):
            if reply := self.cached(request):
                return reply
            reply = self._call(request)
            self.cache.write(request, reply, self._weights if self._known_by_name_only else "")
        with self._counting:
            self.calls += 1
            self.tokens += reply.tokens
        return reply

    def _call(self, request: Request) -> Reply:
        def timed() -> Reply:
            began = time.perf_counter()
            reply = _checked(self.llm.ask(request))
            return dataclasses.replace(reply, seconds=round(time.perf_counter() - began, 3))

        reply = patiently(timed)
        with self._counting:
            Asker.calls_in_process += 1
        return reply

    def _probe(self, requests: Iterable[Request]) -> None:
        """Finds out, for each label among the cached answers, whether its weights are served."""
        if not self._known_by_name_only:
            return
        with self._probing:
            by_label = collections.defaultdict(list)
            for request in requests:
                entry = self.cache.read(request)
                if entry and entry.weights not in self._still_served:
                    by_label[entry.weights].append((request, entry.reply))
            for label, answered in by_label.items():
                self._still_served[label] = all(self._agrees(*pair) for pair in spread(answered))
                if not self._still_served[label]:
                    self.console.print("The model has changed, so its old answers are not used")
                elif label:  # keep to one label, so that later askers have few to check
                    self._weights = label

    def _agrees(self, request: Request, cached: Reply) -> bool:
        self.probes += 1
        return same_weights(cached, self._call(request))

    def each[T, R](self, label: str, job: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Runs jobs concurrently. Give one kind of prompt at a time: servers reuse a prefix.

        The first error, or Ctrl-C, ends it at once. No further request is then sent.
        """
        waiting, stopped = collections.deque(enumerate(items)), threading.Event()
        results: dict[int, R] = {}
        hidden = not self.console.is_terminal

        def work() -> None:
            _worker.stopped = stopped
            while not stopped.is_set():
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = job(item)
                progress.advance(bar)

        with rich.progress.Progress(console=self.console, disable=hidden) as progress:
            bar = progress.add_task(label, total=len(items))
            try:
                workers = [in_background(work) for _ in range(self.workers)]
                for worker in concurrent.futures.as_completed(workers):
                    worker.result()
            finally:
                stopped.set()
        return [results[index] for index in range(len(items))]
