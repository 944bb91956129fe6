"""Algorithm 1 with a trained policy, inside the Gymnasium environment that its task reproduces."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from hybrid_envs.task import Mirror, Task
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.environment import observe
from hybrid_jax.guidance.guided import Augmented, ShapingSettings
from hybrid_jax.guidance.pointer import Progress
from hybrid_jax.ppo.rollout import take
from hybrid_jax.training.lanes import sweep_points
from hybrid_jax.training.program import Program
from hybrid_jax.training.restoring import Restored, restore
from hybrid_jax.training.schedule import at_the_end, traced_settings

MISUSE = "call agent.reset(env) after env.reset(), and agent.act(env) at every step"


@jax.jit
def _look(
    program: Program,
    task: Task,
    params: Any,
    settings: ShapingSettings,
    now: Any,
    progress: Progress | None,
) -> Any:
    """Moves the pointer for the step that led to `now`, or begins there, and asks the policy."""
    guided = program.env.guided.replace(task=task)
    if progress is None:
        state = guided.begin(now)
    else:
        state = Augmented(now, guided.follow(progress, now, settings)[0])
    seen = observe(guided, state, program.env.show_facts)
    logits, _ = program.ppo.forward(program.env.replace(guided=guided), params, take(seen, None))
    score = state.progress and guided.score(now, state.progress)
    return state.progress, (logits[0], seen.phrase, score)


class Agent:
    """Call `reset` after each reset of the environment, then `act` once before each step.

    An agent follows one episode at a time. `copy.copy(agent)` gives one for another environment.

    Attributes:
        subgoal: the active subgoal's text, or None for plain PPO.
        score: the guide's score for it in the state last seen.
    """

    def __init__(self, restored: Restored, lane: int) -> None:
        guided = restored.guided(lane)
        self.task = guided.task
        without_task = restored.program.env.replace(guided=guided.replace(task=None))
        self._program = restored.program.replace(env=without_task)
        settings = at_the_end(traced_settings(restored.config))
        self._params, self._settings = jax.device_put((take(restored.params, lane), settings))
        self._phrases = restored.phrases
        self._rng = np.random.default_rng(0)
        self.mirror: Mirror | None = None
        self.subgoal: str | None = None
        self.score: float | None = None

    @entry_point
    def reset(self, env: Any) -> None:
        """Begins to follow `env`, which is refused unless it has the rules of the agent's task."""
        self.mirror = None  # so that a refusal leaves no earlier episode to act in
        self.mirror = self.task.mirror(env)
        self._progress: Progress | None = None
        self._observe(self.mirror, self.mirror.time(env))

    @entry_point
    def act(self, env: Any) -> int:
        """A sampled action for the present state of `env`."""
        if self.mirror is None or (time := self.mirror.time(env)) - self._time not in (0, 1):
            raise InputError(MISUSE)
        if time > self._time:
            self._observe(self.mirror, time)
        return int(np.argmax(self._logits + self._rng.gumbel(size=self._logits.shape)))

    def _observe(self, mirror: Mirror, time: int) -> None:
        self._progress, told = _look(
            self._program, mirror.task, self._params, self._settings, mirror.read(), self._progress
        )
        self._logits, phrase, score = jax.device_get(told)
        self._time: int = time
        if phrase is not None:
            self.subgoal, self.score = self._phrases[phrase], float(score)


@entry_point
def load_agent(run: str | Path, seed: int | None = None, point: int = 0, **objects: Any) -> Agent:
    """One trained policy with its guide, to play in Farama's MiniGrid or your subclass of it.

    Args:
        run: a run folder.
        seed: which of its seeds; by default the first.
        point: which point of its sweep, counted from 0.
        **objects: the `env`, `network` or `captioner` that the run was trained with, if any.

    Returns:
        An `Agent`, with `reset(env)` and `act(env)`.

    Example:
        agent = load_agent("runs/hybrid", seed=0)
        env.reset(seed=7)
        agent.reset(env)
        env.step(agent.act(env))
    """
    restored = restore(run, objects, episodes=1)
    config = restored.config
    restored.program.env.guided.task.original()  # refuses a task that has no such environment
    seeds, points = range(config.seed, config.seed + config.seeds), len(sweep_points(config))
    seed = config.seed if seed is None else seed
    if seed not in seeds or point not in range(points):
        raise InputError(f"{run} has seeds {seeds[0]} to {seeds[-1]} and points 0 to {points - 1}")
    return Agent(restored, point * config.seeds + seeds.index(seed))
