"""Done oracles: is the active step achieved?"""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hybrid_envs.captions import Caption
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.ppo.network import Inputs


class Query(struct.PyTreeNode):
    """All that an oracle may look at. Compiling drops what it does not read."""

    step: Int[Array, ""]
    caption: Caption
    column: Int[Array, ""]  # the caption's column in the guide's tables
    inputs: Inputs  # the view and the step's embedding


class Events(struct.PyTreeNode):
    """The environment's own word."""

    def __call__(self, guide: Guide, query: Query) -> Bool[Array, ""]:
        return query.caption.done & guide.grounded[query.step]


class Table(struct.PyTreeNode):
    """The language model's answers."""

    def __call__(self, guide: Guide, query: Query) -> Bool[Array, ""]:
        return guide.done[query.step, query.column]


class DoneNetwork(nn.Module):
    @nn.compact
    def __call__(self, inputs: Inputs) -> Float[Array, "..."]:
        hidden = nn.relu(nn.Dense(64)(inputs.flat()))
        return jnp.squeeze(nn.Dense(1)(nn.relu(nn.Dense(32)(hidden))), -1)


class Classifier(struct.PyTreeNode):
    """An MLP over the view and the subgoal's embedding."""

    params: Any

    def __call__(self, guide: Guide, query: Query) -> Bool[Array, ""]:
        return jnp.asarray(DoneNetwork().apply(self.params, query.inputs)) > 0


type Oracle = Events | Table | Classifier
