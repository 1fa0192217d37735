"""The layout, labels and colours that all figures share.

The colours are those of Okabe and Ito, which colour-blind readers can tell apart.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ezdiffusion.base.arrays import Array, Ints
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.views import show
from ezdiffusion.data.sample import Sample, group_numbers
from ezdiffusion.plots.saving import as_image

BLUE = "#0072B2"
RED = "#D55E00"
GREY = "#999999"
INK = "#222222"
COLOURS = (BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", INK)
MARKERS = ("o", "s", "^", "D", "v")
LONGEST_LABEL = 28
MOST_IN_LEGEND = 12
# With more points than this, the points are drawn as pixels, which keeps svg and pdf files small.
MOST_VECTOR_POINTS = 3000

LineStyle = dict[str, Any]  # keywords of matplotlib's `plot`


class _NotebookFigure(Figure):
    """A figure that a notebook can show without pyplot."""

    def _repr_png_(self) -> bytes:
        return as_image(self, "png")


def panels(
    count: int, *, columns: int = 3, size: tuple[float, float] = (2.7, 2.5), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of panels. `size` is the width and height of each, in inches."""
    require_working_polars()
    columns = max(min(columns, count), 1)
    rows = max(math.ceil(count / columns), 1)
    width, height = size
    figure = _NotebookFigure(
        figsize=(max(width * columns, 4.5), height * rows + 0.4), layout="constrained"
    )
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for i, panel in enumerate(axes):
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[:].set_color(GREY)
        panel.tick_params(labelsize=8, color=GREY)
        panel.locator_params(nbins=5)
        panel.set_visible(i < count)
    return figure, axes[:count]


def balanced_columns(count: int) -> int:
    """The number of columns for `count` panels: three, except that four panels form a square."""
    return 2 if count == 4 else 3


def plain(label: object) -> str:
    """A label from the data, shortened to one line that matplotlib does not read as mathematics."""
    text = show(label)
    if len(text) > LONGEST_LABEL:
        text = text[: LONGEST_LABEL - 1] + "…"
    return text.replace("$", r"\$")


def label(axes: Axes, *, x: str = "", y: str = "", title: str = "") -> None:
    axes.set_xlabel(x, fontsize=9)
    axes.set_ylabel(y, fontsize=9)
    axes.set_title(title, fontsize=9)


def colours(count: int) -> Sequence[Any]:
    if count <= len(COLOURS):
        return COLOURS[:count]
    return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.9, count)))


def colour_of_each(names: list[Any]) -> dict[Any, Any]:
    return dict(zip(names, colours(len(names)), strict=True))


def legend(figure: Figure, entries: Iterable[tuple[str, LineStyle]], title: str = "") -> None:
    """Add a legend below the figure, unless there are fewer than two entries.

    Each entry is a label and the style of its line. If there are more than `MOST_IN_LEGEND`, only
    evenly spaced ones are shown.
    """
    shown = list(entries)
    if len(shown) < 2:
        return
    step = math.ceil(len(shown) / MOST_IN_LEGEND)
    shown = shown[::step]
    names = [name for name, _ in shown]
    # About 12 letters fit in an inch, and the line beside each label is as wide as 7 letters.
    entries_in_a_row = int(figure.get_figwidth() * 12 / (max(map(len, names)) + 7))
    figure.legend(
        [Line2D([], [], **line_style) for _, line_style in shown],
        names,
        loc="outside lower center",
        ncols=min(len(shown), max(entries_in_a_row, 1)),
        frameon=False,
        fontsize=8,
        title=title,
        title_fontsize=8,
    )


def conditions(sample: Sample) -> tuple[Ints, list[str]]:
    """A number for each cell's combination of conditions, and a label for each such number."""
    return conditions_in(sample.cells, sample.conditions)


def conditions_in(table: pl.DataFrame, names: list[str]) -> tuple[Ints, list[str]]:
    """The same for the rows of any table that has the column `subject`."""
    require_working_polars()
    condition = group_numbers(table, names)
    _, first_rows = np.unique(condition, return_index=True)
    labels = [
        plain(", ".join(levels) or "all trials")
        for _subject, *levels in table[first_rows].select("subject", *names).rows()
    ]
    return condition, labels


def opacity(marks: int) -> float:
    """The opacity (alpha) of each mark, which is lower when more marks overlap."""
    return float(np.clip(2.2 / np.sqrt(max(marks, 1)), 0.06, 0.7))


def markers(conditions: int) -> list[LineStyle]:
    """A colour and a shape for each condition."""
    return [
        {
            "color": colour,
            "marker": MARKERS[i % len(MARKERS)],
            "linestyle": "",
            "markersize": 4,
            "markeredgewidth": 0,
        }
        for i, colour in enumerate(colours(conditions))
    ]


def draw_cells(panel: Axes, x: Array, y: Array, condition: Ints, styles: list[LineStyle]) -> None:
    """Draw a point for each cell, with the marker of its condition."""
    # The points spread over the panel, so only about a twelfth of them are taken to overlap.
    overlapping = len(x) // 12
    for i, marker in enumerate(styles):
        panel.plot(
            x[condition == i],
            y[condition == i],
            alpha=opacity(overlapping),
            rasterized=len(x) > MOST_VECTOR_POINTS,
            **marker,
        )
