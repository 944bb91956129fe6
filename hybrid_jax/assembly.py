"""From settings to a guided task, for training and certificates alike."""

import dataclasses
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax

from hybrid_envs.captions import Captioner
from hybrid_envs.minigrid.captioner import GridCaptioner, span_of
from hybrid_envs.minigrid.encodings import ENCODINGS
from hybrid_envs.minigrid.task import Task, load_task
from hybrid_envs.planning import Agenda
from hybrid_jax.authoring import controls
from hybrid_jax.authoring.embeddings import with_embeddings
from hybrid_jax.authoring.recording import Recording, load_recording, shipped_recording
from hybrid_jax.authoring.tables import build_guide
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.guidance import oracles, shaping
from hybrid_jax.guidance.fitting import fit_classifier
from hybrid_jax.guidance.guided import Guided

CUSTOM = "custom:"  # begins `Config.env` when the task is a Python object


@dataclasses.dataclass(frozen=True)
class Parts:
    """A user's own Python objects. A run folder names them but cannot hold them."""

    env: Any = None  # a navix.Environment
    network: nn.Module | None = None
    captioner: Captioner | None = None
    planner: controls.Planner | None = None
    scorer: controls.Scorer | None = None

    @property
    def needed_again(self) -> list[str]:
        """Those that a stored run cannot do without. Plans and scores are in its guide."""
        return [name for name in ("env", "network", "captioner") if getattr(self, name) is not None]


def configure(config: Config | str | Path | None, settings: dict[str, Any]) -> tuple[Config, Parts]:
    """Sorts keyword arguments into settings, which override `config`, and Python objects."""
    settings = dict(settings)
    env = settings.get("env", "")
    if not isinstance(env, str):  # one made by hybrid_envs.make has an id
        settings["env"] = getattr(env, "env_id", CUSTOM + type(env).__name__)
    if hasattr(env, "env_id") and env.max_steps != env.task.max_steps:
        raise InputError(
            f"{env.env_id} trains with Farama's time limit of {env.task.max_steps} only"
        )
    objects = {
        name: settings.pop(name, None) for name in ("network", "captioner", "planner", "scorer")
    }
    is_custom = not isinstance(env, str) and not hasattr(env, "env_id")
    base = config if isinstance(config, Config) else Config.load(config) if config else Config()
    return base.replace(**settings), Parts(env if is_custom else None, **objects)


def task_for(config: Config, parts: Parts) -> Task:
    try:
        return load_task(
            config.env if parts.env is None else parts.env, config.layouts, config.eval_episodes
        )
    except ValueError as error:
        raise InputError(str(error)) from error


def choose_recording(config: Config, parts: Parts, agenda: Agenda) -> Recording:
    """The guide that the settings ask for, with any controls applied."""
    if config.guide:
        recording = load_recording(Path(config.guide).expanduser())
    else:
        shipped = None if parts.captioner else shipped_recording(agenda.name)
        recording = shipped or controls.scripted(agenda)
    recording.check_covers(agenda)
    recording = controls.with_plans(recording, agenda, parts.planner or config.plans, config.seed)
    recording = controls.with_scores(recording, parts.scorer or config.scores, config.seed)
    return with_embeddings(recording, agenda)


def assemble(
    config: Config,
    parts: Parts,
    task: Task,
    recording: Recording | None = None,
    span: int | None = None,
) -> tuple[Guided, Recording | None]:
    """The guided task and its recording. An `mlp` oracle is still to be trained or restored."""
    captioner = parts.captioner or GridCaptioner(
        task.family, span or span_of(task), config.distance
    )
    guide = None
    if config.method == "hybrid":
        agenda = captioner.agenda()
        recording = recording or choose_recording(config, parts, agenda)
        calibrate = (
            recording.scores.source == "llm" if config.calibrate is None else config.calibrate
        )
        guide = build_guide(recording, agenda, captioner.span, calibrate, config.embedding_size)
    guided = Guided(
        task,
        jax.device_put(guide),
        oracles.Table() if config.oracle == "llm" else oracles.Events(),
        captioner,
        shaping.FORMS[config.shaping],
        ENCODINGS[config.observation](task.kinds),
        config.show_facts,
    )
    return guided, recording


def with_trained_oracle(config: Config, guided: Guided) -> tuple[Guided, dict[str, float] | None]:
    """`guided` with its `mlp` oracle, if it has one, and that oracle's held-out quality."""
    if config.oracle != "mlp" or guided.guide is None:
        return guided, None
    classifier, quality = fit_classifier(guided, config.layouts, jax.random.PRNGKey(0))
    return guided.replace(oracle=classifier), {
        name: value.item() for name, value in quality.items()
    }
