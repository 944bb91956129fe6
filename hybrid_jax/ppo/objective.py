"""GAE and PPO's loss."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

DIAGNOSTICS = ("policy_loss", "value_loss", "policy_entropy", "approx_kl", "clip_fraction")


class Hyper(struct.PyTreeNode):
    """The numbers of one update. They are traced, so a sweep is a `vmap`."""

    discount: Float[Array, ""]
    gae_lambda: Float[Array, ""]
    learning_rate: Float[Array, ""]
    clip: Float[Array, ""]
    entropy: Float[Array, ""]
    value_weight: Float[Array, ""]
    max_grad_norm: Float[Array, ""]
    reward_unit: Float[Array, ""] | float = 1.0  # rewards are divided by it, to keep values near 1
    prior: Float[Array, ""] | float = (
        0.0  # the value is the network's plus this times the potential
    )


class Sample(struct.PyTreeNode):
    observation: Any
    action: Int[Array, "batch"]
    log_prob: Float[Array, "batch"]
    advantage: Float[Array, "batch"]
    target: Float[Array, "batch"]


def gae(
    reward: Float[Array, "time ..."],
    value: Float[Array, "time ..."],
    next_value: Float[Array, "time ..."],
    terminated: Bool[Array, "time ..."],
    truncated: Bool[Array, "time ..."],
    discount: Float[Array, ""],
    gae_lambda: Float[Array, ""],
) -> Float[Array, "time ..."]:
    """A_t = δ_t + γλ A_{t+1}, with δ_t = r_t + γ V(s') − V(s).

    `next_value` is of the state that the step really reached. A time-out bootstraps from it, an
    ending does not, and both cut the trace.
    """
    chex.assert_equal_shape([reward, value, next_value, terminated, truncated])
    delta = reward + discount * next_value * ~terminated - value
    decay = discount * gae_lambda * ~(terminated | truncated)

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        return (step[0] + step[1] * later,) * 2

    return jax.lax.scan(back, jnp.zeros_like(delta[0]), (delta, decay), reverse=True)[1]


def log_prob(logits: Float[Array, "... action"], action: Int[Array, "..."]) -> Float[Array, "..."]:
    chosen = action[..., None] == jnp.arange(logits.shape[-1])
    return jnp.where(chosen, jax.nn.log_softmax(logits), 0).sum(axis=-1)


def ppo_loss(
    logits: Float[Array, "batch action"], value: Float[Array, "batch"], sample: Sample, hyper: Hyper
) -> tuple[Float[Array, ""], Float[Array, "diagnostic"]]:
    """The clipped surrogate, plus the value error, minus the entropy; and `DIAGNOSTICS`."""
    chex.assert_equal_shape([value, sample.target])
    log_ratio = log_prob(logits, sample.action) - sample.log_prob
    ratio = jnp.exp(log_ratio)
    clipped = jnp.clip(ratio, 1 - hyper.clip, 1 + hyper.clip)
    log_probs = jax.nn.log_softmax(logits)
    policy_loss = -jnp.minimum(ratio * sample.advantage, clipped * sample.advantage)
    value_loss = 0.5 * jnp.square(value - sample.target)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(axis=-1)
    loss = policy_loss + hyper.value_weight * value_loss - hyper.entropy * entropy
    diagnostics = [policy_loss, value_loss, entropy, ratio - 1 - log_ratio, ratio != clipped]
    return loss.mean(), jnp.stack(diagnostics).mean(axis=1)
