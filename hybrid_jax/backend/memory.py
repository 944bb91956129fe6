"""Whether compiled programs fit in the memory that is free, in a container or batch job too."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import psutil

from hybrid_jax.errors import InputError


class _Names(NamedTuple):
    """What one version of Linux's control groups calls each figure."""

    limits: tuple[str, ...]  # files
    use: str  # a file
    file_cache: tuple[str, ...]  # lines of memory.stat; the kernel frees this memory on demand


_NAMES = {  # by the type of file system
    "cgroup": _Names(
        ("memory.limit_in_bytes",),
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
    # Past memory.high a process is not killed, but is slowed almost to a stop.
    "cgroup2": _Names(
        ("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file")
    ),
}


def check_fits(programs: Iterable[Any], devices: Sequence[Any]) -> None:
    """Raises `InputError` if one of the compiled `programs` needs more than a device has free."""
    needed = max(
        use.temp_size_in_bytes + use.argument_size_in_bytes + use.output_size_in_bytes
        for use in (program.memory_analysis() for program in programs)
    )
    limits = devices[0].memory_stats()  # None on a CPU, whose devices share the host's memory
    free = limits["bytes_limit"] if limits else free_bytes() / len(devices)
    if needed > free:
        raise InputError(
            f"this run needs {needed / 1e9:.1f} GB on each device and {free / 1e9:.1f} GB is "
            "free; lower envs, rollout, hidden, seeds or the sweep"
        )


def free_bytes(root: Path = Path("/")) -> int:
    """The least of the host's available memory and the room under each cgroup limit.

    Args:
        root: the folder that holds `proc` and `sys`.
    """
    rooms = [room for folder, names in _groups(root) for room in _rooms(folder, names)]
    return max(0, min([psutil.virtual_memory().available, *rooms]))


def _lines(path: Path) -> list[str]:
    """Nothing if the file is absent or hidden, as on other systems and in groups with no limit."""
    try:
        return path.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []


def _groups(root: Path) -> Iterator[tuple[Path, _Names]]:
    """The folders of this process's memory cgroup and of those ancestors that it can see."""
    own = {}
    for line in _lines(root / "proc/self/cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers:
            own["cgroup2"] = PurePosixPath(group)
        elif "memory" in controllers.split(","):
            own["cgroup"] = PurePosixPath(group)
    for line in _lines(root / "proc/self/mountinfo"):
        mount, _, source = line.partition(" - ")
        kind = source.split(" ")[0]
        top, mounted_at = mount.split(" ")[3:5]  # a container mounts only its own part of the tree
        if kind in own and own[kind].is_relative_to(top):
            below = own[kind].relative_to(top)
            for ancestor in (below, *below.parents):
                yield root / mounted_at.lstrip("/") / ancestor, _NAMES[kind]


def _rooms(folder: Path, names: _Names) -> list[int]:
    """The bytes left under each of one group's limits."""
    stat = dict(line.split(" ", 1) for line in _lines(folder / "memory.stat"))
    file_cache = sum(int(stat.get(name, 0)) for name in names.file_cache)
    used = max(0, sum(map(int, _lines(folder / names.use))) - file_cache)
    limits = [line for name in names.limits for line in _lines(folder / name)]
    return [int(limit) - used for limit in limits if limit != "max"]
