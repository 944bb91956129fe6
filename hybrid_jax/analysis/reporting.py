"""`report`: a Markdown comparison of runs, and their learning curves."""

import math
import numbers
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from hybrid_jax.analysis.histories import History, read_histories
from hybrid_jax.analysis.naming import differing, setting
from hybrid_jax.analysis.plotting import Groups, plot_curves
from hybrid_jax.analysis.statistics import FEWEST_SEEDS, estimate
from hybrid_jax.errors import InputError, one_line, unknown

WINDOWS = {
    "final": (History.final, "the final evaluation"),
    "last-quarter": (History.last_quarter, "the last 25% of training episodes"),
}
SOLVED = 0.9  # the success that counts as solved by default
NOTHING = "–"
# What could start emphasis, code, maths, HTML, a link or a cell. An _ inside a word cannot.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)

type Score = Callable[[History, str], float]  # one seed's result on a metric
type Seeds = Sequence[Sequence[History]]  # for each task, its seeds


def _text(outside: str) -> str:
    """A name as Markdown that shows it literally."""
    return MARKUP.sub(r"\\\g<0>", one_line(outside))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([first, "|" + "---|" * len(header), *rest])


def _digits(results: Iterable[float]) -> str:
    """A number format that suits results of this size."""
    largest = max(map(abs, results))
    return ".3f" if largest == 0 or 0.01 <= largest < 1e6 else ".4g"


def _cell(score: Score, metric: str, seeds: Seeds, less: Seeds = ()) -> str:
    """The IQM of a metric, or the difference of two, with an interval or the range of seeds."""
    if metric == "success" and any(h.measure != metric for task in (*seeds, *less) for h in task):
        return NOTHING
    first, second = ([[score(h, metric) for h in task] for task in side] for side in (seeds, less))
    results = [result for task in (*first, *second) for result in task]
    if np.isnan(results).any():
        return "not measured"
    if metric == "return" and len(seeds) > 1 and not 0 <= min(results) <= max(results) <= 1:
        return NOTHING  # these tasks' returns have no common scale
    digits = ".3f" if metric == "success" else _digits(results)
    cell = format(estimate(first, second), digits)
    if len(seeds) == 1 and not less and 1 < len(results) < FEWEST_SEEDS:
        cell += f" ({min(results):{digits}} to {max(results):{digits}})"
    return cell


def _rows_of_tasks(by_task: dict[str, list[History]]) -> list[tuple[str, list[str]]]:
    """A title and its tasks for each row: every task alone, then all those with a success."""
    rows = [(_text(task), [task]) for task in by_task]
    judged = [task for task, seeds in by_task.items() if seeds[0].measure == "success"]
    if len(judged) > 1:
        which = "" if len(judged) == len(by_task) else " with a success"
        rows.append((f"all {len(judged)} tasks{which}", judged))
    return rows


def _steps_to(seeds: Sequence[History], threshold: float) -> str:
    if not all(history.has_evaluation_curve and history.is_whole for history in seeds):
        return "not measured"
    steps = np.median([history.steps_to(threshold) for history in seeds])
    return "not reached" if np.isinf(steps) else f"{steps:,.0f}"


def _by_seed(score: Score, seeds: Sequence[History]) -> str:
    digits = ".2f" if seeds[0].measure == "success" else ".4g"
    results = [(history.seed, score(history, history.measure)) for history in seeds]
    return " ".join(
        f"{seed}: {NOTHING if np.isnan(x) else format(x, digits)}" for seed, x in results
    )


def _results_table(groups: Groups, score: Score, threshold: float | None) -> str:
    measures = {seeds[0].measure for by_task in groups.values() for seeds in by_task.values()}
    measure = "success" if "success" in measures else "return"
    if measure == "success":
        threshold = SOLVED if threshold is None else threshold
        if not 0 < threshold <= 1:
            raise InputError(f"threshold is a success above 0 and up to 1, not {threshold:g}")
        goal = f"{100 * threshold:g}%"
    else:
        goal = "a threshold" if threshold is None else f"a return of {threshold:g}"
    rows = []
    for method, by_task in groups.items():
        for title, tasks in _rows_of_tasks(by_task):
            seeds = [by_task[task] for task in tasks]
            cells = [_cell(score, metric, seeds) for metric in ("success", "return")]
            if len(tasks) > 1:
                cells += ["", ""]
            elif threshold is None or seeds[0][0].measure != measure:
                cells += [NOTHING, _by_seed(score, seeds[0])]
            else:
                cells += [_steps_to(seeds[0], threshold), _by_seed(score, seeds[0])]
            rows.append([_text(method), title, *cells])
    each = " or ".join(sorted(measures, reverse=True)).capitalize()
    header = ["Method", "Task", "Success", "Return", f"Median steps to {goal}", f"{each} by seed"]
    return _table(header, rows)


def _differences_table(groups: Groups, score: Score) -> str | None:
    (baseline, base_by_task), *others = groups.items()
    rows = []
    for method, by_task in others:
        shared = {task: seeds for task, seeds in by_task.items() if task in base_by_task}
        for title, tasks in _rows_of_tasks(shared):
            seeds, less = ([side[task] for task in tasks] for side in (by_task, base_by_task))
            cells = [_cell(score, metric, seeds, less) for metric in ("success", "return")]
            rows.append([_text(method), title, *cells])
    header = [f"Difference from {_text(baseline)}", "Task", "Success", "Return"]
    return _table(header, rows) if rows else None


def _settings_list(histories: Sequence[History]) -> str | None:
    """Lists every setting in which the methods differ, since a name holds only a few."""
    methods = {history.method: history.traits for history in histories}
    names = [name for name in differing(list(methods.values())) if name != "label"]
    settings = {
        method: [setting(name, traits) for name in names if traits.get(name) is not None]
        for method, traits in methods.items()
    }
    if not any(settings.values()):
        return None
    lines = [
        f"- Settings of {_text(m)}: {_text(' '.join(s)) or NOTHING}" for m, s in settings.items()
    ]
    return "\n".join(["The methods differ in these settings:", "", *lines])


def _introduction(groups: Groups, window: str) -> str:
    seeds = {len(histories) for by_task in groups.values() for histories in by_task.values()}
    sentences = [f"IQM over seeds on {window}."]
    if max(seeds) >= FEWEST_SEEDS:
        sentences.append("Square brackets hold 95% bootstrap intervals.")
    if min(seeds) < FEWEST_SEEDS:
        sentences.append(f"An interval needs {FEWEST_SEEDS} seeds on each task.")
    if any(1 < count < FEWEST_SEEDS for count in seeds):
        sentences.append("Round brackets hold the worst and the best seed.")
    return " ".join(sentences)


def report(
    runs: Iterable[str | Path],
    window: str = "final",
    threshold: float | None = None,
    plot: str | Path | None = None,
    labels: Sequence[str] | None = None,
) -> str:
    """Compares finished runs.

    Args:
        runs: run folders. Differences are from the first one's method.
        window: what is scored: the "final" evaluation, or the "last-quarter" of training episodes.
        threshold: the success that counts as solved, by default 0.9. If no task has a success, it
            is a return, and has no default.
        plot: an image file to draw learning curves into.
        labels: a name for each run's method, in place of its `label` setting.

    Returns:
        Markdown tables of each method's IQM on each task, and of the differences.

    Example:
        >>> print(report(["runs/ppo", "runs/hybrid"], plot="curves.png"))  # doctest: +SKIP
    """
    if window not in WINDOWS:
        raise unknown("window", window, WINDOWS)
    if isinstance(runs, str | Path) or not (runs := list(runs)):
        raise InputError("report takes a list of run folders")
    if not (threshold is None or isinstance(threshold, numbers.Real) and math.isfinite(threshold)):
        raise InputError(f"threshold must be a finite number, not {one_line(threshold, 80)}")
    score, described = WINDOWS[window]
    histories = read_histories(runs, labels)
    groups: Groups = {}
    for history in histories:
        groups.setdefault(history.method, {}).setdefault(history.task, []).append(history)
    parts = [
        _introduction(groups, described),
        _results_table(groups, score, threshold),
        _differences_table(groups, score),
        _settings_list(histories),
    ]
    if plot is not None:
        plot_curves(groups, Path(os.path.expanduser(plot)))
    return "\n\n".join(filter(None, parts)) + "\n"
