"""`observation: full`: BabyAI's image, direction and mission, as a network reads them.

It is worked out from those three alone, and has one shape for every level with that width of view.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, Int8, UInt8, UInt16

from hybrid_envs.babyai.instructions import CLAUSES, NOUNS, PLACES, VERBS
from hybrid_envs.fusion import once
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.full_view import regions
from hybrid_envs.minigrid.missions import kinds_called

KINDS = ((cells.WALL, cells.UNSEEN), *((kind,) for kind in (*cells.DOORS, *cells.PORTABLE)))
PLANES = len(KINDS) + 1 + 2 * CLAUSES
KINDS_BY_NOUN = np.array([0, *map(kinds_called, NOUNS[1:-1]), kinds_called(None)])


class MissionView(struct.PyTreeNode):
    # A bit for each of `KINDS`, one for the colour of the thing carried, and one for each
    # description whose noun and colour fit.
    cells: UInt16[Array, "cell"]
    direction: Int[Array, ""]
    verbs_and_places: Int8[Array, "clause 3"]

    @classmethod
    def of(
        cls, view: UInt8[Array, "column row"], direction: Array, words: Int[Array, "clause word"]
    ) -> "MissionView":
        codes, own = view.astype(jnp.int32).ravel(), view[len(view) // 2, -1].astype(jnp.int32)
        kinds, colours = cells.kind(codes), cells.colour(codes)
        flags = [sum(1 << kind for kind in plane) >> kinds & 1 for plane in KINDS]
        flags.append((kinds == cells.LOCKED) & (own == 8 * cells.KEY + colours))
        nouns, adjectives = jnp.asarray(KINDS_BY_NOUN)[words[:, 2::3].T], words[:, 1::3].T
        for noun, adjective in zip(nouns.ravel(), adjectives.ravel(), strict=True):
            flags.append(noun >> kinds & 1 & ((adjective == 0) | (adjective == colours + 1)))
        packed = sum(flag.astype(jnp.int32) << place for place, flag in enumerate(flags))
        return cls(jnp.asarray(packed, jnp.uint16), direction, words[:, ::3].astype(jnp.int8))

    def features(self) -> dict[str, Float[Array, "..."]]:
        """Planes of flags; how much of each plane lies which way; and the rest."""
        width, packed = math.isqrt(self.cells.shape[-1]), self.cells[..., None, :]
        planes = once(
            (packed >> np.arange(PLANES, dtype=np.uint16)[:, None] & 1).astype(jnp.float32)
        )
        return {
            "planes": planes.reshape(*planes.shape[:-1], width, width),
            "regions": jnp.minimum(planes @ regions(width), 1),
            "direction": jax.nn.one_hot(self.direction, 4),
            "verbs": jax.nn.one_hot(self.verbs_and_places[..., 0] - 1, len(VERBS) - 1),
            "places": jax.nn.one_hot(self.verbs_and_places[..., 1:] - 1, len(PLACES) - 1),
        }
