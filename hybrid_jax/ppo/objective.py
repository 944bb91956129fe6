"""GAE and PPO's loss."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from hybrid_jax.ppo import policies
from hybrid_jax.ppo.policies import Policy

DIAGNOSTICS = ("policy_loss", "value_loss", "policy_entropy", "approx_kl", "clip_fraction")
SHORTFALL_WEIGHT = 0.1


class Hyperparameters(struct.PyTreeNode):
    """The continuous settings of one update. They are traced, so a sweep is a `vmap`."""

    discount: Float[Array, ""]
    gae_lambda: Float[Array, ""]
    learning_rate: Float[Array, ""]
    clip: Float[Array, ""]
    entropy: Float[Array, ""]
    value_weight: Float[Array, ""]
    max_grad_norm: Float[Array, ""]
    least_chance: Any = 0.0  # a discrete action that is less likely than this is pushed back up
    reward_unit: Any = 1.0  # rewards are divided by it, to keep values near 1
    reward_gain: Any = 1.0  # and then multiplied by this
    prior: Any = 0.0  # a state's value is the network's, plus this reward times its potential


class Samples(struct.PyTreeNode):
    """What the loss needs of a batch of steps."""

    observation: Any
    action: Array
    log_prob: Float[Array, "batch"]  # under the policy that acted
    advantage: Float[Array, "batch"]
    target: Float[Array, "batch"]  # of the value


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


def ppo_loss(
    policy: Policy, value: Float[Array, "batch"], samples: Samples, hyper: Hyperparameters
) -> tuple[Float[Array, ""], Float[Array, "diagnostic"]]:
    """The clipped surrogate plus the value error, with terms that keep the policy exploring.

    Also gives the values of `DIAGNOSTICS`.
    """
    chex.assert_equal_shape([value, samples.target])
    log_prob = policies.log_prob(policy, samples.action)
    log_ratio = log_prob - samples.log_prob
    ratio = jnp.exp(log_ratio)
    clipped = jnp.clip(ratio, 1 - hyper.clip, 1 + hyper.clip)
    policy_loss = -jnp.minimum(ratio * samples.advantage, clipped * samples.advantage)
    value_loss = 0.5 * jnp.square(value - samples.target)
    entropy = policies.entropy(policy, estimate=-ratio * log_prob)
    loss = policy_loss + hyper.value_weight * value_loss - hyper.entropy * entropy
    loss += SHORTFALL_WEIGHT * policies.shortfall(policy, hyper.least_chance)
    diagnostics = [policy_loss, value_loss, entropy, ratio - 1 - log_ratio, ratio != clipped]
    return loss.mean(), jnp.stack(diagnostics).mean(axis=1)
