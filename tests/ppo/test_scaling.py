import numpy as np
import pytest

from hybrid_jax.ppo.rollout import Feedback
from hybrid_jax.ppo.scaling import Moments, RewardScale
from hybrid_jax.ppo.team import Team


def test_running_moments_are_those_of_all_the_batches():
    batches = np.random.default_rng(0).normal(np.arange(5)[:, None, None] * 30, [1, 9], (5, 40, 2))
    moments = Moments.empty((2,))
    for batch in batches:
        moments = moments.including(batch, Team())
    assert moments.mean == pytest.approx(batches.mean(axis=(0, 1)), rel=1e-5)
    assert moments.variance == pytest.approx(batches.var(axis=(0, 1)), rel=1e-5)


def unit(rewards, ended):
    rewards, ended = np.float32(rewards)[:, None], np.array(ended, bool)[:, None]
    feedback = Feedback(rewards, ended, ended & False, rewards)
    return RewardScale.empty().including(np.zeros(1), feedback, 1.0, Team())[0].unit


def test_the_reward_unit_is_the_deviation_of_returns_but_at_least_the_largest_reward():
    assert unit([3] * 20, [0] * 9 + [1] + [0] * 10) == pytest.approx(3 * np.arange(10).std())
    assert unit([0] * 99 + [-5], [0] * 100) == 5
    assert unit([0] * 9, [0] * 9) == 1
