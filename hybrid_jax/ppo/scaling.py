"""Running statistics that bring observations and rewards to the size that a network expects."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PyTree

from hybrid_jax.ppo.rollout import Feedback
from hybrid_jax.ppo.team import Team

FARTHEST = 10.0  # deviations from the mean, for a standardised feature


class Moments(struct.PyTreeNode):
    """The mean and variance of all the batches seen so far, which are of one size."""

    batches: Float[Array, ""]
    mean: Float[Array, "..."]
    variance: Float[Array, "..."]

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Moments":
        return cls(jnp.zeros(()), jnp.zeros(shape), jnp.ones(shape))

    def including(self, batch: Float[Array, "row ..."], team: Team) -> "Moments":
        """By the law of total variance, over the devices and then over old and new."""
        means, variances = team.gather(batch.mean(axis=0)), team.gather(batch.var(axis=0))
        share, shift = 1 / (self.batches + 1), means.mean(axis=0) - self.mean
        within = (1 - share) * self.variance + share * (variances.mean(axis=0) + means.var(axis=0))
        between = share * (1 - share) * shift**2
        return Moments(self.batches + 1, self.mean + share * shift, within + between)

    def standardised(self, values: Float[Array, "..."]) -> Float[Array, "..."]:
        scores = (values - self.mean) * jax.lax.rsqrt(self.variance + 1e-8)
        return jnp.clip(scores, -FARTHEST, FARTHEST)


def no_statistics(view: PyTree) -> PyTree:
    """Empty `Moments` for each array of a batch of observations."""
    return jax.tree.map(lambda leaf: Moments.empty(leaf.shape[1:]), view)


def including(statistics: PyTree, view: PyTree, team: Team) -> PyTree:
    return jax.tree.map(lambda leaf, moments: moments.including(leaf, team), view, statistics)


def standardised(statistics: PyTree, view: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf, moments: moments.standardised(leaf), view, statistics)


class RewardScale(struct.PyTreeNode):
    """Rewards are only ever divided by one number, so the best policy stays the same."""

    returns: Moments  # of the discounted sums of each episode's rewards so far
    largest: Float[Array, ""]  # reward, in size

    @classmethod
    def empty(cls) -> "RewardScale":
        return cls(Moments.empty(()), jnp.zeros(()))

    @property
    def unit(self) -> Float[Array, ""]:
        """The returns' deviation, but never so small that a rare reward becomes huge."""
        unit = jnp.maximum(jnp.sqrt(self.returns.variance), self.largest)
        return jnp.where(unit > 0, unit, 1)

    def including(
        self, running: Float[Array, "env"], feedback: Feedback, discount: Any, team: Team
    ) -> tuple["RewardScale", Float[Array, "env"]]:
        """After a (time, env) rollout: the new scale, and each environment's running sum."""

        def add(running: Array, step: Feedback) -> tuple[Array, Array]:
            total = discount * running + step.reward
            return jnp.where(step.terminated | step.truncated, 0, total), total

        running, totals = jax.lax.scan(add, running, feedback)
        largest = jnp.maximum(self.largest, team.gather(jnp.abs(feedback.reward).max()).max())
        return RewardScale(self.returns.including(totals.ravel(), team), largest), running
