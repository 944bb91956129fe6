"""A run's folder. It can be moved, because nothing in it points outside it."""

import contextlib
import importlib.metadata
import json
import os
import platform
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import filelock

from hybrid_envs.files import write_whole
from hybrid_jax.authoring.recording import AnyRecording, load_recording
from hybrid_jax.config import SETTINGS, Config
from hybrid_jax.errors import InputError
from hybrid_jax.storage import objects
from hybrid_jax.storage.checkpoints import Arrays, Checkpoints
from hybrid_jax.storage.origin import FREE_ON_RESUME, Origin, guide_digest, origin_of
from hybrid_jax.storage.records import FORMAT, read_record, read_summary, relabelled

PACKAGES = ("hybrid-jax", "jax", "jaxlib", "flax", "optax", "navix", "minigrid", "numpy")


def plainest(config: Config, guide: AnyRecording | None) -> dict[str, Any]:
    """The settings by name. `horizon` and `calibrate` are None where they equal the default."""
    meant = {
        "horizon": config.replace(horizon=None).first_horizon,
        "calibrate": guide and guide.is_calibrated(None),
    }
    return dict(config) | {name: None for name in meant if getattr(config, name) == meant[name]}


class RunFolder:
    """Reads and writes the files of one run. A file that cannot be used raises `InputError`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(os.path.expanduser(path))  # as the user wrote it, for messages
        self._root = self.path.absolute()  # a callback may change the working directory
        self.checkpoints = Checkpoints(self._root / "checkpoints")
        self.metrics = self._root / "metrics.csv"
        self.versions = self._root / "guide/versions.jsonl"

    @property
    def started(self) -> bool:
        return (self._root / "run.json").is_file()

    @property
    def finished(self) -> bool:
        return (self._root / "summary.json").is_file()

    @property
    def record(self) -> dict[str, Any]:
        """The content of `run.json`, in today's format whichever the file has."""
        if not self.started:
            raise InputError(f"{self.path} has no run.json: it is not a run")
        return read_record(self._root / "run.json")

    @property
    def config(self) -> Config:
        settings = self.record["config"]
        try:
            return Config(**settings)
        except InputError as error:
            raise InputError(f"{self.path / 'run.json'}: {error}") from None

    @property
    def task(self) -> dict[str, Any]:
        """The values that `start` was given for building the task again."""
        return self.record["task"]

    @property
    def summary(self) -> dict[str, Any]:
        if not self.finished:
            raise InputError(f"{self.path} has no summary.json: the run is unfinished; resume it")
        return read_summary(self._root / "summary.json")

    @property
    def recording(self) -> AnyRecording | None:
        """The run's guide. None if it has none, or if it was stopped before it could store it."""
        if (self._root / "guide/guide.json").exists():
            return load_recording(self._root / "guide")
        if self.record["has_guide"] and self.checkpoints.newest_first():
            raise InputError(
                f"{self.path} has lost guide/guide.json, which its weights were trained with; "
                "restore it from a copy"
            )
        return None

    @property
    def origin(self) -> Origin:
        """What this run's checkpoints are marked with."""
        return origin_of(self.record, self.recording)

    def last_checkpoint(self) -> tuple[int, Arrays] | None:
        """The newest whole checkpoint, or None if there is none yet. Another run's is refused."""
        if self.checkpoints.newest_first():
            return self.checkpoints.latest(self.origin)
        if self.finished:
            raise InputError(
                f"{self.path} is finished but has lost its checkpoints; restore them from a copy, "
                "or train again in another folder (report still reads this one)"
            )
        return None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out of the folder, which is made if it does not exist."""
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self._root / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"another process is training in {self.path}") from None
        except OSError as error:
            raise InputError(
                f"cannot write in {self.path} ({error.strerror}); make it writable, "
                "or use a folder that is"
            ) from None
        with lock:
            yield

    def start(
        self,
        config: Config,
        described: dict[str, Any],
        task: dict[str, Any],
        recording: AnyRecording | None,
    ) -> None:
        """Writes what a run begins with, or whatever of it an interrupted start left out.

        Args:
            config: the settings, with every default filled in.
            described: what `objects.describe` gives for the user's Python objects.
            task: plain values that are needed to build the task again; `task` returns them.
            recording: the guide, if the run has one.
        """
        if not self.started:
            versions = {name: importlib.metadata.version(name) for name in PACKAGES}
            record = {
                "format": FORMAT,
                "config": dict(config),
                "task": task,
                "has_guide": recording is not None,
                **described,
                "versions": versions | {"python": platform.python_version()},
            }
            self.write("run.json", record)
        if recording and self.recording is None:
            self.write("run.json", self.record | {"guide_digest": guide_digest(recording)})
            recording.save(self._root / "guide")

    def rewrite_record(self, label: str | None) -> None:
        """Stores `label`, in a `run.json` of today's format, as the next checkpoint will be."""
        record = read_record(self._root / "run.json")
        self.write("run.json", record | {"config": record["config"] | {"label": label}})

    def relabel(self, label: str | None) -> None:
        """Stores `label` and keeps the format, so whatever opened the run before still does."""
        self.write("run.json", relabelled(self._root / "run.json", label))

    def write(self, name: str, content: dict[str, Any]) -> None:
        text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        # A path among the settings may hold bytes that are not UTF-8.
        write_whole(self._root / name, text.encode(errors="replace"))

    def check_unused(self) -> None:
        """Refuses a folder that holds a run, or anything else but hidden files."""
        if self.started:
            raise InputError(f"{self.path} holds a run; add --resume, or choose another --out")
        if self._root.is_file() or any(not p.name.startswith(".") for p in self._root.glob("*")):
            raise InputError(f"{self.path} is not an empty folder; choose another --out")

    def check_parts(self, parts: objects.Parts, free: Collection[str] = ()) -> None:
        """Refuses Python objects other than those that the run was trained with, unless `free`."""
        record = self.record
        guide_is_unwritten = record["has_guide"] and not (
            (self._root / "guide/guide.json").exists() or self.checkpoints.newest_first()
        )
        objects.check(parts, record, self.path, guide_is_unwritten, free)

    def check_guide(self) -> None:
        """Refuses a guide that is not the one that the run began with."""
        began_with, found = self.record["guide_digest"], guide_digest(self.recording)
        if began_with and found and found != began_with:
            raise InputError(
                f"{self.path / 'guide'} is not the guide that this run began with; restore that "
                "one from a copy, or train with this one in another folder"
            )

    def check_settings(self, config: Config) -> None:
        """Refuses settings that would give another result than the stored ones."""
        stored, guide = self.config, self.recording
        now, before = plainest(config, guide), plainest(stored, guide)
        changes = [
            f"{name} is {getattr(config, name)!r} but was {getattr(stored, name)!r}"
            for name in SETTINGS
            if name not in FREE_ON_RESUME
            and now[name] != before[name]
            and getattr(config, name) != getattr(stored, name)
        ]
        if changes:
            raise InputError(f"cannot resume {self.path}: {'; '.join(changes)}")
