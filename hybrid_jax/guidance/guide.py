"""A language model's answers, as arrays."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hybrid_envs.captions import NEAREST, Caption
from hybrid_jax.guidance.recipes import Recipes

PERIODIC, FAILURE = range(2)  # replan triggers; an episode's first plan is looked up as PERIODIC
FAR_SCORE, NEAR_SCORE = 0.1, 0.9  # the range of calibrated and scripted scores for a distance


class Guide(struct.PyTreeNode):
    """Tables that every caption of a task hits. An entry is a subgoal in the words of one plan."""

    plans: Int[Array, "plan k"]  # entries, padded by repeating the last
    lengths: Int[Array, "plan"]  # K
    replans: Int[Array, "trigger situation 2"]  # (plan, pointer); -1 where no episode can be
    subgoals: Int[Array, "entry"]  # the captioner's id for each entry
    grounded: Bool[Array, "entry"]  # False for free text that names nothing the task can recognise
    scores: Float[Array, "entry caption"]  # in [0, 1]
    done: Bool[Array, "entry caption"]  # the language model's flags
    phrases: Int[Array, "entry sought"]  # row of `embeddings`, by `Caption.sought`
    embeddings: Float[Array, "phrase dimension"]
    recipes: Recipes | None = None  # of a guide made from beliefs, whose entries are milestones

    @property
    def span(self) -> int:
        """The greatest distance that has a column."""
        return self.scores.shape[1] - NEAREST - 1

    def score(self, entry: Int[Array, ""], caption: Caption) -> Float[Array, ""]:
        """The caption's score. A distance between two whole ones gets a score between theirs."""
        column = caption.column(self.span)
        score = self.scores[entry, column]
        if not jnp.issubdtype(jnp.result_type(caption.distance), jnp.floating):
            return score
        share = (column >= NEAREST) * (jnp.clip(caption.distance, 0, self.span) % 1)
        farther = self.scores.at[entry, column + 1].get(mode="clip")
        return score + share * (farther - score)
