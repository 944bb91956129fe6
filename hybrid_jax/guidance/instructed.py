"""Following a mission of several clauses, in a world where things get in the way.

One plan orders the clauses, and another gives the steps of the clause in hand. Both are looked up
anew at every step, since any step may block a way or fill the agent's hands.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, UInt32

from hybrid_envs.captions import Caption, Instructor
from hybrid_jax.guidance import pointer
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.guided import Guided, ShapingSettings
from hybrid_jax.guidance.pointer import PointerEvents, Progress

LOWEST = -1  # of Φ / c, which falls below 0 if the agent makes its way longer than it first was


class Course(Progress):
    """`plan` is that of the clause in hand, from the present situation on."""

    errand: Int[Array, ""]  # the subgoal id of that clause
    clauses: Int[Array, ""]  # in the mission
    clauses_done: Int[Array, ""]
    stages: Int[Array, ""]  # that the clause in hand had left when it was taken up
    left: Int[Array, ""]  # that it has left now
    fewest: Int[Array, ""]  # that it has ever had left
    searched: UInt32[Array, ""]  # the captioner's record of where the agent has looked since then
    caption: Caption  # of the active subgoal


class Instructed(Guided):
    """Φ = (clauses done + (stages done + score) / stages of the clause in hand) / clauses."""

    guide: Guide
    captioner: Instructor = struct.field(pytree_node=False)

    def _course(self, env: Any, before: Course | None) -> Course:
        guide, task = self.guide, self.task
        order = pointer.begin(guide, self.captioner.shape(task, env)).plan
        errands, clauses = guide.subgoals[guide.plans[order]], guide.lengths[order]
        is_done = jax.vmap(self.captioner.is_done, (None, None, 0))(task, env, errands)
        clauses_done = (is_done & (jnp.arange(errands.size) < clauses)).sum()
        errand = errands[is_done.argmin()]

        survey = self.captioner.survey(task, env, errand)
        progress = pointer.begin(guide, survey.situation)
        stages = fewest = left = guide.lengths[progress.plan] + survey.stages_beyond
        searched = jnp.uint32(0)
        if before is not None:
            goes_on = errand == before.errand
            stages = jnp.where(goes_on, before.stages, left)
            fewest = jnp.where(goes_on, jnp.minimum(before.fewest, left), left)
            searched = jnp.where(goes_on & (fewest == before.fewest), before.searched, searched)
        survey, searched = self.captioner.search(task, env, survey, searched)
        caption = survey.caption(guide.subgoals[pointer.active_entry(guide, progress)])
        return Course(
            **vars(progress),
            errand=errand,
            clauses=clauses,
            clauses_done=clauses_done,
            stages=stages,
            left=left,
            fewest=fewest,
            searched=searched,
            caption=caption,
        )

    def first_progress(self, env: Any) -> Course:
        course = self._course(env, None)
        return course.replace(potential=self.potential(env, course))

    def follow(  # type: ignore[override]
        self, progress: Course, env: Any, settings: ShapingSettings
    ) -> tuple[Course, PointerEvents]:
        after = self._course(env, progress)
        advanced = (after.clauses_done > progress.clauses_done) | (after.fewest < progress.fewest)
        events = PointerEvents(
            advanced,
            failed=jnp.asarray(False),
            replanned=(after.plan != progress.plan) & ~advanced,
            finished=after.clauses_done == after.clauses,
        )
        return after.replace(potential=self.potential(env, after, settings.trust)), events

    def caption(self, env: Any, progress: Course) -> tuple[Int[Array, ""], Caption]:  # type: ignore[override]
        return pointer.active_entry(self.guide, progress), progress.caption

    def potential(self, env: Any, progress: Course, trust: Any = 1.0) -> Float[Array, ""]:  # type: ignore[override]
        stage = (progress.clauses_done + 1) * progress.stages - progress.left
        score = trust * self.score(env, progress)
        return jnp.maximum(
            self.form.potential(score, stage, progress.clauses * progress.stages), LOWEST
        )

    def kept(self, progress: Course, env: Any, trust: Any) -> Float[Array, ""]:  # type: ignore[override]
        after = self._course(env, progress)
        is_same = (after.errand == progress.errand) & (after.left == progress.left)
        is_done = (after.clauses_done > progress.clauses_done) | (after.left < progress.left)
        caption = after.caption._replace(
            done=is_done & ~is_same, ready=is_same & after.caption.ready
        )
        return self.potential(env, progress.replace(caption=caption), trust)
