"""Networks with a carry, beside the same networks run one episode at a time."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

from hybrid_jax.ppo.learner import PPO
from hybrid_jax.ppo.memory import Memory
from hybrid_jax.ppo.network import ActorCritic, Inputs
from hybrid_jax.ppo.objective import Hyperparameters
from hybrid_jax.ppo.rollout import Episodes, Feedback, take
from hybrid_jax.ppo.team import Team

ENVS, STEPS = 8, 12


class Drift(struct.PyTreeNode):
    """Shows random numbers. An episode times out after 2 to 6 steps."""

    def reset(self, key):
        left = jax.random.randint(key, (), 2, 7)
        return Episodes(left, (jax.random.normal(key, (3,)), jnp.asarray(True)))

    def step(self, left, action, key):
        feedback = Feedback(1.0 * action, jnp.asarray(False), left == 1, jnp.zeros(0))
        return Episodes(left - 1, (jax.random.normal(key, (3,)), jnp.asarray(False))), feedback

    def inputs(self, observation):
        view, first = observation
        return Inputs(view, view[..., :0], view[..., :0], first=first)


class TwoCells(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        hidden = Memory(nn.LSTMCell(5))(inputs.flat(), inputs.first)
        hidden = Memory(nn.GRUCell(4))(hidden, inputs.first)
        return nn.Dense(2)(hidden), nn.Dense(1)(hidden)[..., 0]


@pytest.fixture(scope="module", params=[ActorCritic(2, (8, 8), memory=4), TwoCells()], ids=type)
def played(request):
    """Two updates that change no weight, so that the second begins with a carry."""
    ppo, env = PPO(request.param, ENVS, STEPS, 2, 2, team=Team(groups=2)), Drift()
    hyper = Hyperparameters(0.9, 0.9, 0.0, 0.2, 0.0, 0.5, 0.5)

    @jax.jit
    def play():
        def update(state, key):
            state, steps, diagnostics = ppo.update(env, hyper, state, key)
            return state, (steps, diagnostics, ppo.next_values(env, state.params, steps))

        keys = jax.random.split(jax.random.PRNGKey(1), 2)
        return jax.lax.scan(update, ppo.init(env, jax.random.PRNGKey(0)), keys)

    state, (steps, diagnostics, next_values) = jax.device_get(play())
    steps, next_values = jax.tree.map(np.concatenate, (steps, next_values))
    forward = jax.jit(lambda seen, carry: ppo.forward(env, state.params, take(seen, None), carry))
    return forward, steps, diagnostics, next_values


def test_each_episode_is_valued_as_if_it_were_played_alone_to_its_time_out(played):
    forward, steps, _, next_values = played
    assert steps.feedback.truncated.sum() > 3 * ENVS
    for env in range(ENVS):
        carry = None
        for time in range(2 * STEPS):
            step = take(steps, (time, env))
            _, value, carry = forward((step.observation[0], np.False_), carry)
            assert value[0] == pytest.approx(step.value, abs=1e-4)
            reached = forward(step.reached, carry)[1][0]
            assert reached == pytest.approx(next_values[time, env], abs=1e-4)
            carry = None if step.feedback.truncated else carry


def test_the_loss_replays_its_sequences_to_the_probabilities_that_acted(played):
    _, _, diagnostics, _ = played
    assert np.abs(diagnostics[:, 3]).max() < 1e-7  # the divergence between the two
