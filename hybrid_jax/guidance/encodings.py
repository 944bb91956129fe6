"""From a view's cell codes to the planes that a network reads.

A rollout stores each cell as one small integer whose bit fields are the planes' values.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt8, UInt16

from hybrid_envs import cells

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
    table: tuple[int, ...]  # the packed cell for each code
    widths: tuple[int, ...]  # the bits of each plane, lowest first
    named: int = 0  # the bit that marks things of the kind and colour being sought

    def pack(self, view: UInt8[Array, "49"], sought: Int[Array, ""]) -> UInt16[Array, "49"]:
        is_named = (view == sought) & (view > 0)
        return jnp.array(self.table, jnp.uint16)[view] | is_named * np.uint16(self.named)

    def unpack(self, packed: UInt16[Array, "*batch 49"]) -> Float[Array, "*batch plane 49"]:
        widths = np.array(self.widths, np.uint16)[:, None]
        shifts = np.cumsum(widths, axis=0, dtype=np.uint16) - widths
        values = (packed[..., None, :] >> shifts) & ((1 << widths) - 1)
        # Fused with the reshape that follows, this loop would not be vectorised.
        return jax.lax.optimization_barrier(values.astype(jnp.float32))


def planes(kinds: tuple[int, ...]) -> Encoding:
    """The planes that these kinds of cell can light, then the plane of what is sought."""
    used = [plane for plane in PLANES if {*plane} & {*kinds}]
    table = [
        sum((cells.kind(code) in plane) << i for i, plane in enumerate(used))
        for code in range(cells.CODES)
    ]
    return Encoding(tuple(table), (1,) * (len(used) + 1), 1 << len(used))


def symbolic(kinds: tuple[int, ...]) -> Encoding:
    """MiniGrid's object, colour and state indices, as numbers."""
    return Encoding(tuple((cells.TRIPLES @ (1, 1 << 4, 1 << 7)).tolist()), (4, 3, 2))


ENCODINGS = {"planes": planes, "symbolic": symbolic}
