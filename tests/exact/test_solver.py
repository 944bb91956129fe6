import itertools

import jax
import numpy as np
import pytest

import hybrid_jax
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
    ],
)
def test_arrays_that_are_no_mdp_are_refused(change, cause):
    given = {"transitions": table1.TRANSITIONS, "rewards": table1.REWARDS, "gamma": 0.9} | change
    with pytest.raises(ValueError, match=cause):
        hybrid_jax.solve(**given)
