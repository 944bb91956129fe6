"""A language model's answers, as arrays."""

from flax import struct
from jaxtyping import Array, Bool, Float, Int

PERIODIC, FAILURE = range(2)  # replan triggers; an episode's first plan is looked up as PERIODIC
FAR_SCORE, NEAR_SCORE = 0.1, 0.9  # the range of calibrated and scripted scores for a distance


class Guide(struct.PyTreeNode):
    """Tables that every caption of a task hits. A step is a subgoal in the words of one plan."""

    plans: Int[Array, "plan k"]  # steps, padded by repeating the last
    lengths: Int[Array, "plan"]  # K
    replans: Int[Array, "trigger situation 2"]  # (plan, pointer); -1 where no episode can be
    subgoals: Int[Array, "step"]  # the captioner's id for each step
    grounded: Bool[Array, "step"]  # False for free text that names nothing the task can recognise
    scores: Float[Array, "step caption"]  # in [0, 1]
    done: Bool[Array, "step caption"]  # the language model's flags
    phrases: Int[Array, "step code"]  # row of `embeddings`, by the code of the thing in the role
    embeddings: Float[Array, "phrase dimension"]
