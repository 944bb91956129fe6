"""Done oracles: is the active entry of the plan achieved?"""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hybrid_envs.captions import Caption
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.ppo.network import Inputs


class Query(NamedTuple):
    """All that an oracle may look at."""

    entry: Int[Array, ""]
    caption: Caption
    inputs: Callable[[], Inputs]  # the observation and the entry's embedding, made on demand


class Events(struct.PyTreeNode):
    """Done when the task's state shows that the subgoal is achieved."""

    def __call__(self, guide: Guide, query: Query) -> Bool[Array, ""]:
        return query.caption.done & guide.grounded[query.entry]


class Table(struct.PyTreeNode):
    """Done when the language model said so of the state's caption."""

    def __call__(self, guide: Guide, query: Query) -> Bool[Array, ""]:
        return guide.done[query.entry, query.caption.column(guide.span)]


class DoneNetwork(nn.Module):
    @nn.compact
    def __call__(self, inputs: Inputs) -> Float[Array, "..."]:
        hidden = nn.relu(nn.Dense(64)(inputs.flat()))
        return jnp.squeeze(nn.Dense(1)(nn.relu(nn.Dense(32)(hidden))), -1)


class Classifier(struct.PyTreeNode):
    """Done when an MLP over the observation and the subgoal's embedding says so."""

    params: Any

    def __call__(self, guide: Guide, query: Query) -> Bool[Array, ""]:
        return jnp.asarray(DoneNetwork().apply(self.params, query.inputs())) > 0


type Oracle = Events | Table | Classifier
