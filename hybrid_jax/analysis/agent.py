"""Algorithm 1 with a trained policy, inside the Gymnasium environment that its task reproduces."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from hybrid_envs.task import Mirror, Task
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.guided import Augmented, ShapingSettings
from hybrid_jax.guidance.pointer import Progress
from hybrid_jax.ppo.rollout import take
from hybrid_jax.training.lanes import lane_of
from hybrid_jax.training.program import Program
from hybrid_jax.training.restoring import FEW_EPISODES, Restored, restore
from hybrid_jax.training.schedule import at_the_end, traced_settings

MISUSE = "call agent.reset(env) after env.reset(), and agent.act(env) at every step"


@jax.jit
def _look(
    program: Program,
    task: Task,
    params: Any,
    settings: ShapingSettings,
    now: Any,
    before: tuple[Progress | None, Any, Any] | None,
) -> Any:
    """Moves the pointer for the step that led to `now`, or begins there, and asks the policy.

    `before` is the progress, the carry and the action of the step before, if there was one.
    """
    guided = program.env.guided.replace(task=task)
    env, (progress, carry, action) = program.env.replace(guided=guided), before or (None,) * 3
    if progress is None:
        state = guided.begin(now)
    else:
        state = Augmented(now, guided.follow(progress, now, settings)[0])
    seen = env.observe(state, action)
    logits, _, carry = program.ppo.forward(env, params, take(seen, None), carry)
    score = state.progress and guided.score(now, state.progress)
    return (state.progress, carry), (logits[0], seen.phrase, score)


class Agent:
    """Call `reset` after each reset of the environment, then `act` once before each step.

    An agent follows one episode at a time. `copy.copy(agent)` gives one for another environment.

    Attributes:
        subgoal: the active subgoal's text, or None for a policy that has no guide.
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
        self._action = -1  # none, until `act` is called
        self._observe(self.mirror, self.mirror.time(env), None)

    @entry_point
    def act(self, env: Any) -> int:
        """A sampled action for the present state of `env`."""
        if self.mirror is None or (time := self.mirror.time(env)) - self._time not in (0, 1):
            raise InputError(MISUSE)
        if time > self._time:
            self._observe(self.mirror, time, (*self._kept, np.int32(self._action)))
        self._action = int(np.argmax(self._logits + self._rng.gumbel(size=self._logits.shape)))
        return self._action

    def _observe(self, mirror: Mirror, time: int, before: tuple | None) -> None:
        self._kept: tuple
        self._kept, told = _look(
            self._program, mirror.task, self._params, self._settings, mirror.read(), before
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
    restored = restore(run, objects, FEW_EPISODES, transfer=None)
    restored.program.env.guided.task.original()  # refuses a task that has no such environment
    return Agent(restored, lane_of(restored.config, seed, point, run))
