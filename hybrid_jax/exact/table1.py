"""The paper's Table 1: three states in a row, of which the last is terminal."""

from typing import Any

import jax
import numpy as np

from hybrid_jax.exact.iteration import compare, policy_value
from hybrid_jax.exact.solver import RULES, problems

GAMMA = 0.9
FORWARD = 0  # the other action, "stay", costs 0.1 and returns to the first state
TRANSITIONS = np.eye(3)[[[1, 0], [2, 0], [2, 2]]]
REWARDS = ((0, -0.1), (1, -0.1), (0, 0))
TERMINAL = (False, False, True)
# The last is not in the paper: it is the adversarial row, negated.
POTENTIALS = ((0, 0, 0), (1, 1, 1), (-0.5, 0.5, 0), (10, -10, 5), (-10, 10, -5))


def verify() -> list[dict[str, Any]]:
    """For each potential and rule: the shaped value of going forward, and if that is optimal."""
    rows = []
    with jax.enable_x64(True):
        for potential in POTENTIALS:
            row: dict[str, Any] = {"potential": list(potential)}
            for rule in RULES:
                true, shaped, phi = problems(TRANSITIONS, REWARDS, GAMMA, potential, TERMINAL, rule)
                row[f"{rule}_value"] = float(policy_value(shaped, np.full(3, FORWARD), GAMMA)[0])
                row[f"{rule}_preserves_policy"] = bool(
                    compare(true, shaped, phi, GAMMA).agrees.all()
                )
            rows.append(row)
    return rows
