"""Checkpoints: named arrays in a NumPy archive, whose file name holds its SHA-256.

Orbax is not used to write them, because it loses arrays in some folders (a bracket or a backslash
in the path), fails in others, and does not notice a changed byte.
"""

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_jax.errors import InputError, TrainingError
from hybrid_jax.storage import format1
from hybrid_jax.storage.origin import Origin, differences

KEPT = 2
NUMBER = re.compile(r"[1-9][0-9]*")
ARCHIVE = re.compile(r"(?P<updates>[0-9]+)-(?P<checksum>[0-9a-f]{64})\.npz")
DRAFT = ".hybrid-jax-draft"  # the folder in which a checkpoint is written, until it is whole
ORIGIN = "origin"  # the array that says, in JSON, which run wrote the checkpoint

type Arrays = dict[str, np.ndarray]


def _archives(checkpoint: Path) -> dict[Path, str]:
    """The archives written for this checkpoint (not copied from another), with their checksums."""
    matches = {path: ARCHIVE.fullmatch(path.name) for path in sorted(checkpoint.iterdir())}
    return {
        path: match["checksum"]
        for path, match in matches.items()
        if match and match["updates"] == checkpoint.name
    }


def _read_archive(path: Path, content: bytes, origin: Origin) -> Arrays:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays = dict(archive)
    written_by = json.loads(arrays.pop(ORIGIN).item()) if ORIGIN in arrays else {}
    if names := differences(origin, written_by):
        raise InputError(
            f"{path} is from another run, which differs in {', '.join(names)}; move it away, "
            "or put back the run.json and guide/ that belong to it"
        )
    return arrays


def _read(checkpoint: Path, origin: Origin) -> Arrays | None:
    """The checkpoint's arrays, or None if it is damaged. Any other failure is raised as it is."""
    whole = []
    for path, checksum in _archives(checkpoint).items():
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() == checksum:
            whole.append(_read_archive(path, content, origin))
    if len(whole) > 1:
        raise InputError(
            f"{checkpoint} holds the archives of {len(whole)} runs; move all but one away"
        )
    if whole:
        return whole[0]
    return format1.read_checkpoint(checkpoint) if format1.is_checkpoint(checkpoint) else None


def _delete(checkpoint: Path) -> None:
    """Deletes the files that we wrote, and the folder too unless the user keeps others in it."""
    if checkpoint.is_symlink():
        return
    for path in _archives(checkpoint):
        path.unlink()
    format1.delete_checkpoint(checkpoint)
    with contextlib.suppress(OSError):
        checkpoint.rmdir()


class Checkpoints:
    """A folder with a subfolder for each checkpoint, named for the number of updates behind it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def newest_first(self) -> list[int]:
        """The checkpoints' numbers. An empty subfolder counts, as one that has lost its file."""
        numbers = [
            int(path.name)
            for path in (self.folder.iterdir() if self.folder.exists() else ())
            if NUMBER.fullmatch(path.name)
            and path.is_dir()
            and (_archives(path) or format1.is_checkpoint(path) or not any(path.iterdir()))
        ]
        return sorted(numbers, reverse=True)

    def save(self, updates: int, arrays: Arrays, origin: Origin | None = None) -> None:
        """Stores `arrays` and their origin, then deletes all but the last `KEPT` checkpoints."""
        marked: dict[str, Any] = arrays | {ORIGIN: np.array(json.dumps(origin or {}).encode())}
        archive = io.BytesIO()
        np.savez(archive, **marked)
        try:
            self._write(updates, archive.getvalue())
        except OSError as error:
            raise TrainingError(
                f"cannot write a checkpoint in {self.folder} ({error.strerror}); earlier ones are "
                "kept, so mend that and resume"
            ) from error
        found = self.newest_first()  # one with a higher number was skipped as damaged
        kept = [number for number in found if number <= updates][:KEPT]
        for number in set(found) - set(kept):
            _delete(self.folder / str(number))

    def _write(self, updates: int, content: bytes) -> None:
        draft, checkpoint = self.folder / DRAFT, self.folder / str(updates)
        name = f"{updates}-{hashlib.sha256(content).hexdigest()}.npz"
        shutil.rmtree(draft, ignore_errors=True)  # a crash may have left one
        draft.mkdir(parents=True)
        try:
            with (draft / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if checkpoint.exists():
                _delete(checkpoint)
            if checkpoint.exists():  # it holds files of the user's
                (draft / name).replace(checkpoint / name)
            else:
                draft.rename(checkpoint)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def latest(self, origin: Origin | None = None) -> tuple[int, Arrays] | None:
        """The number and arrays of the newest whole checkpoint, or None if none was ever saved.

        If `origin` is given, a checkpoint that has another is refused.
        """
        found = self.newest_first()
        for updates in found:
            checkpoint = self.folder / str(updates)
            try:
                arrays = _read(checkpoint, origin or {})
            except FileNotFoundError:
                if self.newest_first() == found:
                    raise
                return self.latest(origin)  # the run is training, and has just replaced this one
            if arrays is not None:
                return updates, arrays
            warnings.warn(f"checkpoint {checkpoint} is damaged; skipped", stacklevel=2)
        if found:
            raise InputError(
                f"every checkpoint in {self.folder} is damaged; restore one from a copy, "
                "or train again in another folder"
            )
        return None
