"""A run's folder. Nothing in it names a path outside it, except as a record."""

import dataclasses
import importlib.metadata
import json
import platform
from pathlib import Path
from typing import Any

from hybrid_jax.assembly import Parts
from hybrid_jax.authoring.recording import Recording, load_recording
from hybrid_jax.config import SETTINGS, Config
from hybrid_jax.errors import InputError
from hybrid_jax.files import write_whole
from hybrid_jax.guidance.guided import Guided
from hybrid_jax.storage.checkpoints import Checkpoints

FORMAT = 1
PACKAGES = (
    "hybrid-jax",
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "navix",
    "minigrid",
    "orbax-checkpoint",
    "numpy",
)
FREE_ON_RESUME = ("checkpoint_seconds", "tensorboard")  # they do not change the result


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.checkpoints = Checkpoints(self.path / "checkpoints")
        self.metrics = self.path / "metrics.csv"

    @property
    def started(self) -> bool:
        return (self.path / "run.json").exists()

    @property
    def finished(self) -> bool:
        return (self.path / "summary.json").exists() and bool(self.checkpoints.newest_first())

    def check_unused(self) -> None:
        if self.started:
            raise InputError(f"{self.path} holds a run; add --resume, or choose another --out")
        if self.path.is_file() or any(not p.name.startswith(".") for p in self.path.glob("*")):
            raise InputError(f"{self.path} is not an empty folder; choose another --out")

    def start(
        self, config: Config, parts: Parts, guided: Guided, recording: Recording | None
    ) -> None:
        """Writes what a run begins with, or whatever of it an interrupted start left out."""
        if not self.started:
            record = {
                "format": FORMAT,
                "config": dataclasses.asdict(config),
                "parts": parts.needed_again,
                "kinds": guided.task.kinds,
                "span": guided.captioner.span,
                "versions": {name: importlib.metadata.version(name) for name in PACKAGES}
                | {"python": platform.python_version()},
            }
            self.write("run.json", record)
        if recording and self.recording is None:
            recording.save(self.path / "guide")

    def write(self, name: str, content: dict[str, Any]) -> None:
        write_whole(self.path / name, json.dumps(content, indent=1, ensure_ascii=False) + "\n")

    def _read(self, name: str, missing: str) -> dict[str, Any]:
        try:
            return json.loads((self.path / name).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} has no {name}: {missing}") from None
        except ValueError as error:
            raise InputError(f"{self.path / name} is damaged: {error}") from None

    @property
    def record(self) -> dict[str, Any]:
        record = self._read("run.json", "it is not a run")
        if record.get("format") != FORMAT:
            raise InputError(
                f"{self.path} has format {record.get('format')}, not {FORMAT}; upgrade hybrid-jax"
            )
        return record

    @property
    def config(self) -> Config:
        return Config().replace(**self.record["config"])

    @property
    def summary(self) -> dict[str, Any]:
        return self._read("summary.json", "the run is unfinished; resume it")

    @property
    def recording(self) -> Recording | None:
        return (
            load_recording(self.path / "guide")
            if (self.path / "guide/guide.json").exists()
            else None
        )

    def check_parts(self, parts: Parts) -> None:
        if (needed := self.record["parts"]) != parts.needed_again:
            wanted = " and ".join(f"{name}=" for name in needed) or "no Python objects"
            raise InputError(f"{self.path} was trained with {wanted}; pass the same from Python")

    def check_same(self, config: Config, parts: Parts) -> None:
        self.check_parts(parts)
        stored = self.config
        changes = [
            f"{name} is {getattr(config, name)!r} but was {getattr(stored, name)!r}"
            for name in SETTINGS
            if name not in FREE_ON_RESUME and getattr(config, name) != getattr(stored, name)
        ]
        if changes:
            raise InputError(f"cannot resume {self.path}: {'; '.join(changes)}")
