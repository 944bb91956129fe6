"""Collecting experience from a batch of environments that reset from a pool."""

from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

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

    @property
    def count(self) -> int:
        return len(jax.tree.leaves(self)[0])


class Noise(struct.PyTreeNode):
    """The randomness of many steps. One call draws it all, as each is slow to compile."""

    gumbel: Float[Array, "... action"]
    key: UInt32[Array, "... 2"]  # for the environment
    reset: UInt32[Array, "..."]  # picks from the pool
    spare: UInt32[Array, "... spare"]

    @classmethod
    def draw(
        cls, key: PRNGKeyArray, shape: tuple[int, ...], actions: int, spare: int = 0
    ) -> "Noise":
        bits = jax.random.bits(key, (*shape, actions + 3 + spare), jnp.uint32)
        uniform = ((bits[..., :actions] >> 9) + 0.5) / 2**23
        rest = bits[..., actions:]
        return cls(-jnp.log(-jnp.log(uniform)), rest[..., :2], rest[..., 2], rest[..., 3:])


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
    env: Environment, knobs: Any, policy: Policy, actors: Actors, noise: Noise
) -> tuple[Actors, Transition]:
    """Samples an action in each environment, by the Gumbel-max trick, and takes it."""
    logits = policy(env.inputs(actors.observation))
    action = jnp.argmax(logits + noise.gumbel, axis=-1)
    state, feedback = jax.vmap(env.step, (0, 0, 0, None))(actors.state, action, noise.key, knobs)
    reached = jax.vmap(env.observe)(state)
    return Actors(state, reached), Transition(actors.observation, action, logits, feedback, reached)


def rollout(
    env: Environment, knobs: Any, policy: Policy, actors: Actors, pool: Actors, noise: Noise
) -> tuple[Actors, Transition]:
    """A step for each row of `noise`. An episode that ends is replaced in the same step."""

    def step(actors: Actors, noise: Noise) -> tuple[Actors, Transition]:
        moved, transition = move(env, knobs, policy, actors, noise)
        ended = transition.feedback.terminated | transition.feedback.truncated
        return choose(ended, take(pool, noise.reset % pool.count), moved), transition

    return jax.lax.scan(step, actors, noise)
