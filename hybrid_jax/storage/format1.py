"""Opening run folders of format 1. Reading changes no file; a resume goes on in today's format."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

# Settings that format 1 did not have, each with the value at which a run behaves as it did then.
NEWER_SETTINGS: dict[str, Any] = {
    "least_chance": 0,
    "scale_observations": False,
    "scale_rewards": False,
    "backend": "fused",
    "llm": None,
    "manual": None,
    "pace": "clock",
    "repair": False,
    "standalone": False,
    "start_from": None,
    "stall_limit": 0,
    "memory": 0,
    "reward_gain": 1,
}

# Arrays that have another name today. A name is a path through the training state, joined by "-".
# An entry renames that array, or all below it.
RENAMED_ARRAYS = {
    "state-learning-actors": "state-learning-episodes",
    "state-learning-optimiser": "state-learning-optimiser-1-0",
}

EMPTY = "-shape"  # Orbax stores no empty array, so its shape went under its name and this
UNMERGED = "ocdbt.process_0"  # Orbax writes the arrays here, and then indexes them one level up
ORBAX_FILES = ("manifest.ocdbt", "commit_success.txt", "_CHECKPOINT_METADATA", "_METADATA")


def migrate_record(record: dict[str, Any]) -> dict[str, Any]:
    """The content of a format-1 `run.json`, as format 2 has it."""
    record = dict(record)
    task = {name: record.pop(name) for name in ("kinds", "span")}
    label = {"label": record.pop("label", None)}  # a finished run may have been given one since
    return record | {
        "format": 2,
        "first_format": 1,
        "config": NEWER_SETTINGS | label | record["config"],
        "task": task,
        "has_guide": record["config"].get("method") != "ppo",
        "objects": {},
    }


def _renamed(name: str) -> str:
    for old in sorted(RENAMED_ARRAYS, key=len, reverse=True):
        if name == old or name.startswith(f"{old}-"):
            return RENAMED_ARRAYS[old] + name.removeprefix(old)
    return name


def is_checkpoint(folder: Path) -> bool:
    return (folder / UNMERGED).is_dir() or (folder / "_METADATA").is_file()


def _read_store(store: Path, names: list[str]) -> dict[str, np.ndarray]:
    """Reads with Orbax's own storage library. Orbax prints tracebacks for a damaged store."""
    import tensorstore  # only this format needs it

    with tempfile.TemporaryDirectory() as scratch:  # tensorstore cannot read from every path
        for path in filter(Path.is_file, store.rglob("*")):
            copy = Path(scratch, path.relative_to(store))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        arrays = {}
        for name in names:
            place = {"driver": "ocdbt", "base": {"driver": "file", "path": scratch}, "path": name}
            spec = {"driver": "zarr", "kvstore": place, "fill_missing_data_reads": False}
            arrays[name] = tensorstore.open(spec, read=True).result().read().result()
        return arrays


def read_checkpoint(folder: Path) -> dict[str, np.ndarray] | None:
    """An Orbax checkpoint's arrays under today's names, or None if it is damaged."""
    is_merged = (folder / "manifest.ocdbt").exists()  # not if its path had brackets
    try:
        entries = json.loads((folder / "_METADATA").read_bytes())["tree_metadata"].values()
        names = [entry["key_metadata"][0]["key"] for entry in entries]
        stored = _read_store(folder if is_merged else folder / UNMERGED, names)
    except (ValueError, LookupError, FileNotFoundError):  # files that are cut short or missing
        return None
    arrays = {}
    for name, array in stored.items():
        if name.endswith(EMPTY) and array.dtype.kind == "i" and array.ndim == 1 and 0 in array:
            name, array = name.removesuffix(EMPTY), np.zeros(array)
        arrays[_renamed(name)] = np.asarray(array)
    return arrays


def delete_checkpoint(folder: Path) -> None:
    """Deletes what Orbax wrote in `folder`, and nothing else."""
    if is_checkpoint(folder):
        for name in (UNMERGED, "d"):
            shutil.rmtree(folder / name, ignore_errors=True)
        for name in ORBAX_FILES:
            (folder / name).unlink(missing_ok=True)
