"""Craftax-Classic as a task, beside its own environment."""

import jax
import numpy as np
import pytest

import hybrid_jax
from hybrid_envs import TaskError
from hybrid_jax.training.results import crafter_score
from support import load_task

craftax_env = pytest.importorskip("craftax.craftax_env")
ID, STEPS = "Craftax-Classic-Symbolic-v1", 200


def test_an_episode_is_craftaxs_own_but_a_time_out_is_no_death_and_a_goal_is_the_only_reward():
    env = craftax_env.make_craftax_env_from_name(ID, auto_reset=False)
    params = env.default_params.replace(max_timesteps=150)
    task = load_task((env, params), 0)
    with_goal = task.with_goal("Collect_Sapling")

    def step(state, key):
        action = jax.random.randint(key, (), 0, 7)
        seen, theirs, reward, done, _ = env.step_env(key, state, action, params)
        ours, outcome = task.step(state, action, key)
        sapling, aimed = theirs.inventory.sapling > 0, with_goal.step(state, action, key)[1]
        same = (task.observe(ours) == seen).all() & (outcome.reward == reward)
        return ours, (same, done, theirs.player_health, outcome, sapling, aimed)

    def episode(key):
        return jax.lax.scan(step, task.reset(key), jax.random.split(key, STEPS))[1]

    episodes = jax.device_get(
        jax.jit(jax.vmap(episode))(jax.random.split(jax.random.PRNGKey(0), 12))
    )
    same, done, health, outcome, sapling, aimed = episodes
    assert same.all() and (done == (outcome.terminated | outcome.truncated)).all()
    assert outcome.truncated.argmax(axis=1).tolist() == [149] * 12
    assert set(outcome.terminated[:, 149]) == {False, True}
    assert (outcome.terminated >= (health <= 0)).all()
    assert sapling.any() and (aimed.reward == sapling).all() and (aimed.success == sapling).all()
    assert (aimed.terminated == (sapling | outcome.terminated)).all()


def test_the_crafter_score_is_a_geometric_mean_of_percentages():
    assert crafter_score(np.array([[0.03, 1, 0], [0.15, 1, 0]])) == pytest.approx([7, 100, 0])


def test_a_goal_has_to_be_one_of_the_tasks_milestones():
    with pytest.raises(TaskError, match="did you mean 'make stone pickaxe'"):
        load_task(ID, 0).with_goal("stone pickaxe")
    with pytest.raises(ValueError, match="has no milestones"):
        hybrid_jax.train(goal="collect wood", layouts=1, eval_episodes=1)
