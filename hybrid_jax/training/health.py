"""Signs that a run's guide is not doing its job."""

import numpy as np

from hybrid_jax.guidance.guide import Guide


def diagnose(evaluation: dict[str, np.ndarray], guide: Guide | None) -> list[str]:
    """Warnings from each lane's final evaluation."""
    if guide is None:
        return []
    advances, failures = evaluation["advances"], evaluation["failures"]
    signs = {
        "the pointer stalled (under 0.05 advances an episode); check that the plan's first step "
        "is grounded and that the oracle fires": (advances < 0.05) & (np.max(guide.lengths) > 1),
        "failure replans fired on nearly every subgoal; raise budget, or train for longer": failures
        > 9 * (advances + evaluation["success"]),
    }
    return [
        f"in {hit.sum()} of {hit.size} seeds {sign}" for sign, hit in signs.items() if hit.any()
    ]
