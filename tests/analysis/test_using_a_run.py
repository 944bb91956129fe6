import copy
import json

import gymnasium
import jax
import numpy as np
import pytest
from minigrid.envs import DoorKeyEnv
from minigrid.wrappers import ViewSizeWrapper
from PIL import Image

import hybrid_jax
from support import TINY


def test_the_agent_wins_in_faramas_own_environment(run):
    agent, env = hybrid_jax.load_agent(run, seed=1), gymnasium.make("MiniGrid-DoorKey-8x8-v0")
    wins, subgoals = 0, {}
    for seed in range(500_000, 500_200):
        env.reset(seed=seed)
        agent.reset(env)
        terminated = truncated = False
        while not (terminated or truncated):
            _, reward, terminated, truncated, _ = env.step(agent.act(env))
            subgoals[agent.subgoal] = agent.score
        wins += reward > 0
    assert wins >= 190
    assert list(subgoals) == [
        "pick up the yellow key",
        "unlock the yellow door",
        "go to the green goal",
    ]


def test_misusing_an_agent_is_an_error(run):
    agent, env = hybrid_jax.load_agent(run), gymnasium.make("MiniGrid-Empty-5x5-v0")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="call agent.reset"):
        agent.act(env)
    with pytest.raises(ValueError, match="the task has False"):
        agent.reset(env)
    with pytest.raises(ValueError, match="seeds 0 to 1"):
        hybrid_jax.load_agent(run, seed=2)


class PaysDouble(DoorKeyEnv):
    def _reward(self):
        return 2 * super()._reward()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (DoorKeyEnv(agent_view_size=3), "agent_view_size=3"),
        (ViewSizeWrapper(DoorKeyEnv(), 3), "wrapper ViewSizeWrapper"),
        (gymnasium.make("MiniGrid-Unlock-v0"), "is a UnlockEnv"),
        (PaysDouble(), "does not follow MiniGrid's rules"),
    ],
)
def test_an_agent_refuses_another_task(run, env, message):
    env.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        hybrid_jax.load_agent(run).reset(env)


def test_an_agent_follows_one_episode_and_its_copies_follow_others(run):
    first = hybrid_jax.load_agent(run)
    pairs = [(copy.copy(first), DoorKeyEnv()) for _ in range(5)]
    for seed, (agent, env) in enumerate(pairs):
        env.reset(seed=seed)
        agent.reset(env)
    for other in (copy.deepcopy(env), pairs[0][1]):
        with pytest.raises(ValueError, match="not the environment that agent.reset was given"):
            agent.act(other)
    for _ in range(300):  # in turn, until each has won
        pairs = [(agent, env) for agent, env in pairs if not env.step(agent.act(env))[1]]
    assert not pairs
    env.reset(seed=9)
    with pytest.raises(ValueError, match="has been reset"):
        agent.act(env)


def test_evaluate_repeats_the_summary_and_films_the_agent(run, tmp_path):
    results = hybrid_jax.evaluate(run, gif=tmp_path / "agent.gif")
    assert results["return"] == json.loads((run / "summary.json").read_text())["return"]
    assert Image.open(tmp_path / "agent.gif").n_frames > 20
    with pytest.raises(ValueError, match="has to end in .gif"):
        hybrid_jax.evaluate(run, gif=run / "run.json")


def test_the_gymnax_environment_runs_under_logwrapper_jit_and_vmap():
    purerl = pytest.importorskip("gymnax.wrappers.purerl")
    env, params = hybrid_jax.make_gymnax(env="MiniGrid-DoorKey-5x5-v0", layouts=64, eval_episodes=1)
    logged = purerl.LogWrapper(env)

    def episodes(key):
        def step(state, key):
            action = env.action_space(params).sample(key)
            observation, state, reward, terminated, truncated, info = logged.step(
                key, state, action, params
            )
            return state, (observation, reward, terminated, truncated, info)

        _, first = logged.reset(key, params)
        return first.env_state.augmented.progress.potential, jax.lax.scan(
            step, first, jax.random.split(key, 250)
        )[1]

    keys = jax.random.split(jax.random.PRNGKey(0), 64)
    potential, (observation, reward, terminated, truncated, info) = jax.device_get(
        jax.jit(jax.vmap(episodes))(keys)
    )
    assert observation.shape[2:] == env.observation_space(params).shape
    assert terminated.any() and truncated[~terminated.any(axis=1), -1].all()
    for i in np.flatnonzero(terminated.any(axis=1)):
        length = terminated[i].argmax() + 1
        assert info["returned_episode_lengths"][i, length - 1] == length
        shaping = (reward - info["true_reward"])[i, :length] @ 0.99 ** np.arange(length)
        assert shaping == pytest.approx(-params.knobs.scale * potential[i], abs=1e-4)


@pytest.mark.filterwarnings("ignore:in . of . seeds")
def test_a_run_of_plain_ppo_opens(tmp_path):
    summary = hybrid_jax.train(**TINY, method="ppo", seeds=2, out=tmp_path, quiet=True).summary
    assert hybrid_jax.evaluate(tmp_path)["length"] == summary["length"]
    agent, env = hybrid_jax.load_agent(tmp_path, seed=1), gymnasium.make(TINY["env"])
    env.reset(seed=0)
    agent.reset(env)
    assert len({agent.act(env) for _ in range(50)}) > 1
