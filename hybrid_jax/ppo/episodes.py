"""Whole episodes: their totals during training, and playing a batch of them to the end."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from hybrid_jax.backend.kernels import each, kernel
from hybrid_jax.ppo.rollout import Actors, Environment, Feedback, Network, Noise, move

OWN = ("episodes", "length", "shaped_return")  # the first totals; the environment's events follow


def amounts(feedback: Feedback) -> Float[Array, "... total"]:
    """What each step adds to the totals of its episode."""
    ended = feedback.terminated | feedback.truncated
    own = jnp.stack([ended, jnp.ones_like(ended), feedback.reward], axis=-1)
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


def play(
    env: Environment, knobs: Any, network: Network, actors: Actors, key: PRNGKeyArray
) -> Float[Array, "total"]:
    """The mean totals of one episode from each of `actors`, with sampled actions."""

    def go_on(state: Any, totals: Array, logits: Array, noise: Noise) -> tuple[Actors, Array]:
        moved, made = move(env, knobs, state, logits, noise)
        return moved, jnp.where(totals[0] > 0, totals, totals + amounts(made.feedback))

    def step(carry: tuple) -> tuple:
        time, actors, totals = carry
        noise = kernel(lambda: Noise.draw(jax.random.fold_in(key, time), (actors.count,)))()
        logits, _ = network(env.inputs(actors.observation))
        return time + 1, *each(go_on, env.compact)(actors.state, totals, logits, noise)

    start = 0, actors, no_totals(env, actors.count)
    return jax.lax.while_loop(lambda carry: carry[2][:, 0].min() == 0, step, start)[2].mean(axis=0)
