"""The live progress bar."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
import rich.console
import rich.progress

from hybrid_jax.storage.metrics import Row

SHOWN = ("success", "return", "advances")  # those of them that the run has


@contextlib.contextmanager
def progress_bar(steps: int, shown: bool) -> Iterator[Callable[[list[Row]], None]]:
    """Shows a bar of `steps` steps. Yields a function that moves it, given a stretch's rows."""
    console = rich.console.Console(stderr=True)
    columns = (
        rich.progress.BarColumn(20),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
        rich.progress.TextColumn("{task.description}"),
    )
    with rich.progress.Progress(*columns, console=console, disable=not shown) as bar:
        task = bar.add_task("compiling", total=steps)

        def show(rows: list[Row]) -> None:
            if bar.tasks[0].completed == 0:
                bar.update(task, description="no episode has ended")
            ended = [row for row in rows if row["episodes"]]
            names = [name for name in SHOWN if ended and name in ended[0]]
            text = "  ".join(
                f"{name} {np.mean([row[name] for row in ended]):.2f}" for name in names
            )
            bar.update(task, completed=rows[0]["step"], description=text or None)

        yield show
