"""Opening a stored run: its guided task and its weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax

from hybrid_jax.assembly import Parts, assemble, parts_of
from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.belief_tables import AnyRecording
from hybrid_jax.backend.cache import keep_compiled_programs
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.environment import GuidedEnvironment
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.guided import Guided
from hybrid_jax.guidance.oracles import Classifier, DoneNetwork
from hybrid_jax.ppo.rollout import take
from hybrid_jax.storage.checkpoints import unpack
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.tasks import name_of
from hybrid_jax.training.program import Program


class Restored(NamedTuple):
    config: Config
    program: Program  # fit for evaluating, but not for training on
    recording: AnyRecording | None
    params: Any  # with a row for each lane
    steps: int  # behind these weights
    guides: Guide | None  # with a row for each lane, if the run repairs them

    @property
    def phrases(self) -> list[str]:
        """The text of each row of the guide's embeddings."""
        if isinstance(self.recording, BeliefRecording):
            return list(self.recording.names.milestones)
        return sorted(self.recording.embeddings) if self.recording else []

    def guided(self, lane: int) -> Guided:
        """The task with one lane's last guide."""
        return self.program.env.under(jax.device_put(take(self.guides, lane))).guided


def _checked_parts(folder: RunFolder, objects: Mapping[str, Any]) -> Parts:
    parts = parts_of(objects, folder.config)
    folder.check_parts(parts)
    if parts.env and (task := name_of(parts.env)) != folder.config.env:
        raise InputError(f"{folder.path} was trained on {folder.config.env}, not on {task}")
    return parts


def restore(
    run: str | Path,
    objects: Mapping[str, Any],
    episodes: int | None = None,
    layouts: int | None = None,
) -> Restored:
    """The run's last checkpoint.

    Args:
        run: its folder.
        objects: the Python objects that it was trained with.
        episodes: how many to evaluate on, if not as many as in the run.
        layouts: the size of a pool of first states for the task to hold. Evaluating needs none.
    """
    folder = RunFolder(run)
    parts, config = _checked_parts(folder, objects), folder.config
    if episodes is not None:
        config = config.replace(eval_episodes=episodes)
    folder.check_guide()
    if not (stored := folder.last_checkpoint()):
        raise InputError(f"{folder.path} has no checkpoint yet; resume the run")
    updates, arrays = stored
    keep_compiled_programs()
    guided, recording = assemble(config, parts, folder.recording, folder.task, layouts)
    env, key = GuidedEnvironment.of(guided, config.show_facts), jax.random.PRNGKey(0)
    seen = jax.eval_shape(jax.vmap(env.reset), key[None]).observation
    if config.oracle == "mlp" and guided.guide is not None:
        oracle = jax.eval_shape(
            lambda seen: Classifier(DoneNetwork().init(key, env.inputs(seen))),
            seen.replace(facts=None),
        )
        guided = guided.replace(oracle=unpack(arrays, {"oracle": oracle})["oracle"])
    program = Program.of(config.replace(layouts=None), guided, parts.network)
    shapes = jax.eval_shape(lambda seen: program.ppo.init_params(env, seen, key), seen)
    guide = guided.guide if program.repairs else None
    wanted = {"learning": {"params": shapes}, "learned": {"guide": guide}}
    state = unpack(arrays, {"state": wanted})["state"]
    params, guides = state["learning"]["params"], state["learned"]["guide"]
    return Restored(config, program, recording, params, updates * config.batch, guides)
