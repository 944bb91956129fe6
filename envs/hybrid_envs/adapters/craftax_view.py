"""Craftax's observation, turned so that the player faces up. Nothing else of the game is read."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from craftax.craftax_classic.constants import OBS_DIM, Action, BlockType
from jaxtyping import Array, Float, Int, UInt8

from hybrid_envs.fusion import once

MOBS = ("zombie", "cow", "skeleton", "arrow")
KINDS = (*(block.name.lower() for block in BlockType), *MOBS)  # "invalid" is also out of view
WALKABLE = [KINDS.index(name) for name in ("grass", "path", "sand")]
SHOWN = [code for code, name in enumerate(KINDS) if name not in ("invalid", "wood")]
RADIUS = max(OBS_DIM) // 2
AHEAD, RIGHT = np.mgrid[RADIUS : -RADIUS - 1 : -1, -RADIUS : RADIUS + 1].reshape(2, -1)
# Craftax's moves, in the order of its actions and of its flags for the direction faced.
MOVES = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)])
FARTHEST = sum(OBS_DIM) // 2 - 2
NEVER = 255  # as a number of moves; a core compares many whole numbers at once, but not floats


def _turned(ahead: np.ndarray, right: np.ndarray) -> Int[np.ndarray, "direction offset 2"]:
    """Offsets from the player as (row, column), for each direction that it may face."""
    to_the_right = MOVES[:, ::-1] * (1, -1)
    return ahead[:, None] * MOVES[:, None] + right[:, None] * to_the_right[:, None]


def _cells_read() -> Int[np.ndarray, "direction cell"]:
    """Which of the observation's cells each cell of the view shows; one past the last if none."""
    cells = _turned(AHEAD, RIGHT) + np.array(OBS_DIM) // 2
    inside = ((cells >= 0) & (cells < OBS_DIM)).all(axis=-1)
    return np.where(inside, cells @ (OBS_DIM[1], 1), np.prod(OBS_DIM))


def _own_actions() -> Int[np.ndarray, "direction action"]:
    """The game's action for each of ours, whose moves are left, right, ahead and back."""
    moves = _turned(-MOVES[:, 0], MOVES[:, 1])
    actions = np.tile(np.arange(len(Action)), (len(MOVES), 1))
    actions[:, 1:5] = 1 + (moves[:, :, None] == MOVES).all(axis=-1).argmax(axis=-1)
    return actions


def _actions_to_face() -> Int[np.ndarray, "cell"]:
    """How many moves it takes to face each cell, if nothing is in the way."""
    apart = abs(AHEAD) + abs(RIGHT)
    is_beside = (np.maximum(abs(AHEAD), abs(RIGHT)) == 1) & ~((AHEAD == 1) & (RIGHT == 0))
    return np.where(apart == 0, NEVER, apart - 1 + is_beside).astype(np.int32)


CELLS_READ, OWN_ACTIONS, ACTIONS_TO_FACE = _cells_read(), _own_actions(), _actions_to_face()
APART = abs(AHEAD) + abs(RIGHT)
CLOSE = np.flatnonzero((APART > 0) & (APART <= 2))
NEARNESS = (255 * (2 * RADIUS - APART) / (2 * RADIUS - 1) * (APART > 0)).astype(np.uint8)
# The cells in each of eight directions: along the four lines, and between them.
SECTORS = [
    np.flatnonzero((np.sign(AHEAD) == ahead) & (np.sign(RIGHT) == right))
    for ahead in (1, 0, -1)
    for right in (-1, 0, 1)
    if ahead or right
]


class View(NamedTuple):
    cells: Int[Array, "cell"]  # one of `KINDS` for each; a creature hides the ground under it
    inventory: Float[Array, "12"]  # counts
    condition: Float[Array, "6"]  # health, food, drink, energy, light and sleep, from 0 to 1
    faced: Int[Array, ""]  # row of `MOVES`


def view_of(observation: Float[Array, "1345"]) -> View:
    """The view in one of Craftax's symbolic observations."""
    cuts = np.cumsum([np.prod(OBS_DIM) * len(KINDS), 12, 4, len(MOVES)])
    planes, inventory, vitals, faced, rest = jnp.split(observation, cuts)
    cells = (planes.reshape(-1, len(KINDS)) * jnp.arange(len(KINDS))).max(axis=1)
    cells = once(jnp.append(cells.astype(jnp.int32), 0))
    cells = once(cells[jnp.asarray(CELLS_READ)[faced.argmax()]])
    return View(cells, jnp.round(10 * inventory), jnp.concatenate([vitals, rest]), faced.argmax())


def distance_to(view: View, kind: str) -> Float[Array, ""]:
    """The moves that it takes to face the nearest thing of a kind; infinite if none is in view."""
    moves = jnp.where(view.cells == KINDS.index(kind), ACTIONS_TO_FACE, NEVER).min()
    return jnp.where(moves < NEVER, moves, jnp.inf).astype(jnp.float32)


def encode(view: View, sought: Int[Array, ""] | int) -> UInt8[Array, "feature"]:
    """The view as a network reads it, in 255ths. What is `sought` counts as one more kind.

    It holds the kinds of the closest cells, how near each kind is in each direction, where one can
    walk, where the thing sought is, and the player's numbers.
    """
    is_sought = (view.cells == sought) & (sought > 0)
    kinds = jnp.concatenate([view.cells[:, None] == jnp.array(SHOWN), is_sought[:, None]], axis=1)
    nearness = kinds * NEARNESS[:, None]
    flags = [
        kinds[CLOSE],
        ~jnp.isin(view.cells, jnp.array([0, *WALKABLE])),
        is_sought,
        view.inventory[:, None] > jnp.arange(2),
    ]
    numbers = jnp.round(255 * jnp.concatenate([view.inventory / 10, view.condition]))
    return jnp.concatenate(
        [
            *(jnp.uint8(255) * each.ravel() for each in flags),
            *(nearness[sector].max(axis=0) for sector in SECTORS),
            numbers.astype(jnp.uint8),
        ]
    )
