"""Keeping whole programs, so that a command which has run before does not even trace them.

JAX's own cache is keyed on the traced program. This one is keyed on all that tracing reads: the
arguments' structure, the settings of JAX and XLA, the machine, and the files of every module.
"""

import contextlib
import functools
import hashlib
import math
import os
import pickle
import platform
import re
import sys
import zlib
from pathlib import Path
from typing import Any

import jax
from jax._src.config import persistent_cache_min_compile_time_secs
from jax._src.lru_cache import LRUCache
from jax.experimental import serialize_executable

from hybrid_envs.files import cache_folder
from hybrid_jax import process

MOST_BYTES = 2**28  # past this, the programs that were used longest ago are deleted


def _stamp(path: str) -> tuple:
    try:
        status = os.stat(path)
    except OSError:
        return (path,)
    return path, status.st_size, status.st_mtime_ns


def _surroundings() -> list[Any]:
    """Modules that only tracing imports are covered by the folders that they are installed in."""
    files = {
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    }
    folders = {path for path in sys.path if path.endswith("-packages")}
    variables = {name: value for name, value in os.environ.items() if name.startswith("XLA_")}
    devices = [(device.id, device.device_kind) for device in jax.devices()]
    stamps = [_stamp(path) for path in sorted(filter(None, files | folders))]
    return [stamps, jax.config.values, sorted(variables.items()), devices, platform.node()]


class Executables:
    """The programs for one task. It keeps none unless the process is a bare command."""

    def __init__(self, task: str, devices: list[Any]) -> None:
        self._task, self._devices = task, devices
        self._files: LRUCache | None = None
        if process.is_a_bare_command and jax.config.values["jax_enable_compilation_cache"]:
            with contextlib.suppress(OSError):  # of which `keep_compiled_programs` has warned
                self._files = LRUCache(str(cache_folder() / "commands"), max_size=MOST_BYTES)

    @functools.cached_property
    def _context(self) -> str:
        return repr([self._task, self._devices, _surroundings()])

    def key(self, name: str, arguments: tuple, options: dict[str, Any]) -> str:
        if not self._files:
            return ""
        leaves, structure = jax.tree.flatten(arguments)
        types = [(jax.typeof(leaf), getattr(leaf, "sharding", None)) for leaf in leaves]
        described = re.sub(r" at 0x[0-9a-f]+", "", repr([name, structure, types, options]))
        return hashlib.sha256((self._context + described).encode(errors="replace")).hexdigest()

    def load(self, key: str, arguments: tuple) -> Any:
        """The compiled program, or None. A damaged one is deleted."""
        if not self._files:
            return None
        try:
            if (content := self._files.get(key)) is None:
                return None
            program, results = pickle.loads(zlib.decompress(content))
            structure = jax.tree.structure((arguments, {}))
            return serialize_executable.deserialize_and_load(
                program, structure, results, execution_devices=self._devices
            )
        except (OSError, zlib.error):
            with contextlib.suppress(OSError):
                Path(self._files.path, f"{key}-cache").unlink()
            return None

    def compile(self, key: str, lowered: Any, options: dict[str, Any]) -> Any:
        """The compiled program, which is then kept."""
        if not self._files:
            return lowered.compile(options)
        # A program out of JAX's cache cannot be saved again whole. So this one has options under
        # which that cache holds nothing, and is not written there.
        skipped = options.get("xla_disable_hlo_passes", "") + ",no-such-pass"
        with persistent_cache_min_compile_time_secs(math.inf):
            compiled = lowered.compile(options | {"xla_disable_hlo_passes": skipped})
        program, _, results = serialize_executable.serialize(compiled)
        with contextlib.suppress(OSError):
            self._files.put(key, zlib.compress(pickle.dumps((program, results)), 1))
        return compiled
