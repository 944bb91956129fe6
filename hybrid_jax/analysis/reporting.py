"""`report`: a comparison of runs, and their learning curves."""

import math
import numbers
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hybrid_jax.analysis import comparing
from hybrid_jax.analysis.histories import Groups, History, read_histories
from hybrid_jax.analysis.naming import differing, setting
from hybrid_jax.analysis.statistics import FEWEST_SEEDS
from hybrid_jax.analysis.writing import FORMATS, Report
from hybrid_jax.errors import InputError, one_line, unknown

WINDOWS = {
    "final": (History.final, "the final evaluation"),
    "last-quarter": (History.last_quarter, "the last 25% of training episodes"),
}
UNITS = ("steps", "episodes")
SOLVED = 0.9  # the success that counts as solved by default
NARROWEST, WIDEST = 2, 20  # a plot, in inches


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _solved(histories: Sequence[History], threshold: float | None) -> tuple[str, Any, str]:
    """The measure that a threshold is for, that threshold, and its words."""
    if all(history.measure == "return" for history in histories):
        words = "a threshold" if threshold is None else f"a return of {threshold:g}"
        return "return", threshold, words
    threshold = SOLVED if threshold is None else threshold
    if not 0 < threshold <= 1:
        raise InputError(f"threshold is a success above 0 and up to 1, not {threshold:g}")
    return "success", threshold, f"{100 * threshold:g}%"


def _differing_settings(histories: Sequence[History]) -> dict[str, str]:
    """Every setting in which the methods differ, since a name holds only a few."""
    methods = {history.method: history.traits for history in histories}
    names = [name for name in differing(list(methods.values())) if name != "label"]
    listed = {
        method: " ".join(setting(name, traits) for name in names if traits.get(name) is not None)
        for method, traits in methods.items()
    }
    if not any(listed.values()):
        return {}
    return {method: settings or comparing.NOTHING for method, settings in listed.items()}


def _introduction(groups: Groups, window: str) -> str:
    seeds = {len(histories) for by_task in groups.values() for histories in by_task.values()}
    sentences = [f"IQM over seeds on {window}."]
    if max(seeds) >= FEWEST_SEEDS:
        sentences.append("Square brackets hold 95% bootstrap intervals.")
    if min(seeds) < FEWEST_SEEDS:
        sentences.append(f"An interval needs {FEWEST_SEEDS} seeds on each task.")
    if any(1 < count < FEWEST_SEEDS for count in seeds):
        sentences.append("Round brackets hold the worst and the best seed.")
    histories = (each for by_task in groups.values() for own in by_task.values() for each in own)
    if not all(history.has_evaluation_curve for history in histories):
        sentences.append("The time to solve is measured only in runs that set eval_every.")
    return " ".join(sentences)


def report(
    runs: Iterable[str | Path],
    window: str = "final",
    threshold: float | None = None,
    plot: str | Path | None = None,
    labels: Sequence[str] | None = None,
    *,
    format: str = "markdown",
    unit: str = "steps",
    width: float | None = None,
) -> str:
    """Compares finished runs.

    Args:
        runs: run folders. Differences are from the first one's method.
        window: what is scored: the "final" evaluation, or the "last-quarter" of training episodes.
        threshold: the success that counts as solved, by default 0.9. If no task has a success, it
            is a return, and has no default.
        plot: an image file to draw learning curves into.
        labels: a name for each run's method, in place of its `label` setting.
        format: "markdown", "latex" or "csv".
        unit: what the time to solve and the curves count: "steps" or training "episodes".
        width: the plot's exact width in inches, such as 3.25 for one column of a paper.

    Returns:
        Tables of each method's IQM on each task, and of the differences.

    Example:
        print(report(["runs/ppo", "runs/hybrid"], plot="curves.pdf", width=3.25))
    """
    for name, value, known in (
        ("window", window, WINDOWS),
        ("format", format, FORMATS),
        ("unit", unit, UNITS),
    ):
        if value not in known:
            raise unknown(name, value, known)
    if isinstance(runs, str | Path) or not (runs := list(runs)):
        raise InputError("report takes a list of run folders")
    if not (threshold is None or _is_number(threshold)):
        raise InputError(f"threshold must be a finite number, not {one_line(threshold, 80)}")
    if width is not None and not (plot and _is_number(width) and NARROWEST <= width <= WIDEST):
        raise InputError(f"width is for a plot, and is from {NARROWEST} to {WIDEST} inches")
    score, described = WINDOWS[window]
    histories = read_histories(runs, labels)
    groups: Groups = {}
    for history in histories:
        history = history.by_episodes() if unit == "episodes" else history
        groups.setdefault(history.method, {}).setdefault(history.task, []).append(history)
    measure, threshold, goal = _solved(histories, threshold)
    found = Report(
        _introduction(groups, described),
        list(comparing.lines(groups, score, measure, threshold)),
        list(comparing.differences(groups, score)),
        f"{unit} to {goal}",
        _differing_settings(histories),
    )
    if plot is not None:
        from hybrid_jax.analysis.plotting import plot_curves  # matplotlib is slow to import

        plot_curves(groups, Path(os.path.expanduser(plot)), unit, width)
    return FORMATS[format](found)
