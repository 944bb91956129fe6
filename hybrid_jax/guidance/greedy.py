"""A scripted policy that walks down the captions' distances. It makes data, and learns nothing."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from hybrid_envs.captions import DONE, NEAREST, UNREADY
from hybrid_envs.spaces import Discrete
from hybrid_jax.guidance import oracles, shaping
from hybrid_jax.guidance.guide import FAR_SCORE, NEAR_SCORE
from hybrid_jax.guidance.guided import Augmented, Guided, ShapingSettings

MYOPIC = ShapingSettings(gamma=0.99, horizon=0.0, scale=1.0, period=1, budget=0)


def scripted(guided: Guided) -> Guided:
    """The same plans, with true done flags and scores that are linear in distance."""
    assert guided.guide is not None
    columns = jnp.arange(guided.guide.scores.shape[1])
    linear = NEAR_SCORE - (NEAR_SCORE - FAR_SCORE) * (columns - NEAREST) / guided.guide.span
    scores = jnp.broadcast_to(linear.at[DONE].set(1).at[UNREADY].set(0), guided.guide.scores.shape)
    guide = guided.guide.replace(scores=scores)
    return guided.replace(guide=guide, oracle=oracles.Events(), form=shaping.FORMS["invariant"])


def greedy(
    guided: Guided, state: Augmented, noise: Float[Array, ""] | float, key: PRNGKeyArray
) -> Int[Array, ""]:
    """The action with the most shaped reward, or with probability `noise` a random one."""
    space = guided.task.action_space
    assert isinstance(space, Discrete)
    step_each = jax.vmap(guided.step, (None, 0, None, None))
    _, steps = step_each(state, jnp.arange(space.count), key, MYOPIC)
    rewards = guided.shaped(steps.outcome.reward, steps.change, MYOPIC)
    draws = jax.random.uniform(key, (space.count + 1,))
    return jnp.argmax(jnp.where(draws[0] < noise, 0, rewards) + 1e-5 * draws[1:])
