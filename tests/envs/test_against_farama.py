"""The same actions on the same layouts, here and in Farama's MiniGrid."""

import jax
import jax.numpy as jnp
import numpy as np

import hybrid_envs
from hybrid_envs.minigrid.farama import make_farama
from hybrid_jax.guidance.greedy import MYOPIC, greedy, scripted
from support import guided_task, row

# The share of random actions in each episode. Episode i is on the layout of reset seed i.
NOISE = np.repeat([0.1, 0.5, 1.0], [10, 4, 4])
CAN_BE_LOST = ("Lava", "DistShift", "Fetch", "GoTo", "RedBlueDoors", "PutNear", "Memory")


@jax.jit(static_argnames="steps")
def scripted_play(guided, steps):
    """Each episode's actions, and the plan that a replan at each of its steps looks up."""

    def episode(seed, noise):
        def step(state, key):
            action = greedy(guided, state, noise, key)
            state, _ = guided.step(state, action, key, MYOPIC)
            return state, (action, state.progress.plan)

        keys = jax.random.split(jax.random.PRNGKey(seed), steps)
        return jax.lax.scan(step, guided.begin(guided.task.start(seed)), keys)[1]

    return jax.vmap(episode)(jnp.arange(len(NOISE)), NOISE)


def test_every_step_equals_faramas_and_finds_its_plan(env_id):
    guided = scripted(guided_task(env_id))
    actions, plans = jax.device_get(scripted_play(guided, int(guided.task.max_steps)))
    env, farama = hybrid_envs.make(env_id, layouts=64), make_farama(env_id)

    @jax.jit
    def replay(timestep, actions):
        def step(timestep, action):
            t = env.step(timestep, action)
            return t, (t.observation, t.reward, t.is_termination(), t.is_truncation())

        return jax.lax.scan(step, timestep, actions)[1]

    endings = set()
    for seed, played in enumerate(actions):
        first, _ = farama.reset(seed=seed)
        timestep = env.from_minigrid(farama)
        np.testing.assert_array_equal(timestep.observation, first["image"])
        ours = jax.device_get(replay(timestep, played))
        for t, action in enumerate(played):
            seen, reward, terminated, truncated, _ = farama.step(action)
            image, our_reward, *flags = row(ours, t)
            assert (image == seen["image"]).all(), (seed, t)
            assert abs(our_reward - reward) < 1e-6 and flags == [terminated, truncated], (seed, t)
            assert plans[seed, t] >= 0, (seed, t)
            if terminated or truncated:
                endings.add("won" if reward else "lost" if terminated else "timed out")
                break
    assert "won" in endings
    if "Memory" not in env_id or "S7" in env_id:  # random play seldom ends a longer hallway
        assert ("lost" in endings) == any(name in env_id for name in CAN_BE_LOST)
