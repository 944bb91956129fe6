"""One seed's run as pure functions: PPO on a guided task, under the run's schedules."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from hybrid_jax.assembly import Parts
from hybrid_jax.config import SWEEPABLE, Config
from hybrid_jax.guidance import warmup
from hybrid_jax.guidance.guided import Guided, Knobs
from hybrid_jax.ppo import episodes
from hybrid_jax.ppo.learner import PPO, Learning
from hybrid_jax.ppo.network import ActorCritic
from hybrid_jax.ppo.objective import Hyper
from hybrid_jax.ppo.rollout import Actors, take

HORIZON = 0.8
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
    given |= {"updates": updates_of(config), "patience": config.patience / config.batch}
    counts = {"period": np.int32(config.period), "budget": np.int32(config.budget)}
    return {name: np.float32(value) for name, value in given.items()} | counts


class RunState(struct.PyTreeNode):
    learning: Learning
    running: episodes.Totals  # of each environment's unfinished episode


class Program(struct.PyTreeNode):
    guided: Guided
    ppo: PPO = struct.field(pytree_node=False)
    layouts: int = struct.field(pytree_node=False)  # the first states that are training's

    @classmethod
    def of(cls, config: Config, parts: Parts, guided: Guided) -> "Program":
        network = parts.network or ActorCritic(guided.actions, config.hidden)
        return cls(
            guided,
            PPO(network, config.envs, config.rollout, config.epochs, config.minibatches),
            config.layouts,
        )

    def pools(self) -> tuple[Actors, Actors]:
        """Every first state with its observation: training's, and evaluation's."""
        states = jax.vmap(self.guided.begin)(self.guided.task.starts)
        pool = Actors(states, jax.vmap(self.guided.observe)(states))
        return take(pool, slice(self.layouts)), take(pool, slice(self.layouts, None))

    def schedule(self, numbers: Numbers, index: Int[Array, ""] | int) -> tuple[Knobs, Hyper]:
        elapsed = index / numbers["updates"]
        horizon = warmup.horizon(numbers["horizon"], elapsed / numbers["warmup"])
        knobs = Knobs(
            numbers["gamma"], horizon, numbers["scale"], numbers["period"], numbers["budget"]
        )
        hyper = Hyper(
            discount=horizon * numbers["gamma"],
            learning_rate=numbers["learning_rate"] * (1 - numbers["anneal"] * elapsed),
            **{
                name: numbers[name]
                for name in ("gae_lambda", "clip", "entropy", "value_weight", "max_grad_norm")
            },
        )
        return knobs, hyper

    def final_knobs(self, numbers: Numbers) -> Knobs:
        return Knobs(
            numbers["gamma"], np.float32(1), numbers["scale"], numbers["period"], numbers["budget"]
        )  # type: ignore[arg-type]

    def init(self, pool: Actors, numbers: Numbers, key: PRNGKeyArray) -> RunState:
        learning = self.ppo.init(self.guided, pool, jax.random.fold_in(key, INIT))
        knobs = self.final_knobs(numbers)
        return RunState(learning, episodes.no_totals(self.guided, knobs, learning.actors))

    def update(
        self,
        pool: Actors,
        numbers: Numbers,
        key: PRNGKeyArray,
        state: RunState,
        index: Int[Array, ""],
    ) -> tuple[RunState, dict[str, dict[str, Array]]]:
        """Update number `index`, with its sums over finished episodes and its diagnostics."""
        knobs, hyper = self.schedule(numbers, index)
        key = jax.random.fold_in(key, FIRST_UPDATE + index)
        learning, steps, terms = self.ppo.update(
            self.guided, knobs, hyper, pool, state.learning, key
        )
        running, finished = episodes.tally(state.running, steps.feedback)
        terms |= {"horizon": knobs.horizon}
        return RunState(learning, running), {"episodes": finished, "updates": terms}

    def evaluate(
        self, pool: Actors, numbers: Numbers, key: PRNGKeyArray, params: Any
    ) -> episodes.Totals:
        knobs = self.final_knobs(numbers)

        def policy(inputs: Any) -> Array:
            return self.ppo.network.apply(params, inputs)[0]

        return episodes.play(self.guided, knobs, policy, pool, jax.random.fold_in(key, EVALUATE))
