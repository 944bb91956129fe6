"""A BabyAI level as a task: MiniGrid's rules and the verifier, on a pool of episodes."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray, UInt32

from hybrid_envs.babyai.full_view import MissionView
from hybrid_envs.babyai.verifier import MissionWorld, verify
from hybrid_envs.fusion import once
from hybrid_envs.minigrid import rules
from hybrid_envs.minigrid.full_view import FULL
from hybrid_envs.minigrid.task import GridTask, reward_for_a_win
from hybrid_envs.minigrid.view import positions_in_view
from hybrid_envs.task import Outcome, Task


class MissionTask(GridTask):
    """A state is a `MissionWorld`. It has its own time limit, and `time_limit` is the longest."""

    floors: UInt32[Array, "layout row"]  # a bit for each cell that is neither wall nor door
    room_size: int = struct.field(pytree_node=False)  # in cells across, with both walls

    with_time_limit = Task.with_time_limit  # type: ignore[assignment]

    def step(self, state: Any, action: Array, key: PRNGKeyArray) -> tuple[Any, Outcome]:
        moved: Any = rules.act(self.layouts, state, action)
        after, won, lost = verify(self.layouts, state, action, moved)
        limit = state.mission.time_limit
        reward = won * reward_for_a_win(after.time, limit)
        return after, Outcome(reward, won | lost, after.time >= limit, won)

    def observe(self, state: MissionWorld) -> Any:
        return self.observe_seeking(state, jnp.int32(0))

    def observe_seeking(self, state: MissionWorld, sought: Int[Array, ""]) -> Any:
        """`sought` is a position, as many things may look alike."""
        view = self.view(state)
        if self.observation == FULL:
            return once(MissionView.of(view, state.direction, state.mission.words))
        is_marked = positions_in_view(self.layouts, state) == sought
        return once(self.encoding.pack_marking(view.ravel(), is_marked))

    def scene_of(self, state: MissionWorld) -> Int[Array, "..."]:
        mission = [leaf.ravel() for leaf in jax.tree.leaves(state.mission)]
        return jnp.concatenate([super().scene_of(state), *mission])
