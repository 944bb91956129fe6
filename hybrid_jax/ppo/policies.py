"""A batch of policies is either an array of logits or a distribution, such as distrax's.

A logit of −∞ masks its action. The numbers of one continuous action count as independent.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from hybrid_jax.ppo.gaussian import Gaussian
from hybrid_jax.ppo.noise import Noise

type Policy = Any

MASKED = -50.0  # a log-probability below this is a mask, as −1e9 often stands for −∞


def as_policy(output: Any) -> Policy:
    """A network's first output. A categorical distribution is read as its logits."""
    output = output.logits if hasattr(output, "num_categories") else output
    return output.astype(jnp.float32) if is_logits(output) else output


def is_logits(policy: Policy) -> bool:
    return not hasattr(policy, "log_prob")


def has_rows(policy: Policy) -> bool:
    """Whether it is plain arrays with a row for each environment. A user's may be anything."""
    return is_logits(policy) or isinstance(policy, Gaussian)


def _by_row(values: Float[Array, "batch ..."]) -> Float[Array, "batch"]:
    return values.reshape(len(values), -1).sum(axis=1)


def sample_logits(
    logits: Float[Array, "batch action"], uniform: Float[Array, "batch"]
) -> tuple[Int[Array, "batch"], Float[Array, "batch"]]:
    """Actions from softmax(logits), by inverting its distribution, and their log-probabilities."""
    by_action = jax.lax.optimization_barrier(logits.T)  # so that a core works on many rows at once
    shifted, order = by_action - by_action.max(axis=0), jnp.arange(len(by_action))[:, None]
    up_to = jnp.where(order <= order[:, None], jnp.exp(shifted), 0).sum(axis=1)
    action = (up_to[:-1] < uniform * up_to[-1]).sum(axis=0)
    return action, jnp.where(order == action, shifted, 0).sum(axis=0) - jnp.log(up_to[-1])


def sample(policy: Policy, noise: Noise) -> tuple[Array, Float[Array, "batch"]]:
    """An action for each row, and its log-probability."""
    if is_logits(policy):
        return sample_logits(policy, noise.uniform)
    if isinstance(policy, Gaussian):
        action = jax.vmap(Gaussian.sample)(policy, noise.action_key)
    else:
        action = policy.sample(seed=noise.action_key[0])
    return action, log_prob(policy, action)


def likeliest(policy: Policy) -> Array:
    """The greedy action for each row."""
    return policy.argmax(axis=-1) if is_logits(policy) else policy.mode()


def log_prob(policy: Policy, action: Array) -> Float[Array, "batch"]:
    if not is_logits(policy):
        return _by_row(policy.log_prob(action))
    chosen = action[:, None] == jnp.arange(policy.shape[-1])
    return jnp.where(chosen, jax.nn.log_softmax(policy), 0).sum(axis=-1)


def entropy(policy: Policy, estimate: Float[Array, "batch"]) -> Float[Array, "batch"]:
    """The entropy of each row, or `estimate` for a distribution that has no formula for it."""
    if is_logits(policy):
        log_probs = jax.nn.log_softmax(policy)
        return -(jnp.exp(log_probs) * jnp.maximum(log_probs, MASKED)).sum(axis=-1)
    try:
        return _by_row(policy.entropy())
    except NotImplementedError:
        return estimate


def shortfall(policy: Policy, least_chance: Float[Array, ""]) -> Float[Array, "batch"] | float:
    """The mean over actions of max(0, log least_chance − log π(a)).

    As π(a) nears 0, so do the gradients of the return and of the entropy. Nothing would then hold
    the logits in place while the critic moves the layers under them, and no action would be tried
    that could undo the drift. The gradient of this term does not vanish.
    """
    if not is_logits(policy):
        return 0.0
    log_probs = jax.nn.log_softmax(policy)
    below = (log_probs < jnp.log(least_chance)) & (log_probs > MASKED)
    return jnp.where(below, jnp.log(least_chance) - log_probs, 0).mean(axis=-1)
