"""Tasks as users write them, for several test modules."""

import jax
import jax.numpy as jnp
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Goal
from minigrid.minigrid_env import MiniGridEnv

import hybrid_envs


class Room(MiniGridEnv):
    """A walled room with a goal. Subclasses add to it in `furnish`."""

    def __init__(self, size=6, max_steps=60, **options):
        super().__init__(MissionSpace(lambda: "win"), size, max_steps=max_steps, **options)

    def _gen_grid(self, width, height):
        self.grid = Grid(width, height)
        self.grid.wall_rect(0, 0, width, height)
        self.furnish()
        self.place_agent()

    def furnish(self):
        self.place_obj(Goal())


class Corridor(hybrid_envs.Task):
    """Ten places in a row. The last one wins."""

    action_space, max_steps = hybrid_envs.Discrete(2), 50

    def reset(self, key):
        return {"place": jnp.int32(0), "time": jnp.int32(0)}

    def step(self, state, action, key):
        place, time = jnp.maximum(state["place"] + 2 * action - 1, 0), state["time"] + 1
        won = place == 9
        outcome = hybrid_envs.Outcome(1.0 * won, won, time >= self.max_steps, won)
        return {"place": place, "time": time}, outcome

    def observe(self, state):
        return jax.nn.one_hot(state["place"], 10)

    def rewind(self, state):
        return state | {"time": jnp.int32(-1)}


class Cue(hybrid_envs.Task):
    """Shows one of two sides on the first step only. Choosing that side on the last step wins."""

    action_space, max_steps = hybrid_envs.Discrete(2), 6

    def reset(self, key):
        return {"side": jax.random.randint(key, (), 0, 2), "time": jnp.int32(0)}

    def step(self, state, action, key):
        ends = state["time"] + 1 == self.max_steps
        won = ends & (action == state["side"])
        return state | {"time": state["time"] + 1}, hybrid_envs.Outcome(1.0 * won, ends, ends, won)

    def observe(self, state):
        cue = (state["time"] == 0) * (2 * state["side"] - 1)
        return {"cue": cue, "clock": (state["time"] / self.max_steps, state["time"] == 5)}
