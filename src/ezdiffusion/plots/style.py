"""One quiet style, in the colours of Okabe and Ito, which colour-blind readers can tell apart."""

import io
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ezdiffusion.base.arrays import Ints
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.output import FIGURES, check_target, write_file
from ezdiffusion.base.views import show
from ezdiffusion.data.sample import Sample

BLUE, RED, GREY, INK = "#0072B2", "#D55E00", "#999999", "#222222"
COLOURS = (BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", INK)
LONGEST_LABEL = 28


class _Shown(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows it, with no need of pyplot."""
        return as_image(self, "png")


def panels(
    count: int, columns: int = 3, size: tuple[float, float] = (2.7, 2.5), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    require_working_polars()
    columns = max(min(columns, count), 1)
    rows = -(-max(count, 1) // columns)
    figure = _Shown(
        figsize=(max(size[0] * columns, 4.5), size[1] * rows + 0.4), layout="constrained"
    )
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for i, each in enumerate(axes):
        each.spines[["top", "right"]].set_visible(False)
        each.spines[:].set_color(GREY)
        each.tick_params(labelsize=8, color=GREY)
        each.locator_params(nbins=5)
        each.set_visible(i < count)
    return figure, axes[:count]


def plain(label: object) -> str:
    """A label from the data, on one line and never mathematics."""
    text = show(label)
    return (text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…").replace(
        "$", r"\$"
    )


def label(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    axes.set_xlabel(x, fontsize=9)
    axes.set_ylabel(y, fontsize=9)
    axes.set_title(title, fontsize=9)


def colours(count: int) -> Sequence[Any]:
    return (
        COLOURS[:count]
        if count <= len(COLOURS)
        else list(matplotlib.colormaps["viridis"](np.linspace(0, 0.9, count)))
    )


def legend(figure: Figure, entries: Iterable[tuple[str, dict[str, Any]]], title: str = "") -> None:
    """Each entry is a label and the style of its line. Of many, only some are named."""
    shown = list(entries)
    if len(shown) > 1:
        shown = shown[:: -(-len(shown) // 12)]
        handles, names = (
            [Line2D([], [], **style) for _, style in shown],
            [name for name, _ in shown],
        )
        columns = min(
            len(shown), max(int(figure.get_figwidth() * 12 / (max(map(len, names)) + 7)), 1)
        )
        figure.legend(
            handles,
            names,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize=8,
            title=title,
            title_fontsize=8,
        )


def conditions(sample: Sample) -> tuple[Ints, list[str]]:
    """Each cell's combination of conditions, and the combinations' labels."""
    require_working_polars()
    level = sample.group_cells(sample.conditions)
    rows = sample.cells[np.unique(level, return_index=True)[1]].rows()
    return level, [plain(", ".join(row[1:]) or "all trials") for row in rows]


def faintness(count: int) -> float:
    """An opacity at which so many overlaid marks still read."""
    return float(np.clip(2.2 / np.sqrt(max(count, 1)), 0.06, 0.7))


def as_image(figure: Figure, kind: str) -> bytes:
    image = io.BytesIO()
    stamp: Any = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}.get(kind)
    with (
        warnings.catch_warnings(),
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ez"}),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format=kind, dpi=170, metadata=stamp)
    return image.getvalue()


def save(figure: Figure, path: str | Path, *, force: bool = False) -> None:
    """Write a figure as png, svg or pdf, by the extension of `path`."""
    check_target(path := Path(path), FIGURES, force=force)
    write_file(path, as_image(figure, path.suffix[1:].lower()))
