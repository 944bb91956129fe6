"""The paper's Table 1: three states in a row, of which the last is terminal."""

from typing import Any

import numpy as np

from hybrid_jax.exact.comparison import compare
from hybrid_jax.exact.iteration import evaluator
from hybrid_jax.exact.solver import RULES, problem_from_arrays

GAMMA = 0.9
FORWARD = 0  # the other action, "stay", costs 0.1 and returns to the first state
TRANSITIONS = np.eye(3)[[[1, 0], [2, 0], [2, 2]]]
REWARDS = ((0, -0.1), (1, -0.1), (0, 0))
TERMINAL = (False, False, True)
# The last is not in the paper: it is the adversarial row, negated.
POTENTIALS = ((0, 0, 0), (1, 1, 1), (-0.5, 0.5, 0), (10, -10, 5), (-10, 10, -5))


def verify() -> list[dict[str, Any]]:
    """Computes the paper's Table 1 under the paper's shaping rule and under the invariant one.

    Returns:
        A row for each potential. `RULE_value` is the shaped value of always going forward from
        the first state, and `RULE_preserves_policy` says whether the optimal actions are kept.

    Example:
        >>> [row["paper_preserves_policy"] for row in verify()]
        [True, True, True, True, False]
    """
    rows = []
    for potential in POTENTIALS:
        row: dict[str, Any] = {"potential": list(potential)}
        for rule in RULES:
            problem = problem_from_arrays(TRANSITIONS, REWARDS, GAMMA, potential, TERMINAL, rule)
            going_forward = evaluator(problem.dynamics, np.full(3, FORWARD))
            shaped_reward = problem.dynamics.expected(problem.reward + problem.bonus)
            row[f"{rule}_value"] = float(going_forward(shaped_reward)[0])
            row[f"{rule}_preserves_policy"] = bool(compare(problem).agrees.all())
        rows.append(row)
    return rows
