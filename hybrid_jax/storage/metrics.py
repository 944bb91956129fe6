"""Rows of metrics, one for each lane and stretch of a run, and where they are written."""

import csv
import io
import os
from pathlib import Path
from typing import Any

from hybrid_jax.errors import InputError
from hybrid_jax.files import write_whole
from hybrid_jax.training.program import UPDATE_METRICS

type Row = dict[str, Any]


def rows_of(lanes: list[Row], step: int, updates: int, sums: Any, evaluation: Any) -> list[Row]:
    """Means over the episodes that ended in a stretch (None if none did) and over its updates."""
    rows = []
    for i, lane in enumerate(lanes):
        count = int(sums["episodes"][i])
        row = {"step": step, **lane}
        for name, values in sums.items():
            among = updates if name in UPDATE_METRICS else count
            row[name] = _short(values[i] / among) if among else None
        row["episodes"] = count
        for name in ("success", "return"):
            row[f"eval_{name}"] = _short(evaluation[name][i]) if evaluation else None
        rows.append(row)
    return rows


def rounded(evaluation: Any) -> dict[str, list[float]]:
    """Each lane's means, as they are reported."""
    return {name: values.astype(float).round(6).tolist() for name, values in evaluation.items()}


def _short(value: float) -> float:
    return float(f"{value:.6g}")


def read_rows(path: Path) -> list[Row]:
    """A last line that a crash cut short is left out."""
    text = path.read_text("utf-8") if path.exists() else ""
    whole_numbers = ("step", "seed", "episodes")
    return [
        {
            name: (int if name in whole_numbers else float)(value) if value else None
            for name, value in row.items()
        }
        for row in csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1]))
    ]


def _as_csv(rows: list[Row], header: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([row.keys() for row in rows[:1] if header] + [row.values() for row in rows])
    return text.getvalue()


class MetricsFile:
    """`metrics.csv`, and TensorBoard events beside it. Opening forgets rows after `step`."""

    def __init__(self, path: Path, step: int, tensorboard: bool) -> None:
        self.path, self.board = path, None
        self.earlier = [row for row in read_rows(path) if row["step"] <= step]
        write_whole(path, _as_csv(self.earlier, header=True))
        if tensorboard:
            try:
                from tensorboardX import SummaryWriter
            except ImportError:
                raise InputError("tensorboard needs the `tensorboard` extra") from None
            self.board = SummaryWriter(str(path.with_name("tensorboard")), purge_step=step + 1)

    def append(self, lanes: list[Row], rows: list[Row]) -> None:
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(_as_csv(rows, header=file.tell() == 0))
        for lane, row in zip(lanes, rows, strict=True) if self.board else ():
            label = "_".join(f"{name}_{value}" for name, value in lane.items())
            for name in row.keys() - lane.keys() - {"step"}:
                if self.board and row[name] is not None:
                    self.board.add_scalar(f"{name}/{label}", row[name], row["step"])

    def sync(self) -> None:
        """Before a checkpoint, so that no checkpoint is ahead of its metrics."""
        with self.path.open("a") as file:
            os.fsync(file.fileno())

    def close(self) -> None:
        if self.board:
            self.board.close()
