"""The host loop: compiled stretches of updates, with metrics and checkpoints between them."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from hybrid_jax.config import Config
from hybrid_jax.errors import TrainingError
from hybrid_jax.storage.checkpoints import unpack
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.metrics import MetricsFile, Row, rows_of
from hybrid_jax.training.program import updates_of
from hybrid_jax.training.runner import STATE, Runner, lanes_of

STRETCHES = 50  # in a run, unless that makes one longer than
LONGEST_STRETCH = 100_000  # steps per seed


@dataclasses.dataclass
class Finished:
    params: Any
    evaluation: dict[str, np.ndarray]
    rows: list[Row]
    seconds: float  # spent in updates, before any resume too


@contextlib.contextmanager
def _deferred_interrupts() -> Iterator[list[int]]:
    """Holds back a first Ctrl-C or SIGTERM until the loop has saved. A second one acts at once."""
    asked: list[int] = []
    signals = (
        (signal.SIGINT, signal.SIGTERM)
        if threading.current_thread() is threading.main_thread()
        else ()
    )
    before = {number: signal.getsignal(number) for number in signals}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def note(number: int, frame: object) -> None:
        asked.append(number)
        restore()

    for number in signals:
        signal.signal(number, note)
    try:
        yield asked
    finally:
        restore()
        if asked:
            signal.raise_signal(asked[0])


def _stops(config: Config, done: int) -> Iterator[tuple[int, int, bool]]:
    """(start, stop, evaluate) for each stretch after update `done`. The same after any resume."""
    updates = updates_of(config)
    length = max(1, min(updates // STRETCHES, LONGEST_STRETCH // config.batch))
    between = max(1, config.eval_every // config.batch) if config.eval_every else updates
    while done < updates:
        stop = min(updates, done + length, (done // between + 1) * between)
        yield done, stop, stop % between == 0 or stop == updates
        done = stop


def run_loop(
    runner: Runner,
    config: Config,
    folder: RunFolder | None,
    observers: list[Callable[[list[Row]], None]],
) -> Finished:
    lanes, done, seconds = lanes_of(config), 0, 0.0
    if stored := folder and folder.checkpoints.latest():
        done, arrays = stored
        state = runner.spread(unpack(arrays, {"state": runner.shapes})["state"], STATE)
        seconds = float(arrays["seconds"])
    else:
        state = runner.init()
    writes = folder is not None and jax.process_index() == 0
    log = (
        MetricsFile(folder.metrics, done * config.batch, config.tensorboard)
        if folder and writes
        else None
    )
    rows, evaluation, saved_at = log.earlier if log else [], None, time.monotonic()

    with (
        _deferred_interrupts() as interrupt,
        contextlib.closing(log) if log else contextlib.nullcontext(),
    ):
        for start, stop, evaluates in _stops(config, done):
            began = time.perf_counter()
            state, sums, finite = runner.advance(state, start, stop)
            seconds += time.perf_counter() - began
            if not finite.all():
                raise TrainingError(
                    f"the loss of {lanes[finite.argmin()]} stopped being finite by step "
                    f"{stop * config.batch}, and was not saved; lower learning_rate or scale"
                )
            evaluation = runner.evaluate(state.learning.params) if evaluates else None
            new = rows_of(lanes, stop * config.batch, stop - start, sums, evaluation)
            rows += new
            if log:
                log.append(lanes, new)
            for observe in observers:
                observe(new)
            due = time.monotonic() - saved_at >= config.checkpoint_seconds
            due, interrupted = runner.anyone([due, bool(interrupt)])
            if folder and (due or interrupted or stop == updates_of(config)):
                tree = {"state": runner.fetch(state), "seconds": seconds}
                if log:
                    log.sync()
                    folder.checkpoints.save(
                        stop, tree | {"oracle": jax.device_get(runner.program.guided.oracle)}
                    )
                saved_at = time.monotonic()
            if interrupted:
                raise KeyboardInterrupt
    evaluation = evaluation or runner.evaluate(state.learning.params)
    return Finished(runner.fetch(state.learning.params), evaluation, rows, seconds)
