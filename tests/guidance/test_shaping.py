"""The identities of invariant shaping, on the rollout code that training runs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hybrid_jax.guidance.environment import GuidedEnvironment
from hybrid_jax.ppo.noise import Noise
from hybrid_jax.ppo.objective import gae
from hybrid_jax.ppo.rollout import rollout, take
from support import guided_task, shaping_settings

GAMMA, SCALE, ENVS = 0.97, 3.0, 24
RETURN, SUCCESS, ADVANCES, _, FAILURES = range(5)  # as in `GuidedEnvironment.events`


@jax.jit
def random_rollout(guided, settings):
    env = GuidedEnvironment.of(guided)
    pool = jax.vmap(env.begin)(guided.task.starts)

    def network(observation, carry):
        return jnp.zeros((ENVS, 7)).at[:, 2].set(0.5), jnp.zeros(ENVS), None

    env, noise = (
        env.replace(settings=settings, pool=pool),
        Noise.draw(jax.random.PRNGKey(0), (800, ENVS)),
    )
    return rollout(env, network, take(pool, slice(ENVS)), None, noise)[1]


def collect(name, horizon=1.0):
    guided = guided_task(f"MiniGrid-{name}-v0", scores="random")
    steps = jax.device_get(
        random_rollout(guided, shaping_settings(GAMMA, horizon, SCALE, period=17, budget=11))
    )
    feedback, events = steps.feedback, np.moveaxis(steps.feedback.events > 0, -1, 0)
    timed_out, lost = (
        feedback.truncated & ~feedback.terminated,
        feedback.terminated & ~events[SUCCESS],
    )
    assert events[SUCCESS].any() and events[FAILURES].any()
    assert (timed_out.any() and events[ADVANCES].any()) if name == "DoorKey-5x5" else lost.any()
    return feedback, SCALE * steps.observation.potential, SCALE * steps.reached.potential


@pytest.mark.parametrize("name", ["DoorKey-5x5", "LavaGapS5"])
def test_shaping_telescopes_over_every_episode(name):
    feedback, before, after = collect(name)
    shaping = feedback.reward - feedback.events[..., RETURN]
    for env in range(ENVS):
        ends = np.flatnonzero((feedback.terminated | feedback.truncated)[:, env])
        for first, last in zip([0, *ends + 1], ends, strict=False):
            discounts = GAMMA ** np.arange(last + 2 - first)
            left = discounts[-1] * after[last, env] * ~feedback.terminated[last, env]
            total = discounts[:-1] @ shaping[first : last + 1, env]
            assert total == pytest.approx(left - before[first, env], abs=1e-4)


@pytest.mark.parametrize("name", ["DoorKey-5x5", "LavaGapS5"])
@pytest.mark.parametrize("horizon", [1.0, 0.8])
def test_shaping_is_a_prior_on_the_critic_plus_the_warm_ups_bonus(name, horizon):
    """GAE(r + F, V) = GAE(r + b, V + Φ) under γ' = hγ, where b is 0 at h = 1."""
    feedback, before, after = collect(name, horizon)
    discount, rng = horizon * GAMMA, np.random.default_rng(0)
    value, next_value = rng.normal(size=(2, *before.shape))
    ending = SCALE * feedback.events[..., SUCCESS] / (1 - discount)
    bonus = (GAMMA - discount) * np.where(feedback.terminated, ending, after)
    rest = feedback.terminated, feedback.truncated, discount, 0.9
    shaped = gae(feedback.reward, value, next_value, *rest)
    plain = gae(feedback.events[..., RETURN] + bonus, value + before, next_value + after, *rest)
    np.testing.assert_allclose(shaped, plain, atol=1e-4)


def test_the_potential_stays_between_0_and_c():
    _, before, _ = collect("DoorKey-5x5")
    assert 0 <= before.min() < before.max() <= SCALE
