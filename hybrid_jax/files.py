"""Reading what users type, and writing so that a crash never leaves half a file."""

import os
import uuid
from pathlib import Path
from typing import Any

import platformdirs
import yaml

from hybrid_jax.errors import InputError


def cache_folder() -> Path:
    return Path(os.environ.get("HYBRID_JAX_CACHE") or platformdirs.user_cache_dir("hybrid-jax"))


def write_whole(path: Path, content: str | bytes) -> None:
    """After a crash, or beside another writer, `path` holds one whole version."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, since YAML 1.1 reads `off` as false and `3e-4` as a string."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1}: {key.value!r} is set twice")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: str | Path) -> dict[str, Any]:
    try:
        content = yaml.load(Path(path).read_bytes(), _TextLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of the form 'key: value'")
    return content
