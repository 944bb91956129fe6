"""Training the MLP Done oracle, on states that a noisy scripted player visits."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, PRNGKeyArray

from hybrid_jax.guidance.greedy import KNOBS, greedy, scripted
from hybrid_jax.guidance.guided import Augmented, Guided, Observation
from hybrid_jax.guidance.oracles import Classifier, DoneNetwork
from hybrid_jax.ppo.rollout import take

PLAYERS, STEPS = 512, 192  # the first quarter of the players is held out
GRADIENT_STEPS, BATCH = 4000, 256


def _examples(
    guided: Guided, layouts: int, key: PRNGKeyArray
) -> tuple[Observation, Bool[Array, "player step"]]:
    """What each step reached, seen under the subgoal that was active, and whether that was done."""
    player, total = scripted(guided), len(guided.task.starts.time)

    def episodes(key: PRNGKeyArray, held_out: Array) -> Any:
        noise = jax.random.uniform(key, minval=0.1, maxval=0.9)

        def fresh(key: PRNGKeyArray) -> Augmented:
            low, high = jnp.where(held_out, layouts, 0), jnp.where(held_out, total, layouts)
            return player.begin(player.task.start(jax.random.randint(key, (), low, high)))

        def step(state: Augmented, key: PRNGKeyArray) -> tuple[Augmented, Any]:
            act_key, step_key, reset_key = jax.random.split(key, 3)
            after, feedback = player.step(
                state, greedy(player, state, noise, act_key), step_key, KNOBS
            )
            assert state.progress is not None and player.guide is not None
            seen = player.observe(Augmented(after.env, state.progress)).replace(facts=None)
            done = player.oracle(player.guide, player.query(after.env, state.progress))
            ended = feedback.terminated | feedback.truncated
            return jax.tree.map(lambda a, b: jnp.where(ended, a, b), fresh(reset_key), after), (
                seen,
                done,
            )

        return jax.lax.scan(step, fresh(key), jax.random.split(key, STEPS))[1]

    return jax.vmap(episodes)(jax.random.split(key, PLAYERS), jnp.arange(PLAYERS) < PLAYERS // 4)


@jax.jit(static_argnames="layouts")
def fit_classifier(
    guided: Guided, layouts: int, key: PRNGKeyArray
) -> tuple[Classifier, dict[str, Array]]:
    """The oracle, with its precision and recall on episodes from evaluation's reset seeds."""
    data_key, init_key, batch_key = jax.random.split(key, 3)
    examples = jax.tree.map(
        lambda x: x.reshape(-1, *x.shape[2:]), _examples(guided, layouts, data_key)
    )
    held_out = PLAYERS // 4 * STEPS
    network = DoneNetwork()
    optimiser = optax.adam(optax.linear_schedule(3e-3, 0, GRADIENT_STEPS))

    def loss(params: Any, seen: Observation, done: Array) -> Array:
        return optax.sigmoid_binary_cross_entropy(
            network.apply(params, guided.inputs(seen)), done
        ).mean()

    def descend(carry: tuple, rows: Array) -> tuple[tuple, None]:
        params, state = carry
        updates, state = optimiser.update(jax.grad(loss)(params, *take(examples, rows)), state)
        return (optax.apply_updates(params, updates), state), None

    seen, done = take(examples, slice(held_out))
    params = network.init(init_key, guided.inputs(take(seen, 0)))
    batches = jax.random.randint(batch_key, (GRADIENT_STEPS, BATCH), held_out, PLAYERS * STEPS)
    (params, _), _ = jax.lax.scan(descend, (params, optimiser.init(params)), batches)
    said = jnp.asarray(network.apply(params, guided.inputs(seen))) > 0
    right = (said & done).sum()
    quality = {
        "precision": right / jnp.maximum(said.sum(), 1),
        "recall": right / jnp.maximum(done.sum(), 1),
    }
    return Classifier(params), quality | {"held_out_positives": done.sum()}
