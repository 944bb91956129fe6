"""`report`: a Markdown comparison of runs, and their learning curves."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hybrid_jax.analysis.histories import History, read_histories
from hybrid_jax.analysis.statistics import estimate
from hybrid_jax.errors import InputError, unknown

WINDOWS = {
    "final": (History.final, "the final evaluation"),
    "last-quarter": (History.last_quarter, "the last 25% of training episodes"),
}

type Groups = dict[str, dict[str, list[History]]]  # by method, then by task


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(re.sub(r"([|<*`\\])", r"\\\1", str(cell)) for cell in cells) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def _is_evaluated(histories: Sequence[History]) -> bool:
    return all(len(history.curve("success", True)[0]) > 1 for history in histories)


def report(
    runs: Sequence[str | Path],
    window: str = "final",
    threshold: float = 0.9,
    plot: str | Path | None = None,
) -> str:
    """Markdown tables for finished runs. Differences are from the first method given."""
    if window not in WINDOWS:
        raise unknown("window", window, WINDOWS)
    if not runs or isinstance(runs, str | Path):
        raise InputError("report takes a list of run folders")
    measure, described = WINDOWS[window]
    groups: Groups = {}
    for history in read_histories(runs):
        groups.setdefault(history.method, {}).setdefault(history.task, []).append(history)

    def strata(method: str, tasks: Sequence[str], metric: str) -> list[np.ndarray]:
        return [
            np.array([measure(history, metric) for history in groups[method][task]])
            for task in tasks
        ]

    results, differences, baseline = [], [], next(iter(groups))
    for method, by_task in groups.items():
        for task, histories in by_task.items():
            each = " ".join(f"{h.seed}: {measure(h, 'success'):.2f}" for h in histories)
            steps = np.median([history.steps_to(threshold) for history in histories])
            reached = (
                "not measured"
                if not _is_evaluated(histories)
                else "not reached"
                if np.isinf(steps)
                else f"{steps:,.0f}"
            )
            estimates = [
                estimate(strata(method, [task], metric)) for metric in ("success", "return")
            ]
            results.append([method, task, *estimates, reached, each])
        if len(by_task) > 1:
            estimates = [
                estimate(strata(method, list(by_task), metric)) for metric in ("success", "return")
            ]
            results.append([method, f"all {len(by_task)} tasks", *estimates, "", ""])
        if method != baseline and (
            shared := [task for task in by_task if task in groups[baseline]]
        ):
            gaps = [
                estimate(strata(method, shared, m), strata(baseline, shared, m))
                for m in ("success", "return")
            ]
            differences.append([method, len(shared), *gaps])

    header = [
        "Method",
        "Task",
        "Success",
        "Return",
        f"Median steps to {threshold:.0%}",
        "Success by seed",
    ]
    parts = [
        f"IQM over seeds on {described}, with 95% bootstrap intervals.",
        _table(header, results),
    ]
    if differences:
        parts += [
            _table(
                [f"Difference from {baseline}", "Shared tasks", "Success", "Return"], differences
            )
        ]
    if plot:
        _plot(groups, Path(plot))
    return "\n\n".join(parts) + "\n"


def _plot(groups: Groups, path: Path) -> None:
    tasks = list(dict.fromkeys(task for by_task in groups.values() for task in by_task))
    columns = min(len(tasks), 4)
    rows = -(-len(tasks) // columns)
    figure = Figure((max(3.2 * columns, 5), 2.8 * rows + 0.5), layout="constrained")
    lines = {}
    for number, task in enumerate(tasks, 1):
        axes = figure.add_subplot(rows, columns, number)
        evaluated = _is_evaluated([h for by_task in groups.values() for h in by_task.get(task, [])])
        for (method, by_task), style in zip(
            groups.items(), itertools.product("-:", range(10)), strict=False
        ):
            curves = [
                c
                for history in by_task.get(task, [])
                if (c := history.curve("success", evaluated))[0]
            ]
            if curves:
                steps = np.unique(np.concatenate([curve[0] for curve in curves]))
                band = estimate([np.array([np.interp(steps, *curve) for curve in curves]).T])
                (lines[method],) = axes.plot(steps / 1000, band.value, f"C{style[1]}{style[0]}")
                axes.fill_between(
                    steps / 1000, band.low, band.high, color=f"C{style[1]}", alpha=0.2, linewidth=0
                )
        axes.set_title(task.removeprefix("MiniGrid-"), parse_math=False)
        source = "evaluation" if evaluated else "training"
        axes.set(
            xlabel="thousand steps",
            ylabel=f"{source} success (IQM)",
            ylim=(-0.03, 1.03),
            xlim=(0, None),
        )
        axes.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(
        lines.values(), lines, loc="outside lower center", ncols=min(columns + 1, 3), frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
