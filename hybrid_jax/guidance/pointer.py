"""Lines 9 to 20 of Algorithm 1: which subgoal is active."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hybrid_jax.guidance.guide import FAILURE, PERIODIC, Guide


class Progress(struct.PyTreeNode):
    """Where one environment stands in its plan."""

    plan: Int[Array, ""]  # row of Guide.plans
    pointer: Int[Array, ""]  # k, the active subgoal
    waited: Int[Array, ""]  # b, steps since the pointer last moved or failed; 0 while B = 0
    clock: Int[Array, ""]  # t mod H; 0 while H = 0
    potential: Float[Array, ""]  # Φ / c as last paid out


class PointerEvents(struct.PyTreeNode):
    """What one step did to the pointer."""

    advanced: Bool[Array, ""]  # it moved on to the next subgoal
    failed: Bool[Array, ""]  # a failure replan fired
    replanned: Bool[Array, ""]  # either kind fired
    finished: Bool[Array, ""]  # the last subgoal of the plan is done


def begin(guide: Guide, situation: Int[Array, ""]) -> Progress:
    plan, pointer = guide.replans[PERIODIC, situation]
    return Progress(plan, pointer, jnp.int32(0), jnp.int32(0), jnp.float32(0))


def active_entry(guide: Guide, progress: Progress) -> Int[Array, ""]:
    return guide.plans[progress.plan, progress.pointer]


def count_step(
    progress: Progress, done: Bool[Array, ""], period: Int[Array, ""], budget: Int[Array, ""]
) -> tuple[Any, Bool[Array, ""], Bool[Array, ""]]:
    """The counters after a step, and whether a failure replan and a periodic one fire."""
    waited = jnp.where(done | (budget == 0), 0, progress.waited + 1)
    failed = (budget > 0) & (waited >= budget)
    due = progress.clock + 1 == period
    after = progress.replace(
        waited=jnp.where(failed, 0, waited),
        clock=jnp.where(due | (period == 0), 0, progress.clock + 1),
    )
    return after, failed, due


def advance(
    guide: Guide,
    progress: Progress,
    done: Bool[Array, ""],
    situation: Callable[[], Int[Array, ""]],
    period: Int[Array, ""],
    budget: Int[Array, ""],
) -> tuple[Progress, PointerEvents]:
    """The progress after a step that led to `situation()`. `period` is H and `budget` B; 0 is off.

    When both triggers fire the periodic one stands, as it comes later in Algorithm 1.
    """
    advanced = done & (progress.pointer + 1 < guide.lengths[progress.plan])
    after, failed, due = count_step(progress, done, period, budget)
    replanned = failed | due
    plan, pointer = jax.lax.cond(
        replanned,
        lambda: tuple(guide.replans[jnp.where(due, PERIODIC, FAILURE), situation()]),
        lambda: (progress.plan, progress.pointer + advanced),
    )
    after = after.replace(plan=plan, pointer=pointer)
    return after, PointerEvents(advanced, failed, replanned, finished=done & ~advanced)
