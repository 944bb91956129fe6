"""gymnax environments as tasks, beside their own steps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import hybrid_jax
from hybrid_envs import TaskError, check_task
from hybrid_jax.errors import InputError
from support import load_task

gymnax = pytest.importorskip("gymnax")
from gymnax.environments import environment, spaces  # noqa: E402
from gymnax.wrappers.compat import LegacyStepAPIWrapper  # noqa: E402
from gymnax.wrappers.purerl import GymnaxWrapper, LogWrapper, StickyActionWrapper  # noqa: E402

KEY = jax.random.PRNGKey(0)
QUICK = {"eval_episodes": 32, "quiet": True}


class Doubled(GymnaxWrapper):
    """Has the older step, and says nothing of why an episode ended."""

    def step(self, key, state, action, params):
        seen, state, reward, terminated, truncated, _ = self._env.step(key, state, action, params)
        return seen, state, 2 * reward, terminated | truncated, {}


@struct.dataclass
class DartState(environment.EnvState):
    aim: jax.Array
    side: jax.Array


class Darts(environment.Environment):
    """Throw at a point whose size and side come in different parts of the observation."""

    def reset_env(self, key, params):
        aim = jax.random.uniform(key, (2,), minval=100, maxval=200)
        state = DartState(0, aim, jax.random.randint(jax.random.fold_in(key, 1), (), 0, 2))
        return self.get_obs(state), state

    def step_env(self, key, state, action, params):
        miss = jnp.abs(action - state.aim * (2 * state.side - 1)).max() + jax.random.normal(key)
        state = state.replace(time=state.time + 1)
        return self.get_obs(state), state, -1000 * miss, True, {"success": miss < 50}

    def get_obs(self, state, params=None, key=None):
        return {"aim": state.aim, "side": state.side}

    def action_space(self, params=None):
        return spaces.Box(-250, 250, (2,))

    def observation_space(self, params):
        return spaces.Dict({"aim": spaces.Box(100, 200, (2,)), "side": spaces.Discrete(2)})


def played(task, actions):
    def step(state, action):
        state, outcome = task.step(state, action, KEY)
        return state, (task.observe(state), outcome)

    return jax.device_get(jax.lax.scan(step, task.reset(KEY), np.array(actions))[1])


@pytest.mark.parametrize("wrap", [lambda env: env, LogWrapper, LegacyStepAPIWrapper, Doubled])
def test_a_time_out_is_no_ending_and_shows_the_state_that_it_reached(wrap):
    env, params = gymnax.make("CartPole-v1")
    params = params.replace(max_steps_in_episode=4, gravity=3.0)
    seen, outcome = played(load_task((wrap(env), params), 0), [0, 1, 1, 0])
    state = env.reset(KEY, params)[1]
    for action in (0, 1, 1, 0):
        expected, state, *_ = env.step_env(KEY, state, action, params)
    np.testing.assert_allclose(seen[-1], expected, atol=1e-6)
    assert outcome.truncated.tolist() == [False] * 3 + [True] and not outcome.terminated.any()


def test_a_wrappers_step_is_the_one_that_runs():
    env, params = gymnax.make("CartPole-v1")
    _, cut = played(load_task((Doubled(env), params.replace(max_steps_in_episode=3)), 0), [0] * 3)
    _, fallen = played(load_task(Doubled(env), 0), [0] * 12)
    assert cut.reward.tolist() == [2] * 3 and cut.truncated[-1] and not cut.terminated.any()
    assert fallen.terminated.any() and not fallen.truncated.any()


def test_captions_see_the_state_that_ends_an_episode_through_wrappers():
    env, params = gymnax.make("MountainCar-v0")
    task = load_task(
        (
            LogWrapper(StickyActionWrapper(env)),
            params.replace(goal_position=-2.0, goal_velocity=-1.0),
        ),
        0,
    )
    last, outcome = task.step(task.reset(KEY), 2, KEY)
    assert outcome.terminated and task.own_state(last).env_state.env_state.time == 1


def test_an_older_is_terminal_does_not_end_at_the_time_limit():
    class Older(Darts):
        def step_env(self, key, state, action, params):
            seen, state, reward, *_ = super().step_env(key, state, action, params)
            return seen, state, reward, self.is_terminal(state, params), {}

        def is_terminal(self, state, params):
            return state.time >= params.max_steps_in_episode

    _, outcome = played(load_task(Older(), 0), [[0.0, 0.0]])
    assert outcome.truncated[0] and not outcome.terminated[0]


@pytest.mark.parametrize(
    ("parts", "message"),
    [((100, 200, 1), "outside its Discrete space"), ((0, 1, 2), "says 0 to 1")],
)
def test_an_observation_outside_a_space_that_we_rely_on_is_named(parts, message):
    class Mislabelled(Darts):
        def observation_space(self, params):
            low, high, sides = parts
            return spaces.Dict({"aim": spaces.Box(low, high, (2,)), "side": spaces.Discrete(sides)})

    with pytest.raises(TaskError, match=message):
        check_task(Mislabelled())


def test_a_fallen_pole_is_no_success():
    result = hybrid_jax.train(env="CartPole-v1", steps=100_000, **QUICK)
    assert result.summary["success"] is None and "success" not in result.metrics[0]
    assert result.config.method == "ppo" and result.summary["return"][0] > 475


def test_continuous_actions_a_dict_observation_and_rewards_of_any_size():
    summary = hybrid_jax.train(env=Darts(), steps=200_000, **QUICK).summary
    assert summary["success"][0] > 0.9 and summary["env"] == "custom:Darts"


def test_a_pool_holds_only_as_many_first_states_as_were_asked_for():
    def spread(**settings):
        params = hybrid_jax.train(env=Darts(), steps=2048, **QUICK, **settings).params
        return params["observation_statistics"]["aim"].variance.max()

    assert spread(layouts=1) < 1e-2 and spread() == pytest.approx(100**2 / 12, rel=0.1)


def test_a_swept_continuous_run_resumes_exactly_and_is_evaluated_and_reported(tmp_path):
    settings = {"env": "Pendulum-v1", "steps": 8192, "sweep": {"learning_rate": [0, 3e-3]}, **QUICK}
    whole = hybrid_jax.train(**settings)

    def stop(rows):
        if rows[0]["step"] > 4096:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hybrid_jax.train(**settings, out=tmp_path, callback=stop, checkpoint_seconds=0)
    resumed = hybrid_jax.train(out=tmp_path, resume=True, quiet=True)
    jax.tree.map(np.testing.assert_array_equal, resumed.params, whole.params)
    assert hybrid_jax.evaluate(tmp_path)["return"] == whole.summary["return"]
    assert f"{whole.summary['return'][1]:.0f}"[:4] in hybrid_jax.report([tmp_path]).replace(",", "")
    with pytest.raises(InputError, match="MiniGrid"):
        hybrid_jax.load_agent(tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "hybrid"}, "needs captioner="),
        ({"guide": "anywhere"}, "needs captioner="),
        ({"observation": "planes"}, "can only be own"),
        ({"scale": 2}, "needs captioner="),
    ],
)
def test_settings_that_need_a_grid_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        hybrid_jax.train(env="CartPole-v1", **settings)


def test_an_action_space_that_we_cannot_sample_is_refused():
    class TwoHands(Darts):
        def action_space(self, params=None):
            return spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2)])

    with pytest.raises(TaskError, match="has to be Discrete or a Box"):
        load_task(TwoHands(), 0)


def test_flags_are_kept_as_flags_and_read_as_the_environment_gave_them():
    env, params = gymnax.make("Breakout-MinAtar")
    task, state, expected = load_task(env, 0), env.reset(KEY, params)[1], []
    for action in (1, 2, 2):
        observation, state, *_ = env.step_env(KEY, state, action, params)
        expected.append(observation)
    seen, _ = played(task, [1, 2, 2])
    assert seen.dtype == bool and task.interface().example.shape == (10, 10, 4)
    np.testing.assert_array_equal(task.features(seen), np.array(expected), strict=True)


def test_numbers_between_0_and_1_are_not_taken_for_flags():
    class Fading(type(gymnax.make("Breakout-MinAtar")[0])):
        def step_env(self, *arguments):
            seen, *rest = super().step_env(*arguments)
            return seen / 2, *rest

    task = load_task(Fading(), 0)
    assert task.features(played(task, [0])[0]).max() == 0.5
