"""A task as the training loop sees it: a pool of first states and a pure step."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8

from hybrid_envs.minigrid import cells, rules
from hybrid_envs.minigrid.families import Family, family_of, is_navix
from hybrid_envs.minigrid.farama import draw_scenes, make_farama
from hybrid_envs.minigrid.scenes import build
from hybrid_envs.minigrid.view import view
from hybrid_envs.minigrid.world import Layouts, World

EVALUATION_SEED = 1_000_000_000  # training resets with seeds 0, 1, ...; evaluation from here on


class Outcome(NamedTuple):
    reward: Float[Array, ""]
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]  # the time limit is reached, whether or not the step terminated

    @property
    def won(self) -> Bool[Array, ""]:
        return self.terminated & (self.reward > 0)


class Task(struct.PyTreeNode):
    """One of MiniGrid's tasks. Its state is a `World`."""

    layouts: Layouts
    starts: Any  # a batch of first states: training's, then evaluation's
    family: Family = struct.field(pytree_node=False)
    max_steps: int = struct.field(pytree_node=False)
    see_through: bool = struct.field(pytree_node=False)
    kinds: tuple[int, ...] = struct.field(pytree_node=False)  # all that a view can show but floor

    @property
    def actions(self) -> int:
        return rules.ACTIONS

    def start(self, index: Int[Array, ""] | int) -> Any:
        return jax.tree.map(lambda leaf: jnp.asarray(leaf)[index], self.starts)

    def step(self, state: Any, action: Int[Array, ""], key: PRNGKeyArray) -> tuple[Any, Outcome]:
        """One step, with no reset at the end of an episode. MiniGrid's rules use no key."""
        after = rules.act(self.layouts, state, action)
        won, lost = self.family.ending(self.layouts, state, action, after)
        reward = won * (1 - 0.9 * after.time / self.max_steps)
        return after, Outcome(reward, won | lost, after.time >= self.max_steps)

    def world(self, state: Any) -> World:
        return state

    def own_state(self, state: Any) -> Any:
        """The state as the task's author knows it."""
        return state

    def view(self, state: Any) -> UInt8[Array, "7 7"]:
        return view(self.layouts, self.world(state), self.see_through)


def kinds_in(layouts: Layouts, starts: World, see_through: bool) -> tuple[int, ...]:
    kinds = {*np.unique(layouts.terrain >> 3).tolist(), *np.unique(starts.what >> 3).tolist()}
    if kinds & {*cells.DOORS}:
        kinds |= {cells.OPEN, cells.CLOSED}
    kinds -= {cells.UNSEEN, cells.EMPTY}
    return tuple(sorted(kinds if see_through else kinds | {cells.UNSEEN}))


def load_task(env: Any, layouts: int, held_out: int = 0) -> Task:
    """The task of an id or a `navix.Environment`, with `layouts + held_out` first states."""
    seeds = [*range(layouts), *range(EVALUATION_SEED, EVALUATION_SEED + held_out)]
    env = getattr(env, "env_id", env)
    if is_navix(env):
        from hybrid_envs.adapters.navix_task import load_navix_task  # importing navix takes seconds

        return load_navix_task(env, seeds)
    family, farama = family_of(env), make_farama(env)
    scenes, drawn = draw_scenes(farama, family, seeds)
    plans, distinct = build(scenes)
    starts = jax.tree.map(lambda leaf: leaf[drawn], distinct)
    kinds = kinds_in(plans, starts, farama.see_through_walls)
    task = Task(plans, starts, family, farama.max_steps, farama.see_through_walls, kinds)
    return jax.device_put(task)
