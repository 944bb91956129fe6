"""One seed's run as pure functions: PPO on a guided task, under the run's schedules."""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from hybrid_jax.assembly import Parts
from hybrid_jax.backend.kernels import each, kernel
from hybrid_jax.config import SWEEPABLE, Config
from hybrid_jax.guidance import warmup
from hybrid_jax.guidance.guided import Guided, Knobs
from hybrid_jax.ppo import episodes
from hybrid_jax.ppo.learner import PPO, Learning
from hybrid_jax.ppo.network import ActorCritic
from hybrid_jax.ppo.objective import DIAGNOSTICS, Hyper
from hybrid_jax.ppo.rollout import Actors, Transition, take
from hybrid_jax.ppo.team import Team

HORIZON = 0.8
UPDATE_METRICS = (*DIAGNOSTICS, "horizon", "trust")
LEAST_PATIENCE = 100_000  # steps
LEAST_SPLIT = 256  # rows in a minibatch for which a second CPU core pays
INIT, EVALUATE, FIRST_UPDATE = range(3)  # what a seed's key is folded with

type Numbers = dict[str, Any]  # the traced settings


def sweep_points(config: Config) -> list[dict[str, float]]:
    sweep = config.sweep or {}
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]


def updates_of(config: Config) -> int:
    assert config.steps is not None
    return max(1, config.steps // config.batch)


def numbers_of(config: Config) -> Numbers:
    warms_up = config.method == "hybrid" and config.shaping == "invariant"
    given = {name: getattr(config, name) for name in (*SWEEPABLE, "anneal")}
    if config.horizon is None:
        given["horizon"] = HORIZON if warms_up else 1
    updates = updates_of(config)
    patience = max(config.patience * updates, LEAST_PATIENCE / config.batch)
    given |= {"updates": updates, "impatience": (warms_up and config.patience > 0) / patience}
    counts = {"period": np.int32(config.period), "budget": np.int32(config.budget)}
    return {name: np.float32(value) for name, value in given.items()} | counts


class RunState(struct.PyTreeNode):
    learning: Learning
    running: Float[Array, "env total"]  # of each environment's unfinished episode
    trust: warmup.Trust


class Program(struct.PyTreeNode):
    guided: Guided
    ppo: PPO = struct.field(pytree_node=False)
    layouts: int = struct.field(pytree_node=False)  # the first states that are training's

    @classmethod
    def of(cls, config: Config, parts: Parts, guided: Guided) -> "Program":
        network = parts.network or ActorCritic(guided.actions, config.hidden, config.shared)
        rows = config.batch // config.minibatches
        halves = (
            jax.default_backend() == "cpu"
            and rows >= LEAST_SPLIT
            and config.envs % 2 == rows % 2 == 0
        )
        sizes = config.envs, config.rollout, config.epochs, config.minibatches
        return cls(guided, PPO(network, *sizes, Team(groups=2 if halves else 1)), config.layouts)

    def pools(self) -> tuple[Actors, Actors]:
        """Every first state with its observation: training's, and evaluation's."""

        def first(start: Any) -> Actors:
            state = self.guided.begin(start)
            return Actors(state, self.guided.observe(state))

        pool = each(first, self.guided.compact)(self.guided.task.starts)
        return kernel(
            lambda: (take(pool, slice(self.layouts)), take(pool, slice(self.layouts, None)))
        )()

    def schedule(
        self, numbers: Numbers, index: Int[Array, ""], trust: Array
    ) -> tuple[Knobs, Hyper]:
        elapsed, gamma, scale = index / numbers["updates"], numbers["gamma"], numbers["scale"]
        scale = trust * scale + (1 - trust) * jnp.minimum(scale, 1)
        horizon = warmup.horizon(numbers["horizon"], elapsed / numbers["warmup"])
        # As h rises, a critic left to find out that waiting now costs Φ would long prefer to wait.
        drift = warmup.standing_cost(gamma, horizon) - warmup.standing_cost(
            gamma, numbers["horizon"]
        )
        fixed = ("gae_lambda", "clip", "entropy", "value_weight", "max_grad_norm")
        hyper = Hyper(
            discount=horizon * gamma,
            learning_rate=numbers["learning_rate"] * (1 - numbers["anneal"] * elapsed),
            reward_unit=jnp.maximum(scale, 1),
            prior=-jnp.minimum(scale, 1) * drift,
            **{name: numbers[name] for name in fixed},
        )
        return Knobs(gamma, horizon, scale, numbers["period"], numbers["budget"], trust), hyper

    def final_knobs(self, numbers: Numbers) -> Knobs:
        rest = numbers["scale"], numbers["period"], numbers["budget"]
        return Knobs(numbers["gamma"], np.float32(1), *rest)  # type: ignore[arg-type]

    def init(self, pool: Actors, key: PRNGKeyArray) -> RunState:
        learning = self.ppo.init(self.guided, pool, jax.random.fold_in(key, INIT))
        totals = episodes.no_totals(self.guided, learning.actors.count)
        return RunState(learning, totals, warmup.Trust(*jnp.zeros(3)))

    def update(
        self,
        pool: Actors,
        numbers: Numbers,
        key: PRNGKeyArray,
        state: RunState,
        index: Int[Array, ""],
    ) -> tuple[RunState, Float[Array, "metric"]]:
        """Update number `index`, with the values of `metrics`."""
        knobs, hyper = kernel(self.schedule)(numbers, index, state.trust.weight)
        key = kernel(jax.random.fold_in)(key, FIRST_UPDATE + index)
        learning, steps, diagnostics = self.ppo.update(
            self.guided, knobs, hyper, pool, state.learning, key
        )
        team = self.ppo.team

        def count(steps: Transition) -> tuple[Array, Array]:
            running, finished = episodes.tally(state.running, steps.move.feedback)
            potential = self.guided.inputs(steps.observation).potential.sum()
            return running, jnp.hstack([potential, finished, diagnostics / team.devices])

        def conclude(sums: Array) -> tuple[warmup.Trust, Array]:
            trust, size = state.trust, self.ppo.envs * self.ppo.rollout
            if self.guided.guide is not None:
                wins = self.named(sums[1:])["success"] / size * self.guided.max_steps
                trust = trust.after(sums[0] / size + jnp.log1p(wins), numbers["impatience"])
            return trust, jnp.hstack([sums[1:], knobs.horizon, state.trust.weight])

        running, sums = kernel(count)(steps)
        trust, metrics = kernel(conclude)(team.sum(sums))
        return RunState(learning, running, trust), metrics

    def evaluate(
        self, pool: Actors, numbers: Numbers, key: PRNGKeyArray, params: Any
    ) -> Float[Array, "total"]:
        network: Any = functools.partial(self.ppo.network.apply, params)
        key = kernel(jax.random.fold_in)(key, EVALUATE)
        return episodes.play(self.guided, self.final_knobs(numbers), network, pool, key)

    @property
    def metrics(self) -> tuple[str, ...]:
        return *episodes.OWN, *self.guided.events, *UPDATE_METRICS

    def named(self, values: Any) -> dict[str, Any]:
        """What `update` or `evaluate` gave, by name."""
        return {name: values[..., i] for i, name in enumerate(self.metrics[: values.shape[-1]])}
