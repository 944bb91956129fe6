"""Following a plan that was made from beliefs, in a task that `Facts` describe.

The plan lists milestones, some of them to be repeated. Each one done is a stage, in whatever order
it comes, and the pointer rests on one that is still to do.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from hybrid_envs.captions import UNREADY, Caption
from hybrid_envs.facts import Facts
from hybrid_envs.names import Names
from hybrid_jax.guidance import pointer, recipes
from hybrid_jax.guidance.evidence import RADII, Move
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.guided import Guided, ShapingSettings
from hybrid_jax.guidance.pointer import PointerEvents, Progress
from hybrid_jax.guidance.recipes import Memory, Recipes


class Standing(Progress):
    """Where one environment stands in a plan made from beliefs."""

    memory: Memory
    job: Int[Array, ""]  # the milestone to do now: the active one, or one that supplies it
    jobs_left: Float[Array, ""]  # before the active milestone is done, this one included


class Believing(Guided):
    """A task with a guide that has `recipes`. In Φ, k counts the stages done and K all of them."""

    guide: Guide
    captioner: Facts = struct.field(pytree_node=False)
    names: Names = struct.field(pytree_node=False)

    @property
    def recipes(self) -> Recipes:
        assert self.guide.recipes is not None
        return self.guide.recipes

    def first_progress(self, env: Any) -> Standing:
        zero, memory = jnp.int32(0), Memory.of(self.captioner.sight(self.task, env), self.recipes)
        unset = jnp.float32(0)
        standing = Standing(zero, self._choice(memory), zero, zero, unset, memory, zero, unset)
        return self._with_job(standing, 1.0)

    def follow(  # type: ignore[override]
        self, progress: Standing, env: Any, settings: ShapingSettings
    ) -> tuple[Standing, PointerEvents]:
        memory = self._remembering(progress, env)
        advanced = self._stage(memory) > self._stage(progress.memory)
        after, failed, due = pointer.count_step(
            progress, advanced, settings.period, settings.budget
        )
        is_active = jnp.arange(memory.shelved.size) == pointer.active_entry(self.guide, progress)
        shelved = memory.shelved | (is_active & failed)
        # Once all that is left has been passed over, each gets another turn.
        shelved &= (self._to_do(memory) & ~shelved).any()
        repaired = memory.version != self.recipes.version
        memory = memory.replace(shelved=shelved, version=self.recipes.version)
        moves = advanced | failed | due | repaired
        after = after.replace(
            pointer=jnp.where(moves, self._choice(memory), after.pointer), memory=memory
        )
        replanned = (after.pointer != progress.pointer) & ~advanced
        events = PointerEvents(advanced, failed, replanned, finished=self.plan_share(after) == 1)
        return self._with_job(after, settings.trust), events

    def _remembering(self, progress: Standing, env: Any) -> Memory:
        sight = self.captioner.sight(self.task, env)
        return progress.memory.after(sight, self.recipes, progress.job)

    def _stage(self, memory: Memory) -> Int[Array, ""]:
        return recipes.repeats_done(self.recipes, memory).sum()

    def _to_do(self, memory: Memory) -> Bool[Array, "milestone"]:
        return recipes.repeats_done(self.recipes, memory) < self.recipes.repeats

    def plan_share(self, progress: Standing) -> Float[Array, ""]:
        """Whether the goal is reached; without a goal, the share of milestones reached."""
        reached, last = progress.memory.sight.milestones, self.guide.plans[0, -1]
        return jnp.where(self.recipes.required[last], reached[last], reached.mean())

    @property
    def own_events(self) -> tuple[str, ...]:
        return ("plan_share",)

    def own_values(self, state: Any) -> dict[str, Array]:
        return {"plan_share": self.plan_share(state.progress)}

    @property
    def milestone_names(self) -> tuple[str, ...]:
        return self.task.milestone_names or self.names.milestones

    def milestones(self, state: Any) -> dict[str, Array]:
        seen = zip(self.names.milestones, state.progress.memory.sight.milestones, strict=True)
        return self.task.milestones(state.env) or dict(seen)

    def notes(self, before: Any, after: Any) -> Move:
        return Move(before.progress.memory.sight, after.progress.memory.sight, before.progress.job)

    def outlook(self, progress: Any) -> Bool[Array, "flag"]:
        """What the policy is told beside its job.

        For each milestone, whether the plan still has it to do, and whether it could be done about
        here. Then, whether the job's place is within each of `RADII`.
        """
        sight, to_do = progress.memory.sight, self._to_do(progress.memory)
        apart = recipes.distances(self.recipes, sight) / self.recipes.span
        can_do = to_do & recipes.ready(self.recipes, sight) & (apart <= RADII[-1])
        return jnp.concatenate([to_do, can_do, apart[progress.job] <= jnp.array(RADII)])

    def _choice(self, memory: Memory) -> Int[Array, ""]:
        """The first step still to do that is within reach, but none after a required one."""
        plan = self.guide.plans[0]
        blocks = (self.recipes.required & ~memory.sight.milestones)[plan]
        to_do = self._to_do(memory)[plan]
        is_open = to_do & ~memory.shelved[plan]
        worth_it = blocks | (is_open & recipes.within_reach(self.recipes, memory.sight)[plan])
        # Failing that, the first that has not been passed over, and then the first of any.
        return jnp.argmax(jnp.where(worth_it, 3, jnp.where(is_open, 2, to_do)))

    def _with_job(self, standing: Standing, trust: Any) -> Standing:
        """`standing` with the job and the potential that its memory and pointer imply."""
        sight, plan = standing.memory.sight, self.guide.plans[0]
        times = recipes.work_left(self.recipes, sight, pointer.active_entry(self.guide, standing))
        rank = jnp.argmax(jnp.arange(plan.size)[:, None] == plan, axis=1)
        job = recipes.first_job(self.recipes, sight, times, rank)
        standing = standing.replace(job=job, jobs_left=times.sum())
        return standing.replace(potential=self.potential(None, standing, trust))

    def kept(self, progress: Standing, env: Any, trust: Any) -> Float[Array, ""]:  # type: ignore[override]
        memory = self._remembering(progress, env)
        return self._with_job(progress.replace(memory=memory), trust).potential

    @jax.jit
    def caption(self, env: Any, progress: Standing) -> tuple[Int[Array, ""], Caption]:
        """The job, and how far its place is in the units of the guide's columns."""
        sight, tables = progress.memory.sight, self.recipes
        # A last, unmarked place at distance −1 is the farthest only if the job has no other.
        its_places = jnp.append(jnp.where(tables.places[progress.job], sight.distances, -2), -1)
        distance = jnp.maximum(its_places.max(), 0)
        in_sight = jnp.isfinite(distance)
        return progress.job, Caption(
            done=~self._to_do(progress.memory)[pointer.active_entry(self.guide, progress)],
            distance=jnp.where(in_sight, distance / tables.span, 1) * self.guide.span,
            ready=in_sight,
            sought=jnp.append(tables.marks, 0)[its_places.argmax()],
        )

    def score(self, env: Any, progress: Standing) -> Float[Array, ""]:  # type: ignore[override]
        """The score of the job's caption. Beyond the span it goes on falling, towards unready's."""
        job, caption = self.caption(env, progress)
        score, unready = self.guide.score(job, caption), self.guide.scores[job, UNREADY]
        beyond = jnp.maximum(caption.distance / self.guide.span, 1)
        return unready + (score - unready) / beyond

    def potential(self, env: Any, progress: Standing, trust: Any = 1.0) -> Float[Array, ""]:  # type: ignore[override]
        """The stage, plus a share of the next one that grows as its jobs get done."""
        left = progress.jobs_left - self.score(env, progress)
        share = ~self.caption(env, progress)[1].done / (1 + left)
        stage = self._stage(progress.memory)
        return self.form.potential(trust * share, stage, self.recipes.repeats.sum())
