"""A small task with known rules, which its facts do not give away."""

import jax
import jax.numpy as jnp

import hybrid_envs

SPOTS = {"forest": 0, "well": 3, "bench": 5, "quarry": 8}
DEEDS = ("chop wood", "draw water", "make pick", "dig gold")  # one at each spot
TRUE_RULES = {
    "chop wood": {"near": ["forest"], "gives": ["wood"]},
    "dig gold": {"needs": {"pick": 1}, "near": ["quarry"]},
    "draw water": {"near": ["well"], "gives": ["water"]},
    "make pick": {"needs": {"wood": 2}, "near": ["bench"], "gives": ["pick"]},
}


class Mine(hybrid_envs.Task):
    """Nine places in a row, and the actions left, right and work. Gold wins."""

    action_space, max_steps = hybrid_envs.Discrete(3), 60

    def reset(self, key):
        place, zero = jax.random.randint(key, (), 0, 9), jnp.int32(0)
        return {"place": place, "time": zero, "bag": jnp.zeros(3, int), "done": jnp.zeros(4, bool)}

    def step(self, state, action, key):
        wood, _, pick = state["bag"]
        can = jnp.array([True, True, wood >= 2, pick > 0])
        does = (action == 2) & (state["place"] == jnp.array(list(SPOTS.values()))) & can
        bag = jnp.minimum(state["bag"].at[0].add(-2 * does[2]) + does[:3], jnp.array([3, 1, 1]))
        place = jnp.clip(state["place"] + (action == 1) - (action == 0), 0, 8)
        time, won = state["time"] + 1, does[3]
        after = {"place": place, "time": time, "bag": bag, "done": state["done"] | does}
        return after, hybrid_envs.Outcome(1.0 * won, won, time >= self.max_steps, won)

    def observe(self, state):
        return jnp.append(jax.nn.one_hot(state["place"], 9), state["bag"])

    def rewind(self, state):
        return state | {"time": jnp.int32(-1)}


FACTS = hybrid_envs.Facts(
    goal="dig gold",
    manual="Dig for gold with a pick.",
    milestones=lambda state: dict(zip(DEEDS, state["done"], strict=True)),
    holdings=lambda state: dict(zip(("wood", "water", "pick"), state["bag"], strict=True)),
    distances=lambda state: {name: abs(state["place"] - at) for name, at in SPOTS.items()},
)
NAMES = FACTS.names(Mine())
