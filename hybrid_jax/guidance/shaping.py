"""Potentials and shaping rewards, all per unit of the scale c.

They are plain arithmetic, so training calls them on JAX's arrays and `verify` on NumPy's.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

type Scalar = Float[Array, ""]


class Change(NamedTuple):
    """One step from x = (s, plan, k) to x', as a shaping rule sees it."""

    before: Scalar  # Φ(x)
    after: Scalar  # Φ(x'), after any advance or replan
    kept: Scalar  # Φ at s' with the old plan and pointer
    advanced: Bool[Array, ""]
    terminated: Bool[Array, ""]
    won: Bool[Array, ""]


def staged(score: Scalar, pointer: Int[Array, ""], length: Int[Array, ""]) -> Scalar:
    """Φ = (k + score) / K rises along the plan, so an advance is not punished."""
    return (pointer + score) / length


def score_alone(score: Scalar, pointer: Int[Array, ""], length: Int[Array, ""]) -> Scalar:
    """Φ = score: the paper's equation 5."""
    return score


def invariant(change: Change, gamma: Scalar, horizon: Scalar) -> Scalar:
    """F = γ Φ(x') (1 − terminated) − Φ(x), when `horizon` (h) is 1.

    While h < 1 the learner discounts by γ' = hγ, and an ending stands for an absorbing state of
    potential 1 (won) or 0, whose shaping sums to Φ_end (γ − γ') / (1 − γ').
    """
    ending = change.won * gamma * (1 - horizon) / (1 - horizon * gamma)
    return (
        change.terminated * ending + (1 - change.terminated) * gamma * change.after - change.before
    )


def paper(change: Change, gamma: Scalar, horizon: Scalar) -> Scalar:
    """F = γ Φ(s', g) − Φ(s, g): line 8 of Algorithm 1. Not policy-invariant."""
    return gamma * change.kept - change.before


def bonus(change: Change, gamma: Scalar, horizon: Scalar) -> Scalar:
    """A control: 1 for each advance of the pointer. Not policy-invariant."""
    return change.advanced * 1.0


def off(change: Change, gamma: Scalar, horizon: Scalar) -> Scalar:
    return 0 * change.before


class Form(NamedTuple):
    potential: Callable[[Scalar, Array, Array], Scalar]
    reward: Callable[[Change, Scalar, Scalar], Scalar]


def _no_potential(score: Scalar, pointer: Int[Array, ""], length: Int[Array, ""]) -> Scalar:
    return 0 * score


FORMS = {
    "invariant": Form(staged, invariant),
    "paper": Form(score_alone, paper),
    "bonus": Form(_no_potential, bonus),
    "off": Form(_no_potential, off),
}
