"""Playing the same actions in a BabyAI level of Farama's and in our task."""

import jax
import jax.numpy as jnp
import numpy as np

from hybrid_envs.babyai import reading
from hybrid_envs.babyai.building import level_of
from hybrid_envs.minigrid import farama
from support import row

THINGS, STEPS = 40, 512  # for every level, so that those of one size share a compiled program


@jax.jit
def _replay(task, state, actions):
    def step(state, action):
        after, outcome = task.step(state, action, None)
        return after, (task.image(after), after.direction, outcome)

    return task.image(state), jax.lax.scan(step, state, actions)[1]


def play_in_both(env, seed, choose, most=STEPS):
    """Plays `choose(env)` until it gives None or the episode ends. Says how and when it ended."""
    first, _ = env.reset(seed=seed)
    task = level_of(env, reading.joined([reading.draw(env, [seed])], THINGS), 1, "full")
    actions, theirs, ending = [], [], "going on"
    while ending == "going on" and len(actions) < most and (action := choose(env)) is not None:
        seen, reward, terminated, truncated, _ = env.step(action)
        actions.append(action)
        theirs.append((seen, reward, terminated, truncated))
        if terminated or truncated:
            ending = "won" if reward else "lost" if terminated else "timed out"
    padded = jnp.array(np.pad(np.int32(actions), (0, -len(actions) % STEPS)))
    start = row(task.starts, 0)
    image, ours = jax.device_get(_replay(task.replace(starts=None, room_size=0), start, padded))
    np.testing.assert_array_equal(image, first["image"])
    for t, (seen, reward, *flags) in enumerate(theirs):
        image, direction, outcome = row(ours, t)
        where = env.mission, seed, t
        assert (image == seen["image"]).all() and direction == seen["direction"], where
        assert abs(outcome.reward - reward) < 1e-6, where
        assert [outcome.terminated, outcome.truncated] == flags, where
        assert outcome.success == (reward > 0), where
    return ending, len(actions)


def level(name):
    return farama.make_farama(f"BabyAI-{name}")
