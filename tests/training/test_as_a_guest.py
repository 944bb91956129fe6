"""Our tasks inside other learners, and our functions under a caller's own JAX settings."""

import contextlib

import jax
import jax.numpy as jnp
import navix
import numpy as np
import pytest

import hybrid_envs
import hybrid_jax
from hybrid_envs.minigrid.rules import FORWARD, LEFT, RIGHT
from hybrid_jax.errors import InputError
from support import TINY

EMPTY = "MiniGrid-Empty-5x5-v0"
WALK = [FORWARD, FORWARD, RIGHT, FORWARD, FORWARD]  # from that task's start to its goal


@contextlib.contextmanager
def unusual_settings():
    with (
        jax.enable_x64(True),
        jax.default_prng_impl("rbg"),
        jax.threefry_partitionable(False),
        jax.legacy_prng_key("error"),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
    ):
        yield


@pytest.mark.filterwarnings("ignore:in . of . seeds")
def test_train_gives_the_same_run_and_the_callback_gets_the_callers_settings():
    usual, types = hybrid_jax.train(**TINY, quiet=True), set()
    with unusual_settings(), jax.transfer_guard("disallow"):
        unusual = hybrid_jax.train(
            **TINY, quiet=True, callback=lambda _: types.add(jnp.result_type(1.0))
        )
    assert unusual.metrics == usual.metrics and types == {np.dtype("float64")}


def test_make_train_is_jitted_and_vmapped_under_them():
    with unusual_settings():
        train_fn = hybrid_jax.make_train(env=EMPTY, steps=10_000, layouts=1, eval_episodes=16)
        sweep = jax.jit(jax.vmap(lambda rate: train_fn(jax.random.key(0), learning_rate=rate)))
        idle, trained = sweep(jnp.array([0, 4e-3])).evaluation["return"].tolist()
    assert idle < 0.5 and trained > 0.9


def test_our_navix_environment_steps_under_them():
    with unusual_settings():
        env = hybrid_envs.make(EMPTY, layouts=1)

        def walk(key):
            first = env.reset(key)
            return jax.lax.scan(lambda t, a: (env.step(t, a), None), first, jnp.array(WALK))[0]

        assert float(jax.jit(walk)(jax.random.key(0)).reward) == pytest.approx(0.955)


def test_navixs_own_ppo_learns_our_environment():
    from navix.agents import PPO, ActorCritic, PPOHparams

    env = hybrid_envs.make(EMPTY, layouts=1)
    image = env.observation_fn
    flat = navix.spaces.Discrete.create(11, (147,), jnp.uint8)
    env = env.replace(observation_fn=lambda state: image(state).ravel(), observation_space=flat)
    agent = PPO(hparams=PPOHparams(budget=60_000, lr=2e-3), network=ActorCritic(7), env=env)
    _, logs = jax.jit(agent.train)(jax.random.PRNGKey(0))
    ended, returns = (logs[f"agent/train/{name}"][-1] for name in ("done_mask", "returns"))
    assert returns[ended].mean() > 0.8


def test_navixs_pictures_can_be_the_observation():
    env = hybrid_envs.make(EMPTY, layouts=1).replace(observation_fn=navix.observations.rgb)
    first = jax.jit(env.reset)(jax.random.PRNGKey(0))
    assert (first.observation != env.step(first, FORWARD).observation).any()
    with pytest.raises(InputError, match="observation_fn"):
        hybrid_jax.train(env=env)


@pytest.mark.parametrize(
    "change",
    [
        {"reward_fn": lambda *_: 5.0},
        {"termination_fn": lambda *_: False},
        {"transitions_fn": lambda state, *_: state},
        {"action_set": navix.actions.DEFAULT_ACTION_SET[:3]},
        {"penalty_coeff": 0.5},
        {"width": 9},
    ],
    ids=lambda change: next(iter(change)),
)
def test_replacing_a_rule_of_our_navix_environment_is_refused(change):
    with pytest.raises(ValueError, match=f"its {next(iter(change))} cannot be replaced"):
        hybrid_envs.make(EMPTY, layouts=1).replace(**change)


def test_its_replaced_time_limit_and_its_pool_are_trained_on():
    env = hybrid_envs.make(EMPTY, layouts=3).replace(max_steps=4, gamma=0.9)
    result = hybrid_jax.train(env=env, steps=4096, eval_episodes=4, quiet=True)
    assert result.summary["length"] == [4] and result.summary["success"] == [0]
    assert (result.config.layouts, result.config.gamma) == (3, 0.9)


def test_rejax_learns_our_gymnax_environment():
    rejax = pytest.importorskip("rejax")
    env, params = hybrid_jax.make_gymnax(
        env=EMPTY, layouts=1, eval_episodes=1, horizon=0.8, step_values=5
    )
    sizes = {"num_envs": 16, "num_steps": 32, "total_timesteps": 20_480, "eval_freq": 20_480}
    agent = rejax.PPO.create(env=env, env_params=params, gamma=0.8 * 0.99, **sizes)
    _, (lengths, _) = jax.jit(agent.train)(jax.random.PRNGKey(0))
    assert lengths[0].mean() > 50 and lengths[-1].mean() < 10


@pytest.mark.parametrize("settings", [contextlib.nullcontext, unusual_settings])
def test_a_gymnax_time_limit_sets_the_reward_too(settings):
    pytest.importorskip("gymnax")
    with settings():
        env, params = hybrid_jax.make_gymnax(env=EMPTY, layouts=1, eval_episodes=1)
        params, key = params.replace(max_steps_in_episode=300), jax.random.key(0)

        def step(state, action):
            _, state, _, terminated, truncated, info = env.step(key, state, action, params)
            return state, (terminated | truncated, info["true_reward"])

        actions = jnp.array([LEFT] * 200 + WALK)
        ended, rewards = jax.device_get(jax.lax.scan(step, env.reset(key, params)[1], actions)[1])
    assert np.flatnonzero(ended).tolist() == [204] and rewards[-1] == pytest.approx(0.385)


def test_with_one_done_flag_waiting_for_the_time_limit_keeps_no_potential():
    pytest.importorskip("gymnax")
    env, params = hybrid_jax.make_gymnax(env=EMPTY, layouts=1, eval_episodes=1, step_values=5)
    params, key, total = params.replace(max_steps_in_episode=4), jax.random.key(0), 0
    state = first = env.reset(key, params)[1]
    for time, action in enumerate(WALK[:4]):
        _, state, reward, done, _ = env.step(key, state, action, params)
        total += 0.99**time * reward
    assert done and float(total + first.augmented.progress.potential) == pytest.approx(0, abs=1e-6)


def test_settings_that_a_function_has_no_use_for_are_refused():
    with pytest.raises(InputError, match="make_train has no use for seeds"):
        hybrid_jax.make_train(seeds=4)
