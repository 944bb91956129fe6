"""A report's tables as Markdown, LaTeX or CSV. A name from outside stays text in each."""

import csv
import dataclasses
import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from hybrid_jax.analysis.comparing import METRICS, NOTHING, Difference, Line, Result
from hybrid_jax.analysis.statistics import FEWEST_SEEDS, Estimate
from hybrid_jax.errors import one_line

# What could start emphasis, code, maths, HTML, a link or a cell. An _ inside a word cannot.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)
LATEX = str.maketrans(
    {character: rf"\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # which `\\` would read as its own
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", NOTHING: "--"}
)

type Table = list[list[str]]  # the header, and then the rows. The first two columns hold names


@dataclasses.dataclass(frozen=True)
class Report:
    introduction: str
    lines: list[Line]
    differences: list[Difference]
    solving: str  # what `Line.time_to_solve` is, such as "steps to 90%"
    settings: dict[str, str]  # by method, those in which the methods differ; empty if none does


def _cell(result: Result | str, metric: str, shows_range: bool = False) -> str:
    if isinstance(result, str):
        return result
    low, high = min(result.results), max(result.results)
    largest = max(-low, high)
    digits = ".3f" if metric == "success" or largest == 0 or 0.01 <= largest < 1e6 else ".4g"
    cell = format(result.estimate, digits)
    if shows_range and 1 < len(result.results) < FEWEST_SEEDS:
        cell += f" ({low:{digits}} to {high:{digits}})"
    return cell


def _results_table(report: Report) -> Table:
    measures = {line.seeds[0][0].measure for line in report.lines}
    each = " or ".join(sorted(measures, reverse=True)).capitalize()
    table = [["Method", "Task", "Success", "Return", f"Median {report.solving}", f"{each} by seed"]]
    for line in report.lines:
        digits, time = ".2f" if line.seeds[0][0].measure == "success" else ".4g", line.time_to_solve
        by_seed = (f"{i}: {NOTHING if np.isnan(x) else format(x, digits)}" for i, x in line.by_seed)
        results = (_cell(line.own[metric], metric, len(line.seeds) == 1) for metric in METRICS)
        time = time if isinstance(time, str) else f"{time:,.0f}"
        table.append([line.method, line.task, *results, time, " ".join(by_seed)])
    return table


def _tables(report: Report) -> list[Table]:
    header = [f"Difference from {report.lines[0].method}", "Task", "Success", "Return"]
    rows = [
        [
            each.method,
            each.task,
            *(_cell(each.by_metric[metric], metric) for metric in METRICS),
            str(each.improvement),
        ]
        for each in report.differences
    ]
    differences = [[*header, "Probability of improvement"], *rows]
    return [_results_table(report), differences] if rows else [_results_table(report)]


def as_markdown(report: Report) -> str:
    def text(outside: str) -> str:
        return MARKUP.sub(r"\\\g<0>", one_line(outside))

    def written(table: Table) -> str:
        first, *rest = (f"| {' | '.join([*map(text, row[:2]), *row[2:]])} |" for row in table)
        return "\n".join([first, "|" + "---|" * len(table[0]), *rest])

    parts = [report.introduction, *map(written, _tables(report))]
    if listed := [f"- Settings of {text(m)}: {text(s)}" for m, s in report.settings.items()]:
        parts += ["The methods differ in these settings:", "\n".join(listed)]
    return "\n\n".join(parts) + "\n"


def as_latex(report: Report) -> str:
    """A `tabular` for each table, with the rules of the booktabs package. Seeds are not listed."""

    def written(table: Table) -> str:
        rows = ([one_line(cell).translate(LATEX) for cell in row[:5]] for row in table)
        first, *rest = (" & ".join(row) + r" \\" for row in rows)
        lines = [r"\begin{tabular}{llrrr}", r"\toprule", first, r"\midrule", *rest]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])

    return "\n\n".join([f"% {report.introduction}", *map(written, _tables(report))]) + "\n"


def _numbers(value: Result | Estimate | float | str) -> Sequence[Any]:
    """A value and the ends of its interval. One that is missing is empty."""
    value = value.estimate if isinstance(value, Result) else value
    numbers = value if isinstance(value, Estimate) else (value, np.nan, np.nan)
    return ["" if isinstance(x, str) or np.isnan(x) else f"{x:.10g}" for x in numbers]


def as_csv(report: Report) -> str:
    """A row for each number, so that any tool can pivot it."""

    def text(outside: str) -> str:  # a spreadsheet would run it as a formula
        return re.sub(r"^(?=\s*[-=+@])", "'", one_line(outside))

    rows = [["method", "task", "quantity", "seed", "value", "low", "high"]]

    def add(source: Line | Difference, quantity: str, value: Any, seed: Any = "") -> None:
        if (numbers := _numbers(value))[0]:
            rows.append([text(source.method), text(source.task), quantity, seed, *numbers])

    for line in report.lines:
        for metric, result in line.own.items():
            add(line, metric, result)
        add(line, f"median {report.solving}", line.time_to_solve)
        for seed, value in line.by_seed:
            add(line, f"{line.seeds[0][0].measure} of a seed", value, seed)
    for difference in report.differences:
        for metric, result in difference.by_metric.items():
            add(difference, f"difference in {metric}", result)
        add(difference, "probability of improvement", difference.improvement)
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(rows)
    return written.getvalue()


FORMATS = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}
