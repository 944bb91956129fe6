"""What a cell holds, as one byte: `8 * kind + colour`."""

import numpy as np
from jaxtyping import Array

# MiniGrid's object indices, except that each state of a door is a kind of its own.
# A TILE is MiniGrid's coloured `Floor`, which can be walked on but takes no dropped thing.
UNSEEN, EMPTY, WALL, TILE, OPEN, KEY, BALL, BOX, GOAL, LAVA, CLOSED, LOCKED = range(12)
DOORS = (OPEN, CLOSED, LOCKED)
PORTABLE = (KEY, BALL, BOX)
KIND_NAMES = {KEY: "key", BALL: "ball", BOX: "box", GOAL: "goal"} | dict.fromkeys(DOORS, "door")
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
COLOUR_INDEX = {name: index for index, name in enumerate(COLOURS)}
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
