"""A mission's words as numbers. Nothing but the text is read."""

import functools
import re
import zlib

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, Int8, UInt32

from hybrid_envs.errors import TaskError
from hybrid_envs.minigrid import cells

MOST_WORDS = 64
MENTIONS = 2  # how many of a mission's coloured things are marked in the view
NOUNS = (*dict.fromkeys(cells.KIND_NAMES.values()), "room")


@functools.lru_cache(4096)
def word_codes(mission: str) -> UInt32[np.ndarray, "word"]:
    """The CRC-32 of each word in lower case, and then zeros."""
    codes = [zlib.crc32(word.encode()) for word in re.findall(r"\w+", mission.lower())]
    if len(codes) > MOST_WORDS:
        raise TaskError(f"a mission may have {MOST_WORDS} words, and this one has {len(codes)}")
    return np.array(codes + [0] * (MOST_WORDS - len(codes)), np.uint32)


def kinds_called(noun: str | None) -> int:
    noun = "door" if noun == "room" else noun  # a room has the colour of its door
    return sum(1 << kind for kind, name in cells.KIND_NAMES.items() if noun in (name, None))


def is_called(noun: str, codes: Int[Array, "cell"]) -> Bool[Array, "cell"]:
    return kinds_called(noun) >> cells.kind(codes) & 1 > 0


class Mission(struct.PyTreeNode):
    """A mention is a colour with the word after it, such as "red ball"."""

    colours: Int[Array, "mention"]
    kinds: Int[Array, "mention"]  # a bit for each kind of cell meant; 0 if there is no mention
    words: Int8[Array, "32"]  # for each bit of a word's code, how many set it less how many do not

    @classmethod
    def of(cls, codes: UInt32[Array, "word"]) -> "Mission":
        def among(names: tuple[str, ...], codes: Array) -> Bool[Array, "word name"]:
            return codes[:, None] == word_codes(" ".join(names))[: len(names)]

        is_colour = among(cells.COLOURS, codes)
        nouns = (among(NOUNS, jnp.roll(codes, -1)) * np.array([*map(kinds_called, NOUNS)])).sum(1)
        kinds = jnp.where(nouns > 0, nouns, kinds_called(None))  # as in "the red one"
        mentions = is_colour.any(axis=1)
        nth = mentions & (jnp.cumsum(mentions) == 1 + jnp.arange(MENTIONS)[:, None])
        bits = (codes[:, None] >> jnp.arange(32, dtype=jnp.uint32) & 1).astype(jnp.int8)
        words = ((codes > 0)[:, None] * (2 * bits - 1)).sum(axis=0, dtype=jnp.int8)
        return cls((nth * is_colour.argmax(axis=1)).sum(axis=1), (nth * kinds).sum(axis=1), words)

    def names(self, codes: Int[Array, "cell"]) -> Bool[Array, "mention cell"]:
        """Which cells hold what each mention says."""
        of_kind = self.kinds[:, None] >> cells.kind(codes) & 1 > 0
        return of_kind & (cells.colour(codes) == self.colours[:, None])
