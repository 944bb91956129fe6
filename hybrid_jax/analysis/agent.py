"""Algorithm 1 with a trained policy, inside a real Farama environment."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from hybrid_envs import IDS
from hybrid_envs.minigrid import farama
from hybrid_envs.minigrid.scenes import build
from hybrid_envs.minigrid.world import GONE, World
from hybrid_jax.analysis.restoring import restore
from hybrid_jax.assembly import Parts
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.guided import Augmented, Knobs
from hybrid_jax.guidance.pointer import Progress
from hybrid_jax.ppo.rollout import take
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.training.program import Program, numbers_of, sweep_points

THINGS, LANDMARKS = 40, 12  # above any task's, so that every episode fits one compiled program


@jax.jit
def _look(
    program: Program, params: Any, knobs: Knobs, world: World, progress: Progress | None
) -> Any:
    """Moves the pointer for the step that led to `world`, or begins there, and asks the policy."""
    guided = program.guided
    state = (
        guided.begin(world)
        if progress is None
        else Augmented(world, guided.follow(progress, world, knobs)[0])
    )
    seen = guided.observe(state)
    logits, _ = program.ppo.forward(guided, params, take(seen, None))
    score = state.progress and guided.score(world, state.progress)
    return state.progress, (logits[0], seen.phrase, score)


class Agent:
    """Call `reset` after each reset of the environment, then `act` once before each step.

    Attributes:
        subgoal: the active subgoal's text, or None for plain PPO.
        score: the guide's score for it in the state last seen.
    """

    def __init__(
        self, env_id: str, program: Program, params: Any, knobs: Knobs, phrases: list[str]
    ) -> None:
        self.env_id, self._phrases = env_id, phrases
        task = program.guided.task.replace(starts=None)
        self._program = program.replace(guided=program.guided.replace(task=task))
        self._params, self._knobs = jax.device_put((params, knobs))
        self._rng = np.random.default_rng(0)
        self._time: int | None = None
        self.subgoal: str | None = None
        self.score: float | None = None

    def reset(self, env: Any) -> None:
        env, guided = env.unwrapped, self._program.guided
        family = IDS.get(env.spec.id) if env.spec else guided.task.family
        if family != guided.task.family:
            raise InputError(
                f"this agent was trained on {self.env_id}, and cannot play {env.spec.id}"
            )
        self._things = farama.things_of(env)
        layouts, _ = build([farama.read(env, family, self._things)], THINGS, LANDMARKS)
        task = guided.task.replace(layouts=jax.device_put(layouts))
        self._program = self._program.replace(guided=guided.replace(task=task))
        self._progress: Progress | None = None
        self._observe(env)

    def act(self, env: Any) -> int:
        """A sampled action."""
        env = env.unwrapped
        if self._time is None or env.step_count - self._time not in (0, 1):
            raise InputError(
                "call agent.reset(env) after env.reset(), and agent.act(env) at every step"
            )
        if env.step_count > self._time:
            self._observe(env)
        return int(np.argmax(self._logits + self._rng.gumbel(size=self._logits.shape)))

    def _observe(self, env: Any) -> None:
        scene = farama.read(env, self._program.guided.task.family, self._things)
        spare = THINGS - len(scene.what)
        fields = (
            0,
            scene.position,
            scene.direction,
            scene.time,
            scene.what + [0] * spare,
            scene.where + [GONE] * spare,
        )
        arrays: list[Array | Any] = [np.array(field, np.int32) for field in fields]
        self._progress, told = _look(
            self._program, self._params, self._knobs, World(*arrays), self._progress
        )
        self._logits, phrase, score = jax.device_get(told)
        self._time = env.step_count
        if phrase is not None:
            self.subgoal, self.score = self._phrases[phrase], float(score)


def load_agent(run: str | Path, seed: int | None = None, point: int = 0, **objects: Any) -> Agent:
    """The agent of one seed (by default the first) at one point of the run's sweep.

    `objects` are the `network` or `captioner` that the run was trained with, if any.
    """
    folder = RunFolder(run)
    config = folder.config
    if config.env not in IDS:
        raise InputError(f"{run} was trained on {config.env}, which is not one of Farama's tasks")
    seeds, points = range(config.seed, config.seed + config.seeds), len(sweep_points(config))
    seed = config.seed if seed is None else seed
    if seed not in seeds or point not in range(points):
        raise InputError(f"{run} has seeds {seeds[0]} to {seeds[-1]} and points 0 to {points - 1}")
    restored = restore(run, Parts(**objects), episodes=1)
    params = take(restored.params, point * config.seeds + seeds.index(seed))
    recording = folder.recording
    knobs = restored.program.final_knobs(numbers_of(config))
    return Agent(
        config.env,
        restored.program,
        params,
        knobs,
        sorted(recording.embeddings) if recording else [],
    )
