"""Opening a stored run: its guided task and its weights."""

from pathlib import Path
from typing import Any, NamedTuple

import jax

from hybrid_envs import IDS
from hybrid_jax.assembly import Parts, assemble, task_for
from hybrid_jax.backend.cache import keep_compiled_programs
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.oracles import Classifier, DoneNetwork
from hybrid_jax.storage.checkpoints import unpack
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.training.program import Program


class Restored(NamedTuple):
    config: Config
    program: Program
    params: Any  # with a row for each lane
    steps: int  # behind these weights


def restore(run: str | Path, parts: Parts, episodes: int | None = None) -> Restored:
    """The run's last checkpoint, on a task with evaluation's first states."""
    folder = RunFolder(run)
    folder.check_parts(parts)
    record, config = folder.record, folder.config
    if episodes is not None:
        config = config.replace(eval_episodes=episodes)
    if config.env in IDS:  # a navix task's family is read from its whole pool
        config = config.replace(layouts=1)
    if not (stored := folder.checkpoints.latest()):
        raise InputError(f"{folder.path} has no checkpoint yet; resume the run")
    updates, arrays = stored
    keep_compiled_programs()
    task = task_for(config, parts).replace(kinds=tuple(record["kinds"]))
    guided, _ = assemble(config, parts, task, folder.recording, record["span"])
    seen = jax.eval_shape(lambda: guided.observe(guided.begin(task.start(0))))

    def shapes_of(network: Any, seen: Any) -> Any:
        return jax.eval_shape(
            lambda seen: network.init(jax.random.PRNGKey(0), guided.inputs(seen)), seen
        )

    if config.oracle == "mlp" and guided.guide is not None:
        shapes = {"oracle": Classifier(shapes_of(DoneNetwork(), seen.replace(facts=None)))}
        guided = guided.replace(oracle=unpack(arrays, shapes)["oracle"])
    program = Program.of(config, parts, guided)
    weights = {"state": {"learning": {"params": shapes_of(program.ppo.network, seen)}}}
    return Restored(
        config,
        program,
        unpack(arrays, weights)["state"]["learning"]["params"],
        updates * config.batch,
    )
