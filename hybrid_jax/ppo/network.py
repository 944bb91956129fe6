"""The default actors and critics, and what any network is given."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PyTree


class Inputs(struct.PyTreeNode):
    """A network's input. Without a guide, `subgoal` and `potential` have width 0."""

    view: PyTree  # the task's observation as floats; for a grid, (*batch, plane, column, row)
    subgoal: Float[Array, "*batch dimension"]
    potential: Float[Array, "*batch 1"]  # Φ / c. It reads hidden state, so it is for the critic

    def flat(self) -> Float[Array, "*batch feature"]:
        """All that a policy may see, as one vector."""
        batch = self.subgoal.shape[:-1]
        parts = [
            leaf.reshape(*batch, math.prod(leaf.shape[len(batch) :]))
            for leaf in jax.tree.leaves(self.view)
        ]
        return jnp.concatenate([*parts, self.subgoal], axis=-1)


def _dense(width: int, variance: float) -> nn.Dense:
    init = jax.nn.initializers.variance_scaling(variance, "fan_in", "uniform")
    return nn.Dense(width, kernel_init=init)


class ActorCritic(nn.Module):
    """Tanh layers that give logits and a value.

    Any module from `Inputs` to (logits or a distribution, value) can take its place.
    """

    actions: int
    hidden: tuple[int, ...] = (64, 64)
    shared: bool = False  # one trunk under both heads

    @nn.compact
    def __call__(
        self, inputs: Inputs
    ) -> tuple[Float[Array, "*batch action"], Float[Array, "*batch"]]:
        def trunk(features: Array) -> Array:
            for width in self.hidden:
                features = jnp.tanh(_dense(width, 2)(features))
            return features

        features = inputs.flat()
        if self.shared:
            heads = _dense(self.actions + 1, 1e-4)(trunk(features))
            logits, value = heads[..., :-1], heads[..., -1]
        else:
            logits = _dense(self.actions, 1e-4)(trunk(features))
            value = _dense(1, 0.01)(trunk(features))[..., 0]
        weights = self.param("potential", nn.initializers.zeros, inputs.potential.shape[-1:])
        return logits, value + (weights * inputs.potential).sum(axis=-1)


class GaussianActorCritic(nn.Module):
    """The same layers for continuous actions. The deviations do not depend on the inputs."""

    shape: tuple[int, ...]  # of an action
    centre: tuple[float, ...]  # of the range of each of its numbers
    radius: tuple[float, ...]
    hidden: tuple[int, ...] = (64, 64)
    shared: bool = False

    @nn.compact
    def __call__(self, inputs: Inputs) -> tuple[Any, Float[Array, "*batch"]]:
        import distrax  # slow to import, and discrete actions do without it

        outputs, value = ActorCritic(len(self.centre), self.hidden, self.shared)(inputs)
        log_deviation = self.param("log_deviation", nn.initializers.zeros, self.shape)
        centre, radius = (np.reshape(x, self.shape) for x in (self.centre, self.radius))
        mean = centre + radius * outputs.reshape(*value.shape, *self.shape)
        return distrax.Normal(mean, radius * jnp.exp(log_deviation)), value
