import jax
import navix
import numpy as np
import pytest

import hybrid_envs
import hybrid_jax
from hybrid_envs.minigrid.rules import DROP, FORWARD, RIGHT
from support import load_task

KEY = jax.random.PRNGKey(0)


def outcomes(task, actions):
    return jax.lax.scan(
        lambda state, action: task.step(state, action, KEY), task.start(0), np.array(actions)
    )[1]


def test_drop_wins_in_stock_navix_but_not_here():
    actions = [FORWARD, FORWARD, RIGHT, FORWARD, DROP]
    env = navix.make("Navix-Empty-5x5-v0")
    timestep, step = jax.jit(env.reset)(KEY), jax.jit(env.step)
    for action in actions:
        timestep = step(timestep, action)
    assert timestep.is_termination()
    ours = outcomes(load_task(hybrid_envs.make("Navix-Empty-5x5-v0"), 2), [*actions, FORWARD])
    assert ours.terminated.tolist() == [False] * 5 + [True]
    assert ours.reward[-1] == 1  # navix's own reward, which does not fall with time


def test_drop_does_not_kill_at_lava():
    task = load_task("Navix-LavaGapS5-v0", 16)
    walked = jax.jit(
        jax.vmap(lambda i, action: task.step(task.start(i), action, KEY)[1].terminated, (0, None))
    )
    assert walked(np.arange(16), FORWARD).any() and not walked(np.arange(16), DROP).any()


def test_a_stock_id_trains_with_its_familys_guide():
    result = hybrid_jax.train(
        env="Navix-DoorKey-5x5-v0", steps=30_000, layouts=64, eval_episodes=32, quiet=True
    )
    assert result.summary["success"][0] > 0.9 and result.summary["advances_per_episode"] > 1.5
    assert result.summary["guide"]["scores"] == "llm"


def test_an_unknown_navix_id_names_the_nearest():
    with pytest.raises(ValueError, match="Navix-DoorKey-5x5-v0"):
        load_task("Navix-DorKey-5x5-v0", 1)


def test_an_observation_function_of_ones_own_is_what_the_policy_sees():
    env = navix.make("Navix-Empty-5x5-v0")
    env = env.replace(observation_fn=lambda state: state.get_player().position)
    result = hybrid_jax.train(
        env=env, method="ppo", steps=2048, layouts=1, eval_episodes=1, quiet=True
    )
    assert result.params["params"]["Dense_1"]["kernel"].shape == (1, 2, 64)


def test_a_replaced_step_is_refused():
    class Sticky(navix.environments.Room):
        def step(self, timestep, action):
            return super().step(timestep, timestep.action)

    with pytest.raises(ValueError, match="put its rules in _step"):
        load_task(Sticky.create(5, 5), 1)
