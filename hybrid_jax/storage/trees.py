"""From a run's state to the named arrays of a checkpoint, and back."""

from typing import Any

import jax
import numpy as np

from hybrid_jax.errors import InputError
from hybrid_jax.storage.checkpoints import Arrays


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-")


def _storable(leaf: Any) -> np.ndarray:
    """NumPy's format has no name for types such as bfloat16, so those are stored as raw bytes."""
    array = np.asarray(leaf)
    is_numpys_own = array.dtype.type.__module__ == "numpy"
    return array if is_numpys_own else array.view(f"V{array.itemsize}")


def pack(tree: Any) -> Arrays:
    return {_name(path): _storable(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def unpack(arrays: Arrays, shapes: Any) -> Any:
    """The part of a checkpoint that has the structure of `shapes`, a tree of shapes and types."""

    def find(path: tuple, wanted: Any) -> np.ndarray:
        array = arrays.get(_name(path))
        # Stored arrays have an axis for lanes. `shapes` may lack it, or have spare lanes.
        if array is None or array.shape[1:] not in (wanted.shape, wanted.shape[1:]):
            raise InputError(
                f"the checkpoint has no {_name(path)} of that shape; "
                "pass the network that was trained"
            )
        if not array.size:  # format 1 did not store the type of an empty array
            return np.zeros(array.shape, wanted.dtype)
        return array.view(wanted.dtype) if array.dtype.kind == "V" else array

    return jax.tree.map_with_path(find, shapes)


def weights_in(arrays: Arrays, shapes: Any) -> Any:
    """A checkpoint's weights, with a row for each lane. They have to be just those of `shapes`."""
    if sum(name.startswith("state-learning-params-") for name in arrays) > len(
        jax.tree.leaves(shapes)
    ):
        raise InputError("the checkpoint has more weights; pass the network that was trained")
    return unpack(arrays, {"state": {"learning": {"params": shapes}}})["state"]["learning"][
        "params"
    ]
