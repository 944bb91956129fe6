"""Opening a stored run: its guided task and its weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax

from hybrid_jax import tasks
from hybrid_jax.assembly import Parts, assemble, parts_of
from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.recording import AnyRecording
from hybrid_jax.backend.cache import keep_compiled_programs
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.environment import GuidedEnvironment
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.guided import Guided
from hybrid_jax.guidance.oracles import Classifier, DoneNetwork
from hybrid_jax.ppo.rollout import take
from hybrid_jax.storage.checkpoints import Arrays
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.trees import unpack, weights_in
from hybrid_jax.training.program import Program

FEW_EPISODES = 16  # to load where none is evaluated; there is one for each of several tasks


class Restored(NamedTuple):
    config: Config  # with the task that is played as its `env`
    program: Program  # fit for evaluating, but not for training on
    recording: AnyRecording | None
    params: Any  # with a row for each lane
    steps: int  # behind these weights
    guides: Guide | None  # with a row for each lane, if the run repairs them
    trained_on: str | None  # the run's own task, if another is played

    @property
    def phrases(self) -> list[str]:
        """The text of each row of the guide's embeddings."""
        if isinstance(self.recording, BeliefRecording):
            return list(self.recording.names.milestones)
        return sorted(self.recording.embeddings) if self.recording else []

    def guided(self, lane: int) -> Guided:
        """The task with one lane's last guide."""
        return self.program.env.under(jax.device_put(take(self.guides, lane))).guided


def last_weights(folder: RunFolder) -> tuple[int, Arrays]:
    folder.check_guide()
    if not (stored := folder.last_checkpoint()):
        raise InputError(f"{folder.path} has no checkpoint yet; resume the run")
    return stored


def _with_stored_oracle(guided: Guided, arrays: Arrays) -> Guided:
    env, key = GuidedEnvironment.of(guided), jax.random.PRNGKey(0)

    def untrained() -> Classifier:
        seen = jax.vmap(env.reset)(key[None]).observation
        return Classifier(DoneNetwork().init(key, env.inputs(seen)))

    return guided.replace(oracle=unpack(arrays, {"oracle": jax.eval_shape(untrained)})["oracle"])


def _task_to_play(
    folder: RunFolder, objects: Mapping[str, Any], uses_guide: bool, transfer: bool | None
) -> tuple[Parts, bool]:
    """The checked objects, and whether their task is another than the run's."""
    config = folder.config
    parts = parts_of(objects, config)
    is_other = bool(parts.env and tasks.name_of(parts.env) != config.env)
    if transfer and objects.get("env") is None:
        raise InputError("transfer needs env, the task to play")
    if is_other and transfer is False:
        assert parts.env is not None
        raise InputError(
            f"{folder.path} was trained on {config.env}, not on {tasks.name_of(parts.env)}"
        )
    is_other = is_other or bool(transfer)
    free = ["env"] if is_other else []
    if parts.captioner is None:  # a goal may be one of its milestones
        free += [] if uses_guide or config.goal else ["captioner"]
    elif is_other and "captioner" in folder.record["parts"]:
        free.append("captioner")
    folder.check_parts(parts, free)
    return parts, is_other


def restore(
    run: str | Path,
    objects: Mapping[str, Any],
    episodes: int | None = None,
    layouts: int | None = None,
    transfer: bool | None = False,
) -> Restored:
    """The run's last checkpoint.

    Args:
        run: its folder.
        objects: the Python objects that it was trained with.
        episodes: how many to evaluate on, if not as many as in the run.
        layouts: for a certificate, the size of the task's pool of first states. Without it, a
            policy that stands alone gets no guide.
        transfer: whether `env` is another task than the run's. None goes by its name.
    """
    folder = RunFolder(run)
    config, record = folder.config, folder.task
    uses_guide = config.method == "hybrid" and (layouts is not None or not config.standalone)
    parts, is_other = _task_to_play(folder, objects, uses_guide, transfer)
    assert parts.env is not None
    config = config.replace(
        env=tasks.name_of(parts.env),
        eval_episodes=config.eval_episodes if episodes is None else episodes,
    )
    if is_other:
        record = tasks.record_for_another(record)
    updates, arrays = last_weights(folder)
    keep_compiled_programs()
    used = config if uses_guide else config.replace(method="ppo")
    guided, recording = assemble(
        used, parts, folder.recording if uses_guide else None, record, layouts
    )
    if config.oracle == "mlp" and uses_guide:
        guided = _with_stored_oracle(guided, arrays)
    program = Program.of(config.replace(layouts=None), guided, parts.network)
    env, key = program.env, jax.random.PRNGKey(0)
    seen = jax.eval_shape(jax.vmap(env.reset), key[None]).observation
    shapes = jax.eval_shape(lambda seen: program.ppo.init_params(env, seen, key), seen)
    try:
        params = weights_in(arrays, shapes)
    except InputError:
        if not is_other:
            raise
        view = [leaf.shape[1:] for leaf in jax.tree.leaves(jax.eval_shape(env.inputs, seen).view)]
        raise InputError(
            f"the policy of {folder.path} was made for the observations and actions of "
            f"{folder.config.env}, and does not fit {config.env}, whose actions are "
            f"{guided.task.action_space} and whose view has the shapes {view}"
        ) from None
    wanted = {"state": {"learned": {"guide": guided.guide if program.repairs else None}}}
    guides = unpack(arrays, wanted)["state"]["learned"]["guide"]
    trained_on = folder.config.env if is_other else None
    return Restored(config, program, recording, params, updates * config.batch, guides, trained_on)
