"""Reading and writing `metrics.csv`, which has a row for each lane and stretch of a run."""

import contextlib
import csv
import io
import itertools
import math
import os
import re
from pathlib import Path
from typing import Any

from hybrid_envs.files import write_whole
from hybrid_jax.config import SWEEPABLE
from hybrid_jax.errors import InputError
from hybrid_jax.storage.records import read_summary

type Row = dict[str, Any]

COUNTS = ("step", "seed", "episodes")  # whole numbers, which every row has
# "4096", or as a spreadsheet may write it. "4.000" is left out: it can mean 4 or 4000.
COUNT = re.compile(r"[0-9]{1,15}([.,]00?)?|[0-9]([.,][0-9]{1,15})?[eE]\+?[0-9]{1,2}")


def rounded(evaluation: Any) -> dict[str, list[float]]:
    """Each lane's means in an evaluation, rounded as they are reported."""
    return {name: values.astype(float).round(6).tolist() for name, values in evaluation.items()}


def read_rows(path: Path) -> list[Row]:
    """The rows of a `metrics.csv`, as we write it or as a spreadsheet saves it again.

    Args:
        path: the file. If it does not exist, there are no rows.

    Returns:
        A dict of numbers for each row, with None for an empty cell. A last line that a crash cut
        short is left out.

    Example:
        `read_rows(Path("runs/hybrid/metrics.csv"))[-1]["eval_return"]`
    """
    text = path.read_text("utf-8-sig", errors="replace") if path.exists() else ""
    ended, _, last_line = text.rpartition("\n")
    delimiter = next((mark for mark in ";\t" if mark in text.partition("\n")[0]), ",")
    lines = csv.reader(io.StringIO(ended), delimiter=delimiter, skipinitialspace=True)
    try:
        filled = (cells for cells in lines if any(cell.strip() for cell in cells))
        names = _names(next(filled, list(COUNTS)))
        rows = [_row(names, cells, delimiter) for cells in filled]
    except (ValueError, csv.Error) as error:
        raise InputError(
            f"{path}, line {lines.line_num}: {error}; mend the file or restore it from a copy"
        ) from None
    with contextlib.suppress(ValueError, csv.Error):
        row = _row(names, next(csv.reader([last_line], delimiter=delimiter), []), delimiter)
        rows += [row] if _is_whole(row, path.with_name("summary.json")) else []
    _check_order(rows, path)
    return rows


def _names(header: list[str]) -> list[str]:
    names = ["_".join(name.lower().split()) for name in header]  # "Eval Return" is eval_return
    while not names[-1]:
        names.pop()
    if not set(COUNTS) <= set(names):
        raise ValueError(f"the header must come first, and name the columns {', '.join(COUNTS)}")
    if len(set(names)) < len(names):
        raise ValueError("two columns have the same name")
    return names


def _row(names: list[str], cells: list[str], delimiter: str) -> Row:
    if len(cells) < len(names) or any(cell.strip() for cell in cells[len(names) :]):
        raise ValueError(f"there are {len(cells)} cells for {len(names)} columns")
    row: Row = {}
    for name, cell in zip(names, map(str.strip, cells), strict=False):
        try:
            # Where commas do not separate the cells, they are a locale's decimal marks.
            row[name] = float(cell.replace(",", ".") if delimiter != "," else cell)
        except ValueError:
            if cell or name in COUNTS:
                raise ValueError(f"{name!r:.40} is {cell!r:.40}, not a number") from None
            row[name] = None
        if name in COUNTS or (name == "total_episodes" and cell):
            if not (COUNT.fullmatch(cell) and row[name].is_integer()):
                raise ValueError(f"{name!r} is {cell!r:.40}, not a whole number such as 4096")
            row[name] = int(row[name])
    return row


def _is_whole(row: Row, summary: Path) -> bool:
    """Whether a last line with no line break lacks only that, and no digits of its last cell."""
    name, value = list(row.items())[-1]
    if not summary.is_file():
        return value is None and row.get("eval_success") is None
    final = read_summary(summary)["return"][-1]
    return (
        name == "eval_return"
        and value is not None
        and math.isclose(value, final, rel_tol=1e-5, abs_tol=1e-6)
    )


def _check_order(rows: list[Row], path: Path) -> None:
    """Readers find a lane's rows by their places, so all stretches must list the lanes alike."""
    # A lane's columns end with its seed. The column `horizon` is a metric even when it is swept.
    before_seed = itertools.takewhile(lambda name: name != "seed", rows[0] if rows else ())
    columns = [name for name in before_seed if name in SWEEPABLE and name != "horizon"] + ["seed"]
    stretches = [
        (step, [[row[name] for name in columns] for row in group])
        for step, group in itertools.groupby(rows, key=lambda row: row["step"])
    ]
    for (before, _), (step, lanes) in itertools.pairwise(stretches):
        first_lanes = stretches[0][1]
        expected = first_lanes[: len(lanes)] if lanes is stretches[-1][1] else first_lanes
        if step < before or lanes != expected:
            raise InputError(
                f"{path}: rows are missing, repeated or out of order near step {step}; "
                "mend the file or restore it from a copy"
            )


def _as_csv(lines: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()


def write_rows(path: Path, rows: list[Row]) -> None:
    """Replaces the file in one step. Columns that only the earliest rows have come first."""
    names = [*(name for name in rows[0] if name not in rows[-1]), *rows[-1]]
    write_whole(path, _as_csv([names, *([row.get(name) for name in names] for row in rows)]))


class MetricsFile:
    """Writes `metrics.csv`, and TensorBoard events beside it.

    Args:
        path: the file.
        earlier: the rows that it keeps. Later ones will be trained again.
        step: the step from which the run goes on.
        tensorboard: whether to write events too.
    """

    def __init__(self, path: Path, earlier: list[Row], step: int, tensorboard: bool) -> None:
        self.path, self.board = path, None
        if tensorboard:
            try:
                from tensorboardX import SummaryWriter
            except ImportError:
                raise InputError("tensorboard needs the `tensorboard` extra") from None
            self.board = SummaryWriter(str(path.with_name("tensorboard")), purge_step=step + 1)
        self._rewrite(list(earlier[0]) if earlier else [], earlier)

    def _rewrite(self, names: list[str], rows: list[Row]) -> None:
        self.names = names
        cells = [[row.get(name) for name in names] for row in rows]
        write_whole(self.path, _as_csv([names, *cells]) if names else "")

    def append(self, lanes: list[Row], rows: list[Row]) -> None:
        """Adds one stretch: a row for each of `lanes`."""
        if rows[0].keys() - set(self.names):  # the first rows, or a later version's new metrics
            retired = [name for name in self.names if name not in rows[0]]
            self._rewrite([*retired, *rows[0]], read_rows(self.path))
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(_as_csv([[row.get(name) for name in self.names] for row in rows]))
        if self.board:
            for lane, row in zip(lanes, rows, strict=True):
                label = "_".join(f"{name}_{value}" for name, value in lane.items())
                for name in row.keys() - lane.keys() - {"step"}:
                    if row[name] is not None:
                        self.board.add_scalar(f"{name}/{label}", row[name], row["step"])

    def sync(self) -> None:
        """Call this before saving a checkpoint, so that no checkpoint is ahead of its metrics."""
        with self.path.open("a") as file:
            os.fsync(file.fileno())
        if self.board:
            self.board.flush()

    def close(self) -> None:
        if self.board:
            self.board.close()
