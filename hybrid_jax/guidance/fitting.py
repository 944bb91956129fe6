"""Training the MLP Done oracle, on states that a noisy scripted policy visits."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, PRNGKeyArray

from hybrid_jax.guidance.environment import observe
from hybrid_jax.guidance.greedy import MYOPIC, greedy, scripted
from hybrid_jax.guidance.guided import Augmented, Guided
from hybrid_jax.guidance.observing import Observation, expand
from hybrid_jax.guidance.oracles import Classifier, DoneNetwork
from hybrid_jax.ppo.rollout import take

ENVS, STEPS = 512, 192  # the first quarter of the environments is held out
GRADIENT_STEPS, BATCH = 4000, 256


def _examples(
    guided: Guided, layouts: int, held_out: int, key: PRNGKeyArray
) -> tuple[Observation, Bool[Array, "env time"]]:
    """What each step reached, seen under the subgoal that was active, and whether that was done."""
    guided, starts = scripted(guided), guided.task.first_states(layouts, held_out)

    def episodes(key: PRNGKeyArray, is_held_out: Array) -> Any:
        noise = jax.random.uniform(key, minval=0.1, maxval=0.9)
        low, high = is_held_out * layouts, layouts + is_held_out * held_out

        def fresh(key: PRNGKeyArray) -> Augmented:
            return guided.begin(take(starts, jax.random.randint(key, (), low, high)))

        def step(state: Augmented, key: PRNGKeyArray) -> tuple[Augmented, Any]:
            act_key, step_key, reset_key = jax.random.split(key, 3)
            after, made = guided.step(
                state, greedy(guided, state, noise, act_key), step_key, MYOPIC
            )
            assert state.progress is not None and guided.guide is not None
            seen = observe(guided, Augmented(after.env, state.progress))
            done = guided.oracle(guided.guide, guided.query(after.env, state.progress))
            ended = made.outcome.terminated | made.outcome.truncated
            going_on = jax.tree.map(lambda a, b: jnp.where(ended, a, b), fresh(reset_key), after)
            return going_on, (seen, done)

        return jax.lax.scan(step, fresh(key), jax.random.split(key, STEPS))[1]

    return jax.vmap(episodes)(jax.random.split(key, ENVS), jnp.arange(ENVS) < ENVS // 4)


@jax.jit(static_argnames=("layouts", "held_out"))
def fit_classifier(
    guided: Guided, layouts: int, held_out: int, key: PRNGKeyArray
) -> tuple[Classifier, dict[str, Array]]:
    """The oracle, with its precision and recall on episodes from evaluation's reset seeds."""
    data_key, init_key, batch_key = jax.random.split(key, 3)
    examples = jax.tree.map(
        lambda x: x.reshape(-1, *x.shape[2:]), _examples(guided, layouts, held_out, data_key)
    )
    test_rows = ENVS // 4 * STEPS
    inputs = functools.partial(expand, guided.task, guided.guide, batch_rank=1)
    network = DoneNetwork()
    optimiser = optax.adam(optax.linear_schedule(3e-3, 0, GRADIENT_STEPS))

    def loss(params: Any, seen: Observation, done: Array) -> Array:
        return optax.sigmoid_binary_cross_entropy(network.apply(params, inputs(seen)), done).mean()

    def descend(carry: tuple, rows: Array) -> tuple[tuple, None]:
        params, state = carry
        updates, state = optimiser.update(jax.grad(loss)(params, *take(examples, rows)), state)
        return (optax.apply_updates(params, updates), state), None

    seen, done = take(examples, slice(test_rows))
    params = network.init(init_key, inputs(take(seen, slice(1))))
    batches = jax.random.randint(batch_key, (GRADIENT_STEPS, BATCH), test_rows, ENVS * STEPS)
    (params, _), _ = jax.lax.scan(descend, (params, optimiser.init(params)), batches)
    said = jnp.asarray(network.apply(params, inputs(seen))) > 0
    right = (said & done).sum()
    quality = {
        "precision": right / jnp.maximum(said.sum(), 1),
        "recall": right / jnp.maximum(done.sum(), 1),
    }
    return Classifier(params), quality | {"held_out_positives": done.sum()}
