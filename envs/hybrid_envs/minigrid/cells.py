"""What a cell holds, as one byte: `8 * kind + colour`."""

import numpy as np
from jaxtyping import Array

# MiniGrid's object indices, except that each state of a door is a kind of its own.
UNSEEN, EMPTY, WALL, OPEN, KEY, BALL, BOX, GOAL, LAVA, CLOSED, LOCKED = 0, 1, 2, 4, *range(5, 12)
DOORS = (OPEN, CLOSED, LOCKED)
PORTABLE = (KEY, BALL, BOX)
KIND_NAMES = {KEY: "key", BALL: "ball", BOX: "box", GOAL: "goal"} | dict.fromkeys(DOORS, "door")
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
CODES = 8 * (LOCKED + 1)
FLOOR = 8 * EMPTY
GREY_WALL = 8 * WALL + COLOURS.index("grey")


def kind[T: (int, Array)](code: T) -> T:
    return code >> 3


def colour[T: (int, Array)](code: T) -> T:
    return code & 7


def encode[T: (int, Array)](index: T, tint: T, state: T) -> T:
    """The code of MiniGrid's (object, colour, state) triple."""
    return 8 * (index + (state > 0) * (CLOSED - OPEN - 1) + state) + tint


def _triple(code: int) -> tuple[int, int, int]:
    state = max(kind(code) - CLOSED + 1, 0)
    return OPEN if state else kind(code), colour(code), state


TRIPLES = np.array([_triple(code) for code in range(CODES)], np.uint8)  # the inverse of `encode`
