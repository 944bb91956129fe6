"""The goal-augmented MDP. Training, evaluation, agents and certificates all step through here."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hybrid_envs.captions import Caption
from hybrid_envs.spaces import Box
from hybrid_envs.task import Outcome, Task
from hybrid_jax.guidance import pointer
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.observing import expand, observe_guided
from hybrid_jax.guidance.oracles import Oracle, Query
from hybrid_jax.guidance.pointer import PointerEvents, Progress
from hybrid_jax.guidance.shaping import Change, Form


class ShapingSettings(struct.PyTreeNode):
    """The numbers that a step depends on. They are traced, so changing one compiles nothing."""

    gamma: Any
    horizon: Any  # h
    scale: Any  # c
    period: Any  # H
    budget: Any  # B
    trust: Any = 1.0  # multiplies the scores


class Stall(struct.PyTreeNode):
    """How long an episode has gone without a new best potential."""

    best: Float[Array, ""]
    steps: Int[Array, ""]

    def after(self, potential: Float[Array, ""]) -> "Stall":
        steps = jnp.where(potential > self.best, 0, self.steps + 1)
        return Stall(jnp.maximum(self.best, potential), steps)


class Augmented(struct.PyTreeNode):
    """x = (s, plan, k), with the replan counters."""

    env: Any  # s, the task's state
    progress: Progress | None  # None without a guide
    stall: Stall | None = None  # kept by a training environment that cuts stalled episodes off


class Step(struct.PyTreeNode):
    """What one step gave, before shaping. The last two are None without a guide."""

    outcome: Outcome
    events: PointerEvents | None = None
    change: Change | None = None


class Guided(struct.PyTreeNode):
    """A task with a guide, or without one for plain PPO."""

    task: Task
    guide: Guide | None
    oracle: Oracle
    captioner: Any = struct.field(pytree_node=False)  # a `Captioner`; not read without a guide
    form: Form = struct.field(pytree_node=False)

    def begin(self, env: Any) -> Augmented:
        """The first augmented state of an episode that starts in `env`."""
        return Augmented(env, None if self.guide is None else self.first_progress(env))

    def first_progress(self, env: Any) -> Progress:
        assert self.guide is not None
        progress = pointer.begin(self.guide, self.captioner.situation(self.task, env))
        return progress.replace(potential=self.potential(env, progress))

    def follow(
        self, progress: Progress, env: Any, settings: ShapingSettings
    ) -> tuple[Progress, PointerEvents]:
        """The progress once the task has moved to the state `env`."""
        guide = self.guide
        assert guide is not None
        query = self.query(env, progress)

        def situation() -> Int[Array, ""]:
            if during := getattr(self.captioner, "situation_during", None):
                return during(self.task, env, guide.subgoals[query.entry])
            return self.captioner.situation(self.task, env)

        after, events = pointer.advance(
            guide, progress, self.oracle(guide, query), situation, settings.period, settings.budget
        )
        return after.replace(potential=self.potential(env, after, settings.trust)), events

    @jax.jit  # here and below, so that it is traced once however many programs use it
    def step(
        self, state: Augmented, action: Array, key: PRNGKeyArray, settings: ShapingSettings
    ) -> tuple[Augmented, Step]:
        """One step, with no reset at the end of an episode."""
        if isinstance(space := self.task.action_space, Box):
            action = space.clip(action)
        env, outcome = self.task.step(state.env, action, key)
        outcome = outcome._replace(reward=jnp.asarray(outcome.reward, jnp.float32))
        if state.progress is None:
            return Augmented(env, None), Step(outcome)
        progress, events = self.follow(state.progress, env, settings)
        change = Change(
            before=state.progress.potential,
            after=progress.potential,
            kept=self.kept(state.progress, env, settings.trust),
            advanced=events.advanced,
            terminated=outcome.terminated,
            # Only the warm-up reads this. Without a success, finishing the plan stands in.
            won=outcome.terminated & events.finished
            if outcome.success is None
            else outcome.success,
        )
        return Augmented(env, progress), Step(outcome, events, change)

    def shaped(
        self, reward: Float[Array, ""], change: Change | None, settings: ShapingSettings
    ) -> Float[Array, ""]:
        """r + F. Certificates call it in float64."""
        if change is None:
            return reward
        return reward + settings.scale * self.form.reward(change, settings.gamma, settings.horizon)

    @jax.jit
    def caption(self, env: Any, progress: Progress) -> tuple[Int[Array, ""], Caption]:
        """The active entry of the plan, and where `env` stands towards it."""
        assert self.guide is not None
        entry = pointer.active_entry(self.guide, progress)
        return entry, self.captioner.caption(self.task, env, self.guide.subgoals[entry])

    def score(self, env: Any, progress: Progress) -> Float[Array, ""]:
        assert self.guide is not None
        return self.guide.score(*self.caption(env, progress))

    def potential(self, env: Any, progress: Progress, trust: Any = 1.0) -> Float[Array, ""]:
        """Φ / c."""
        assert self.guide is not None
        length = self.guide.lengths[progress.plan]
        return self.form.potential(trust * self.score(env, progress), progress.pointer, length)

    def kept(self, progress: Progress, env: Any, trust: Any) -> Float[Array, ""]:
        """Φ / c in the next state `env`, were the plan and the pointer to stay as they are."""
        return self.potential(env, progress, trust)

    def query(self, env: Any, progress: Progress) -> Query:
        """What an oracle may look at to say whether the active entry is done."""
        guide = self.guide
        assert guide is not None
        entry, caption = self.caption(env, progress)

        def inputs() -> Any:
            seen = observe_guided(self.task, guide, env, entry, caption, progress.potential)
            return expand(self.task, guide, seen, 0)

        return Query(entry, caption, inputs)

    # A guide of another kind may have more to show and to count.

    def outlook(self, progress: Any) -> Bool[Array, "flag"] | None:
        """What the policy is told beside its subgoal."""
        return None

    @property
    def milestone_names(self) -> tuple[str, ...]:
        return self.task.milestone_names

    def milestones(self, state: Augmented) -> dict[str, Array]:
        return self.task.milestones(state.env)

    @property
    def own_events(self) -> tuple[str, ...]:
        """The names of `own_values`."""
        return ()

    def own_values(self, state: Augmented) -> dict[str, Array]:
        """What is recorded of an episode that ends in `state`."""
        return {}

    def notes(self, before: Augmented, after: Augmented) -> Any:
        """What a rollout keeps of a step, for repairing the guide."""
        return None
