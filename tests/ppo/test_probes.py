"""PPO on problems whose values are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

from hybrid_jax.ppo.learner import PPO
from hybrid_jax.ppo.network import ActorCritic, Inputs
from hybrid_jax.ppo.objective import Hyperparameters, gae
from hybrid_jax.ppo.rollout import Episodes, Feedback
from hybrid_jax.ppo.totals import tally

GAMMA, UPDATES = 0.8, 200


class Probe(struct.PyTreeNode):
    """Three cells and two actions, as tables. A state is (cell, time)."""

    successor: jax.Array
    reward: jax.Array
    ends: jax.Array
    first_cells: jax.Array
    max_steps = 3

    def reset(self, key):
        cell = jax.random.choice(key, self.first_cells)
        return Episodes((cell, jnp.int32(0)), cell)

    def step(self, state, action, key):
        cell, time = state
        feedback = Feedback(
            self.reward[cell, action], self.ends[cell], time + 1 >= self.max_steps, jnp.zeros(0)
        )
        return Episodes((self.successor[cell], time + 1), self.successor[cell]), feedback

    def inputs(self, cell):
        nothing = jnp.zeros((*cell.shape, 0))
        return Inputs(jax.nn.one_hot(cell, 3), nothing, nothing)


@jax.jit
def learn(probe):
    ppo = PPO(ActorCritic(2, (16,)), envs=16, rollout=8, epochs=2, minibatches=2)

    def update(state, index):
        hyper = Hyperparameters(GAMMA, 0.9, 2e-2 * (1 - index / UPDATES), 0.2, 0.0, 0.5, 0.5)
        return ppo.update(probe, hyper, state, jax.random.PRNGKey(index))[0], None

    state, _ = jax.lax.scan(update, ppo.init(probe, jax.random.PRNGKey(0)), jnp.arange(UPDATES))
    logits, value, _ = ppo.forward(probe, state.params, jnp.arange(3))
    return jax.nn.softmax(logits), value


def solved(successor, reward, ends, first_cells=(0, 0)):
    reward = np.broadcast_to(np.reshape(reward, (3, -1)), (3, 2)).astype(np.float32)
    return jax.device_get(
        learn(Probe(np.array(successor), reward, np.array(ends, bool), np.array(first_cells)))
    )


def test_a_delayed_reward_is_discounted():
    _, value = solved([1, 2, 2], [0, 0, 1], [0, 0, 1])
    assert value == pytest.approx([GAMMA**2, GAMMA, 1], abs=0.02)


def test_a_time_out_bootstraps_from_the_state_it_reached():
    """Cell 1 pays 1 for ever. Ending at the time-out, or valuing the reset, would give less."""
    _, value = solved([1, 1, 2], [0, 1, 0], [0, 0, 0])
    assert value[:2] == pytest.approx([GAMMA / (1 - GAMMA), 1 / (1 - GAMMA)], abs=0.05)


def test_the_policy_finds_the_action_that_each_cell_pays_for():
    chances, value = solved([2, 2, 2], [[1, -1], [-1, 2], [0, 0]], [1, 1, 1], first_cells=(0, 1))
    assert chances[0, 0] > 0.98 and chances[1, 1] > 0.98
    assert value[:2] == pytest.approx([1, 2], abs=0.05)


def test_gae_at_lambda_1_is_the_return_less_the_value():
    reward, value, next_value = np.array([[1.0, 2, 4, 8], [3, 5, 7, 9], [5, 100, 9, 10]])
    ends, cuts = np.array([[0, 1, 0, 0], [0, 0, 0, 1]], bool)
    returns = np.array([1 + 0.5 * 2, 2, 4 + 0.5 * 8 + 0.25 * 10, 8 + 0.5 * 10])
    assert gae(reward, value, next_value, ends, cuts, 0.5, 1.0) == pytest.approx(returns - value)


def test_episode_totals_carry_across_rollouts():
    ended = np.array([[0, 0], [1, 0], [0, 0]], bool)
    reward = np.array([[1.0, 1], [2, 1], [4, 1]])
    earlier = np.array([[0.0, 5, 8], [0, 5, 8]])  # episodes, length, shaped return
    running, finished = tally(earlier, Feedback(reward, ended, ended & False, np.zeros((3, 2, 0))))
    assert finished.tolist() == [1, 7, 11]
    assert running.tolist() == [[0, 1, 4], [0, 8, 11]]
