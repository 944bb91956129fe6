"""Collecting experience from a batch of environments."""

from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from hybrid_jax.ppo import policies
from hybrid_jax.ppo.network import Inputs
from hybrid_jax.ppo.noise import Noise
from hybrid_jax.ppo.policies import Policy


class Feedback(struct.PyTreeNode):
    """What one step gave the learner."""

    reward: Float[Array, ""]  # what the learner maximises
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]
    events: Float[Array, "event"]  # numbers to add up over each episode
    notes: Any = None  # whatever else the environment wants kept of the step

    @property
    def ended(self) -> Bool[Array, ""]:
        return self.terminated | self.truncated


class Episodes(struct.PyTreeNode):
    """Where episodes stand: one of them, or a batch."""

    state: Any
    observation: Any

    @property
    def count(self) -> int:
        return len(jax.tree.leaves(self)[0])


class Reader(Protocol):
    def inputs(self, observation: Any) -> Inputs:
        """A network's inputs for a batch of observations."""


class Environment(Reader, Protocol):
    """What PPO needs of a problem. These methods take one episode."""

    @property
    def events(self) -> tuple[str, ...]:
        """The names of `Feedback.events`."""

    def reset(self, key: PRNGKeyArray) -> Episodes: ...

    def step(self, state: Any, action: Array, key: PRNGKeyArray) -> tuple[Episodes, Feedback]:
        """Does not reset at the end of an episode."""


class Transition(struct.PyTreeNode):
    """One step of one environment, or a (time, env) batch of them."""

    observation: Any
    value: Float[Array, "..."]  # the network's, of that observation
    action: Array
    log_prob: Float[Array, "..."]
    feedback: Feedback
    reached: Any  # the observation that the action led to, before any reset
    carry: Any = None  # what the network remembered once it had seen `observation`


# From a batch of observations and a carry, which is None without memory, to the next carry too.
type Network = Callable[[Any, Any], tuple[Policy, Float[Array, "env"], Any]]


def take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def act(
    step: Callable, state: Any, policy: Policy, noise: Noise, for_each: Callable = jax.vmap
) -> tuple[Array, Float[Array, "env"], Any]:
    """Samples an action in each environment, and calls `step(state, action, noise)` with it."""
    action, log_prob = policies.sample(policy, noise)
    return action, log_prob, for_each(step)(state, action, noise)


def rollout(
    env: Environment,
    network: Network,
    episodes: Episodes,
    carry: Any,
    noise: Noise,
    act: Callable = act,
    restart: Callable | None = None,
) -> tuple[tuple[Episodes, Any], Transition]:
    """A step for each row of `noise`. An episode that ends is replaced in the same step.

    Each environment has a new one ready, unless `restart` replaces those of a batch that ended.
    """

    def step_or_reset(state: Any, action: Array, noise: Noise) -> tuple[Episodes, Feedback, Any]:
        reached, feedback = env.step(state, action, noise.step_key)
        if restart:
            return reached, feedback, reached.observation
        ended, fresh = feedback.ended, env.reset(noise.reset_key)
        going_on = jax.tree.map(lambda new, old: jnp.where(ended, new, old), fresh, reached)
        return going_on, feedback, reached.observation

    def step_all(now: tuple[Episodes, Any], noise: Noise) -> tuple[tuple, Transition]:
        episodes, carry = now
        seen = episodes.observation
        policy, value, carry = network(seen, carry)
        action, log_prob, results = act(step_or_reset, episodes.state, policy, noise)
        going_on, feedback, reached = results
        if restart:
            going_on = restart(env.reset, going_on, feedback.ended, noise.reset_key)
        return (going_on, carry), Transition(
            seen, value, action, log_prob, feedback, reached, carry
        )

    return jax.lax.scan(step_all, (episodes, carry), noise)
