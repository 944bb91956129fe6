"""What a policy is shown: the task's observation, and under a guide the active subgoal."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hybrid_envs.captions import Caption
from hybrid_envs.task import Task
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.ppo.network import Inputs


class Observation(struct.PyTreeNode):
    """What a rollout stores of a state. `expand` turns it into a network's inputs."""

    view: Any  # the task's own observation
    phrase: Int[Array, ""] | None = None  # row of Guide.embeddings
    potential: Float[Array, ""] | None = None
    facts: Float[Array, "3"] | None = None  # the caption, for the control that shows it
    outlook: Bool[Array, "flag"] | None = None  # what is left of a plan made from beliefs


def observe_guided(
    task: Task, guide: Guide, state: Any, entry: Int[Array, ""], caption: Caption, potential: Array
) -> Observation:
    sought = caption.sought * guide.grounded[entry]
    phrase = guide.phrases.at[entry, sought].get(mode="clip")
    return Observation(task.observe_seeking(state, sought), phrase, potential)


def facts_of(caption: Caption, span: int) -> Float[Array, "3"]:
    return jnp.array([caption.done, caption.ready, caption.distance / span])


def expand(task: Task, guide: Guide | None, observation: Observation, batch_rank: int) -> Inputs:
    """A network's inputs, for observations that have `batch_rank` leading axes."""
    view = task.features(observation.view)
    if guide is None or observation.potential is None:
        nothing = jnp.zeros((*jax.tree.leaves(view)[0].shape[:batch_rank], 0))
        return Inputs(view, nothing, nothing)
    subgoal = guide.embeddings[observation.phrase]
    more = [each for each in (observation.outlook, observation.facts) if each is not None]
    subgoal = jnp.concatenate([subgoal, *more], axis=-1)
    return Inputs(view, subgoal, observation.potential[..., None])
