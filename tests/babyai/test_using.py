"""BabyAI through the interfaces that users call. docs/babyai.md trains and plays a policy."""

import gymnasium
import jax
import numpy as np
import pytest

import hybrid_envs
import hybrid_jax
from hybrid_jax.assembly import configure
from hybrid_jax.errors import InputError
from levels import level

SMALL = {"layouts": 256, "eval_episodes": 32, "quiet": True}


def test_a_guided_agent_learns_one_level_and_plays_another_in_farama(tmp_path):
    result = hybrid_jax.train(env="BabyAI-MiniBossLevel-v0", steps=150_000, out=tmp_path, **SMALL)
    assert result.summary["success"][0] > 0.8
    total = np.cumsum([row["episodes"] for row in result.metrics]).tolist()
    assert [row["total_episodes"] for row in result.metrics] == total
    assert result.summary["training_episodes"] == total[-1:]

    name, wins = "BabyAI-SynthS5R2-v1", 0
    agent, env = hybrid_jax.load_agent(tmp_path, env=name), gymnasium.make(name)
    for seed in range(10):
        env.reset(seed=seed)
        agent.reset(env)
        reward = terminated = truncated = False
        while not (terminated or truncated):
            _, reward, terminated, truncated, _ = env.step(agent.act(env))
        wins += reward > 0
    assert wins >= 7


def test_as_a_navix_environment_it_keeps_each_missions_limit():
    env, theirs = hybrid_envs.make("BabyAI-GoToSeqS5R2-v0", layouts=8), level("GoToSeqS5R2-v0")
    theirs.reset(seed=10**6)
    timestep, truncated = env.from_minigrid(theirs), False
    while not truncated:
        seen, _, _, truncated, _ = theirs.step(6)
        timestep = env.step(timestep, 6)
        assert timestep.is_truncation() == truncated
    np.testing.assert_array_equal(timestep.observation, seen["image"])
    assert jax.eval_shape(env.reset, jax.random.key(0)).observation.shape == (7, 7, 3)
    with pytest.raises(hybrid_envs.TaskError, match="max_steps cannot be replaced"):
        env.replace(max_steps=5)


@pytest.mark.parametrize(
    "settings, reason",
    [
        ({"period": 50}, "period can only be 1"),
        ({"budget": 25}, "budget can only be 0"),
        ({"oracle": "mlp"}, "oracle can only be events"),
        ({"distance": "straight"}, "distance can only be walking"),
        ({"env": "BabyAI-GoToObj-v0,MiniGrid-Empty-5x5-v0"}, "different observations"),
        ({"env": "BabyAI-GoToLocl-v0"}, "did you mean 'BabyAI-GoToLocal-v0'"),
        ({"env": gymnasium.make("BabyAI-GoToObj-v0", max_episode_steps=9)}, "pass max_steps=9"),
    ],
)
def test_what_would_be_ignored_is_refused(settings, reason):
    with pytest.raises((InputError, hybrid_envs.TaskError), match=reason):
        configure(None, {"env": "BabyAI-GoToObj-v0"} | settings)


def test_a_policy_with_no_subgoals_reads_the_mission():
    config, _ = configure(None, {"env": "BabyAI-GoToObj-v0", "method": "ppo"})
    assert config.observation == "full"
