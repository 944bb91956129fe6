"""A new task from definition to trained agent: carry the key to the goal."""

import jax
import jax.numpy as jnp
import navix
from navix.entities import Goal, Key, Player
from navix.rendering.cache import RenderingCache
from navix.states import State

import hybrid_jax
from hybrid_envs import Caption, Checklist


class Delivery(navix.Environment):
    def _reset(self, key, cache=None):
        grid = navix.grid.room(self.height, self.width)
        spots = 1 + jnp.stack(jnp.divmod(jax.random.permutation(key, 25)[:3], 5), axis=1)
        entities = {
            "player": Player.create(spots[0], jnp.int32(0), jnp.int32(-1))[None],
            "key": Key.create(spots[1], jnp.uint8(4), jnp.int32(1))[None],
            "goal": Goal.create(spots[2], jnp.float32(1))[None],
        }
        state = State(key, grid, cache or RenderingCache.init(grid), entities)
        zero = jnp.int32(0)
        return navix.Timestep(zero, self.observation_fn(state), zero, jnp.float32(0), zero, state)


def distance(state, name):
    return jnp.abs(state.get_player().position - state.entities[name].position[0]).sum()


def has_key(state):
    return state.get_player().pocket == 1


def delivered(before, action, after):
    return has_key(after) & (distance(after, "goal") == 0)


env = Delivery.create(
    7, 7, 60, reward_fn=lambda *step: 1.0 * delivered(*step), termination_fn=delivered
)
subgoals = {
    "pick up the yellow key": lambda s: Caption(has_key(s), distance(s, "key") - 1),
    "go to the green goal": lambda s: Caption(delivered(s, 0, s), distance(s, "goal"), has_key(s)),
}
captioner = Checklist("carry the key to the goal", subgoals, span=8)
result = hybrid_jax.train(env=env, captioner=captioner, steps=100_000)
print(f"success: {result.summary['success'][0]:.2f}")
