"""Evaluating a stored run."""

import os
from pathlib import Path
from typing import Any

from hybrid_jax.analysis.filming import film
from hybrid_jax.backend.compiling import use_every_core
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import InputError
from hybrid_jax.training.lanes import lanes_of
from hybrid_jax.training.restoring import restore
from hybrid_jax.training.results import reported
from hybrid_jax.training.runner import Runner


@entry_point
def evaluate(
    run: str | Path,
    episodes: int | None = None,
    gif: str | Path | None = None,
    transfer: bool = False,
    **objects: Any,
) -> dict[str, Any]:
    """Plays the policies of a run's last checkpoint, with sampled actions.

    Args:
        run: a run folder.
        episodes: how many for each seed; by default, as in the run.
        gif: a file into which to film the first seed. The task has to be a grid or Craftax.
        transfer: `env` is meant to be another task, although it has the name of the run's own.
        **objects: the `env`, `network` or `captioner` that the run was trained with, if any. An
            `env` of another name is played in place of the run's.

    Returns:
        `env`, `steps`, `episodes` and `lanes`, and each lane's mean `return`, `length` and
        `success`. The last is None for a task that has no success. Several tasks also have
        `by_task`, and another task than the run's has `trained_on`.

    Example:
        print(evaluate("runs/hybrid", episodes=1000)["success"])
    """
    if gif is not None and Path(gif).suffix.lower() != ".gif":
        raise InputError(f"the name of a GIF has to end in .gif, unlike {gif}")
    use_every_core()
    restored = restore(run, objects, episodes, transfer=transfer or None)
    config = restored.config
    if gif:
        film(restored, Path(os.path.expanduser(gif)))
    runner = Runner(restored.program, config)
    runner.compile(training=False)
    means = runner.evaluate(*runner.placement.spread((restored.params, restored.guides)))
    about = {
        "env": config.env,
        "steps": restored.steps,
        "episodes": config.eval_episodes,
        "lanes": lanes_of(config),
    }
    about |= {"trained_on": restored.trained_on} if restored.trained_on else {}
    return about | reported(means)
