"""A user's own small MDP, given as arrays, under training's shaping rules."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hybrid_jax.errors import InputError, unknown
from hybrid_jax.exact.comparison import Problem, Solution, compare
from hybrid_jax.exact.iteration import Dynamics
from hybrid_jax.guidance.shaping import FORMS, Change

RULES = ("invariant", "paper")
MOST_GAMMA = 0.99999
LARGEST = 1e250  # of a reward or a potential, so that no sum of them overflows


def _numbers(name: str, given: ArrayLike, *shapes: tuple[int, ...]) -> np.ndarray:
    """`given` as finite float64s, which must have one of `shapes` if any are named."""
    try:
        if np.iscomplexobj(given):
            raise TypeError
        array = np.asarray(given, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must hold real numbers only, in rows of equal length") from None
    if shapes and array.shape not in shapes:
        wanted = " or ".join(map(str, shapes))
        raise InputError(f"{name} must have the shape {wanted}, not {array.shape}")
    if (unusable := array[~(np.abs(array) <= LARGEST)]).size:
        raise InputError(f"{name} must be finite and within ±{LARGEST:g}, not {unusable[0]}")
    return array


def problem_from_arrays(
    transitions: ArrayLike,
    rewards: ArrayLike,
    gamma: float,
    potential: ArrayLike | None,
    terminal: ArrayLike | None,
    shaping: str,
) -> Problem:
    """Checks the arguments of `solve`, and applies the shaping rule to every transition."""
    if shaping not in RULES:
        raise unknown("shaping", shaping, RULES)
    gamma = float(_numbers("gamma", gamma, ()))
    if not 0 <= gamma <= MOST_GAMMA:
        raise InputError(f"gamma must be from 0 to {MOST_GAMMA}, not {gamma}")
    chance = _numbers("transitions", transitions).copy()
    if chance.ndim != 3 or chance.shape[0] != chance.shape[2] or not chance.size:
        raise InputError(
            f"transitions must have the shape (states, actions, states), not {chance.shape}"
        )
    states, actions, _ = chance.shape
    reward = _numbers("rewards", rewards, (states, actions), chance.shape)
    phi = _numbers("potential", np.zeros(states) if potential is None else potential, (states,))
    ends = _numbers("terminal", np.zeros(states) if terminal is None else terminal, (states,))
    if not np.isin(ends, (0, 1)).all():
        raise InputError("terminal must be true or false for each state, not a list of states")
    ends = ends == 1
    chance[ends] = np.eye(1, states, ends.argmax())  # nothing happens once an episode has ended
    totals = chance.sum(axis=-1)
    if (wrong := np.argwhere((chance < 0).any(axis=-1) | (np.abs(totals - 1) > 1e-6))).size:
        raise InputError(f"transitions{wrong[0].tolist()} must be probabilities that sum to 1")

    state, action, successor = branches = np.nonzero(chance)
    change: Any = (phi[state], phi[successor], phi[successor], False, ends[successor], False)
    bonus = np.asarray(FORMS[shaping].reward(Change(*change), gamma, 1.0))  # type: ignore[arg-type]
    dynamics = Dynamics(
        shape=(states, actions),
        state=state,
        action=action,
        successor=np.where(ends[successor], -1, successor),
        chance=chance[branches] / totals[state, action],
        gamma=gamma,
    )
    playing = ~ends[state]
    return Problem(
        dynamics, reward[branches[: reward.ndim]] * playing, bonus * playing, phi * ~ends
    )


def solve(
    transitions: ArrayLike,
    rewards: ArrayLike,
    gamma: float,
    potential: ArrayLike | None = None,
    terminal: ArrayLike | None = None,
    shaping: str = "invariant",
) -> Solution:
    """Solves an MDP with and without shaping.

    Args:
        transitions: (state, action, next state) probabilities.
        rewards: by (state, action), or by (state, action, next state).
        gamma: the discount, from 0 to 0.99999.
        potential: Φ for each state.
        terminal: for each state, whether entering it ends the episode.
        shaping: "invariant" or "paper".

    Returns:
        Both problems' values and optimal actions, and the verdict `invariant`.

    Example:
        >>> solve([[[0, 1]], [[1, 0]]], [[1], [0]], 0.9999, potential=[0, 1]).invariant
        True
    """
    return compare(problem_from_arrays(transitions, rewards, gamma, potential, terminal, shaping))
