"""The goal-augmented MDP. Training, evaluation, agents and certificates all step through here."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt16

from hybrid_envs.captions import Caption, Captioner
from hybrid_envs.minigrid.captioner import GridCaptioner
from hybrid_envs.minigrid.encodings import Encoding
from hybrid_envs.minigrid.task import Task
from hybrid_envs.minigrid.world import VIEW, player
from hybrid_jax.guidance import pointer
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.oracles import Classifier, Oracle, Query
from hybrid_jax.guidance.pointer import Moves, Progress
from hybrid_jax.guidance.shaping import Change, Form
from hybrid_jax.ppo.network import Inputs
from hybrid_jax.ppo.rollout import Feedback

EVENTS = ("return", "success", "advances", "replans", "failures")  # the last three need a guide
RETURN, SUCCESS, ADVANCES, REPLANS, FAILURES = range(5)


class Knobs(struct.PyTreeNode):
    """The numbers that a step depends on. They are traced, so changing one compiles nothing."""

    gamma: Float[Array, ""]
    horizon: Float[Array, ""]  # h
    scale: Float[Array, ""]  # c
    period: Int[Array, ""]  # H
    budget: Int[Array, ""]  # B
    trust: Float[Array, ""] | float = 1.0  # multiplies the scores


class Augmented(struct.PyTreeNode):
    """x = (s, plan, k), with the replan counters."""

    env: Any
    progress: Progress | None  # None without a guide


class Observation(struct.PyTreeNode):
    """What a rollout stores of a state. `Guided.inputs` expands it for a network."""

    view: UInt16[Array, "49"]  # packed by the encoding
    phrase: Int[Array, ""] | None = None  # row of Guide.embeddings
    potential: Float[Array, ""] | None = None
    facts: Float[Array, "3"] | None = None


class Guided(struct.PyTreeNode):
    """A task with a guide, or without one for plain PPO."""

    task: Task
    guide: Guide | None
    oracle: Oracle
    captioner: Captioner = struct.field(pytree_node=False)
    form: Form = struct.field(pytree_node=False)
    encoding: Encoding = struct.field(pytree_node=False)
    show_facts: bool = struct.field(pytree_node=False, default=False)

    def begin(self, env: Any) -> Augmented:
        """The first augmented state of an episode that starts in `env`."""
        if self.guide is None:
            return Augmented(env, None)
        progress = pointer.begin(self.guide, self.captioner.situation(self.task, env))
        return Augmented(env, progress.replace(potential=self.potential(env, progress)))

    def follow(self, progress: Progress, env: Any, knobs: Knobs) -> tuple[Progress, Moves]:
        """The progress once the environment has moved to `env`."""
        assert self.guide is not None
        done = self.oracle(self.guide, self.query(env, progress))
        situation = functools.partial(self.captioner.situation, self.task, env)
        after, moves = pointer.advance(
            self.guide, progress, done, situation, knobs.period, knobs.budget
        )
        return after.replace(potential=self.potential(env, after, knobs.trust)), moves

    def transition(
        self, state: Augmented, action: Int[Array, ""], key: PRNGKeyArray, knobs: Knobs
    ) -> tuple[Augmented, Feedback, Change | None]:
        """One step before shaping, with no reset at the end of an episode."""
        env, outcome = self.task.step(state.env, action, key)
        events, progress, change = [outcome.reward, outcome.won], None, None
        if state.progress is not None:
            progress, moves = self.follow(state.progress, env, knobs)
            events += [moves.advanced, moves.replanned, moves.failed]
            change = Change(
                before=state.progress.potential,
                after=progress.potential,
                kept=self.potential(env, state.progress, knobs.trust),
                advanced=moves.advanced,
                terminated=outcome.terminated,
                won=outcome.won,
            )
        return Augmented(env, progress), Feedback(*outcome, jnp.stack(events)), change

    def shaped(
        self, reward: Float[Array, ""], change: Change | None, knobs: Knobs
    ) -> Float[Array, ""]:
        """r + F. Certificates call it in float64."""
        if change is None:
            return reward
        return reward + knobs.scale * self.form.reward(change, knobs.gamma, knobs.horizon)

    @jax.jit  # here and below, so that it is traced once however many programs use it
    def step(
        self, state: Augmented, action: Int[Array, ""], key: PRNGKeyArray, knobs: Knobs
    ) -> tuple[Augmented, Feedback]:
        after, feedback, change = self.transition(state, action, key, knobs)
        return after, feedback.replace(reward=self.shaped(feedback.reward, change, knobs))

    @jax.jit
    def caption(self, env: Any, progress: Progress) -> tuple[Int[Array, ""], Caption]:
        """The active step, and where `env` stands towards it."""
        assert self.guide is not None
        step = pointer.active_step(self.guide, progress)
        return step, self.captioner.caption(self.task, env, self.guide.subgoals[step])

    def score(self, env: Any, progress: Progress) -> Float[Array, ""]:
        assert self.guide is not None
        step, caption = self.caption(env, progress)
        return self.guide.scores[step, caption.column(self.captioner.span)]

    def potential(
        self, env: Any, progress: Progress, trust: Array | float = 1.0
    ) -> Float[Array, ""]:
        """Φ / c."""
        assert self.guide is not None
        length = self.guide.lengths[progress.plan]
        return self.form.potential(trust * self.score(env, progress), progress.pointer, length)

    def query(self, env: Any, progress: Progress) -> Query:
        step, caption = self.caption(env, progress)
        inputs = self.inputs(self.observe(Augmented(env, progress)).replace(facts=None))
        return Query(step, caption, caption.column(self.captioner.span), inputs)

    @jax.jit
    def observe(self, state: Augmented) -> Observation:
        view = self.task.view(state.env).ravel()
        if state.progress is None:
            told, _ = player(self.task.layouts, self.task.world(state.env), self.task.family.told)
            return Observation(self.encoding.pack(view, told))
        assert self.guide is not None
        step, caption = self.caption(state.env, state.progress)
        sought = caption.sought * self.guide.grounded[step]
        facts = jnp.array([caption.done, caption.ready, caption.distance / self.captioner.span])
        return Observation(
            self.encoding.pack(view, sought),
            self.guide.phrases.at[step, sought].get(mode="clip"),
            state.progress.potential,
            facts if self.show_facts else None,
        )

    def inputs(self, observation: Observation) -> Inputs:
        """A network's inputs, for observations of any batch shape."""
        batch = observation.view.shape[:-1]
        view = self.encoding.unpack(observation.view)
        subgoal = potential = jnp.zeros((*batch, 0))
        if self.guide is not None and observation.potential is not None:
            subgoal = self.guide.embeddings[observation.phrase]
            potential = observation.potential[..., None]
        if observation.facts is not None:
            subgoal = jnp.concatenate([subgoal, observation.facts], axis=-1)
        return Inputs(view.reshape(*batch, -1, VIEW, VIEW), subgoal, potential)

    @property
    def max_steps(self) -> int:
        return self.task.max_steps

    @property
    def actions(self) -> int:
        return self.task.actions

    @property
    def compact(self) -> bool:
        """A user's functions may hold any operation, and the MLP oracle multiplies matrices."""
        own = type(self.task) is Task and type(self.captioner) is GridCaptioner
        return own and not isinstance(self.oracle, Classifier)

    @property
    def events(self) -> tuple[str, ...]:
        return EVENTS[:ADVANCES] if self.guide is None else EVENTS
