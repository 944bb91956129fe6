"""A new gymnax task, learned from its names and a manual: python gymnax_facts.py [ollama:MODEL]"""

import sys

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

import hybrid_jax
from hybrid_envs import Facts

# Each action: where it is done, what it uses up, and what it gives.
RULES = {
    "cut wheat": ("field", [], "wheat"),
    "draw water": ("well", [], "water"),
    "milk the goat": ("barn", [], "milk"),
    "grind flour": ("mill", ["wheat"], "flour"),
    "knead dough": ("kitchen", ["flour", "water"], "dough"),
    "bake bread": ("oven", ["dough"], "bread"),
}
MANUAL = """You cut wheat in the field. You draw water at the well. You milk the goat in the barn,
which gives milk. To grind flour at the mill, you need wheat. To knead dough in the kitchen, you
need flour and water. To bake bread at the oven, you need dough."""
PLACES, _, ITEMS = zip(*RULES.values(), strict=True)
SIZE, MOVES = 15, jnp.array([[0, 1], [1, 0], [0, -1], [-1, 0], [0, 0]])  # the last one works


@struct.dataclass
class State(environment.EnvState):
    offsets: jax.Array  # from the agent to each place
    bag: jax.Array  # whether it holds each item
    made: jax.Array  # whether each action has been done


class Bakery(environment.Environment):
    default_params = environment.EnvParams(max_steps_in_episode=120)

    def reset_env(self, key, params):
        cells = jax.random.choice(key, SIZE**2, (len(RULES) + 1,), replace=False)
        spots, nothing = jnp.stack(jnp.divmod(cells, SIZE), 1), jnp.zeros(len(RULES), bool)
        state = State(0, spots[1:] - spots[0], nothing, nothing)
        return self.get_obs(state), state

    def step_env(self, key, state, action, params):
        uses = jnp.array([[item in used for item in ITEMS] for _, used, _ in RULES.values()])
        does = (action == 4) & (state.offsets == 0).all(1) & (uses <= state.bag).all(1)
        bag = state.bag & ~(does @ uses) | does
        state = State(state.time + 1, state.offsets - MOVES[action], bag, state.made | does)
        won = state.made[-1]
        return self.get_obs(state), state, 1.0 * won, won, {"success": won}

    def get_obs(self, state, params=None, key=None):
        return jnp.concatenate([jnp.sign(state.offsets).ravel(), state.bag]).astype(float)

    def action_space(self, params=None):
        return spaces.Discrete(len(MOVES))

    def observation_space(self, params):
        return spaces.Box(-1, 1, (3 * len(RULES),))


facts = Facts(
    goal="bake bread",
    manual=MANUAL,
    milestones=lambda state: dict(zip(RULES, state.made, strict=True)),
    holdings=lambda state: dict(zip(ITEMS, state.bag, strict=True)),
    distances=lambda state: dict(zip(PLACES, abs(state.offsets).sum(1), strict=True)),
)

if __name__ == "__main__":
    llm = sys.argv[1] if sys.argv[1:] else None  # without one, it learns from experience alone
    summary = hybrid_jax.train(env=Bakery(), captioner=facts, llm=llm, steps=600_000).summary
    print(f"success: {summary['success'][0]:.0%}", *summary["final_plans"][0], sep="\n")
