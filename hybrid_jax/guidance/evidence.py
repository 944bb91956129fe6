"""Counting what held when milestones were reached, and how often it holds at all.

A clue is a flag about a state: a holding is held, a place is within one of `RADII`, or a milestone
has been reached. The clues are numbered in that order, with a block of places for each radius.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from hybrid_envs.facts import Sight
from hybrid_envs.names import Names

RADII = (0.02, 0.17, 0.35)  # shares of the span within which the agent may count as at a place


class Move(struct.PyTreeNode):
    """The facts of one step, or of a batch of them."""

    before: Sight
    after: Sight
    job: Int[Array, "..."]  # the milestone that the guide asked for


class Counts(struct.PyTreeNode):
    """Sums over steps. An event is the step at which an episode first reaches a milestone."""

    steps: Float[Array, ""]
    together: Float[Array, "clue clue"]  # steps on which both clues held
    asked: Float[Array, "milestone"]  # steps on which it was the job
    seen_without: Float[Array, "milestone place"]  # steps with the place in sight before the event
    events: Float[Array, "milestone"]
    held: Float[Array, "milestone clue"]  # events just before which the clue held
    appeared: Float[Array, "milestone place"]  # events that brought the place into sight
    rose: Float[Array, "milestone holding"]  # events that gave more of the holding
    fell: Float[Array, "milestone holding"]  # events that took some away
    change: Float[Array, "milestone holding"]  # of the holding, over all events


class Evidence(struct.PyTreeNode):
    """All that one seed has seen."""

    counts: Counts
    least: Float[Array, "milestone holding"]  # held at an event, if any was; infinite until then
    most: Float[Array, "holding"]  # ever held

    @classmethod
    def none(cls, names: Names) -> "Evidence":
        sizes = map(len, (names.milestones, names.holdings, names.places))
        nothing = Sight(*(jnp.zeros((0, n), kind) for n, kind in zip(sizes, "?ff", strict=True)))
        return cls.of(Move(nothing, nothing, jnp.zeros(0, int)), 1.0)

    @classmethod
    def of(cls, moves: Move, span: Any) -> "Evidence":
        """The evidence in a batch of steps."""
        before, after = moves.before, moves.after
        events = after.milestones & ~before.milestones
        at_places = [before.distances <= radius * span for radius in RADII]
        clues = jnp.concatenate([before.holdings > 0, *at_places, before.milestones], axis=1)
        change, in_sight = after.holdings - before.holdings, jnp.isfinite(before.distances)

        def pairs(rows: Array, columns: Array) -> Array:
            return rows.astype(jnp.float32).T @ columns.astype(jnp.float32)

        counts = Counts(
            steps=jnp.float32(len(events)),
            together=pairs(clues, clues),
            asked=jax.nn.one_hot(moves.job, events.shape[1]).sum(axis=0),
            seen_without=pairs(~before.milestones, in_sight),
            events=events.sum(axis=0, dtype=jnp.float32),
            held=pairs(events, clues),
            appeared=pairs(events, jnp.isfinite(after.distances) & ~in_sight),
            rose=pairs(events, change > 0),
            fell=pairs(events, change < 0),
            change=pairs(events, change),
        )
        counted = events[:, :, None] & (before.holdings > 0)[:, None]
        least = jnp.where(counted, before.holdings[:, None], jnp.inf).min(axis=0, initial=jnp.inf)
        return cls(counts, least, after.holdings.max(axis=0, initial=0))

    def including(self, batch: "Evidence") -> "Evidence":
        """This and a stack of other evidence, together."""
        return Evidence(
            jax.tree.map(lambda old, new: old + new.sum(axis=0), self.counts, batch.counts),
            jnp.minimum(self.least, batch.least.min(axis=0)),
            jnp.maximum(self.most, batch.most.max(axis=0)),
        )
