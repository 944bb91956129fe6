"""A user's own small MDP, given as arrays, under training's shaping rules."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from hybrid_jax.errors import InputError, unknown
from hybrid_jax.exact.iteration import MDP, Solution, compare
from hybrid_jax.guidance.shaping import FORMS, Change

RULES = ("invariant", "paper")
MOST_GAMMA = 0.99999


def _checked(name: str, given: ArrayLike, *shapes: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(given, np.float64)
    if array.shape not in shapes or not np.isfinite(array).all():
        raise InputError(
            f"{name} must be finite, of shape {' or '.join(map(str, shapes))}; got {array.shape}"
        )
    return array


def problems(
    transitions: ArrayLike,
    rewards: ArrayLike,
    gamma: float,
    potential: ArrayLike | None,
    terminal: ArrayLike | None,
    shaping: str,
) -> tuple[MDP, MDP, np.ndarray]:
    """The true problem, the shaped one, and Φ with 0 at terminal states."""
    if shaping not in RULES:
        raise unknown("shaping", shaping, RULES)
    if not 0 <= gamma <= MOST_GAMMA:
        raise InputError(f"gamma must be from 0 to {MOST_GAMMA}, not {gamma}")
    states, actions = (*np.shape(transitions), 0, 0)[:2]
    chance = _checked("transitions", transitions, (states, actions, states))
    reward = _checked("rewards", rewards, (states, actions), chance.shape).reshape(
        states, actions, -1
    )
    phi = _checked("potential", np.zeros(states) if potential is None else potential, (states,))
    ends = _checked("terminal", np.zeros(states) if terminal is None else terminal, (states,)) > 0
    if (chance < 0).any() or not np.allclose(chance[~ends].sum(axis=-1), 1, rtol=0, atol=1e-6):
        raise InputError("each transitions[state, action] must be probabilities that sum to 1")
    chance = np.divide(
        chance,
        chance.sum(axis=-1, keepdims=True),
        np.zeros_like(chance),
        where=~ends[:, None, None],
    )

    change = Change(phi[:, None, None], phi, phi, False, ends, False)  # type: ignore[arg-type]
    bonus = np.asarray(FORMS[shaping].reward(change, gamma, 1.0))  # type: ignore[arg-type]
    successor: Any = np.broadcast_to(np.arange(states), chance.shape)
    true = MDP(successor, jnp.asarray(chance), (chance * reward).sum(axis=-1))
    shaped = true.replace(reward=(chance * (reward + bonus)).sum(axis=-1))
    return true, shaped, phi * ~ends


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
        gamma: the discount.
        potential: Φ for each state.
        terminal: for each state, whether entering it ends the episode.
        shaping: "invariant" or "paper".
    """
    with jax.enable_x64(True):
        return compare(*problems(transitions, rewards, gamma, potential, terminal, shaping), gamma)
