"""Collecting experience from a batch of environments that reset from a pool."""

from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from hybrid_jax.backend.kernels import each
from hybrid_jax.ppo.network import Inputs


class Feedback(struct.PyTreeNode):
    reward: Float[Array, ""]  # what the learner maximises
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]
    events: Float[Array, "event"]  # numbers to add up over each episode


class Environment(Protocol):
    """What PPO needs of a problem. `step` and `observe` take one state, `inputs` a batch."""

    @property
    def actions(self) -> int: ...

    @property
    def events(self) -> tuple[str, ...]:
        """The names of `Feedback.events`."""

    @property
    def compact(self) -> bool:
        """Whether `step` and `observe` can go in a `kernel`."""

    def step(
        self, state: Any, action: Array, key: PRNGKeyArray, knobs: Any
    ) -> tuple[Any, Feedback]: ...

    def observe(self, state: Any) -> Any: ...

    def inputs(self, observation: Any) -> Inputs: ...


class Actors(struct.PyTreeNode):
    """A batch of states with their observations: the running episodes, or a pool of first ones."""

    state: Any
    observation: Any

    @property
    def count(self) -> int:
        return len(jax.tree.leaves(self)[0])


class Noise(struct.PyTreeNode):
    """The randomness of many steps. One call draws it all, as each is slow to compile."""

    words: UInt32[Array, "... word"]

    @classmethod
    def draw(cls, key: PRNGKeyArray, shape: tuple[int, ...], spare: int = 0) -> "Noise":
        return cls(jax.random.bits(key, (*shape, 2 + spare), jnp.uint32))

    @property
    def uniform(self) -> Float[Array, "..."]:
        """In (0, 1). Picks the action."""
        return ((self.words[..., 0] >> 9) + 0.5) / 2**23

    @property
    def reset(self) -> UInt32[Array, "..."]:
        """Picks from the pool."""
        return self.words[..., 1]

    @property
    def key(self) -> UInt32[Array, "... 2"]:
        """For the environment, whose draws are hashes of it."""
        return self.words[..., :2]

    @property
    def spare(self) -> UInt32[Array, "... spare"]:
        return self.words[..., 2:]


class Move(struct.PyTreeNode):
    action: Int[Array, "..."]
    log_prob: Float[Array, "..."]
    feedback: Feedback
    reached: Any  # the observation that the action led to, before any reset


class Transition(struct.PyTreeNode):
    observation: Any
    value: Float[Array, "..."]  # the network's, of that observation
    move: Move


type Network = Callable[[Inputs], tuple[Float[Array, "env action"], Float[Array, "env"]]]


def take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def sample(
    logits: Float[Array, "action"], uniform: Float[Array, ""]
) -> tuple[Int[Array, ""], Float[Array, ""]]:
    """An action from softmax(logits), by inverting its distribution, and its log-probability."""
    shifted = logits.astype(jnp.float32) - logits.max()
    weights, order = jnp.exp(shifted), jnp.arange(logits.size)
    up_to = jnp.where(order <= order[:, None], weights, 0).sum(axis=1)
    action = (up_to[:-1] < uniform * up_to[-1]).sum()
    return action, shifted[action] - jnp.log(up_to[-1])


def move(
    env: Environment, knobs: Any, state: Any, logits: Float[Array, "action"], noise: Noise
) -> tuple[Actors, Move]:
    """Samples an action in one environment and takes it."""
    action, log_prob = sample(logits, noise.uniform)
    state, feedback = env.step(state, action, noise.key, knobs)
    reached = jax.lax.optimization_barrier(env.observe(state))  # or it is worked out for each use
    return Actors(state, reached), Move(action, log_prob, feedback, reached)


def rollout(
    env: Environment, knobs: Any, network: Network, actors: Actors, pool: Actors, noise: Noise
) -> tuple[Actors, Transition]:
    """A step for each row of `noise`. An episode that ends is replaced in the same step."""

    def move_or_reset(state: Any, logits: Array, noise: Noise) -> tuple[Actors, Move]:
        moved, made = move(env, knobs, state, logits, noise)
        ended = made.feedback.terminated | made.feedback.truncated
        fresh = take(pool, noise.reset % pool.count)
        return jax.tree.map(lambda new, old: jnp.where(ended, new, old), fresh, moved), made

    def step(actors: Actors, noise: Noise) -> tuple[Actors, Transition]:
        logits, value = network(env.inputs(actors.observation))
        moved, made = each(move_or_reset, env.compact)(actors.state, logits, noise)
        return moved, Transition(actors.observation, value, made)

    return jax.lax.scan(step, actors, noise)
