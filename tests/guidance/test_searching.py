"""The potential of a policy that has to search, on ObstructedMaze's four locked corners."""

import gymnasium
import jax
import numpy as np
import pytest

from hybrid_envs.minigrid import cells
from hybrid_jax.guidance.environment import GuidedEnvironment
from hybrid_jax.guidance.greedy import greedy
from support import guided_task, shaping_settings

ID, EPISODES, STEPS, GAMMA = "MiniGrid-ObstructedMaze-Full-v1", 12, 250, 0.99


@pytest.fixture(scope="module")
def played():
    """Episodes that mostly climb the potential, and the stall limit's verdict on each step."""
    guided = guided_task(ID, standalone=True, layouts=EPISODES)
    env = GuidedEnvironment.of(guided, stall_limit=30).replace(
        settings=shaping_settings(GAMMA, budget=25)
    )

    def step(state, key):
        reached, feedback = env.step(state, greedy(guided, state, 0.1, key), key)
        return reached.state, (state, feedback)

    def episode(first, key):
        return jax.lax.scan(step, env.begin(first).state, jax.random.split(key, STEPS))[1]

    keys = jax.random.split(jax.random.PRNGKey(0), EPISODES)
    return guided, *jax.device_get(
        jax.jit(jax.vmap(episode))(guided.task.first_states(EPISODES, 0), keys)
    )


def test_the_shaping_still_telescopes(played):
    _, states, feedback = played
    shaping, potentials = feedback.reward - feedback.events[..., 0], states.progress.potential
    assert feedback.terminated.any(axis=1).sum() >= 3
    for i in np.flatnonzero(feedback.terminated.any(axis=1)):
        length = feedback.terminated[i].argmax() + 1
        assert shaping[i, :length] @ GAMMA ** np.arange(length) == pytest.approx(
            -potentials[i, 0], abs=1e-4
        )


def test_each_empty_corner_that_is_opened_adds_a_quarter(played):
    guided, states, _ = played
    farama, counts = gymnasium.make(ID).unwrapped, set()
    for seed in range(EPISODES):
        farama.reset(seed=seed)
        holding = tuple(np.array(farama.obj.cur_pos) > 7)
        what, where = states.env.what[seed], states.env.where[seed, 0]
        rows, columns = guided.task.layouts.size.coordinates(where)
        for time in range(STEPS):
            opened = (what[0] >> 3 == cells.LOCKED) & (what[time] >> 3 != cells.LOCKED)
            empty = {*zip(columns[opened] > 7, rows[opened] > 7, strict=True)} - {holding}
            assert 0 <= states.progress.potential[seed, time] - len(empty) / 4 <= 0.25
            counts.add(len(empty))
    assert counts >= {0, 1, 2}


def test_an_episode_is_cut_off_once_its_best_potential_is_old(played):
    _, states, feedback = played
    for potentials, cut in zip(states.progress.potential, feedback.truncated, strict=True):
        ages = [time - potentials[: time + 1].argmax() for time in range(1, STEPS)]
        assert cut[:-1].tolist() == [age >= 30 for age in ages]
    assert feedback.truncated.any()
