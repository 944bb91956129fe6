"""Collecting experience from a batch of environments that reset from a pool."""

from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hybrid_jax.ppo.network import Inputs


class Feedback(struct.PyTreeNode):
    reward: Float[Array, ""]  # what the learner maximises
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]
    events: Float[Array, "event"]  # numbers to add up over each episode


class Environment(Protocol):
    """What PPO needs of a problem. `step` and `observe` take one state, `inputs` a batch."""

    @property
    def max_steps(self) -> int: ...

    @property
    def actions(self) -> int: ...

    @property
    def events(self) -> tuple[str, ...]:
        """The names of `Feedback.events`."""

    def step(
        self, state: Any, action: Array, key: PRNGKeyArray, knobs: Any
    ) -> tuple[Any, Feedback]: ...

    def observe(self, state: Any) -> Any: ...

    def inputs(self, observation: Any) -> Inputs: ...


class Actors(struct.PyTreeNode):
    """A batch of states with their observations: the running episodes, or a pool of first ones."""

    state: Any
    observation: Any


class Transition(struct.PyTreeNode):
    observation: Any
    action: Int[Array, "..."]
    logits: Float[Array, "... action"]
    feedback: Feedback
    reached: Any  # the observation that the action led to, before any reset


type Policy = Callable[[Inputs], Float[Array, "... action"]]


def take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def choose(mask: Bool[Array, "env"], new: Any, old: Any) -> Any:
    return jax.tree.map(
        lambda a, b: jnp.where(mask.reshape(-1, *[1] * (a.ndim - 1)), a, b), new, old
    )


def move(
    env: Environment, knobs: Any, policy: Policy, actors: Actors, gumbel: Array, keys: PRNGKeyArray
) -> tuple[Actors, Transition]:
    """Samples an action in each environment, by the Gumbel-max trick, and takes it."""
    logits = policy(env.inputs(actors.observation))
    action = jnp.argmax(logits + gumbel, axis=-1)
    state, feedback = jax.vmap(env.step, (0, 0, 0, None))(actors.state, action, keys, knobs)
    reached = jax.vmap(env.observe)(state)
    return Actors(state, reached), Transition(actors.observation, action, logits, feedback, reached)


def rollout(
    env: Environment,
    knobs: Any,
    policy: Policy,
    actors: Actors,
    pool: Actors,
    key: PRNGKeyArray,
    length: int,
) -> tuple[Actors, Transition]:
    """`length` steps in each environment. An episode that ends is replaced in the same step."""
    envs, size = (len(jax.tree.leaves(batch)[0]) for batch in (actors, pool))
    # All randomness is drawn ahead, in one call: it is slow to make a little at a time.
    noise_key, env_key = jax.random.split(key)
    noise = jax.random.uniform(noise_key, (length, envs, env.actions + 1), minval=1e-20)
    gumbel = -jnp.log(-jnp.log(noise[..., 1:]))
    draws = (noise[..., 0] * size).astype(jnp.int32)

    def step(actors: Actors, random: tuple) -> tuple[Actors, Transition]:
        draw, gumbel, keys = random
        moved, transition = move(env, knobs, policy, actors, gumbel, keys)
        ended = transition.feedback.terminated | transition.feedback.truncated
        return choose(ended, take(pool, draw), moved), transition

    return jax.lax.scan(step, actors, (draws, gumbel, jax.random.split(env_key, (length, envs))))
