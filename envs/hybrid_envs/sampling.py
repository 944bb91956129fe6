"""What a task and its `Facts` show in random play: whether they make sense, and their sizes."""

from typing import Any

import jax
import numpy as np

from hybrid_envs.errors import TaskError, blaming
from hybrid_envs.facts import Facts
from hybrid_envs.names import Names
from hybrid_envs.task import Task

EPISODES, STEPS = 64, 100
VERY_FAR = 0.9  # the share of the distances met in random play that lie within the span


def _random_play(task: Task, facts: Facts) -> tuple[Any, np.ndarray]:
    """For each step of some random episodes, the `Sight` before it and its reward, in NumPy."""

    def episode(task: Task, key: Any) -> Any:
        def step(state: Any, key: Any) -> Any:
            action_key, step_key = jax.random.split(key)
            after, outcome = task.step(state, task.action_space.sample(action_key), step_key)
            shown = facts.sight(task, state), outcome.reward
            return after, (shown, outcome.terminated | outcome.truncated)

        return jax.lax.scan(step, task.reset(key), jax.random.split(key, STEPS))[1]

    keys = jax.random.split(jax.random.PRNGKey(0), EPISODES)
    with blaming("playing the task"):
        shown, ends = jax.device_get(jax.jit(jax.vmap(episode, (None, 0)))(task, keys))
    return jax.tree.map(lambda values: values[np.cumsum(ends, axis=1) - ends == 0], shown)


def usual_reward(task: Task, facts: Facts) -> float:
    """The mean size of a step's reward in random play."""
    return float(np.abs(_random_play(task, facts)[1]).mean())


def checked_span(task: Task, facts: Facts, names: Names) -> float:
    """The distance that counts as very far. Raises `TaskError` for values that make no sense."""
    sights, _ = _random_play(task, facts)
    for name, values in zip(names.holdings, sights.holdings.T, strict=True):
        if (wrong := values[~(np.isfinite(values) & (values >= 0))]).size:
            raise TaskError(f"the holding {name!r} is {wrong[0]:g}; give a count of 0 or more")
    for name, values in zip(names.places, sights.distances.T, strict=True):
        if (wrong := values[~(values >= 0)]).size:
            raise TaskError(
                f"the distance {name!r} is {wrong[0]:g}; give 0 or more, or jnp.inf if out of sight"
            )
    if names.goal and sights.milestones[:, names.milestones.index(names.goal)].all():
        raise TaskError(f"the goal {names.goal!r} is reached before any step is taken")
    apart = sights.distances[np.isfinite(sights.distances) & (sights.distances > 0)]
    return float(facts.span or (np.quantile(apart, VERY_FAR) if apart.size else 1))
