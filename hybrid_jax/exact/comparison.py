"""Comparing a shaped problem with the true one."""

import dataclasses

import numpy as np
from jaxtyping import Bool

from hybrid_jax.exact.iteration import (
    ROUNDING,
    ByAction,
    ByBranch,
    ByState,
    Dynamics,
    Policy,
    evaluator,
    find_optimum,
)


@dataclasses.dataclass(frozen=True)
class Problem:
    """An MDP, a potential, and what a shaping rule adds to the rewards."""

    dynamics: Dynamics
    reward: ByBranch  # r
    bonus: ByBranch  # F
    potential: ByState  # Φ, which is 0 at terminal states


@dataclasses.dataclass(frozen=True)
class Solution:
    """A problem solved with and without shaping."""

    q: ByAction
    shaped_q: ByAction
    optimal: Bool[np.ndarray, "state action"]
    shaped_optimal: Bool[np.ndarray, "state action"]
    shaped_policy: Policy  # optimal when shaped; among ties, it takes the truly worst action
    lost: ByState  # the true return that `shaped_policy` gives up
    max_error: float  # the largest |V̂ − (V − Φ)|
    invariant: bool  # the optimal actions agree in every state, and V̂ = V − Φ

    @property
    def value(self) -> ByState:
        """V, the optimal value of each state without shaping."""
        return self.q.max(axis=1)

    @property
    def agrees(self) -> Bool[np.ndarray, "state"]:
        """Whether the two sets of optimal actions are the same."""
        return (self.optimal == self.shaped_optimal).all(axis=1)


def _excess(problem: Problem) -> tuple[ByAction, ByAction]:
    """D = E[F − (γ Φ(x') − Φ(x))], and the size of the terms that it was summed from."""
    dynamics, potential = problem.dynamics, problem.potential
    before, after = potential[dynamics.state], dynamics.gamma * dynamics.after(potential)
    excess = problem.bonus - (after - before)
    size = np.abs(problem.bonus) + np.abs(after) + np.abs(before)
    is_real = np.abs(excess) > ROUNDING * size + np.finfo(float).tiny
    excess, size = dynamics.expected(excess * is_real), dynamics.expected(size * is_real)
    return excess * (np.abs(excess) > ROUNDING * size), size


def compare(problem: Problem) -> Solution:
    """Solves the problem with rewards r and with rewards r + F.

    The shaped problem is solved for Q̂ + Φ, whose Bellman equation has the rewards r + D. Solving
    for Q̂ itself would lose small rewards among large potentials.
    """
    dynamics = problem.dynamics
    reward, size = dynamics.expected(problem.reward), dynamics.expected(np.abs(problem.reward))
    excess, excess_size = _excess(problem)
    true = find_optimum(dynamics, reward, size)
    shaped = find_optimum(dynamics, reward + excess, size + excess_size) if excess.any() else true
    policy = np.where(shaped.optimal, true.regret, -1).argmax(axis=1)
    evaluate = evaluator(dynamics, policy)
    lost = evaluate(true.regret)
    return Solution(
        q=true.q,
        shaped_q=shaped.q - problem.potential[:, None],
        optimal=true.optimal,
        shaped_optimal=shaped.optimal,
        shaped_policy=policy,
        lost=lost,
        max_error=float(np.abs(evaluate(excess) - lost).max()),
        # Given the same optimal actions, V̂ = V − Φ exactly when none of them has any excess.
        invariant=np.array_equal(true.optimal, shaped.optimal) and not excess[true.optimal].any(),
    )
