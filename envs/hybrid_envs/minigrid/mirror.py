"""Following an episode of a Farama environment as states of a grid task."""

from typing import Any

import jax
import numpy as np

from hybrid_envs.errors import TaskError
from hybrid_envs.minigrid import farama
from hybrid_envs.minigrid.scenes import build, with_missions
from hybrid_envs.minigrid.task import GridTask
from hybrid_envs.minigrid.world import GONE, World

THINGS, LANDMARKS = 40, 12  # above any built-in task's, so its episodes share a compiled program


class Following:
    """The episode that an unwrapped environment is in. A subclass reads its states."""

    def __init__(self, env: Any) -> None:
        if env.agent_pos is None:
            raise TaskError("call env.reset() before agent.reset(env)")
        self._env, self._grid, self._things = env, env.grid, farama.things_of(env)

    def time(self, env: Any) -> int:
        if env.unwrapped is not self._env:
            raise TaskError(
                "this is not the environment that agent.reset was given; an agent follows one "
                "episode at a time, so use copy.copy(agent) for each environment"
            )
        if self._env.grid is not self._grid:
            raise TaskError("the environment has been reset; call agent.reset(env) after that")
        return self._env.step_count

    def picture(self, width: int) -> np.ndarray:
        return self._env.get_frame(tile_size=max(width // self._env.width, 1))


class FaramaMirror(Following):
    """`task` has the episode's layout alone."""

    def __init__(self, task: GridTask, env: Any) -> None:
        super().__init__(env)
        scene = farama.read(env, task.family, self._things)
        layouts, worlds = build([scene], farama.size_of(env), THINGS, LANDMARKS)
        if task.layouts.missions is not None:
            layouts, _ = with_missions(layouts, worlds, [scene.mission])
        self.task = task.replace(layouts=jax.device_put(layouts), starts=None)

    def read(self) -> World:
        scene = farama.read(self._env, self.task.family, self._things)
        spare = max(THINGS - len(scene.what), 0)
        what, where = scene.what + [0] * spare, scene.where + [GONE] * spare
        fields = 0, scene.position, scene.direction, scene.time, what, where
        arrays: list[Any] = [np.array(field, np.int32) for field in fields]
        return World(*arrays)
