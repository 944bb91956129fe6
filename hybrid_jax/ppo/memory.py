"""A layer that remembers the episode so far. Any network may hold one, or several."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

CARRY = "carry"  # the collection of variables in which a network keeps what it remembers


class Memory(nn.Module):
    """Runs a recurrent cell, whose carry starts afresh on each episode's first step.

    A batch is one step of each environment, or in the loss several steps of each, one time after
    another. The layers around this one need not know which.

    Example:
        features = Memory(nn.GRUCell(64))(features, inputs.first)
    """

    cell: nn.RNNCellBase

    @nn.compact
    def __call__(self, features: Float[Array, "batch ..."], first: Bool[Array, "batch"]) -> Array:
        def fresh(envs: int) -> Any:
            return self.cell.initialize_carry(jax.random.key(0), (envs, *features.shape[1:]))

        carry = self.variable(CARRY, "cell", fresh, len(features))
        envs = len(jax.tree.leaves(carry.value)[0])

        def step(cell: nn.RNNCellBase, carry: Any, now: tuple[Array, Array]) -> tuple[Any, Array]:
            features, first = now

            def begun(new: Array, old: Array) -> Array:
                return jnp.where(first.reshape(envs, *[1] * (old.ndim - 1)), new, old)

            return cell(jax.tree.map(begun, fresh(envs), carry), features)

        if len(features) == envs:
            carry.value, outputs = step(self.cell, carry.value, (features, first))
            return outputs
        by_time = features.reshape(-1, envs, *features.shape[1:]), first.reshape(-1, envs)
        over_time = nn.scan(step, variable_broadcast="params", split_rngs={"params": False})
        carry.value, outputs = over_time(self.cell, carry.value, by_time)
        return jax.lax.collapse(outputs, 0, 2)


class Blend(nn.RNNCellBase):
    """h' = h + z (x − h), for inputs that are (x, z) side by side.

    It has no weights, so no matrix product has to wait for the step before.
    """

    num_feature_axes = 1

    def __call__(self, carry: Array, inputs: Array) -> tuple[Array, Array]:
        new, share = jnp.split(inputs, 2, axis=-1)
        carry = carry + share * (new - carry)
        return carry, carry

    @nn.nowrap
    def initialize_carry(self, rng: Any, input_shape: tuple[int, ...]) -> Array:
        return jnp.zeros((*input_shape[:-1], input_shape[-1] // 2))
