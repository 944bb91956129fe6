"""Beliefs about a task's milestones as arrays, and what they say to do next in a state.

A condition is something that a milestone may need: a holding, a place that is in sight, or another
milestone that has been reached. The conditions are numbered in that order.
"""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hybrid_envs.facts import Sight
from hybrid_envs.fusion import once

DEPTH = 4  # how many steps back a missing condition is traced within one step of the task
MOST_REPEATS = 8  # of one milestone in a plan


class Recipes(struct.PyTreeNode):
    """Tables whose shapes depend on the names alone, so that a repair compiles nothing."""

    needs: Float[Array, "milestone condition"]  # how much of it must be there
    uses: Float[Array, "milestone condition"]  # how much of that is used up
    supplies: Bool[Array, "milestone condition"]  # each condition has one supplier at most
    gains: Float[Array, "condition"]  # how much its supplier gives each time
    places: Bool[Array, "milestone place"]  # where the agent must be
    repeats: Int[Array, "milestone"]  # how often the plan does it; 0 if it is not in the plan
    required: Bool[Array, "milestone"]  # the plan does not go past it before it is reached
    version: Int[Array, ""]  # counts the repairs
    marks: Int[Array, "place"]  # each place's `Caption.sought`
    span: Float[Array, ""]  # the distance that counts as very far


class Memory(struct.PyTreeNode):
    """What an episode has shown so far."""

    sight: Sight  # of the present state, but a milestone's flag stays set once it is reached
    spent: Float[Array, "holding"]  # used up for the plan; what was wasted does not count
    shelved: Bool[Array, "milestone"]  # passed over by a failure replan
    version: Int[Array, ""]  # of the recipes under which the pointer was set

    @classmethod
    def of(cls, sight: Sight, recipes: Recipes) -> "Memory":
        nothing = jax.tree.map(jnp.zeros_like, sight)
        return cls(sight, nothing.holdings, nothing.milestones, recipes.version)

    def after(self, sight: Sight, recipes: Recipes, job: Int[Array, ""]) -> "Memory":
        """After a step. What it used up was well spent if it reached a milestone or did the job."""
        sight = sight._replace(milestones=sight.milestones | self.sight.milestones)
        rose = conditions(sight) > conditions(self.sight)
        well_spent = (rose & recipes.supplies[job]).any() | rose[-sight.milestones.size :].any()
        spent = self.spent + well_spent * jnp.maximum(self.sight.holdings - sight.holdings, 0)
        enough = MOST_REPEATS * recipes.gains[: spent.size]  # keeps the states finite
        return self.replace(sight=sight, spent=jnp.minimum(spent, enough))


def conditions(sight: Sight) -> Float[Array, "condition"]:
    """How much of each condition is there."""
    return jnp.concatenate([sight.holdings, jnp.isfinite(sight.distances), sight.milestones])


def ready(recipes: Recipes, sight: Sight) -> Bool[Array, "milestone"]:
    """Whether all that each milestone needs is there."""
    return (recipes.needs <= conditions(sight)).all(axis=1)


def repeats_done(recipes: Recipes, memory: Memory) -> Int[Array, "milestone"]:
    """How many of the plan's repeats of each milestone the episode has behind it."""
    holdings = slice(memory.spent.size)
    gathered = (memory.sight.holdings + memory.spent) / recipes.gains[holdings]
    gathered = (jnp.minimum(gathered, MOST_REPEATS) + 1e-3).astype(jnp.int32)
    repeats = (recipes.supplies[:, holdings] * gathered).max(axis=1, initial=1)
    return jnp.minimum(memory.sight.milestones * repeats, recipes.repeats)


def distances(recipes: Recipes, sight: Sight) -> Float[Array, "milestone"]:
    """How far the agent is from the farthest of each milestone's places; 0 if it has none."""
    return jnp.where(recipes.places, sight.distances, 0).max(axis=1, initial=0)


def within_reach(recipes: Recipes, sight: Sight) -> Bool[Array, "milestone"]:
    """Whether every place that a milestone calls for, directly or through a need, is in sight."""
    missing = recipes.needs > conditions(sight)
    is_built = recipes.needs[:, sight.holdings.size :][:, : sight.distances.size] > 0
    in_sight = (~recipes.places | is_built | jnp.isfinite(sight.distances)).all(axis=1)
    reachable = in_sight & ~missing.any(axis=1)
    for _ in range(DEPTH - 1):
        can_be_had = (recipes.supplies & reachable[:, None]).any(axis=0)
        reachable = in_sight & (~missing | can_be_had).all(axis=1)
    return reachable


def work_left(
    recipes: Recipes, sight: Sight, milestone: Int[Array, ""]
) -> Float[Array, "milestone"]:
    """How often each milestone has to be done for `milestone` to be done once more."""
    there, wanted = conditions(sight), jax.nn.one_hot(milestone, recipes.repeats.size)
    times = wanted
    for _ in range(DEPTH):
        short = jnp.ceil((_needed(recipes, times) - there) / recipes.gains - 1e-3)
        short = once(short)
        times = jnp.maximum(wanted, (recipes.supplies * short).max(axis=1))
    return times


def _needed(recipes: Recipes, times: Float[Array, "milestone"]) -> Float[Array, "condition"]:
    """All that doing each milestone that often uses up, plus the most that one of them leaves."""

    def add(so_far: tuple[Array, Array], row: tuple) -> tuple[tuple[Array, Array], None]:
        (used, kept), (count, needs, uses) = so_far, row
        return (used + count * uses, jnp.maximum(kept, (count > 0) * (needs - uses))), None

    # Row by row, so that a core works on many conditions at once.
    nothing, rows = jnp.zeros_like(recipes.gains), (times, recipes.needs, recipes.uses)
    (used, kept), _ = jax.lax.scan(add, (nothing, nothing), rows)
    return used + kept


def first_job(
    recipes: Recipes, sight: Sight, times: Float[Array, "milestone"], rank: Int[Array, "milestone"]
) -> Int[Array, ""]:
    """Which of the work left to do now: what is ready, then by `rank`.

    Gathering comes before building, as what is built may be out of sight by the time it is needed.
    """
    unready = ~ready(recipes, sight)
    builds = recipes.supplies[:, sight.holdings.size :][:, : sight.distances.size].any(axis=1)
    unseen = ~jnp.isfinite(distances(recipes, sight))
    lateness = 8 * (times <= 0) + 4 * unready + 2 * builds + unseen
    return jnp.argmin(lateness * rank.size + rank)
