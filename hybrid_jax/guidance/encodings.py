"""From a view's cell codes to the planes that a network reads."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt8

from hybrid_envs import cells


def planes(
    view: UInt8[Array, "*batch 49"], sought: Int[Array, "*batch"], kinds: tuple[int, ...]
) -> Float[Array, "*batch plane 49"]:
    """A plane for each kind of cell, and one for things of the kind and colour that is named."""
    by_kind = cells.kind(view[..., None, :]) == np.array(kinds, np.uint8)[:, None]
    named = (view == sought[..., None]) & (view > 0)
    return jnp.concatenate([by_kind, named[..., None, :]], axis=-2).astype(jnp.float32)


def symbolic(
    view: UInt8[Array, "*batch 49"], sought: Int[Array, "*batch"], kinds: tuple[int, ...]
) -> Float[Array, "*batch 3 49"]:
    """MiniGrid's object, colour and state indices, as numbers."""
    return jnp.swapaxes(cells.decode(view), -1, -2).astype(jnp.float32)


type Encoding = Callable[[Array, Array, tuple[int, ...]], Array]
ENCODINGS: dict[str, Encoding] = {"planes": planes, "symbolic": symbolic}
