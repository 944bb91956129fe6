"""One seed's run as pure functions: PPO on a guided task, under the run's schedules."""

import dataclasses
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from hybrid_envs.task import Discrete
from hybrid_jax.backend.fused import FusedPPO
from hybrid_jax.backend.kernels import in_turn, kernel
from hybrid_jax.config import Config
from hybrid_jax.guidance.environment import GuidedEnvironment
from hybrid_jax.guidance.guided import Guided
from hybrid_jax.guidance.warmup import Trust
from hybrid_jax.ppo import totals
from hybrid_jax.ppo.learner import PPO, LearnerState
from hybrid_jax.ppo.objective import DIAGNOSTICS
from hybrid_jax.ppo.rollout import Episodes, Transition, take
from hybrid_jax.ppo.team import Team
from hybrid_jax.training import schedule
from hybrid_jax.training.networks import check_network, default_network
from hybrid_jax.training.schedule import TracedSettings

UPDATE_METRICS = (*DIAGNOSTICS, "horizon", "trust")
LEAST_SPLIT = 256  # rows in a minibatch for which a second CPU core pays
SOLVED = 0.9  # the share of episodes won from which the scores are kept
INIT, EVALUATE, FIRST_UPDATE = range(3)  # what a seed's key is folded with


class RunState(struct.PyTreeNode):
    """All that a checkpoint holds of one seed."""

    learning: LearnerState
    running: Float[Array, "env total"]  # the totals of each environment's unfinished episode
    trust: Trust


class Program(struct.PyTreeNode):
    env: GuidedEnvironment  # without its settings and pool, which each function is given
    ppo: PPO = struct.field(pytree_node=False)
    layouts: int | None = struct.field(pytree_node=False)  # None for the task's own resets
    eval_episodes: int = struct.field(pytree_node=False)

    @classmethod
    def of(cls, config: Config, guided: Guided, network: nn.Module | None = None) -> "Program":
        env, space = GuidedEnvironment.of(guided, config.show_facts), guided.task.action_space
        gives_logits = (
            isinstance(space, Discrete) if network is None else check_network(network, env)
        )
        rows = config.batch // config.minibatches
        # A distribution draws a whole batch with one key, so halves would not give the same run.
        halves = (
            jax.default_backend() == "cpu"
            and gives_logits
            and rows >= LEAST_SPLIT
            and config.envs % 2 == rows % 2 == 0
        )
        ppo = PPO(
            default_network(config, space) if network is None else network,
            config.envs,
            config.rollout,
            config.epochs,
            config.minibatches,
            config.scale_observations,
            config.scale_rewards,
            Team(groups=2 if halves else 1),
        )
        return cls(env, ppo, config.layouts, config.eval_episodes)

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
            episodes = for_each(self.env.begin)(states)
            return take(episodes, slice(count)) if count else None, take(
                episodes, slice(count, None)
            )

        return kernel(both)(in_turn) if getattr(self.ppo, "simple_steps", False) else both(jax.vmap)

    def init(self, pool: Episodes | None, key: PRNGKeyArray) -> RunState:
        learning = self.ppo.init(self.env.replace(pool=pool), jax.random.fold_in(key, INIT))
        running = totals.no_totals(self.env, learning.episodes.count)
        return RunState(learning, running, Trust(*jnp.zeros(3)))

    def update(
        self,
        pool: Episodes | None,
        settings: TracedSettings,
        key: PRNGKeyArray,
        state: RunState,
        index: Int[Array, ""],
    ) -> tuple[RunState, Float[Array, "metric"]]:
        """Update number `index`, with the values of `metrics`."""
        shaping, hyper = self._small(schedule.at_update)(settings, index, state.trust.weight)
        key = self._small(jax.random.fold_in)(key, FIRST_UPDATE + index)
        env, team = self.env.replace(settings=shaping, pool=pool), self.ppo.team
        learning, steps, diagnostics = self.ppo.update(env, hyper, state.learning, key)

        def count(steps: Transition) -> tuple[Array, Array]:
            running, finished = totals.tally(state.running, steps.feedback)
            potential = 0.0 if env.guided.guide is None else steps.observation.potential.sum()
            return running, jnp.hstack([potential, finished, diagnostics / team.devices])

        def conclude(sums: Array) -> tuple[Trust, Array]:
            trust = self._trust_after(state.trust, sums[0], self.named(sums[1:]), settings)
            return trust, jnp.hstack([sums[1:], shaping.horizon, state.trust.weight])

        running, sums = self._small(count)(steps)
        trust, metrics = self._small(conclude)(team.sum(sums))
        return RunState(learning, running, trust), metrics

    def _trust_after(
        self, trust: Trust, potential: Array, sums: dict[str, Array], settings: TracedSettings
    ) -> Trust:
        """Progress is the mean potential, plus the log of the wins within one time limit."""
        if self.env.guided.guide is None:
            return trust
        steps, wins = (
            self.ppo.envs * self.ppo.rollout,
            sums["success" if "success" in sums else "finished"],
        )
        rate = wins / steps * self.env.guided.task.max_steps
        # A c above 1 has to fall on a solved task too: errors in so large a Φ drown the reward.
        solved = (rate > 1) & (wins > SOLVED * sums["episodes"]) & (settings["scale"] <= 1)
        return trust.after(potential / steps + jnp.log1p(rate), solved, settings["impatience"])

    def evaluate(
        self, episodes: Episodes, settings: TracedSettings, key: PRNGKeyArray, params: Any
    ) -> Float[Array, "total"]:
        env = self.env.replace(settings=schedule.at_the_end(settings))
        key = self._small(jax.random.fold_in)(key, EVALUATE)
        return self.ppo.evaluate(env, params, episodes, key)

    @property
    def metrics(self) -> tuple[str, ...]:
        return *totals.OWN, *self.env.events, *UPDATE_METRICS

    def named(self, values: Any) -> dict[str, Any]:
        """What `update` or `evaluate` gave, by name."""
        return {name: values[..., i] for i, name in enumerate(self.metrics[: values.shape[-1]])}
