"""`train`: from settings to trained seeds, a summary and a run folder."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hybrid_envs.jax_settings import with_present_settings
from hybrid_jax.assembly import (
    Parts,
    assemble,
    configure,
    llm_of,
    task_record_of,
    with_trained_oracle,
)
from hybrid_jax.authoring.advice import Adviser
from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.belief_tables import first_beliefs
from hybrid_jax.authoring.vetting import erased_scores
from hybrid_jax.backend.accelerators import warn_of_an_idle_card
from hybrid_jax.backend.cache import keep_compiled_programs
from hybrid_jax.backend.compiling import use_every_core
from hybrid_jax.config import Config
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.believing import Believing
from hybrid_jax.language.asking import Asker
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.metrics import Row, read_rows
from hybrid_jax.storage.objects import describe
from hybrid_jax.storage.origin import FREE_ON_RESUME
from hybrid_jax.training.display import progress_bar
from hybrid_jax.training.health import Health, signs_for
from hybrid_jax.training.lanes import lanes_of
from hybrid_jax.training.loop import Finished, run_loop
from hybrid_jax.training.program import Program
from hybrid_jax.training.repairing import Repairer
from hybrid_jax.training.restoring import FEW_EPISODES, restore
from hybrid_jax.training.results import final_plans, reported
from hybrid_jax.training.rows import missing_history, whole_stretches
from hybrid_jax.training.runner import Runner
from hybrid_jax.training.starting import first_weights, inherited_record

SUMMARISED = ("success", "return", "length", "milestones", "crafter_score", "by_task")  # by lane


@dataclasses.dataclass(frozen=True)
class Result:
    """What `train` returns."""

    config: Config  # with every default filled in
    summary: dict[str, Any]  # as in summary.json
    metrics: list[Row] = dataclasses.field(repr=False)  # as in metrics.csv
    params: Any = dataclasses.field(repr=False)  # the network's, with a row for each lane


def _resumed_settings(
    folder: RunFolder, config: Config | str | Path | None, settings: dict[str, Any]
) -> tuple[Config, Parts]:
    """The stored settings, once it is checked that what was asked for now agrees with them."""
    stored = folder.config
    asked, parts = configure(config, settings, stored)
    folder.check_parts(parts)
    folder.check_guide()
    folder.check_settings(asked)
    # Not `asked` itself: its sweep may have its keys, and so its lanes, in another order.
    return stored.replace(**{name: getattr(asked, name) for name in FREE_ON_RESUME}), parts


def _stored_result(folder: RunFolder, config: Config, parts: Parts) -> Result | None:
    """A finished run's result. None if its last checkpoint is lost and must be trained again."""
    updates = config.updates
    restored = restore(folder.path, vars(parts), FEW_EPISODES)
    if restored.steps != updates * config.batch:
        return None
    if config.label != folder.config.label and jax.process_index() == 0:
        with folder.locked():
            folder.relabel(config.label)
    rows = whole_stretches(read_rows(folder.metrics), len(lanes_of(config)), restored.steps)
    for message in missing_history(rows, config, updates):
        warnings.warn(message, stacklevel=2)
    return Result(config, folder.summary, rows, restored.params)


@contextlib.contextmanager
def _writing(folder: RunFolder, config: Config, seen: dict[str, Any] | None) -> Iterator[None]:
    """Locks the folder, and checks that its record is still `seen`, which is None for a new run."""
    with folder.locked():
        if (folder.record if folder.started else None) != seen:
            raise InputError(
                f"another process has started or changed a run in {folder.path} meanwhile; "
                "choose another --out, or resume that run"
            )
        if seen:
            folder.rewrite_record(config.label)
        else:
            folder.check_unused()
        yield


def _results(config: Config, finished: Finished) -> dict[str, Any]:
    """The part of the summary that says what was trained and how well it does."""
    means, lanes = reported(finished.evaluation), lanes_of(config)
    steps = config.updates * config.batch
    return {
        "env": config.env,
        "method": config.method,
        "steps": steps,
        "training_episodes": finished.episodes,
        "lanes": lanes,
        **{name: means[name] for name in SUMMARISED if name in means},
        **{
            f"{name}_per_episode": None
            if config.standalone
            else sum(means.get(name, [0])) / len(lanes)
            for name in ("advances", "replans")
        },
        "horizon": finished.horizons,
        **final_plans(finished.versions),
        "steps_per_second": steps * len(lanes) / finished.seconds,
    }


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
            `captioner`, `llm`, `planner`, `scorer` and `embedder`.

    Returns:
        The settings, the summary, every row of metrics and the trained weights.

    Example:
        `train(env="MiniGrid-DoorKey-6x6-v0", seeds=2, out="runs/first").summary["success"]`
    """
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not a {type(callback).__name__}")
    observers = [with_present_settings(callback)] if callback else []
    return _train(config, out, resume, observers, quiet, settings)


@entry_point
def _train(
    config: Config | str | Path | None,
    out: str | Path | None,
    resume: bool,
    observers: list[Callable[[list[Row]], None]],
    quiet: bool,
    settings: dict[str, Any],
) -> Result:
    use_every_core()  # before the task is looked up, as importing its package may start JAX
    folder = RunFolder(out) if out else None
    if resume and not (folder and (folder.started or config or settings)):
        raise InputError(f"there is no run to resume in {out}" if out else "--resume needs --out")
    resumed = folder if folder and resume and folder.started else None
    seen = resumed.record if resumed else None
    if resumed:
        config, parts = _resumed_settings(resumed, config, settings)
    else:
        config, parts = configure(config, settings)
        if folder:
            folder.check_unused()
        elif config.tensorboard:
            raise InputError("tensorboard needs a run folder; set out")

    keep_compiled_programs()
    warn_of_an_idle_card()
    if resumed and resumed.finished and (result := _stored_result(resumed, config, parts)):
        return result
    objects = describe(parts) if folder and not resumed else {}  # before any of them is called
    calls_before = Asker.calls_in_process
    llm = llm_of(config, parts)
    if llm and jax.process_count() > 1:
        raise InputError("several processes cannot share an llm; precompute a guide for them")
    stored_guide, record = resumed and resumed.recording, inherited_record(config, resumed)
    guided, recording = assemble(config, parts, stored_guide, record, config.layouts, quiet)
    task_record = task_record_of(config, guided) if folder or config.standalone else {}
    llm_calls = Asker.calls_in_process - calls_before  # for the guide; a callback's are not ours
    adviser, repairer = Adviser(llm) if llm else None, None
    if config.repair and isinstance(guided, Believing) and isinstance(recording, BeliefRecording):
        repairer = Repairer(first_beliefs(recording, guided.names), lanes_of(config), adviser)
    erased = erased_scores(recording, config.calibrate) if recording else []
    for message in erased:
        warnings.warn(message, stacklevel=5)  # which is the caller of `train`
    steps, is_first = config.updates * config.batch, jax.process_index() == 0
    health = Health(signs_for(int(np.max(guided.guide.lengths)) if guided.guide else 0), steps)
    with progress_bar(steps, is_first and not quiet) as show, contextlib.ExitStack() as stack:
        guided, oracle_quality = with_trained_oracle(config, guided)
        runner = Runner(Program.of(config, guided, parts.network), config)
        runner.compile()
        has_weights = not config.start_from or (resumed and resumed.checkpoints.newest_first())
        weights = None if has_weights else first_weights(config, runner.shapes.learning.params)
        # Every process has looked at the folder before one writes to it.
        runner.placement.anyone([True])
        if folder and is_first:
            stack.enter_context(_writing(folder, config, seen))
            folder.start(config, objects, task_record, recording)
        finished = run_loop(runner, config, folder, health, [show, *observers], repairer, weights)
        last_warnings = health.conclude(finished.evaluation, finished.horizons)
        unadvised = adviser.messages if adviser else []
        summary = _results(config, finished) | {
            "guide": recording and recording.sources,
            "oracle": oracle_quality,
            "llm_calls": llm_calls + (adviser.calls if adviser else 0),
            "compile_seconds": runner.compile_seconds,
            "warnings": erased + finished.lost_history + health.messages + unadvised,
        }
        if folder and is_first:
            folder.write("summary.json", summary)
    for message in last_warnings:
        warnings.warn(message, stacklevel=5)  # which is the caller of `train`
    return Result(config, summary, finished.rows, finished.params)
