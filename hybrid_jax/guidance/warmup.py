"""How much the guide counts as a run goes on: the horizon warm-up, and giving its scores up."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

type Scalar = Float[Array, ""]

GAIN = 0.02  # the least rise in progress that counts
EPISODES = 128  # about how many recent ones the share won is taken over
FIRST_RISE, FULL_RISE = 0.3, 0.8  # the shares won at which h may begin to rise, and may reach 1


def horizon(start: Scalar, elapsed: Scalar) -> Scalar:
    """h, rising from `start` to 1 as `elapsed`, the share of the warm-up, goes from 0 to 1."""
    return 1 - (1 - start) * (1 - jnp.minimum(elapsed, 1))


def standing_cost(gamma: Scalar, horizon: Scalar) -> Scalar:
    """Standing still for ever under invariant shaping is worth −Φ (1 − γ) / (1 − hγ)."""
    return (1 - gamma) / (1 - horizon * gamma)


class Record(struct.PyTreeNode):
    """How often the task's own reward has come of late. It paces the warm-up."""

    share: Scalar  # of recent episodes that were won

    def after(self, wins: Scalar, episodes: Scalar) -> "Record":
        return Record((self.share * EPISODES + wins) / (EPISODES + episodes))

    @property
    def earned(self) -> Scalar:
        """The share of the warm-up that h may have behind it."""
        return jnp.clip((self.share - FIRST_RISE) / (FULL_RISE - FIRST_RISE), 0, 1)


class Trust(struct.PyTreeNode):
    """Whether the scores still lead anywhere.

    Once they do not, they fade out and c falls to 1 at most. That leaves the plan's stage, which
    rises only when the oracle says that a subgoal is done.
    """

    progress: Scalar  # smoothed
    best: Scalar
    idle: Scalar  # time since the last gain, in units of the patience; above 1, it never resets

    @property
    def weight(self) -> Scalar:
        """1 until the patience runs out, then down to 0 in half as long again."""
        return jnp.clip(3 - 2 * self.idle, 0, 1)

    def after(self, progress: Scalar, solved: Bool[Array, ""], time: Scalar) -> "Trust":
        """After `time` more of the patience. A solved task has no gain left to wait for."""
        smoothed = self.progress + jnp.minimum(4 * time, 1) * (progress - self.progress)
        gained = (smoothed > self.best + GAIN) & (self.idle <= 1)
        idle = jnp.where(gained | (solved & (self.idle <= 1)), 0, self.idle + time)
        return Trust(smoothed, jnp.where(gained, smoothed, self.best), idle)
