"""The default actor and critic, and what any network is given."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float


class Inputs(struct.PyTreeNode):
    """A network's input. Without a guide, `subgoal` and `potential` have width 0."""

    view: Float[Array, "*batch plane height width"]
    subgoal: Float[Array, "*batch dimension"]
    potential: Float[Array, "*batch 1"]  # Φ / c. It reads hidden state, so it is for the critic

    def flat(self) -> Float[Array, "*batch feature"]:
        """All that a policy may see, as one vector."""
        view = self.view.reshape(*self.view.shape[:-3], -1)
        return jnp.concatenate([view, self.subgoal], axis=-1)


def _dense(width: int, variance: float) -> nn.Dense:
    init = jax.nn.initializers.variance_scaling(variance, "fan_in", "uniform")
    return nn.Dense(width, kernel_init=init)


class ActorCritic(nn.Module):
    """Tanh layers. Any module from `Inputs` to (logits, value) can take its place."""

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
