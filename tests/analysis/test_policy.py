"""Policies that get nothing but Farama's or gymnax's own observations."""

import json
import subprocess
import sys

import gymnasium
import jax
import numpy as np
import pytest

import hybrid_jax
from hybrid_envs import TaskError
from hybrid_envs.interface import Arrays
from hybrid_envs.loading import find
from hybrid_jax.errors import InputError
from support import ALONE

ID = ALONE["env"]
# Plays as the docs say to, and fails if that imports any of our packages.
EXPORTED = f"""
import re, sys, zlib
import gymnasium, jax, minigrid, numpy as np

step = jax.export.deserialize(bytearray(open(sys.argv[1], "rb").read()))
env = gymnasium.make({ID!r})
seen, _ = env.reset(seed=3)
memory, ended = np.zeros(step.in_avals[0].shape, np.float32), False
while not ended:
    words = [zlib.crc32(word.encode()) for word in re.findall(r"\\w+", seen["mission"].lower())]
    seen["mission"] = np.uint32(words + [0] * (64 - len(words)))
    seen["direction"] = np.int32(seen["direction"])
    memory, action = step.call(memory, seen, np.zeros(2, np.uint32))
    seen, reward, *flags, _ = env.step(int(action))
    ended = any(flags)
    print(int(action))
assert reward > 0 and not [name for name in sys.modules if name.startswith("hybrid")]
"""


def play(policy, env, seed, greedy=False):
    """The actions of an episode, and its last reward."""
    (observation, _), actions, flags = env.reset(seed=seed), [], [False]
    policy.reset()
    while not any(flags):
        actions.append(policy.act(observation, greedy))
        observation, reward, *flags, _ = env.step(actions[-1])
    return actions, reward


@pytest.mark.parametrize(
    ("name", "observation"),
    [
        ("LockedRoom-v0", "full"),
        ("Fetch-6x6-N2-v0", "full"),
        ("LockedRoom-v0", "planes"),
        ("Unlock-v0", "planes"),
        ("KeyCorridorS3R1-v0", "planes"),
        ("LavaGapS6-v0", "symbolic"),
    ],
)
def test_faramas_observation_is_read_as_the_one_that_training_saw(name, observation):
    env = gymnasium.make(f"MiniGrid-{name}")
    task = find(env.spec.id).load(8, 0, observation)
    actions = np.random.default_rng(0).choice([0, 1, 2, 2, 3, 4, 5], (8, 60))
    shown = [
        [env.reset(seed=seed)[0], *(env.step(action)[0] for action in actions[seed, :-1])]
        for seed in range(8)
    ]
    interface = task.interface()
    numbers = [interface.numbers(each) for episode in shown for each in episode]
    read = jax.jit(jax.vmap(interface.observe))(jax.tree.map(lambda *x: np.stack(x), *numbers))

    def step(state, action):
        return task.step(state, action, None)[0], task.observe(state)

    _, seen = jax.vmap(lambda *pair: jax.lax.scan(step, *pair))(task.starts, actions)
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, np.concatenate(b)), read, seen)


def test_a_mark_that_the_mission_does_not_give_away_is_refused():
    fetch = find("MiniGrid-Fetch-8x8-N3-v0").load(16, 0, "planes")
    fetch.source.scenes[:] = [scene._replace(mission="get it") for scene in fetch.source.scenes]
    with pytest.raises(TaskError, match="does not give away"):
        fetch.interface()


def test_it_wins_in_faramas_environment_as_in_its_evaluation(alone):
    summary = json.loads((alone / "summary.json").read_text())
    assert hybrid_jax.evaluate(alone)["return"] == summary["return"]
    assert summary["advances_per_episode"] is None
    policy = hybrid_jax.load_policy(alone, seed=1)
    rewards = [play(policy, gymnasium.make(ID), seed)[1] for seed in range(50)]
    assert np.mean(rewards) == pytest.approx(summary["return"][1], abs=0.03) and min(rewards) > 0


def test_a_batch_the_function_and_the_exported_file_act_as_one_policy_does(alone, tmp_path):
    policy = hybrid_jax.load_policy(alone)
    expected = [play(policy, gymnasium.make(ID), seed, greedy=True)[0] for seed in (3, 4)]

    envs = gymnasium.make_vec(ID, 2, vectorization_mode="sync")
    (seen, _), function = envs.reset(seed=3), jax.jit(jax.vmap(policy.function(greedy=True)))
    policy.export(tmp_path / "batch", greedy=True, batch=True)
    exported = jax.export.deserialize(bytearray((tmp_path / "batch").read_bytes()))
    memory, keys = np.stack([policy.first_memory] * 2), jax.random.split(jax.random.PRNGKey(0))
    policy.reset()
    for wanted in zip(*expected, strict=False):
        numbers = policy.numbers(seen) | {"direction": np.int32(seen["direction"])}
        assert tuple(exported.call(memory, numbers, keys[0])[1]) == wanted
        memory, actions = function(memory, numbers, keys)
        assert tuple(actions) == tuple(policy.act(seen, greedy=True)) == wanted
        seen = envs.step(np.array(wanted))[0]

    policy.export(tmp_path / "one", greedy=True)
    printed = subprocess.check_output([sys.executable, "-c", EXPORTED, tmp_path / "one"], text=True)
    assert [int(line) for line in printed.splitlines() if line.isdigit()] == expected[0]


def test_mistakes_are_named(alone, run):
    policy, (seen, _) = hybrid_jax.load_policy(alone), gymnasium.make(ID).reset(seed=0)
    policy.act(seen)
    for wrong, message in [
        (seen | {"image": seen["image"] / 255}, "values that are no uint8"),
        (seen | {"image": seen["image"] + 10}, "not the agent's own view"),
        (seen | {"direction": -1}, "0, 1, 2 or 3"),
        (seen["image"], "reads the direction and mission too"),
        (seen | {"image": seen["image"][:5, :5]}, r"uint8\[7, 7, 3\]"),
        (jax.tree.map(lambda x: np.stack([x, x]), policy.numbers(seen)), "call policy.reset"),
    ]:
        with pytest.raises(InputError, match=message):
            policy.act(wrong)
    with pytest.raises(InputError, match="use load_agent"):
        hybrid_jax.load_policy(run)


def test_a_continuous_policy_with_memory_gets_the_return_of_its_evaluation(tmp_path):
    env, params = pytest.importorskip("gymnax").make("Pendulum-v1")
    settings = {"standalone": True, "steps": 60_000, "learning_rate": 3e-3, "gamma": 0.9}
    summary = hybrid_jax.train(env=(env, params), **settings, out=tmp_path, quiet=True).summary
    policy = hybrid_jax.load_policy(tmp_path)  # with no env

    def episode(key):
        def step(now, key):
            memory, action = policy.function()(*now[:2], key)
            seen, state, reward, *_ = env.step(key, now[2], action, params)
            return (memory, seen, state), (reward, action)

        start = policy.first_memory, *env.reset(key, params)
        return jax.lax.scan(step, start, jax.random.split(key, 200))[1]

    rewards, actions = jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0), 256))
    assert rewards.sum(axis=1).mean() == pytest.approx(summary["return"][0], rel=0.15)
    assert summary["return"][0] > -600 and np.abs(actions).max() == 2  # random play gets −1,200


def test_a_recorded_discrete_observation_is_one_hot_and_has_to_be_in_range():
    part = {"shape": [], "dtype": "int32", "classes": 3}
    interface = Arrays({"kind": "arrays", "parts": {"cue": part}, "actions": 2})
    assert interface.features({"cue": np.int32(2)})["cue"].tolist() == [0, 0, 1]
    with pytest.raises(TaskError, match="outside 0 to 2"):
        interface.check({"cue": np.int32(3)})
