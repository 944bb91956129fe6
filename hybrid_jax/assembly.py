"""From settings to a guided task, for training and certificates alike."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax

from hybrid_envs.captions import Captioner
from hybrid_envs.facts import Facts
from hybrid_envs.names import Names
from hybrid_envs.planning import Agenda
from hybrid_envs.sampling import checked_span
from hybrid_envs.spaces import Box
from hybrid_jax import tasks
from hybrid_jax.authoring import belief_controls, controls
from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.belief_tables import first_beliefs, guide_from_beliefs
from hybrid_jax.authoring.embeddings import Embedder, with_embeddings
from hybrid_jax.authoring.formats import read_manual
from hybrid_jax.authoring.interview import ask_beliefs
from hybrid_jax.authoring.recording import (
    AnyRecording,
    Recording,
    load_recording,
    shipped_recording,
)
from hybrid_jax.authoring.tables import build_guide
from hybrid_jax.config import SWEEPABLE, Config
from hybrid_jax.conflicts import check_all_count, check_objects, inherited, overridden
from hybrid_jax.errors import InputError, unknown
from hybrid_jax.guidance import oracles, shaping
from hybrid_jax.guidance.believing import Believing
from hybrid_jax.guidance.fitting import fit_classifier
from hybrid_jax.guidance.guided import Guided
from hybrid_jax.guidance.instructed import Instructed
from hybrid_jax.guidance.searching import Searching
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.clients import connect
from hybrid_jax.language.llm import LLM
from hybrid_jax.storage.folder import RunFolder


@dataclasses.dataclass(frozen=True)
class Parts:
    """A user's own Python objects. A run folder names them but cannot hold them."""

    env: tasks.Source | None = None  # the task, as recognised
    network: nn.Module | None = None
    captioner: Captioner | Facts | None = None
    planner: controls.Planner | None = None
    scorer: controls.Scorer | None = None
    embedder: Embedder | None = None
    llm: LLM | None = None  # if it is an object. Its answers are stored, so it is not compared

    @property
    def given(self) -> dict[str, Any]:
        """The objects that a run folder fingerprints, by name. A built-in task needs none."""
        task = self.env.identity if self.env and self.env.identity else None
        objects = vars(self) | {"env": task, "llm": None}
        return {name: value for name, value in objects.items() if value is not None}

    @property
    def needed_again(self) -> list[str]:
        """Names of the objects that must be passed again to reopen a run.

        A registered task is found by its id, and the work of the rest is stored in the guide.
        """
        names = ["env"] if self.env and not self.env.env_id else []
        return names + [name for name in ("network", "captioner") if name in self.given]


OBJECTS = tuple(field.name for field in dataclasses.fields(Parts))


def parts_of(objects: Mapping[str, Any], stored: Config | None = None) -> Parts:
    """Objects given as keyword arguments. Without `env`, the task is that of the `stored` run."""
    for name, value in objects.items():
        if name not in OBJECTS:
            raise unknown("argument", name, OBJECTS)
        if name in ("planner", "scorer", "embedder") and not (value is None or callable(value)):
            raise InputError(f"{name} must be a function, not a {type(value).__name__}")
    if (env := objects.get("env")) is not None:
        source: tasks.Source | None = tasks.source_of(env)
    else:
        source = tasks.stored_source(stored.env) if stored else None
    return Parts(**{**objects, "env": source})


def _earlier_settings(given: Config, objects: Mapping[str, Any]) -> Config | None:
    """Those of the run that a new one starts from, if there is one."""
    if not given.start_from:
        return None
    folder = RunFolder(given.start_from)
    if "network" in folder.record["parts"] and objects.get("network") is None:
        raise InputError(f"{folder.path} was trained with network=; pass the same")
    return folder.config


def configure(
    config: Config | str | Path | None, settings: Mapping[str, Any], stored: Config | None = None
) -> tuple[Config, Parts]:
    """Sorts keyword arguments into settings, which override `config`, and Python objects.

    The settings that neither gives are those of a `stored` run, or else the task's defaults.
    """
    objects = {name: value for name, value in settings.items() if name in OBJECTS}
    settings = {name: value for name, value in settings.items() if name not in OBJECTS}
    if isinstance(objects.get("llm"), str):
        settings["llm"] = objects.pop("llm")
    elif objects.get("llm") is not None:
        settings["llm"] = tasks.CUSTOM + type(objects["llm"]).__name__
    base = config if isinstance(config, Config) else Config.load(config) if config else Config()
    options = Config(**settings)
    given = overridden(base, options)
    check_objects(objects, options)
    earlier = None if stored else _earlier_settings(given, objects)
    if objects.get("env") is None and ("env" in given.given or not stored):
        objects["env"] = earlier.env if earlier and "env" not in given.given else given.env
    parts = parts_of(objects, stored)
    given = given.replace(env=tasks.name_of(parts.env)) if parts.env else given
    if stored:
        return given.filled(dict(stored)), parts
    if given.sweep:  # in one order, so that the lanes do not depend on how it was written
        given = given.replace(sweep={s: given.sweep[s] for s in SWEEPABLE if s in given.sweep})
    assert parts.env is not None
    first = inherited(earlier, given) if earlier else {}
    first |= {} if parts.network is None else {"memory": 0}  # it has its own, or none
    filled = tasks.with_defaults(given, parts.env, parts.captioner, first)
    check_all_count(filled, objects, tasks.facts_of(parts.env, parts.captioner) is not None)
    is_scale_open = filled.warms_up and "scale" not in {*first, *given.given, *(given.sweep or ())}
    if isinstance(parts.captioner, Facts) and is_scale_open and not filled.goal:
        filled = tasks.with_fitting_scale(filled, parts.env, parts.captioner)
    return filled, parts


def choose_recording(config: Config, parts: Parts, agenda: Agenda) -> Recording:
    """The guide that the settings ask for, with any controls applied."""
    if config.guide:
        recording = load_recording(os.path.expanduser(config.guide))
    else:
        shipped = None if parts.captioner else shipped_recording(agenda.name)
        recording = shipped or controls.scripted(agenda)
    recording.check_covers(agenda)
    recording = controls.with_plans(recording, agenda, parts.planner or config.plans, config.seed)
    recording = controls.with_scores(recording, parts.scorer or config.scores, config.seed)
    return with_embeddings(recording, agenda, parts.embedder, config.embedding_size)


def llm_of(config: Config, parts: Parts) -> LLM | None:
    """The model that a run may ask, if it has one. Nothing is sent yet."""
    if parts.llm is None and config.llm and config.llm.startswith(tasks.CUSTOM):
        raise InputError(
            f"the llm {config.llm} stands for a Python object, or for a model with its own --url; "
            "pass that again"
        )
    return parts.llm or (connect(config.llm) if config.llm else None)


def choose_beliefs(config: Config, parts: Parts, names: Names, quiet: bool) -> BeliefRecording:
    """The guide for `Facts` that the settings ask for, with any controls applied."""
    if config.guide:
        recording = load_recording(os.path.expanduser(config.guide))
    elif llm := llm_of(config, parts):
        recording = ask_beliefs(Asker(llm, quiet=quiet), names)
    else:
        shipped = not (parts.captioner or config.manual) and shipped_recording(
            tasks.SHIPPED_BELIEFS
        )
        recording = shipped or belief_controls.blank(names)
    recording.check_covers(names)
    if config.plans == "reversed" and not recording.rows:
        raise InputError("there are no beliefs to reverse; pass a guide or an llm")
    recording = belief_controls.with_control(recording, config.plans, config.seed)
    return controls.with_scores(recording, parts.scorer or config.scores, config.seed)


def assemble(
    config: Config,
    parts: Parts,
    recording: Any = None,
    task_record: Mapping[str, Any] | None = None,
    layouts: int | None = None,
    quiet: bool = False,
) -> tuple[Guided, AnyRecording | None]:
    """The guided task and its recording. An `mlp` oracle is still to be trained or restored.

    A stored run gives its `recording`, and to be evaluated its `task_record` too. Its pool of
    first states then has `layouts`, if it needs one at all.
    """
    assert parts.env is not None
    task, captioner = tasks.load_task(
        config, parts.env, parts.captioner, task_record, layouts, quiet
    )
    guide, form = None, shaping.FORMS[config.shaping]
    if config.method == "hybrid" and isinstance(captioner, Facts):
        names = tasks.names_of(captioner, task, config.goal)
        if config.manual:  # a stored run has the text in its guide, and needs the file no more
            manual = recording.names.manual if recording else read_manual(config.manual)
            names = dataclasses.replace(names, manual=manual)
        span = (task_record or {}).get(tasks.FACTS_SPAN) or (
            parts.captioner is None and captioner.span
        )
        span = span or checked_span(task, captioner, names)  # before any model is asked
        recording = recording or choose_beliefs(config, parts, names, quiet)
        guide = guide_from_beliefs(
            first_beliefs(recording, names),
            recording.scores,
            recording.is_calibrated(config.calibrate),
            [task.mark_of(place) for place in names.places],
            span,
        )
        believing = Believing(task, jax.device_put(guide), oracles.Events(), captioner, form, names)
        return believing, recording
    if config.method == "hybrid":
        agenda = captioner.agenda()
        recording = recording or choose_recording(config, parts, agenda)
        calibrate = recording.is_calibrated(config.calibrate)
        guide = build_guide(recording, agenda, captioner.span, calibrate, config.embedding_size)
    oracle = oracles.Table() if config.oracle == "llm" else oracles.Events()
    kind: type[Guided] = Guided
    if guide and hasattr(captioner, "survey"):
        kind = Instructed
    elif guide and getattr(captioner, "guess_count", 1) > 1:
        kind = Searching
    return kind(task, jax.device_put(guide), oracle, captioner, form), recording


def task_record_of(config: Config, guided: Guided) -> dict[str, Any]:
    """What `assemble` measured of a task, which a run folder keeps."""
    measured = (
        {tasks.FACTS_SPAN: float(guided.recipes.span)} if isinstance(guided, Believing) else {}
    )
    return tasks.record_of(config, guided.task, guided.captioner) | measured


def with_trained_oracle(config: Config, guided: Guided) -> tuple[Guided, dict[str, float] | None]:
    """`guided` with its `mlp` oracle, if it has one, and that oracle's held-out quality."""
    if config.oracle != "mlp" or guided.guide is None:
        return guided, None
    if isinstance(guided.task.action_space, Box):
        raise InputError("the mlp oracle learns from a policy that tries every discrete action")
    sizes = config.layouts or tasks.LAYOUTS, config.eval_episodes
    classifier, quality = fit_classifier(guided, *sizes, jax.random.PRNGKey(0))
    figures = {name: value.item() for name, value in quality.items()}
    return guided.replace(oracle=classifier), figures


def with_fixed_guide(caller: str, config: Config, parts: Parts) -> Guided:
    """The guided task, for a `caller` that has no host loop in which to repair a guide."""
    guided, recording = assemble(config, parts)
    is_blank = isinstance(recording, BeliefRecording) and recording.sources["beliefs"] == "blank"
    if is_blank and config.plans != "blank":
        raise InputError(f"{caller} cannot learn beliefs from experience; pass a guide or an llm")
    return with_trained_oracle(config, guided)[0]
