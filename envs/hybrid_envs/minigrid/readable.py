"""A grid's state as the functions of `Facts` and of a `Checklist` get it."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from hybrid_envs.errors import TaskError
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.world import CARRIED, Size, World


class ReadableWorld(World):
    """A `World` that answers questions in MiniGrid's words.

    A kind is "key", "ball", "box", "door" or "goal". Without a colour, any thing of it counts.

    Example:
        Facts(
            milestones=lambda w: {"take the key": w.carries("key"), "open it": w.is_open("red")},
            distances=lambda w: {"key": w.distance_to("key"), "door": w.distance_to("door", "red")},
        )
    """

    size: Size = struct.field(pytree_node=False)

    def _things(self, kind: str, colour: str | None) -> Bool[Array, "thing"]:
        codes = [code for code, name in cells.KIND_NAMES.items() if name == kind]
        if not codes or colour not in (None, *cells.COLOURS):
            kinds = ", ".join(dict.fromkeys(cells.KIND_NAMES.values()))
            raise TaskError(
                f"a grid has no {colour or 'such thing as a'} {kind}; the kinds are {kinds}, "
                f"and the colours {', '.join(cells.COLOURS)}"
            )
        of_kind = jnp.isin(cells.kind(self.what), jnp.array(codes))
        return of_kind & (colour is None or cells.colour(self.what) == cells.COLOUR_INDEX[colour])

    def carries(self, kind: str, colour: str | None = None) -> Bool[Array, ""]:
        return (self._things(kind, colour) & (self.where == CARRIED)).any()

    def is_open(self, colour: str | None = None) -> Bool[Array, ""]:
        """Whether such a door is open."""
        return (self._things("door", colour) & (cells.kind(self.what) == cells.OPEN)).any()

    def is_on(self, kind: str, colour: str | None = None) -> Bool[Array, ""]:
        """Whether the agent stands on such a goal, or in such a doorway."""
        return (self._things(kind, colour) & (self.where == self.position)).any()

    def distance_to(self, kind: str, colour: str | None = None) -> Float[Array, ""]:
        """Rows plus columns to the nearest such thing, or 0 if the agent faces it.

        It is infinite if none lies on the grid. Walls do not count.
        """
        rows, columns = self.size.coordinates(self.where)
        row, column = self.size.coordinates(self.position)
        is_faced = self.where == self.position + jnp.asarray(self.size.moves)[self.direction]
        apart = (abs(rows - row) + abs(columns - column)) * ~is_faced
        lies_there = self._things(kind, colour) & (self.where >= 0)
        return jnp.where(lies_there, apart, jnp.inf).min(initial=jnp.inf)
