"""What a policy is shown: the task's observation, and under a guide the active subgoal."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hybrid_envs.captions import Caption
from hybrid_envs.interface import Interface
from hybrid_envs.task import Task
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.pointer import Progress
from hybrid_jax.ppo.network import Inputs

SUBGOAL_CODES = 32  # subgoals whose ids differ by a multiple of this look alike in `Hints`


class Hints(struct.PyTreeNode):
    """What the critic of a policy that stands alone is told. It has one width for all guides."""

    subgoal: Int[Array, ""]  # the captioner's id for the active one
    numbers: Float[Array, "3"]  # whether the agent is ready for it, its score, and k / K

    @classmethod
    def of(cls, guide: Guide, progress: Progress, entry: Array, caption: Caption) -> "Hints":
        stage = progress.pointer / guide.lengths[progress.plan]
        numbers = jnp.array([caption.ready, guide.score(entry, caption), stage])
        return cls(guide.subgoals[entry], numbers)

    def features(self) -> Float[Array, "*batch hint"]:
        subgoal = 2 * jax.nn.one_hot(self.subgoal % SUBGOAL_CODES, SUBGOAL_CODES)
        return jnp.concatenate([self.numbers, subgoal], axis=-1)


class Observation(struct.PyTreeNode):
    """What a rollout stores of a state. `expand` turns it into a network's inputs."""

    view: Any  # the task's own observation
    phrase: Int[Array, ""] | None = None  # row of Guide.embeddings
    potential: Float[Array, ""] | None = None
    facts: Float[Array, "3"] | None = None  # the caption, for the control that shows it
    outlook: Bool[Array, "flag"] | None = None  # what is left of a plan made from beliefs
    hints: Hints | None = None
    first: Bool[Array, ""] | None = None  # for a network with memory, as is the next
    last_action: Array | None = None


def observe_guided(
    task: Task, guide: Guide, state: Any, entry: Int[Array, ""], caption: Caption, potential: Array
) -> Observation:
    sought = caption.sought * guide.grounded[entry]
    phrase = guide.phrases.at[entry, sought].get(mode="clip")
    return Observation(task.observe_seeking(state, sought), phrase, potential)


def facts_of(caption: Caption, span: int) -> Float[Array, "3"]:
    return jnp.array([caption.done, caption.ready, caption.distance / span])


def expand(
    task: Task | Interface, guide: Guide | None, observation: Observation, batch_rank: int
) -> Inputs:
    """A network's inputs, for observations that have `batch_rank` leading axes."""
    view = task.features(observation.view)
    if guide is None or observation.potential is None:
        nothing = jnp.zeros((*jax.tree.leaves(view)[0].shape[:batch_rank], 0))
        return Inputs(view, nothing, nothing)
    subgoal = guide.embeddings[observation.phrase]
    more = [each for each in (observation.outlook, observation.facts) if each is not None]
    subgoal = jnp.concatenate([subgoal, *more], axis=-1)
    return Inputs(view, subgoal, observation.potential[..., None])


@dataclasses.dataclass(frozen=True)
class Shown:
    """What a network is given beside the task's observation, where that is not as usual."""

    facts: bool = False  # the caption, as a control
    standalone: bool = False  # nothing of the guide's, but what the critic reads
    remembers: bool = False  # what a network with memory needs

    def after(self, task: Task | Interface, seen: Observation, action: Array | None) -> Observation:
        """`seen`, to which `action` has led. None begins an episode."""
        if not self.remembers:
            return seen
        blank = task.action_space.blank()
        last_action = blank if action is None else jnp.asarray(action, blank.dtype)
        return seen.replace(first=jnp.asarray(action is None), last_action=last_action)

    def inputs(self, task: Task | Interface, guide: Guide | None, seen: Observation) -> Inputs:
        """A network's inputs for a batch of observations."""
        inputs = expand(task, None if self.standalone else guide, seen, 1)
        if self.standalone and seen.hints and seen.potential is not None:
            inputs = inputs.replace(potential=seen.potential[:, None], hints=seen.hints.features())
        elif self.standalone:  # the same weights have to fit without the guide
            zeros = jnp.zeros((len(inputs.subgoal), 3 + SUBGOAL_CODES))
            inputs = inputs.replace(potential=zeros[:, :1], hints=zeros)
        if seen.last_action is not None:
            last_action = task.action_space.features(seen.last_action)
            inputs = inputs.replace(first=seen.first, last_action=last_action)
        return inputs
