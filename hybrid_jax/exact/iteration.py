"""Solving a finite MDP by policy iteration, in float64, with a bound on what rounding can do."""

import dataclasses
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse.linalg import splu

ROUNDING = 1e-14  # the most that rounding changes a sum by, as a share of the size of its terms
HEAD_START = 200  # sweeps of value iteration that choose the first policy

type ByState = Float[np.ndarray, "state"]
type ByAction = Float[np.ndarray, "state action"]
type ByBranch = Float[np.ndarray, "branch"]
type Policy = Int[np.ndarray, "state"]


@dataclasses.dataclass(frozen=True)
class Dynamics:
    """An MDP without its rewards. A branch is one thing that an action can lead to."""

    shape: tuple[int, int]  # the numbers of states and of actions
    state: Int[np.ndarray, "branch"]
    action: Int[np.ndarray, "branch"]
    successor: Int[np.ndarray, "branch"]  # −1 where the episode ends
    chance: ByBranch  # sums to 1 over the branches of each state and action
    gamma: float

    def expected(self, outcome: ByBranch) -> ByAction:
        """The mean of `outcome` over the branches of each state and action."""
        pairs = self.state * self.shape[1] + self.action
        return np.bincount(pairs, self.chance * outcome).reshape(self.shape)

    def after(self, value: ByState) -> ByBranch:
        """The value of the state that each branch leads to, or 0 if the episode ends."""
        return np.append(value, 0.0)[self.successor]

    def backup(self, reward: ByAction, value: ByState) -> ByAction:
        """Q = r + γ E[V']."""
        return reward + self.gamma * self.expected(self.after(value))

    def advantage(self, reward: ByAction, value: ByState) -> ByAction:
        """Q − V = r + γ E[V' − V] − (1 − γ) V. This form keeps its digits when γ is near 1."""
        rise = self.expected(self.after(value) - value[self.state])
        return reward + self.gamma * rise - (1 - self.gamma) * value[:, None]


def evaluator(dynamics: Dynamics, policy: Policy) -> Callable[[ByAction], ByState]:
    """A function from rewards to the policy's value, which solves V = r + γ P V."""
    states, taken = len(policy), dynamics.action == policy[dynamics.state]
    state, successor = dynamics.state[taken], dynamics.successor[taken]
    chance, goes_on = dynamics.chance[taken], successor >= 0
    chain = Dynamics((states, 1), state, np.zeros_like(state), successor, chance, dynamics.gamma)
    moves = sparse.csc_array((chance[goes_on], (state[goes_on], successor[goes_on])), (states,) * 2)
    # Pivots stay on the diagonal, so a small value is never computed from unrelated large ones.
    system = splu(sparse.eye_array(states, format="csc") - chain.gamma * moves, diag_pivot_thresh=0)

    def evaluate(reward: ByAction) -> ByState:
        own = np.take_along_axis(reward, policy[:, None], axis=1)
        value = system.solve(own[:, 0])
        return value + system.solve(chain.advantage(own, value)[:, 0])  # wins back lost digits

    return evaluate


@dataclasses.dataclass(frozen=True)
class Optimum:
    """The solution of one MDP."""

    q: ByAction
    regret: ByAction  # V − Q, and exactly 0 where rounding could explain it

    @property
    def optimal(self) -> Bool[np.ndarray, "state action"]:
        return self.regret == 0


def _first_policy(dynamics: Dynamics, reward: ByAction) -> Policy:
    """Value iteration spreads a rare reward cheaply, but can take 1 / (1 − γ) sweeps to settle."""
    value = np.zeros(len(reward))
    for _ in range(HEAD_START):
        q = dynamics.backup(reward, value)
        previous, value = value, q.max(axis=1)
        if np.array_equal(value, previous):
            break
    return q.argmax(axis=1)


def find_optimum(dynamics: Dynamics, reward: ByAction, size: ByAction) -> Optimum:
    """Policy iteration. `size` is the magnitude of the terms that each reward was summed from.

    Two actions tie when their values differ by no more than the rounding of the rewards that each
    leads to. So the answer depends neither on the rewards' unit nor on states out of reach.
    """
    policy, states = _first_policy(dynamics, reward), np.arange(len(reward))
    while True:
        evaluate = evaluator(dynamics, policy)
        value = evaluate(reward)
        terms = size + dynamics.gamma * dynamics.expected(
            np.abs(dynamics.after(value) - value[dynamics.state])
        )
        noise = ROUNDING * dynamics.backup(terms, evaluate(terms)) + np.finfo(float).tiny
        noise += noise[states, policy][:, None]
        advantage = dynamics.advantage(reward, value)
        advantage[np.abs(advantage) <= noise] = 0
        advantage[states, policy] = 0
        improves = advantage.max(axis=1) > 0
        if not improves.any():
            return Optimum(dynamics.backup(reward, value), np.abs(advantage))
        policy = np.where(improves, advantage.argmax(axis=1), policy)
