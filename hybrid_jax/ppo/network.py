"""The default actors and critics, and what any network is given."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PyTree

from hybrid_jax.ppo.gaussian import Gaussian
from hybrid_jax.ppo.memory import Blend, Memory

SLOWEST = 4.0  # at first, the units of a memory keep from half to all but e^−4 of it a step


class Inputs(struct.PyTreeNode):
    """A network's input. Without a guide, `subgoal` and `potential` have width 0."""

    view: PyTree  # the task's observation as floats; for a grid, (*batch, plane, column, row)
    subgoal: Float[Array, "*batch dimension"]  # of width 0 for a policy that stands alone
    potential: Float[Array, "*batch 1"]  # Φ / c. It reads hidden state, so it is for the critic
    hints: Any = None  # for the critic of a policy that stands alone; zeros once the guide is gone
    # For a network with memory: whether an episode begins here, and if not, the action before.
    first: Any = None
    last_action: Float[Array, "*batch action"] | None = None  # one-hot, if it is discrete

    def flat(self) -> Float[Array, "*batch feature"]:
        """All that a policy may see, as one vector."""
        batch = self.subgoal.shape[:-1]
        parts = [
            leaf.reshape(*batch, math.prod(leaf.shape[len(batch) :]))
            for leaf in jax.tree.leaves((self.view, self.last_action))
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
    memory: int = 0  # the width of what is remembered, after a trunk's first layer

    @nn.compact
    def __call__(
        self, inputs: Inputs
    ) -> tuple[Float[Array, "*batch action"], Float[Array, "*batch"]]:
        def trunk(features: Array) -> Array:
            for depth, width in enumerate(self.hidden):
                features = jnp.tanh(_dense(width, 2)(features))
                if self.memory and depth == 0:
                    features = jnp.concatenate([features, remembered(features)], axis=-1)
            return features

        def remembered(features: Array) -> Array:
            new, share = jnp.split(_dense(2 * self.memory, 2)(features), 2, axis=-1)
            share = nn.sigmoid(share - np.linspace(0, SLOWEST, self.memory, dtype=np.float32))
            return Memory(Blend())(jnp.concatenate([jnp.tanh(new), share], axis=-1), inputs.first)

        features = inputs.flat()
        if inputs.hints is not None:  # the value has a last layer of its own, which reads them
            top = trunk(features)
            logits = _dense(self.actions, 1e-4)(top)
            told = [top if self.shared else trunk(features), inputs.potential, inputs.hints]
            own = jnp.tanh(_dense(self.hidden[-1], 2)(jnp.concatenate(told, axis=-1)))
            value = _dense(1, 0.01)(own)[..., 0]
        elif self.shared:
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
    memory: int = 0

    @nn.compact
    def __call__(self, inputs: Inputs) -> tuple[Gaussian, Float[Array, "*batch"]]:
        layers = ActorCritic(len(self.centre), self.hidden, self.shared, self.memory)
        outputs, value = layers(inputs)
        log_deviation = self.param("log_deviation", nn.initializers.zeros, self.shape)
        centre, radius = (np.reshape(x, self.shape) for x in (self.centre, self.radius))
        mean = centre + radius * outputs.reshape(*value.shape, *self.shape)
        return Gaussian(mean, jnp.broadcast_to(np.log(radius) + log_deviation, mean.shape)), value
