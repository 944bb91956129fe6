"""Keeping compiled programs on disk, so that a second run starts sooner."""

import os
import warnings
from pathlib import Path

import jax
from jax._src.compilation_cache import decompress_executable

from hybrid_envs.files import cache_folder, write_whole

MOST_BYTES = 2**30  # past this, JAX deletes the programs that were used longest ago
OPTIONS = {  # name: (JAX's default, ours)
    "jax_compilation_cache_max_size": (-1, MOST_BYTES),
    "jax_persistent_cache_min_compile_time_secs": (1.0, 0.1),
}


def keep_compiled_programs() -> None:
    """Turns on JAX's persistent cache, unless the caller has set one up or turned it off."""
    current = jax.config.values
    has_folder = current["jax_compilation_cache_dir"] is not None
    if has_folder or not current["jax_enable_compilation_cache"]:
        return
    folder = cache_folder() / "programs"
    try:
        _delete_damaged_programs(folder)
    except OSError as error:
        warnings.warn(
            f"compiled programs are not kept, because {folder} cannot be written "
            f"({error.strerror}); set HYBRID_JAX_CACHE to another folder",
            stacklevel=1,
        )
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    for name, (default, ours) in OPTIONS.items():
        if current[name] == default and name.upper() not in os.environ:
            jax.config.update(name, ours)


def _delete_damaged_programs(folder: Path) -> None:
    """JAX never overwrites an entry, so one that a crash cut short would fail on every run.

    A list of the entries that were found whole saves reading them again while they are unchanged.
    """
    listing = folder / "checked.txt"
    checked = set(listing.read_bytes().splitlines()) if listing.exists() else set()
    whole = []
    for entry in folder.glob("*-cache"):
        try:
            status = entry.stat()
            line = os.fsencode(f"{entry.name} {status.st_size} {status.st_mtime_ns}")
            if line not in checked:
                decompress_executable(entry.read_bytes())
            whole.append(line)
        except Exception:  # its type depends on which compression library JAX has found
            entry.unlink(missing_ok=True)
    write_whole(listing, b"\n".join(whole))
