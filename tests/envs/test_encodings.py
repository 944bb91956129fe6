import numpy as np
from minigrid.core.constants import COLOR_TO_IDX
from minigrid.core.world_object import Ball, Box, Door, Goal, Key, Lava, Wall

from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.encodings import planes, symbolic

DOORS = [Door("red", is_open=True), Door("blue"), Door("grey", is_locked=True)]
THINGS = [Wall(), Goal(), Lava(), *DOORS, *(k(c) for k in (Key, Ball, Box) for c in COLOR_TO_IDX)]
TRIPLES = np.array([(0, 0, 0), (1, 0, 0), *(thing.encode() for thing in THINGS)])
CODES = cells.encode(*TRIPLES.T).astype(np.uint8)


def unpacked(encoding, sought):
    """The planes' values for each code, as a view of one cell."""
    return np.asarray(encoding.unpack(encoding.pack(CODES, sought)[:, None]))[..., 0, 0]


def test_symbolic_gives_faramas_triples():
    encoding = symbolic(())
    np.testing.assert_array_equal(unpacked(encoding, CODES[3]), TRIPLES)


def test_planes_mark_kinds_and_what_is_sought():
    encoding = planes(tuple(range(cells.LOCKED + 1)))
    lit = unpacked(encoding, CODES[-1])
    # The unseen, floor, wall, goal, lava, an open, a closed and a locked door, and a key.
    expected = [[0], [], [0], [5], [6], [1], [0, 1], [0, 1, 2], [2]]
    assert [np.flatnonzero(cell).tolist() for cell in lit[:9]] == expected
    assert np.flatnonzero(lit[:, -1]).tolist() == [len(CODES) - 1]
