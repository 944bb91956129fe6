import itertools

import jax
import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.errors import InputError
from hybrid_jax.exact import table1


def test_table_1():
    rows = hybrid_jax.verify()
    assert [row["paper_value"] for row in rows] == pytest.approx(
        [0.9, 0.71, 1.4, -5.05, 6.85], abs=1e-9
    )
    assert [row["invariant_value"] for row in rows] == pytest.approx(
        [0.9, -0.1, 1.4, -9.1, 10.9], abs=1e-9
    )
    assert [row["paper_preserves_policy"] for row in rows] == [True] * 4 + [False]
    assert all(row["invariant_preserves_policy"] for row in rows)
    assert not jax.config.jax_enable_x64


def test_the_fifth_row_prefers_to_loop():
    solution = hybrid_jax.solve(
        table1.TRANSITIONS, table1.REWARDS, 0.9, (-10, 10, -5), table1.TERMINAL, "paper"
    )
    assert solution.shaped_q[0].max() == pytest.approx(9.5263, abs=1e-4)
    assert solution.lost[0] == pytest.approx(0.9 + 0.09 / 0.19)


@pytest.mark.parametrize("seed", range(3))
def test_a_stochastic_mdp_agrees_with_solving_every_policy_by_linear_algebra(seed):
    rng = np.random.default_rng(seed)
    chance, reward = rng.dirichlet(np.ones(5), (5, 2)), rng.normal(size=(5, 2, 5))
    solution = hybrid_jax.solve(chance, reward, 0.95, 20 * rng.normal(size=5), np.arange(5) == 4)
    values = [
        np.linalg.solve(
            np.eye(4) - 0.95 * chance[range(4), policy, :4],
            (chance * reward).sum(-1)[range(4), policy],
        )
        for policy in itertools.product(range(2), repeat=4)
    ]
    assert solution.value[:4] == pytest.approx(np.max(values, axis=0), abs=1e-10)
    assert solution.invariant


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"transitions": np.ones((3, 2, 3))}, "sum to 1"),
        ({"rewards": [1, 2]}, "rewards"),
        ({"gamma": 1}, "gamma"),
        ({"gamma": np.nan}, "gamma"),
        ({"gamma": None}, "gamma"),
        ({"gamma": [0.9, 0.8]}, "gamma"),
        ({"transitions": []}, "shape"),
        ({"transitions": np.zeros((0, 2, 0))}, "shape"),
        ({"transitions": table1.TRANSITIONS.transpose(1, 0, 2)}, "states, actions, states"),
        ({"transitions": [[[1], [0, 1]]]}, "equal length"),
        ({"rewards": np.full((3, 2), np.nan)}, "finite"),
        ({"rewards": np.full((3, 2), 1e308)}, "within"),
        ({"rewards": np.full((3, 2), 1j)}, "real numbers"),
        ({"potential": {"a": 1}}, "real numbers"),
        ({"terminal": [0, 1, 2]}, "true or false"),
        ({"shaping": None}, "unknown shaping"),
    ],
)
def test_arrays_that_are_no_mdp_are_refused(change, cause):
    given = {"transitions": table1.TRANSITIONS, "rewards": table1.REWARDS, "gamma": 0.9} | change
    with pytest.raises(InputError, match=cause):
        hybrid_jax.solve(**given)


def test_a_discount_near_1_is_solved_exactly_and_found_invariant():
    gamma = 0.9999
    solution = hybrid_jax.solve([[[0, 1]], [[1, 0]]], [[1], [0]], gamma, [0, 1])
    assert solution.invariant
    assert solution.value[0] == pytest.approx(1 / (1 - gamma) / (1 + gamma), rel=1e-14)


@pytest.mark.parametrize("gamma", [0, 1e-6, 0.9, 0.99999])
@pytest.mark.parametrize("reward_unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize("potential_unit", [1e-30, 1, 1e30])
def test_the_verdict_does_not_depend_on_units(gamma, reward_unit, potential_unit):
    """The invariant rule always passes. The paper's pays for a terminal potential, so it fails."""
    rng = np.random.default_rng(0)
    chance, reward = rng.dirichlet(np.ones(6), (6, 3)), rng.normal(size=(6, 3))
    potential, terminal = rng.uniform(1, 2, 6) * potential_unit, np.arange(6) == 5
    potential[:5] *= gamma
    arguments = chance, reward * reward_unit, gamma, potential, terminal
    solution = hybrid_jax.solve(*arguments)
    assert solution.invariant and not solution.lost.any()
    in_plain_units = hybrid_jax.solve(chance, reward, gamma, terminal=terminal)
    assert (solution.optimal == in_plain_units.optimal).all()
    assert (solution.optimal[:5].sum(axis=1) == 1).all()
    assert hybrid_jax.solve(*arguments, "paper").invariant == (gamma == 0)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_a_small_loss_is_seen_beside_a_large_reward(unit):
    """State 0 chooses between two endings. State 1 and a forbidden action dwarf the difference."""
    transitions = np.eye(4)[[[2, 3, 2], [0, 0, 0], [2, 2, 2], [3, 3, 3]]]
    rewards = np.array([[1 + 1e-9, 1, -1e18], [1e18] * 3, [0] * 3, [0] * 3]) * unit
    potential = [0, 0, 0, 1e-8 * unit]
    solution = hybrid_jax.solve(transitions, rewards, 0.99999, potential, [0, 0, 1, 1], "paper")
    assert solution.agrees.tolist() == [False, True, True, True]
    assert solution.lost[0] == pytest.approx(1e-9 * unit, rel=1e-6, abs=0)


@pytest.mark.parametrize("gap", [0, 1e-11])
def test_ties_are_told_from_near_ties_when_the_discount_is_near_1(gap):
    """State 0 enters one of two worlds that wander differently, and pay 1 and 1 + gap a step."""
    rng, chance = np.random.default_rng(0), np.zeros((41, 2, 41))
    chance[0, 0, 1] = chance[0, 1, 21] = 1
    chance[1:21, :, 1:21], chance[21:, :, 21:] = rng.dirichlet(np.ones(20), (2, 20, 2))
    rewards = np.ones((41, 2)) + gap * (np.arange(41) > 20)[:, None]
    solution = hybrid_jax.solve(chance, rewards, 0.99999, rng.normal(size=41))
    assert solution.invariant and solution.optimal[1:].all()
    assert solution.optimal[0].tolist() == [gap == 0, True]


def test_a_tie_that_only_shaping_makes_counts_as_a_loss():
    transitions = np.eye(3)[[[1, 2], [1, 1], [2, 2]]]
    rewards = [[1, 0.5], [0, 0], [0, 0]]
    solution = hybrid_jax.solve(transitions, rewards, 0.5, [0, 0, 1], [0, 1, 1], "paper")
    assert not solution.invariant and solution.lost[0] == 0.5


def test_a_reward_at_the_end_of_a_long_corridor_is_found():
    states = np.arange(400)
    transitions = np.eye(400)[np.column_stack([states, np.minimum(states + 1, 399)])]
    rewards = np.outer(states == 398, [0, 1])
    solution = hybrid_jax.solve(transitions, rewards, 0.5, terminal=states == 399)
    assert solution.value[0] == pytest.approx(0.5**398, rel=1e-12, abs=0)
    assert solution.optimal[0].tolist() == [False, True]
