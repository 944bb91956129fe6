"""From a view's cell codes to the planes that a network reads.

A rollout stores each cell as one small integer whose bit fields are the planes' values.
"""

import dataclasses
import math
from collections.abc import Iterable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8, UInt16

from hybrid_envs.fusion import once
from hybrid_envs.minigrid import cells

# The kinds of cell that light each plane. Nothing is lost by drawing the unseen as wall, since the
# rest of the view tells which is which.
PLANES = (
    (cells.WALL, cells.UNSEEN, cells.CLOSED, cells.LOCKED),
    cells.DOORS,
    (cells.KEY, cells.LOCKED),
    (cells.BALL,),
    (cells.BOX,),
    (cells.GOAL,),
    (cells.LAVA,),
)


@dataclasses.dataclass(frozen=True)
class Encoding:
    bits: tuple[int, ...]  # for each bit of a packed cell, the kinds that set it, as a mask
    widths: tuple[int, ...]  # the bits of each plane, lowest first
    colour: int = 0  # what a cell's colour is multiplied by
    named: int = 0  # the bit that marks things of the kind and colour being sought

    def pack(self, view: UInt8[Array, "cell"], sought: Int[Array, ""]) -> UInt16[Array, "cell"]:
        return self.pack_marking(view, view.astype(jnp.int32) == sought)

    def pack_marking(
        self, view: UInt8[Array, "cell"], is_marked: Bool[Array, "cell"]
    ) -> UInt16[Array, "cell"]:
        """By shifts, which unlike a table lookup work on many cells at a time."""
        codes = view.astype(jnp.int32)
        packed = cells.colour(codes) * self.colour + (is_marked & (codes > 0)) * self.named
        for place, mask in enumerate(self.bits):
            packed |= (mask >> cells.kind(codes) & 1) << place
        return packed.astype(jnp.uint16)

    def unpack(
        self, packed: UInt16[Array, "*batch cell"]
    ) -> Float[Array, "*batch plane column row"]:
        widths = np.array(self.widths, np.uint16)[:, None]
        shifts = np.cumsum(widths, axis=0, dtype=np.uint16) - widths
        values = (packed[..., None, :] >> shifts) & ((1 << widths) - 1)
        # Fused with the reshape that follows, this loop would not be vectorised.
        planes = once(values.astype(jnp.float32))
        return planes.reshape(*planes.shape[:-1], *[math.isqrt(packed.shape[-1])] * 2)


def _mask(kinds: Iterable[int]) -> int:
    return sum(1 << int(kind) for kind in kinds)


def planes(kinds: tuple[int, ...]) -> Encoding:
    """The planes that these kinds of cell can light, then the plane of what is sought."""
    used = tuple(_mask(plane) for plane in PLANES if {*plane} & {*kinds})
    return Encoding(used, (1,) * (len(used) + 1), named=1 << len(used))


def symbolic(kinds: tuple[int, ...]) -> Encoding:
    """MiniGrid's object, colour and state indices, as numbers."""
    by_kind = cells.TRIPLES[::8] @ (1, 0, 1 << 7)
    bits = tuple(_mask(np.flatnonzero(by_kind >> place & 1)) for place in range(9))
    return Encoding(bits, (4, 3, 2), colour=1 << 4)


ENCODINGS = {"planes": planes, "symbolic": symbolic}
