"""Whole episodes: their totals during training, and playing a batch of them to the end."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from hybrid_jax.ppo.rollout import Actors, Environment, Feedback, Policy, move

type Totals = dict[str, Array]


def amounts(feedback: Feedback) -> Totals:
    """What each step adds to its episode."""
    own = {"shaped_return": feedback.reward, "length": jnp.ones_like(feedback.reward)}
    return {name: value.astype(jnp.float32) for name, value in (feedback.events | own).items()}


def tally(running: Totals, feedback: Feedback) -> tuple[Totals, Totals]:
    """After a (time, env) rollout: the totals of unfinished episodes, and the sums of finished ones."""
    ended = feedback.terminated | feedback.truncated
    time = jnp.arange(len(ended))[:, None]
    last_end = jnp.where(ended, time, -1).max(axis=0)
    unfinished, finished = {}, {"episodes": ended.sum(dtype=jnp.float32)}
    for name, amount in amounts(feedback).items():
        carried = running[name] * (last_end >= 0)
        finished[name] = (carried + (amount * (time <= last_end)).sum(axis=0)).sum()
        unfinished[name] = running[name] - carried + (amount * (time > last_end)).sum(axis=0)
    return unfinished, finished


def no_totals(env: Environment, knobs: Any, actors: Actors) -> Totals:
    """Zeros for each amount and actor."""
    step = jax.vmap(lambda state: env.step(state, jnp.int32(0), jax.random.PRNGKey(0), knobs)[1])
    shapes = jax.eval_shape(lambda states: amounts(step(states)), actors.state)
    return jax.tree.map(jnp.zeros_like, shapes)


def play(env: Environment, knobs: Any, policy: Policy, actors: Actors, key: PRNGKeyArray) -> Totals:
    """The mean totals of one episode from each of `actors`, with sampled actions."""
    totals = no_totals(env, knobs, actors)
    count = len(totals["length"])

    def step(carry: tuple) -> tuple:
        time, actors, live, totals = carry
        noise_key, env_key = jax.random.split(jax.random.fold_in(key, time))
        gumbel = jax.random.gumbel(noise_key, (count, env.actions))
        moved, transition = move(
            env, knobs, policy, actors, gumbel, jax.random.split(env_key, count)
        )
        feedback = transition.feedback
        totals = jax.tree.map(lambda a, b: a + jnp.where(live, b, 0), totals, amounts(feedback))
        return time + 1, moved, live & ~(feedback.terminated | feedback.truncated), totals

    start = 0, actors, jnp.ones(count, bool), totals
    return jax.tree.map(jnp.mean, jax.lax.while_loop(lambda carry: carry[2].any(), step, start)[3])
