"""Drawing many episodes from Farama's generators: on all cores, and only once."""

import contextlib
import contextvars
import hashlib
import importlib.metadata
import io
import time
import warnings
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rich.console
import rich.progress

from hybrid_envs.babyai import reading
from hybrid_envs.babyai.reading import Episodes
from hybrid_envs.files import cache_folder, write_whole

BLOCK = 256  # episodes in one job, and in one file
WORTH_SHARING = 6  # seconds of drawing; another process takes about two to start
FORMAT = 1  # of what `reading.read` gives

_is_quiet = contextvars.ContextVar("is_quiet", default=False)


@contextlib.contextmanager
def quietly(is_quiet: bool) -> Iterator[None]:
    """Within this, drawing shows its progress only if not `is_quiet`."""
    token = _is_quiet.set(is_quiet)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def _folder(env_id: str) -> Path:
    versions = [importlib.metadata.version(name) for name in ("minigrid", "gymnasium", "numpy")]
    digest = hashlib.sha256(repr((FORMAT, versions)).encode()).hexdigest()[:12]
    return cache_folder() / "episodes" / f"{env_id}-{digest}"


def _load(path: Path) -> Episodes | None:
    """None for a file that is missing or damaged."""
    try:
        with np.load(path) as file:
            return dict(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        return None


def _save(path: Path, episodes: Episodes) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **episodes)
    try:
        write_whole(path, content.getvalue())
    except OSError as error:
        warnings.warn(
            f"episodes are not kept, because {path.parent} cannot be written ({error.strerror}); "
            "set HYBRID_JAX_CACHE to another folder",
            stacklevel=1,
        )


def _drawn(env: Any, blocks: Sequence[range], may_share: bool) -> Generator[Episodes]:
    """Each block in turn. The first shows whether the rest are worth other processes."""
    began = time.perf_counter()
    yield reading.draw(env, blocks[0])
    if not may_share or (time.perf_counter() - began) * len(blocks) < WORTH_SHARING:
        yield from (reading.draw(env, block) for block in blocks[1:])
        return
    from joblib.externals import loky

    with loky.ProcessPoolExecutor() as workers:
        jobs = [workers.submit(reading.draw, env, block) for block in blocks[1:]]
        try:
            yield from (job.result() for job in jobs)
        finally:
            workers.shutdown(kill_workers=True)  # or Ctrl-C would wait for every job


def pool(env: Any, env_id: str | None, seeds: Sequence[range]) -> Episodes:
    """The first state of each of these reset seeds.

    `env_id` is given only for one of Farama's own levels, as it is registered. Any other may
    depend on anything in this process, so it is drawn here, and is not kept.
    """
    blocks = [span[i : i + BLOCK] for span in seeds for i in range(0, len(span), BLOCK)]
    folder = _folder(env_id) if env_id else None
    paths = {b: folder / f"{b.start}.npz" for b in blocks if folder and len(b) == BLOCK}
    found = {block: episodes for block, path in paths.items() if (episodes := _load(path))}
    if missing := [block for block in blocks if block not in found]:
        with contextlib.closing(_drawn(env, missing, may_share=bool(env_id))) as drawn:
            shown = rich.progress.track(
                zip(missing, drawn, strict=True),
                f"drawing {sum(map(len, missing)):,} episodes",
                total=len(missing),
                console=rich.console.Console(stderr=True),
                disable=len(missing) < 8 or _is_quiet.get(),
            )
            for block, episodes in shown:
                found[block] = episodes
                if block in paths:
                    _save(paths[block], episodes)
    return reading.joined([found[block] for block in blocks])
