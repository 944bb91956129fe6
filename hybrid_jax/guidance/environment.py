"""A guided task as the environment that PPO trains on."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from hybrid_jax.guidance.believing import Believing, Standing
from hybrid_jax.guidance.evidence import Move
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.guided import Augmented, Guided, ShapingSettings
from hybrid_jax.guidance.observing import Observation, expand, facts_of, observe_guided
from hybrid_jax.guidance.oracles import Classifier
from hybrid_jax.ppo.network import Inputs
from hybrid_jax.ppo.rollout import Episodes, Feedback, take

REACHED = "reached "  # begins the name of a milestone's event


@jax.jit(static_argnames="show_facts")
def observe(guided: Guided, state: Augmented, show_facts: bool = False) -> Observation:
    if guided.guide is None or state.progress is None:
        return Observation(guided.task.observe(state.env))
    entry, caption = guided.caption(state.env, state.progress)
    seen = observe_guided(
        guided.task, guided.guide, state.env, entry, caption, state.progress.potential
    )
    if isinstance(guided, Believing):
        seen = seen.replace(outlook=guided.outlook(state.progress))
    return seen.replace(facts=facts_of(caption, guided.guide.span)) if show_facts else seen


class GuidedEnvironment(struct.PyTreeNode):
    """Rewards are shaped. Resets draw on `pool` if there is one, and are the task's own if not."""

    guided: Guided
    events: tuple[str, ...] = struct.field(pytree_node=False)  # what is added up over an episode
    show_facts: bool = struct.field(pytree_node=False, default=False)
    settings: ShapingSettings | None = None
    pool: Episodes | None = None

    @classmethod
    def of(cls, guided: Guided, show_facts: bool = False) -> "GuidedEnvironment":
        has_success = guided.task.has_success
        events = ["return", "success"] if has_success else ["return"]
        if guided.guide is not None:
            events += ["advances", "replans", "failures", *([] if has_success else ["finished"])]
        milestones = guided.task.milestone_names
        if isinstance(guided, Believing):
            events.append("plan_share")
            milestones = milestones or guided.names.milestones
        events += [REACHED + name for name in milestones]
        return cls(guided, tuple(events), show_facts)

    @property
    def is_simple(self) -> bool:
        """Whether a step holds only small operations. A user's functions may hold any."""
        guided = self.guided
        captions = guided.guide is None or getattr(guided.captioner, "is_simple", False)
        return guided.task.is_simple and captions and not isinstance(guided.oracle, Classifier)

    def begin(self, first_state: Any) -> Episodes:
        """The episode that starts in a state of the task."""
        state = self.guided.begin(first_state)
        return Episodes(state, observe(self.guided, state, self.show_facts))

    def under(self, guide: Guide | None) -> "GuidedEnvironment":
        """The environment with one seed's own guide, if it has one."""
        return self if guide is None else self.replace(guided=self.guided.replace(guide=guide))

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
        outcome = step.outcome
        happened = {"return": outcome.reward, "success": outcome.success}
        ended = outcome.terminated | outcome.truncated
        milestones, move = self.guided.task.milestones(after.env), None
        if isinstance(guided := self.guided, Believing):
            assert isinstance(state.progress, Standing) and isinstance(after.progress, Standing)
            sights = state.progress.memory.sight, after.progress.memory.sight
            move = Move(*sights, state.progress.job)
            happened["plan_share"] = guided.plan_share(after.progress) * ended
            seen = dict(zip(guided.names.milestones, move.after.milestones, strict=True))
            milestones = milestones or seen
        for name, reached in milestones.items():
            happened[REACHED + name] = reached & ended
        if step.events is not None and step.change is not None:
            happened |= {
                "advances": step.events.advanced,
                "replans": step.events.replanned,
                "failures": step.events.failed,
                "finished": step.change.won,
            }
        feedback = Feedback(
            self.guided.shaped(outcome.reward, step.change, self.settings),
            outcome.terminated,
            outcome.truncated,
            jnp.array([happened[name] for name in self.events], jnp.float32),
            move,
        )
        return Episodes(after, observe(self.guided, after, self.show_facts)), feedback

    def inputs(self, observation: Observation) -> Inputs:
        """A network's inputs for a batch of observations."""
        return expand(self.guided.task, self.guided.guide, observation, 1)
