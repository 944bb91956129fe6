"""Sampling, masks, and the networks that users bring."""

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import hybrid_envs
import hybrid_jax
from hybrid_jax.errors import InputError
from hybrid_jax.ppo import policies
from hybrid_jax.ppo.gaussian import Gaussian
from hybrid_jax.ppo.noise import Noise
from hybrid_jax.ppo.rollout import take
from own_tasks import Corridor

QUICK = {"steps": 20_000, "eval_episodes": 16, "quiet": True}


class Head(nn.Module):
    """A linear policy, whose outputs go through `finish`."""

    width: int
    finish: object = lambda outputs: outputs

    @nn.compact
    def __call__(self, inputs):
        outputs = nn.Dense(self.width + 1)(inputs.flat())
        return self.finish(outputs[..., 1:]), outputs[..., 0]


class Slope(Corridor):
    action_space = hybrid_envs.Box(np.array([-1.0]), np.array([1.0]))

    def step(self, state, action, key):
        return super().step(state, jnp.int32(action[0] > 0), key)


def squashed(mean):
    return distrax.Transformed(distrax.Normal(mean, 1.0), distrax.Sigmoid())


def test_actions_are_drawn_with_the_policys_chances():
    chances = np.array([0, 0.5, 0.125, 0, 0.375, 0])
    logits = jnp.tile(jnp.log(chances) + 200, (8000, 1))
    noise = Noise(np.linspace(0, 2**32 - 1, 8000).astype(np.uint32)[:, None])
    actions, log_probs = policies.sample(logits, noise)
    assert np.bincount(actions, minlength=6) / 8000 == pytest.approx(chances, abs=1e-3)
    assert np.exp(log_probs) == pytest.approx(chances[actions], abs=1e-4)


def test_logits_agree_with_distrax():
    logits = jnp.array([[0.3, -jnp.inf, 2, -1], [5, 0, -1e9, 1]])
    theirs, actions = distrax.Categorical(logits), jnp.array([2, 1])
    np.testing.assert_allclose(policies.log_prob(logits, actions), theirs.log_prob(actions), 1e-5)
    np.testing.assert_allclose(policies.entropy(logits, None), theirs.entropy(), 1e-5)


def test_a_gaussian_agrees_with_distrax_and_draws_each_row_on_its_own():
    mean, deviation = np.float32([1, -3]), np.float32([0.5, 2])
    ours = Gaussian(*(jnp.tile(x, (8000, 1)) for x in (mean, np.log(deviation))))
    theirs = distrax.MultivariateNormalDiag(mean, deviation)
    noise = Noise.draw(jax.random.PRNGKey(0), (8000,))
    actions, log_probs = policies.sample(ours, noise)
    np.testing.assert_allclose(log_probs, theirs.log_prob(actions), 1e-4)
    np.testing.assert_allclose(policies.entropy(ours, None), theirs.entropy(), 1e-5)
    assert scipy.stats.kstest(((actions - mean) / deviation).ravel(), "norm").pvalue > 0.01
    half, _ = policies.sample(*take((ours, noise), slice(4000, None)))
    np.testing.assert_array_equal(half, actions[4000:])


def test_an_action_that_has_all_but_vanished_is_pushed_up_and_a_masked_one_is_not():
    logits = jnp.array([[0, -3, -30, -1e9, -jnp.inf]])
    slopes = jax.grad(lambda logits: policies.shortfall(logits, 1e-3).sum())(logits)[0]
    assert slopes[2] == pytest.approx(-1 / 5) and slopes[3:].tolist() == [0, 0]
    assert abs(jax.grad(lambda logits: policies.entropy(logits, None).sum())(logits)[0, 2]) < 1e-9
    assert policies.shortfall(logits[:, :2], 1e-3) == policies.shortfall(logits, 0.0) == 0


def test_a_mask_of_minus_infinity_is_obeyed():
    masked = Head(2, lambda logits: logits.at[..., 0].set(-jnp.inf))
    result = hybrid_jax.train(env=Corridor(), network=masked, **QUICK)
    assert {row["length"] for row in result.metrics} == {9}


@pytest.mark.parametrize(
    ("task", "network"),
    [
        (Corridor(), Head(2, distrax.Categorical)),
        (Slope(), Head(1, lambda mean: distrax.MultivariateNormalDiag(mean, jnp.ones(1)))),
        (
            Slope(),
            Head(
                1, lambda mean: distrax.Transformed(squashed(mean), distrax.ScalarAffine(-1.0, 2.0))
            ),
        ),
    ],
    ids=["categorical", "normal", "with no formula for its entropy"],
)
def test_a_network_may_return_a_distribution(task, network):
    summary = hybrid_jax.train(env=task, network=network, learning_rate=0.02, **QUICK).summary
    assert summary["success"] == [1] and summary["length"][0] < 13


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        (Corridor(), {"network": Head(7)}, "the task has 2 actions"),
        (Slope(), {"network": Head(1)}, "must return a distribution"),
        (Slope(), {"network": Head(3, squashed)}, r"actions of shape \(3, 3\), not \(3, 1\)"),
        (Corridor(), {"network": Head}, "an instance"),
        (Corridor(), {"network": nn.Dense(2)}, "the network Dense raised"),
        (Corridor(), {"network": Head(2), "hidden": 8}, "takes the place of the setting hidden"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(task, settings, message):
    with pytest.raises(InputError, match=message):
        hybrid_jax.train(env=task, **settings)
