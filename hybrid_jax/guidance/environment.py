"""A guided task as the environment that PPO trains on."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.guided import Augmented, Guided, ShapingSettings, Stall, Step
from hybrid_jax.guidance.observing import Hints, Observation, Shown, facts_of, observe_guided
from hybrid_jax.guidance.oracles import Classifier, Events
from hybrid_jax.ppo.network import Inputs
from hybrid_jax.ppo.rollout import Episodes, Feedback, take

REACHED = "reached "  # begins the name of a milestone's event
ON = " on "  # joins a measure to the name of one of several tasks, as in "success on ID"
USUAL = Shown()


@jax.jit(static_argnames="shown")
def observe(guided: Guided, state: Augmented, shown: Shown = USUAL) -> Observation:
    if guided.guide is None or state.progress is None:
        return Observation(guided.task.observe(state.env))
    entry, caption = guided.caption(state.env, state.progress)
    if shown.standalone:
        view, hints = (
            guided.task.observe(state.env),
            Hints.of(guided.guide, state.progress, entry, caption),
        )
        return Observation(view, potential=state.progress.potential, hints=hints)
    seen = observe_guided(
        guided.task, guided.guide, state.env, entry, caption, state.progress.potential
    ).replace(outlook=guided.outlook(state.progress))
    return seen.replace(facts=facts_of(caption, guided.guide.span)) if shown.facts else seen


def by_part(name: str) -> tuple[str, str] | None:
    """The measure and the task of an event that counts only one of several tasks."""
    measure, on, task = name.partition(ON)
    return (measure, task) if on and not name.startswith(REACHED) else None


class GuidedEnvironment(struct.PyTreeNode):
    """Rewards are shaped. Resets draw on `pool` if there is one, and are the task's own if not."""

    guided: Guided
    events: tuple[str, ...] = struct.field(pytree_node=False)  # what is added up over an episode
    shown: Shown = struct.field(pytree_node=False)
    stall_limit: int = struct.field(pytree_node=False)  # steps with no new best Φ; 0 is no limit
    settings: ShapingSettings | None = None
    pool: Episodes | None = None

    @classmethod
    def of(cls, guided: Guided, shown: Shown = USUAL, stall_limit: int = 0) -> "GuidedEnvironment":
        has_success = guided.task.has_success
        events = ["return", "success"] if has_success else ["return"]
        measures = "episodes", "length", *events
        if guided.guide is not None:
            events += ["advances", "replans", "failures", *([] if has_success else ["finished"])]
        events += guided.own_events
        events += [REACHED + name for name in guided.milestone_names]
        events += [each + ON + name for name in guided.task.part_names for each in measures]
        return cls(guided, tuple(events), shown, 0 if guided.guide is None else stall_limit)

    def for_evaluation(self) -> "GuidedEnvironment":
        """Episodes run to their end, and a policy that stands alone has no guide or captioner."""
        if not self.shown.standalone:
            return self.replace(stall_limit=0)
        return self.of(Guided(self.guided.task, None, Events(), None, self.guided.form), self.shown)

    @property
    def is_simple(self) -> bool:
        """Whether a step holds only small operations. A user's functions may hold any."""
        guided = self.guided
        captions = guided.guide is None or getattr(guided.captioner, "is_simple", False)
        return guided.task.is_simple and captions and not isinstance(guided.oracle, Classifier)

    def observe(self, state: Augmented, action: Array | None) -> Observation:
        """What is seen of `state`, to which `action` has led. None begins an episode."""
        seen = observe(self.guided, state, self.shown)
        return self.shown.after(self.guided.task, seen, action)

    def begin(self, first_state: Any) -> Episodes:
        """The episode that starts in a state of the task."""
        state = self.guided.begin(first_state)
        if self.stall_limit and state.progress:
            state = state.replace(stall=Stall(state.progress.potential, jnp.int32(0)))
        return Episodes(state, self.observe(state, None))

    def under(self, guide: Guide | None) -> "GuidedEnvironment":
        """The environment with one seed's own guide, if it has one."""
        if guide is None or self.guided.guide is None:
            return self
        return self.replace(guided=self.guided.replace(guide=guide))

    def begun_again(self, episodes: Episodes) -> Episodes:
        """A batch of first episodes, as they begin under this environment's guide."""
        states = episodes.state.env
        again = jax.vmap(self.begin)(states)
        return again.replace(state=again.state.replace(env=states))  # which need no copy

    def reset(self, key: PRNGKeyArray) -> Episodes:
        if self.pool is None:
            return self.begin(self.guided.task.reset(key))
        return take(self.pool, key[1] % self.pool.count)  # the key's words are random already

    def step(self, state: Augmented, action: Array, key: PRNGKeyArray) -> tuple[Episodes, Feedback]:
        assert self.settings is not None
        after, step = self.guided.step(state, action, key, self.settings)
        reward, terminated, truncated, _ = step.outcome
        if state.stall and after.progress:
            after = after.replace(stall=(stall := state.stall.after(after.progress.potential)))
            truncated |= stall.steps >= self.stall_limit
        happened = self._happened(after, step, terminated | truncated)
        feedback = Feedback(
            self.guided.shaped(reward, step.change, self.settings),
            terminated,
            truncated,
            jnp.array([happened[name] for name in self.events], jnp.float32),
            self.guided.notes(state, after),
        )
        return Episodes(after, self.observe(after, action)), feedback

    def _happened(self, after: Augmented, step: Step, ended: Array) -> dict[str, Any]:
        """What one step adds to each of `events`."""
        guided, outcome = self.guided, step.outcome
        happened = {"return": outcome.reward, "success": outcome.success}
        measures: dict[str, Any] = happened | {"episodes": ended, "length": 1}
        for name in self.events:
            if part := by_part(name):
                is_its = guided.task.part(after.env) == guided.task.part_names.index(part[1])
                happened[name] = is_its * measures[part[0]]
        for name, value in guided.own_values(after).items():
            happened[name] = value * ended
        for name, reached in guided.milestones(after).items():
            happened[REACHED + name] = reached & ended
        if step.events is not None and step.change is not None:
            happened |= {
                "advances": step.events.advanced,
                "replans": step.events.replanned,
                "failures": step.events.failed,
                "finished": step.change.won,
            }
        return happened

    def inputs(self, observation: Observation) -> Inputs:
        """A network's inputs for a batch of observations."""
        return self.shown.inputs(self.guided.task, self.guided.guide, observation)
