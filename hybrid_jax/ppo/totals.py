"""Whole episodes: their totals during training, and playing a batch of them to the end."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from hybrid_jax.ppo.noise import Noise
from hybrid_jax.ppo.rollout import Environment, Episodes, Feedback, Network, act

OWN = ("episodes", "length", "shaped_return")  # the first totals; the environment's events follow


def amounts(feedback: Feedback) -> Float[Array, "... total"]:
    """What each step adds to the totals of its episode."""
    own = jnp.stack([feedback.ended, jnp.ones_like(feedback.ended), feedback.reward], axis=-1)
    return jnp.concatenate([own, feedback.events], axis=-1)


def tally(
    running: Float[Array, "env total"], feedback: Feedback
) -> tuple[Float[Array, "env total"], Float[Array, "total"]]:
    """After a (time, env) rollout: the totals of unfinished episodes, and finished ones' sum."""

    def add(carry: tuple[Array, Array], amount: Array) -> tuple[tuple[Array, Array], None]:
        running, ended = carry[0] + amount, amount[:, :1]
        return (running * (1 - ended), carry[1] + running * ended), None

    (running, finished), _ = jax.lax.scan(
        add, (running, jnp.zeros_like(running)), amounts(feedback)
    )
    return running, finished.sum(axis=0)


def no_totals(env: Environment, count: int) -> Float[Array, "env total"]:
    return jnp.zeros((count, len(OWN) + len(env.events)))


def noise_at(key: PRNGKeyArray, time: Array, count: int) -> Noise:
    return Noise.draw(jax.random.fold_in(key, time), (count,))


def play(
    env: Environment,
    network: Network,
    episodes: Episodes,
    carry: Any,
    key: PRNGKeyArray,
    act: Callable = act,
    noise_at: Callable = noise_at,
) -> Float[Array, "total"]:
    """The mean totals of `episodes`, each played to its end with sampled actions."""

    def step(now: tuple[Any, Array], action: Array, noise: Noise) -> tuple[Episodes, Array]:
        state, totals = now
        reached, feedback = env.step(state, action, noise.step_key)
        return reached, jnp.where(totals[0] > 0, totals, totals + amounts(feedback))

    def step_all(now: tuple) -> tuple:
        time, carry, episodes, totals = now
        policy, _, carry = network(episodes.observation, carry)
        noise = noise_at(key, time, episodes.count)
        return time + 1, carry, *act(step, (episodes.state, totals), policy, noise)[2]

    def any_unfinished(now: tuple) -> Array:
        return now[-1][:, 0].min() == 0

    start = 0, carry, episodes, no_totals(env, episodes.count)
    return jax.lax.while_loop(any_unfinished, step_all, start)[-1].mean(axis=0)
