"""`observation: full`: MiniGrid's image, direction and mission, as a network reads them.

It is worked out from those three alone, and has one shape for every task with that width of view.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, Int8, UInt8, UInt16

from hybrid_envs.fusion import once
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.missions import MENTIONS, Mission

FULL = "full"
KINDS = (
    (cells.WALL, cells.UNSEEN),
    *((kind,) for kind in (*cells.DOORS, *cells.PORTABLE, cells.GOAL, cells.LAVA)),
)
PLANES = len(KINDS) + MENTIONS + 1  # the last is of things that have the colour of the one carried
COLOURED = sum(1 << kind for kind in (*cells.KIND_NAMES, cells.TILE))
# Small, since most tasks can do without them, and a network would fit their noise first.
COLOUR_SCALE, WORD_SCALE = 0.3, 0.05


class FullView(struct.PyTreeNode):
    cells: UInt16[Array, "cell"]  # a bit for each of `PLANES`; above them, 1 + a thing's colour
    direction: Int[Array, ""]
    words: Int8[Array, "32"]

    @classmethod
    def of(cls, view: UInt8[Array, "column row"], direction: Array, mission: Mission) -> "FullView":
        codes, own = view.astype(jnp.int32).ravel(), view[len(view) // 2, -1].astype(jnp.int32)
        kinds, colours = cells.kind(codes), cells.colour(codes)
        is_coloured = COLOURED >> kinds & 1
        flags = [sum(1 << kind for kind in plane) >> kinds & 1 for plane in KINDS]
        flags += [*mission.names(codes)]
        flags.append(is_coloured * (own != cells.FLOOR) * (colours == cells.colour(own)))
        packed = sum(flag.astype(jnp.int32) << place for place, flag in enumerate(flags))
        packed += is_coloured * (1 + colours) << PLANES
        return cls(jnp.asarray(packed, jnp.uint16), direction, mission.words)

    def features(self) -> dict[str, Float[Array, "..."]]:
        """Planes of flags; how much of each plane and colour lies which way; and the rest."""
        width, packed = math.isqrt(self.cells.shape[-1]), self.cells[..., None, :]
        planes = packed >> np.arange(PLANES, dtype=np.uint16)[:, None] & 1
        colours = packed >> PLANES == 1 + np.arange(len(cells.COLOURS), dtype=np.uint16)[:, None]
        planes, colours = once((planes.astype(jnp.float32), colours.astype(jnp.float32)))
        return {
            "planes": planes.reshape(*planes.shape[:-1], width, width),
            "regions": jnp.minimum(planes @ regions(width), 1),
            "colours": COLOUR_SCALE * jnp.minimum(colours @ regions(width), 1),
            "direction": jax.nn.one_hot(self.direction, 4),
            "words": WORD_SCALE * self.words,
        }


@functools.cache
def regions(width: int) -> Float[np.ndarray, "cell region"]:
    """The agent's cell, the three next to it, and five directions, where near cells count more."""
    right, ahead = np.mgrid[-(width // 2) : width // 2 + 1, width - 1 : -1 : -1].reshape(2, -1)
    apart = abs(right) + ahead
    near = (1 - (apart - 1) / (1.5 * width)) * (apart > 0)
    masks = [
        apart == 0,
        (ahead == 1) & (right == 0),
        (ahead == 0) & (right == -1),
        (ahead == 0) & (right == 1),
        near * (right == 0),
        near * (right < 0) * (ahead == 0),
        near * (right > 0) * (ahead == 0),
        near * (right < 0) * (ahead > 0),
        near * (right > 0) * (ahead > 0),
    ]
    return np.stack(masks, axis=1).astype(np.float32)
