"""Where things are kept between runs, and writing so that a crash never leaves half a file."""

import os
import uuid
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Where compiled programs, drawn episodes and a model's answers are kept between runs."""
    chosen = os.environ.get("HYBRID_JAX_CACHE") or platformdirs.user_cache_dir("hybrid-jax")
    return Path(os.path.expanduser(chosen))


def write_whole(path: Path, content: str | bytes) -> None:
    """Writes a file so that it holds one whole version, even after a crash or a second writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:  # its message would name the draft, which the user never sees
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
