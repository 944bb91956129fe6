"""One seed's run as pure functions: PPO on a guided task, under the run's schedules."""

import dataclasses
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hybrid_jax.backend.fused import FusedPPO
from hybrid_jax.backend.kernels import in_turn, kernel
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.believing import Believing
from hybrid_jax.guidance.environment import GuidedEnvironment
from hybrid_jax.guidance.evidence import Evidence
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.guided import Guided
from hybrid_jax.guidance.observing import Shown
from hybrid_jax.guidance.warmup import Record, Trust
from hybrid_jax.ppo import totals
from hybrid_jax.ppo.learner import PPO, LearnerState
from hybrid_jax.ppo.objective import DIAGNOSTICS
from hybrid_jax.ppo.rollout import Episodes, Transition, take
from hybrid_jax.ppo.team import Team
from hybrid_jax.training import schedule
from hybrid_jax.training.networks import default_network, traits_of
from hybrid_jax.training.schedule import TracedSettings

UPDATE_METRICS = (*DIAGNOSTICS, "horizon", "trust")
LEAST_SPLIT = 256  # rows in a minibatch for which a second CPU core pays
SOLVED = 0.9  # the share of episodes won from which the scores are kept
LEADS_SOMEWHERE = 0.1  # and the share, when evidence paces the warm-up
INIT, EVALUATE, FIRST_UPDATE = range(3)  # what a seed's key is folded with


class Learned(struct.PyTreeNode):
    """What one seed has learned of its task's rules."""

    guide: Guide  # as last repaired
    evidence: Evidence
    advice: Bool[Array, "milestone milestone"]  # the language model's, on stalls


class RunState(struct.PyTreeNode):
    """All that a checkpoint holds of one seed."""

    learning: LearnerState
    running: Float[Array, "env total"]  # the totals of each environment's unfinished episode
    trust: Trust
    record: Record | None = None  # if evidence paces the warm-up
    learned: Learned | None = None  # if the guide is repaired

    @property
    def guide(self) -> Guide | None:
        """The seed's own guide, or None if all seeds have the program's."""
        return self.learned.guide if self.learned else None


class Program(struct.PyTreeNode):
    env: GuidedEnvironment  # without its settings and pool, which each function is given
    ppo: PPO = struct.field(pytree_node=False)
    layouts: int | None = struct.field(pytree_node=False)  # None for the task's own resets
    eval_episodes: int = struct.field(pytree_node=False)
    paced: bool = struct.field(pytree_node=False)  # by evidence, and not by the clock alone
    repairs: bool = struct.field(pytree_node=False)

    @classmethod
    def of(cls, config: Config, guided: Guided, network: nn.Module | None = None) -> "Program":
        shown = Shown(config.show_facts, config.standalone)
        env = GuidedEnvironment.of(guided, shown, config.stall_limit)
        has_rows, remembers = traits_of(config, network, env)
        env = env.replace(shown=dataclasses.replace(shown, remembers=remembers))
        if remembers and config.envs % config.minibatches:
            raise InputError(
                f"with memory, a minibatch holds whole environments, so minibatches "
                f"({config.minibatches}) must divide envs ({config.envs})"
            )
        rows = config.batch // config.minibatches
        drawn = config.envs // config.minibatches if remembers else rows
        # A user's distribution draws a whole batch with one key, so halves would change the run.
        halves = has_rows and rows >= LEAST_SPLIT and config.envs % 2 == drawn % 2 == 0
        ppo = PPO(
            default_network(config, guided.task.action_space) if network is None else network,
            config.envs,
            config.rollout,
            config.epochs,
            config.minibatches,
            config.scale_observations,
            config.scale_rewards,
            Team(groups=2 if halves else 1),
        )
        paced = config.pace == "evidence" and guided.guide is not None
        repairs = config.repair and isinstance(guided, Believing)
        return cls(env, ppo, config.layouts, config.eval_episodes, paced, repairs)

    @property
    def tested(self) -> GuidedEnvironment:
        return self.env.for_evaluation()

    def fused(self) -> "Program":
        """The same program in CPU kernels. It has to be compiled with `compiler_options`."""
        return self.replace(ppo=FusedPPO.of(self.ppo, self.env.is_simple))

    def with_team(self, team: Team) -> "Program":
        return self.replace(ppo=dataclasses.replace(self.ppo, team=team))

    def _small(self, function: Callable) -> Callable:
        """A function of many small operations, as one kernel if the program is fused."""
        return kernel(function) if isinstance(self.ppo, FusedPPO) else function

    def pools(self) -> tuple[Episodes | None, Episodes]:
        """The first episodes of training, if it resets from a pool, and of evaluation."""
        count = self.layouts or 0

        def both(for_each: Callable) -> tuple[Episodes | None, Episodes]:
            states = self.env.guided.task.first_states(count, self.eval_episodes)
            if self.env.shown.standalone or self.env.stall_limit:
                pool = for_each(self.env.begin)(take(states, slice(count))) if count else None
                return pool, for_each(self.tested.begin)(take(states, slice(count, None)))
            episodes = for_each(self.env.begin)(states)  # in one loop, which compiles sooner
            pool = take(episodes, slice(count)) if count else None
            return pool, take(episodes, slice(count, None))

        return kernel(both)(in_turn) if getattr(self.ppo, "simple_steps", False) else both(jax.vmap)

    def init(self, pool: Episodes | None, key: PRNGKeyArray) -> RunState:
        learning = self.ppo.init(self.env.replace(pool=pool), jax.random.fold_in(key, INIT))
        running = totals.no_totals(self.env, learning.episodes.count)
        record, learned = Record(jnp.float32(0)) if self.paced else None, None
        if self.repairs and isinstance(guided := self.env.guided, Believing):
            no_advice = jnp.zeros((len(guided.names.milestones),) * 2, bool)
            learned = Learned(guided.guide, Evidence.none(guided.names), no_advice)
        return RunState(learning, running, Trust(*jnp.zeros(3)), record, learned)

    def begun_under(self, guide: Guide | None, first: Episodes | None) -> Episodes | None:
        """First episodes from `pools`, as they begin under a seed's own guide if it has one."""
        return first if guide is None or first is None else self.env.under(guide).begun_again(first)

    def update(
        self,
        pool: Episodes | None,
        settings: TracedSettings,
        key: PRNGKeyArray,
        state: RunState,
        index: Int[Array, ""],
    ) -> tuple[RunState, Float[Array, "metric"]]:
        """Update number `index`, with the values of `metrics`."""
        at_update = self._small(schedule.at_update)
        shaping, hyper = at_update(settings, index, state.trust.weight, state.record)
        key = self._small(jax.random.fold_in)(key, FIRST_UPDATE + index)
        env, team = self.env.under(state.guide).replace(settings=shaping, pool=pool), self.ppo.team
        learning, steps, diagnostics = self.ppo.update(env, hyper, state.learning, key)

        def count(steps: Transition) -> tuple[Array, Array]:
            running, finished = totals.tally(state.running, steps.feedback)
            potential = 0.0 if env.guided.guide is None else steps.observation.potential.sum()
            return running, jnp.hstack([potential, finished, diagnostics / team.devices])

        def conclude(sums: Array) -> tuple[Trust, Record | None, Array]:
            trust, record = self._warm_up_after(state, sums[0], self.named(sums[1:]), settings)
            return trust, record, jnp.hstack([sums[1:], shaping.horizon, state.trust.weight])

        running, sums = self._small(count)(steps)
        trust, record, metrics = self._small(conclude)(team.sum(sums))
        learned = state.learned and self._learned_after(state.learned, steps)
        return RunState(learning, running, trust, record, learned), metrics

    def _learned_after(self, learned: Learned, steps: Transition) -> Learned:
        assert learned.guide.recipes is not None
        moves = jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), steps.feedback.notes)
        seen = jax.tree.map(self.ppo.team.gather, Evidence.of(moves, learned.guide.recipes.span))
        return learned.replace(evidence=learned.evidence.including(seen))

    def _warm_up_after(
        self, state: RunState, potential: Array, sums: dict[str, Array], settings: TracedSettings
    ) -> tuple[Trust, Record | None]:
        """Progress is the mean potential, plus the log of the wins within one time limit."""
        if self.env.guided.guide is None:
            return state.trust, None
        steps = self.ppo.envs * self.ppo.rollout
        wins = next(sums[name] for name in ("success", "plan_share", "finished") if name in sums)
        rate = wins / steps * self.env.guided.task.max_steps
        # A c above 1 has to fall on a solved task too: errors in so large a Φ drown the reward.
        solved = (rate > 1) & (wins > SOLVED * sums["episodes"]) & (settings["scale"] <= 1)
        record = state.record and state.record.after(wins, sums["episodes"])
        if record is not None:
            solved = record.share > LEADS_SOMEWHERE
        progress = potential / steps + jnp.log1p(rate)
        return state.trust.after(progress, solved, settings["impatience"]), record

    def evaluate(
        self,
        episodes: Episodes,
        settings: TracedSettings,
        key: PRNGKeyArray,
        params: Any,
        guide: Guide | None = None,
    ) -> Float[Array, "total"]:
        env = self.tested.under(guide).replace(settings=schedule.at_the_end(settings))
        if guide is not None and env.guided.guide is not None:
            episodes = env.begun_again(episodes)
        key = self._small(jax.random.fold_in)(key, EVALUATE)
        return self.ppo.evaluate(env, params, episodes, key)

    @property
    def metrics(self) -> tuple[str, ...]:
        return *totals.OWN, *self.env.events, *UPDATE_METRICS

    def named(self, values: Any) -> dict[str, Any]:
        """What `update` gave, by name."""
        return {name: values[..., i] for i, name in enumerate(self.metrics[: values.shape[-1]])}

    def named_means(self, values: Any) -> dict[str, Any]:
        """What `evaluate` gave, by name."""
        return {name: values[..., i] for i, name in enumerate((*totals.OWN, *self.tested.events))}
