"""guide/versions.jsonl: a line for each version of each lane's guide."""

import json
from pathlib import Path
from typing import Any

from hybrid_envs.files import write_whole

type Version = dict[str, Any]


def read_versions(path: Path, last_step: int) -> list[Version]:
    """The versions up to `last_step`. No run reads them, so damaged ones are left out."""
    versions = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            version = json.loads(line)
            if version["step"] <= last_step:
                versions.append(version)
        except (ValueError, TypeError, KeyError):
            continue
    return versions


def write_versions(path: Path, versions: list[Version]) -> None:
    write_whole(path, "".join(json.dumps(version) + "\n" for version in versions))
