"""`train`: from settings to trained seeds, a summary and a run folder."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import jax

from hybrid_jax.analysis.restoring import restore
from hybrid_jax.assembly import assemble, configure, task_for, with_trained_oracle
from hybrid_jax.backend.cache import keep_compiled_programs
from hybrid_jax.backend.compiling import use_every_core
from hybrid_jax.budgets import with_budget
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.language.asking import Asker
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.metrics import Row, read_rows, rounded
from hybrid_jax.training.display import progress_bar
from hybrid_jax.training.health import diagnose
from hybrid_jax.training.loop import run_loop
from hybrid_jax.training.program import Program, updates_of
from hybrid_jax.training.runner import Runner, lanes_of


@dataclasses.dataclass(frozen=True)
class Result:
    config: Config  # with its budget filled in
    summary: dict[str, Any]  # as in summary.json
    metrics: list[Row] = dataclasses.field(repr=False)  # as in metrics.csv
    params: Any = dataclasses.field(repr=False)  # the network's, with a row for each seed


@contextlib.contextmanager
def _held(folder: RunFolder | None, resume: bool) -> Iterator[bool]:
    """Keeps other writers out of the folder. Yields whether this process writes to it."""
    if folder is None or jax.process_index() > 0:
        yield False
        return
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder.path / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"another process is training in {folder.path}") from None
    with lock:
        if not resume:
            folder.check_unused()
        yield True


@jax.enable_x64(False)
def train(
    config: Config | str | Path | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    callback: Callable[[list[Row]], None] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Trains every seed and evaluates it.

    Args:
        config: a `Config` or a YAML file; `settings` override it.
        out: the run folder. Without one, nothing is written.
        resume: go on with the run in `out`, whose settings are then the defaults.
        callback: gets the new rows of metrics after each stretch of updates.
        quiet: show no progress bar.
        **settings: fields of `Config`, and Python objects of your own: `env`, `network`,
            `captioner`, `planner` and `scorer`.
    """
    calls_before = Asker.calls_in_process
    folder = RunFolder(out) if out else None
    if resume and not (folder and (folder.started or config or settings)):
        raise InputError(f"there is no run to resume in {out}" if out else "--resume needs --out")
    stored = folder if folder and resume and folder.started else None
    config, parts = configure(config or (stored.config if stored else None), settings)
    config = with_budget(config.replace(steps=config.steps or (stored and stored.config.steps)))
    if stored:
        stored.check_same(config, parts)
    elif folder:
        folder.check_unused()
    elif config.tensorboard:
        raise InputError("tensorboard needs a run folder; set out")

    keep_compiled_programs()
    use_every_core()
    steps, lanes = updates_of(config) * config.batch, lanes_of(config)
    if stored and stored.finished:
        restored, rows = restore(stored.path, parts, episodes=1), read_rows(stored.metrics)
        if restored.steps == steps:  # or else the last checkpoint is lost, and is trained again
            return Result(config, stored.summary, rows, restored.params)
    guided, recording = assemble(
        config, parts, task_for(config, parts), stored.recording if stored else None
    )
    with progress_bar(steps, not quiet and jax.process_index() == 0) as show:
        guided, oracle_quality = with_trained_oracle(config, guided)
        runner = Runner(Program.of(config, parts, guided), config)
        runner.compile()
        runner.anyone([True])  # every process has looked at the folder before one writes to it
        with _held(folder, resume) as writes:
            if folder and writes:
                folder.start(config, parts, guided, recording)
            finished = run_loop(runner, config, folder, [show, callback] if callback else [show])
            means = rounded(finished.evaluation)
            summary: dict[str, Any] = {
                "env": config.env,
                "method": config.method,
                "steps": steps,
                "lanes": lanes,
                "success": means["success"],
                "return": means["return"],
                "length": means["length"],
                "advances_per_episode": sum(means.get("advances", [0])) / len(lanes),
                "replans_per_episode": sum(means.get("replans", [0])) / len(lanes),
                "guide": recording and recording.sources,
                "oracle": oracle_quality,
                "llm_calls": Asker.calls_in_process - calls_before,
                "compile_seconds": runner.compile_seconds,
                "steps_per_second": steps * len(lanes) / finished.seconds,
                "warnings": diagnose(finished.evaluation, guided.guide),
            }
            if folder and writes:
                folder.write("summary.json", summary)
    for message in summary["warnings"]:
        warnings.warn(message, stacklevel=2)
    return Result(config, summary, finished.rows, finished.params)
