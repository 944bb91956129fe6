"""Training one seed on several devices."""

import dataclasses
from typing import Any

import jax
from jaxtyping import Array

AXIS = "team"


@dataclasses.dataclass(frozen=True)
class Team:
    """A seed's environments fall into groups, and each device takes its share of the groups.

    Minibatches draw equally on every group, so the number of devices changes only the rounding.
    """

    groups: int = 1
    devices: int = 1  # above 1, under a `shard_map` over `AXIS`

    def share(self, tree: Any, axis: int = 0) -> Any:
        """This device's part of arrays that every device has whole."""

        def part(leaf: Array) -> Array:
            size = leaf.shape[axis] // self.devices
            return jax.lax.dynamic_slice_in_dim(leaf, jax.lax.axis_index(AXIS) * size, size, axis)

        return jax.tree.map(part, tree) if self.devices > 1 else tree

    def sum(self, array: Array) -> Array:
        return jax.lax.psum(array, AXIS) if self.devices > 1 else array

    def gather(self, array: Array) -> Array:
        """Every device's array, stacked."""
        return jax.lax.all_gather(array, AXIS) if self.devices > 1 else array[None]
