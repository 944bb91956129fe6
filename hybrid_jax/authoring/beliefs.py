"""What is believed of a task's milestones: what each needs, what it gives, and where it is done."""

import dataclasses

import numpy as np
from jaxtyping import Float

from hybrid_envs.names import Names

# Each relation, and the kind of name in its columns. Its rows are the milestones.
RELATIONS = {
    "needs": "holdings",
    "near": "places",
    "after": "milestones",
    "gives": "holdings",
    "builds": "places",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Beliefs:
    """Probabilities, of which those above 0.5 are believed. NaN stands for no opinion."""

    names: Names
    needs: Float[np.ndarray, "milestone holding"]  # the agent must have it beforehand
    near: Float[np.ndarray, "milestone place"]  # the agent must be at it
    after: Float[np.ndarray, "milestone milestone"]  # the column must have been reached before
    gives: Float[np.ndarray, "milestone holding"]  # doing it gets the agent more of that
    builds: Float[np.ndarray, "milestone place"]  # doing it puts that thing into the world
    amounts: Float[np.ndarray, "milestone holding"]  # how many are needed, if any are

    @classmethod
    def blank(cls, names: Names) -> "Beliefs":
        """No opinion on anything."""
        rows = len(names.milestones)
        unknown = {
            relation: np.full((rows, len(getattr(names, kind))), np.nan)
            for relation, kind in RELATIONS.items()
        }
        return cls(names, amounts=np.ones((rows, len(names.holdings))), **unknown)
