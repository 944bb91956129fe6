import types

import psutil
import pytest

from hybrid_jax.backend.memory import free_bytes

HOST = 10**6
UNLIMITED_IN_V1 = 9223372036854771712


@pytest.fixture(autouse=True)
def _a_host_of_known_size(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=HOST))


def version_1(limit, used, cache=0):
    return {
        "memory.limit_in_bytes": limit or UNLIMITED_IN_V1,
        "memory.usage_in_bytes": used,
        "memory.stat": f"inactive_file 0\ntotal_active_file {cache}\ntotal_inactive_file {cache}",
    }


def version_2(limit, used, cache=0):
    return {
        "memory.max": limit or "max",
        "memory.high": "max",
        "memory.current": used,
        "memory.stat": f"file {used}\nshmem 7\nactive_file {cache}\ninactive_file {cache}",
    }


def build(root, version, own, groups, top="/"):
    """Writes the files that Linux shows a process in the group `own`, with `top` mounted."""
    if version is version_1:
        mounted_at, kind = "sys/fs/cgroup/memory", "cgroup cgroup rw,memory"
        membership = f"5:cpu,cpuacct:/other\n4:memory:{own}\n0::/"
    else:
        mounted_at, kind, membership = "sys/fs/cgroup", "cgroup2 cgroup2 rw", f"0::{own}"
    files = {
        "proc/self/cgroup": membership,
        "proc/self/mountinfo": "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        f"40 20 0:36 {top} /{mounted_at} rw,relatime shared:9 - {kind}",
    }
    for group, content in groups.items():
        files |= {f"{mounted_at}/{group}/{name}": text for name, text in content.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


@pytest.mark.parametrize("version", [version_1, version_2])
@pytest.mark.parametrize(
    ("own", "top", "groups", "free"),
    [
        ("/", "/", {"": (1000, 300)}, 700),
        ("/docker/abc", "/docker/abc", {"": (1000, 300)}, 700),
        ("/job/step", "/", {"job": (1000, 600), "job/step": (None, 100), "next": (5, 0)}, 400),
        ("/job/step", "/", {"job": (1000, 600), "job/step": (300, 100)}, 200),
        ("/", "/", {"": (1000, 900, 400)}, 900),
        ("/", "/", {"": (1000, 1200)}, 0),
        ("/user", "/", {"user": (None, 300)}, HOST),
        ("/", "/", {"": (2 * HOST, 300)}, HOST),
    ],
    ids=[
        "docker with its own namespace",
        "docker with the host's",
        "slurm limits the job",
        "slurm limits the step too",
        "file cache is not use",
        "over the limit",
        "no limit",
        "the host has less",
    ],
)
def test_the_tightest_limit_counts(tmp_path, version, own, top, groups, free):
    groups = {name: version(*figures) for name, figures in groups.items()}
    assert free_bytes(build(tmp_path, version, own, groups, top)) == free


def test_a_throttling_limit_counts(tmp_path):
    groups = {"": version_2(1000, 100) | {"memory.high": 500}}
    assert free_bytes(build(tmp_path, version_2, "/", groups)) == 400


def test_a_system_without_cgroups_has_the_hosts_memory(tmp_path):
    assert free_bytes(tmp_path) == HOST
