"""Orbax checkpoints: named arrays only, so opening one runs no code."""

import contextlib
import shutil
import warnings
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hybrid_jax.errors import InputError, TrainingError

KEPT = 2
EMPTY = "-shape"  # Orbax stores no empty array, so its shape goes under its name and this


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # slow to import, and a run without a folder never needs it

    me = jax.process_index()  # the arrays are on the host, so no other process takes part
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    return ocp.Checkpointer(
        ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone
    )


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-")


class Checkpoints:
    """A folder of checkpoints, each named for the number of updates behind it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def newest_first(self) -> list[int]:
        return sorted(
            (int(p.name) for p in self.folder.glob("*") if p.name.isdigit()), reverse=True
        )

    def save(self, updates: int, tree: Any) -> None:
        arrays = {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}
        for name in [name for name, array in arrays.items() if not array.size]:
            arrays[name + EMPTY] = np.array(arrays.pop(name).shape)
        try:
            with contextlib.closing(_checkpointer()) as checkpointer:
                checkpointer.save(self.folder / str(updates), arrays, force=True)
        except (OSError, ValueError) as error:  # tensorstore reports a full disk as a ValueError
            cause = str(error).partition(" [")[0].splitlines()[0]
            raise TrainingError(
                f"cannot write a checkpoint in {self.folder} ({cause}); earlier ones are kept, "
                "so make room and resume"
            ) from error
        kept = [str(n) for n in self.newest_first() if n <= updates][:KEPT]
        for path in self.folder.iterdir():
            if path.name not in kept:
                shutil.rmtree(path, ignore_errors=True)

    def latest(self) -> tuple[int, dict[str, np.ndarray]] | None:
        """The newest checkpoint that can be read, or None if there is none at all."""
        found = self.newest_first()
        for updates in found:
            try:
                with contextlib.closing(_checkpointer()) as checkpointer:
                    return updates, checkpointer.restore(self.folder / str(updates))
            except Exception:  # Orbax raises the bare class for a truncated array
                warnings.warn(
                    f"checkpoint {self.folder / str(updates)} is damaged; skipped", stacklevel=2
                )
        if found:
            raise InputError(
                f"every checkpoint in {self.folder} is damaged; delete it to start the run again"
            )
        return None


def unpack(arrays: dict[str, np.ndarray], shapes: Any) -> Any:
    """The part of a checkpoint that has the structure of `shapes`."""

    def find(path: tuple, shape: Any) -> np.ndarray:
        if _name(path) + EMPTY in arrays:
            return np.zeros(arrays[_name(path) + EMPTY], shape.dtype)
        array = arrays.get(_name(path))
        wanted = shape.shape, shape.shape[1:]  # either may have an axis for lanes
        if array is None or array.shape[1:] not in wanted:
            raise InputError(
                f"the checkpoint has no {_name(path)} of that shape; "
                "pass the network that was trained"
            )
        return np.asarray(array)

    return jax.tree.map_with_path(find, shapes)
