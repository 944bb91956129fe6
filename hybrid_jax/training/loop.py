"""The host loop: compiled stretches of updates, with metrics and checkpoints between them."""

import contextlib
import dataclasses
import itertools
import time
import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from hybrid_jax.config import Config
from hybrid_jax.errors import TrainingError
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.metrics import MetricsFile, Row, read_rows, write_rows
from hybrid_jax.storage.trees import pack, unpack
from hybrid_jax.storage.versions import Version, read_versions, write_versions
from hybrid_jax.training.health import Health
from hybrid_jax.training.lanes import lanes_of
from hybrid_jax.training.repairing import Repairer
from hybrid_jax.training.rows import (
    episodes_in,
    missing_history,
    rows_of,
    stretches,
    whole_stretches,
)
from hybrid_jax.training.runner import STATE, Runner
from hybrid_jax.training.signals import HeldSignals


@dataclasses.dataclass
class Finished:
    params: Any  # with a row for each lane
    evaluation: dict[str, np.ndarray]  # by name, each lane's mean in the final evaluation
    rows: list[Row]  # of the whole run, before any resume too
    seconds: float  # spent in updates and repairs, before any resume too
    lost_history: list[str]  # a warning, if `rows` lack part of the run
    horizons: list[float]  # each lane's h at the end
    versions: list[Version]  # of each lane's guide, if it is repaired
    episodes: list[int] | None  # that each lane trained on, unless rows have been lost


def _not_finite(lane: Row, step: int) -> TrainingError:
    return TrainingError(
        f"the loss of {lane} stopped being finite by step {step}, and was not saved; likely "
        "causes are NaN or inf in the task's rewards or observations, a network that gives them "
        "(by log 0, a division by 0, or masking every action), or too high a learning_rate or scale"
    )


def _deliver_together(signals: HeldSignals, runner: Runner) -> None:
    """Runs the caller's signal handlers. If that stops any process, it stops them all."""
    if runner.placement.anyone([signals.will_stop])[0]:
        signals.deliver()
        raise KeyboardInterrupt
    try:
        signals.deliver()
    except BaseException:
        runner.placement.anyone([True])
        raise
    if runner.placement.anyone([False])[0]:
        raise KeyboardInterrupt


def run_loop(
    runner: Runner,
    config: Config,
    folder: RunFolder | None,
    health: Health,
    observers: list[Callable[[list[Row]], None]],
    repairer: Repairer | None = None,
    weights: Any = None,
) -> Finished:
    """Trains from the folder's last checkpoint, or from the start, to the end of the run.

    Args:
        runner: the compiled programs.
        config: the run's settings.
        folder: where the first process writes metrics and checkpoints. It must hold the lock.
        health: watches the rows of the whole run.
        observers: each gets the new rows after every stretch.
        repairer: repairs the guides, if the settings ask for that.
        weights: each lane's first ones, if they are not to be random.
    """
    lanes, done, seconds = lanes_of(config), 0, 0.0
    rows: list[Row] = []
    versions = repairer.first_versions() if repairer else []
    if folder and (stored := folder.last_checkpoint()):
        done, arrays = stored
        state = runner.placement.spread(unpack(arrays, {"state": runner.shapes})["state"], STATE)
        seconds = float(arrays["seconds"])
        rows = whole_stretches(read_rows(folder.metrics), len(lanes), done * config.batch)
        versions = read_versions(folder.versions, done * config.batch)
    else:
        state = runner.init()
    if weights is not None:
        learning = state.learning.replace(params=runner.placement.spread(weights))
        state = state.replace(learning=learning)
    lost_history = missing_history(rows, config, done)
    episodes = None if lost_history else episodes_in(rows, len(lanes))
    for message in lost_history:
        warnings.warn(message, stacklevel=2)
    for _, earlier in itertools.groupby(rows, key=lambda row: row["step"]):
        health.watch(list(earlier))

    log, evaluation, saved_at = None, None, time.monotonic()
    written = folder if jax.process_index() == 0 else None
    origin = written.origin if written else None
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(HeldSignals())
        # A finished run that lost its last checkpoint keeps its metrics until it has new ones.
        if written and not written.finished:
            log = MetricsFile(written.metrics, rows, done * config.batch, config.tensorboard)
            stack.callback(log.close)
        for start, stop, evaluates, repairs in stretches(config, done):
            began, step = time.perf_counter(), stop * config.batch
            state, sums, finite = runner.advance(state, start, stop)
            seconds += time.perf_counter() - began
            if not finite.all():
                raise _not_finite(lanes[finite.argmin()], step)
            evaluation = runner.evaluate(state.learning.params, state.guide) if evaluates else None
            if repairer and repairs:
                began = time.perf_counter()
                state, repaired = repairer.repair(state, runner.placement, step)
                versions += repaired
                seconds += time.perf_counter() - began
            new = rows_of(lanes, step, stop - start, sums, evaluation, episodes)
            episodes = episodes and [row["total_episodes"] for row in new]
            if rows and new[0].keys() - rows[0].keys():  # metrics that an older version lacked
                rows = [dict.fromkeys(new[0]) | row for row in rows]
            rows += new
            if log:
                log.append(lanes, new)
            for observe in (health.watch, *observers):
                observe(new)
            due = time.monotonic() - saved_at >= config.checkpoint_seconds
            due, signalled = runner.placement.anyone([due, bool(signals.pending)])
            # A run that began with another's weights saves at once, and then needs no other folder.
            due = due or signalled or (start == 0 and weights is not None)
            if folder and (due or stop == config.updates):
                tree = {
                    "state": runner.placement.fetch(state),
                    "seconds": seconds,
                }  # all processes take part
                if log:
                    log.sync()
                if written and repairer:
                    write_versions(written.versions, versions)
                if written:
                    oracle = jax.device_get(runner.program.env.guided.oracle)
                    written.checkpoints.save(stop, pack(tree | {"oracle": oracle}), origin)
                saved_at = time.monotonic()
            if signalled:
                _deliver_together(signals, runner)
    if written and written.finished and rows:
        write_rows(written.metrics, rows)
    evaluation = evaluation or runner.evaluate(state.learning.params, state.guide)
    params = runner.placement.fetch(state.learning.params)
    horizons = runner.horizons(state, config.updates)
    return Finished(params, evaluation, rows, seconds, lost_history, horizons, versions, episodes)
