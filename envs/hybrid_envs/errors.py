"""The error for a task or captioner that cannot be used."""

import contextlib
import traceback
from collections.abc import Iterator
from pathlib import Path


class TaskError(ValueError):
    """A task or captioner cannot be used. The message names the cause and the fix."""


class UnknownTask(TaskError):
    """An id that no registry holds."""


@contextlib.contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turns an exception in a user's code into one line. The original stays as its cause."""
    try:
        yield
    except TaskError:
        raise
    except Exception as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not {"site-packages", "hybrid_envs", "lib"} & {*Path(frame.filename).parts}
        ]
        place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
        reason = str(error).strip().partition("\n")[0][:300]
        reason = reason or f"in {traceback.extract_tb(error.__traceback__)[-1].name}()"
        raise TaskError(f"{what} raised {type(error).__name__}{place}: {reason}") from error
