"""Learning curves: a panel for each task, and a line for each method."""

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hybrid_envs.files import write_whole
from hybrid_jax.analysis.histories import Groups, History
from hybrid_jax.analysis.statistics import FEWEST_SEEDS, estimate, iqm
from hybrid_jax.errors import InputError, one_line

FORMATS = ("png", "pdf", "svg", "svgz", "eps", "ps", "jpg", "jpeg", "tif", "tiff", "webp", "gif")
COLOURS = matplotlib.color_sequences["tab10"]
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^vDPX*<>h"
MOST_METHODS = math.lcm(len(COLOURS) * len(DASHES), len(MARKERS))  # after that, a style repeats
MOST_SHADED = len(COLOURS)  # the bands of more methods would hide their lines
MOST_POINTS, MARKERS_A_LINE = 200, 8
LEGEND_WIDTH = 60  # characters on a line
INCHES_A_CHARACTER = 0.0085  # for each point of the font's size
NO_MARKUP = {"text.parse_math": False, "text.usetex": False, "axes.formatter.use_mathtext": False}
# For a figure that is printed at its own size. Publishers refuse the default kind of PDF font.
IN_PRINT = {
    "font.size": 8,
    "axes.titlesize": 8,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
}
PANEL_IN_PRINT, LINE_IN_PRINT = 1.6, 0.17  # inches: the least width of a panel, and a legend's line


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(one_line(text), width, break_on_hyphens=False)


def _style(number: int, methods: int) -> dict[str, Any]:
    """A different look for each method: by colour, and past ten by dashes and markers too."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "linestyle": DASHES[number // len(COLOURS) % len(DASHES)],
        "marker": MARKERS[number % len(MARKERS)] if methods > len(COLOURS) else "",
        "markersize": 5,
    }


def _draw_method(
    axes: Axes, histories: Sequence[History], evaluated: bool, style: dict[str, Any], shaded: bool
) -> None:
    """Draws the IQM over seeds, from the first step at which every seed has a result."""
    curves = [history.curve(history.measure, evaluated) for history in histories]
    steps = np.unique(np.concatenate([steps for steps, _ in curves]))
    steps = steps[steps >= max(own[0] for own, _ in curves)]
    steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), MOST_POINTS)).astype(int)]
    seeds = np.column_stack([np.interp(steps, *curve) for curve in curves])
    if len(steps) == 1:
        style = style | {"marker": style["marker"] or "o"}
    stride = max(1, len(steps) // MARKERS_A_LINE)
    first = len(axes.lines) % stride  # staggered, so that two equal lines both show
    axes.plot(steps / 1000, iqm(seeds), markevery=(first, stride), **style)
    if shaded and len(steps) > 1:
        has_interval = len(histories) >= FEWEST_SEEDS
        low, high = estimate([seeds])[1:] if has_interval else (seeds.min(1), seeds.max(1))
        axes.fill_between(steps / 1000, low, high, color=style["color"], alpha=0.15, linewidth=0)


def _draw_task(axes: Axes, groups: Groups, task: str, unit: str, title_width: int) -> None:
    everyone = [history for by_task in groups.values() for history in by_task.get(task, [])]
    # A run in which no episode ended has only its final evaluation to show.
    all_trained = all(history.curve("return", evaluated=False)[0] for history in everyone)
    evaluated = all(history.has_evaluation_curve for history in everyone) or not all_trained
    for number, by_task in enumerate(groups.values()):
        if task in by_task:
            style = _style(number, len(groups))
            _draw_method(axes, by_task[task], evaluated, style, len(groups) <= MOST_SHADED)
    measure = everyone[0].measure
    axes.set(
        title=_wrapped(task.removeprefix("MiniGrid-").removeprefix("BabyAI-"), title_width),
        xlabel=f"thousand {unit}",
        ylabel=f"{'evaluation' if evaluated else 'training'} {measure}",
        xlim=(0, None),
    )
    if measure == "success":
        axes.set_ylim(-0.03, 1.03)
    axes.spines[["top", "right"]].set_visible(False)


def _explanation(groups: Groups) -> str:
    """Says what the lines are, and the shaded bands if there are any."""
    seeds = {len(histories) for by_task in groups.values() for histories in by_task.values()} - {1}
    if not seeds or len(groups) > MOST_SHADED:
        return "Lines: IQM over seeds"
    if max(seeds) < FEWEST_SEEDS:
        return "Lines: IQM. Bands: worst to best seed"
    few = f"; under {FEWEST_SEEDS} seeds, worst to best" if min(seeds) < FEWEST_SEEDS else ""
    return f"Lines: IQM. Bands: 95% intervals{few}"


def _figure(groups: Groups, unit: str, printed_width: float | None) -> Figure:
    """Without a `printed_width`, the legend hangs below the figure, and the image has to grow."""
    tasks = list(dict.fromkeys(task for by_task in groups.values() for task in by_task))
    character = INCHES_A_CHARACTER * matplotlib.rcParams["font.size"]
    columns = min(len(tasks), 4, int((printed_width or 99) / PANEL_IN_PRINT))
    rows = math.ceil(len(tasks) / columns)
    zoom = 1 if len(groups) <= len(COLOURS) else 1.8
    width = printed_width or zoom * max(3.2 * columns, 5)

    names = [_wrapped(name, min(LEGEND_WIDTH, int((width - 0.7) / character))) for name in groups]
    longest = max(len(line) for name in names for line in name.splitlines() or [""])
    side_by_side = max(1, int(width / (longest * character + 0.8)))
    height = zoom * 3 * rows
    if printed_width:
        lines = math.ceil(len(names) / side_by_side) * max(name.count("\n") + 1 for name in names)
        height = rows * min(0.7 + 0.5 * width / columns, 2.2) + LINE_IN_PRINT * (lines + 3)

    figure = Figure((width, height), layout="constrained")
    for number, task in enumerate(tasks, 1):
        title_width = int((width / columns - 0.3) / character)
        _draw_task(figure.add_subplot(rows, columns, number), groups, task, unit, title_width)
    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
    legend = figure.legend(
        [Line2D([], [], **_style(number, len(groups))) for number in range(len(groups))],
        ["name"] * len(groups),
        title=_wrapped(_explanation(groups), int(width / character)),
        ncols=side_by_side,
        handlelength=3.5,
        frameon=False,
        **({"loc": "outside lower center"} if printed_width else below),
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # set late, as some versions leave out a name that starts with _
    return figure


def plot_curves(groups: Groups, path: Path, unit: str, width: float | None) -> None:
    """Saves the learning curves as an image, in the format that the path's suffix names."""
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(f"cannot tell an image format from {path}; end it in .png, .pdf or .svg")
    if len(groups) > MOST_METHODS:
        raise InputError(f"a plot holds at most {MOST_METHODS} methods, not {len(groups)}")
    image = io.BytesIO()
    saving: dict[str, Any] = {"dpi": 300} if width else {"dpi": 110, "bbox_inches": "tight"}
    with matplotlib.rc_context(NO_MARKUP | (IN_PRINT if width else {})):  # type: ignore[arg-type]
        _figure(groups, unit, width).savefig(image, format=suffix, **saving)
    write_whole(path, image.getvalue())
