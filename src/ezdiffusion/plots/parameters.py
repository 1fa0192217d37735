"""Figures of the estimates."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.special import stdtrit

from ezdiffusion.analysis.factors import comparable_at_scale
from ezdiffusion.base.arrays import Array
from ezdiffusion.base.errors import InputError
from ezdiffusion.estimation.fit import Fit, require_fit
from ezdiffusion.plots import style
from ezdiffusion.plots.style import BLUE, GREY, INK


def estimates(fit: Fit) -> Figure:
    """Each subject's estimates by condition, with the mean and its 95% interval.

    Up to six subjects are shown with their own intervals instead.
    """
    require_fit(fit)
    names = fit.estimates.tested
    (level, labels), subject = style.conditions(fit.sample), fit.sample.group_cells(["subject"])
    many, subjects = len(labels) > 6, subject.max() + 1
    figure, axes = style.panels(
        len(names),
        1 if many else 2 + (len(names) != 4),
        (8, 2.1) if many else (2.7, 2.9),
        sharex=many,
    )
    x = level + 0.3 * ((subject * 0.618) % 1 - 0.5) * (subjects > 1)
    for name, panel in zip(names, axes, strict=True):
        y, lower, upper = (fit.table[name + end].to_numpy() for end in ("", "_lower", "_upper"))
        lines = np.split(np.column_stack([x, y]), np.flatnonzero(np.diff(subject)) + 1)
        panel.add_collection(
            LineCollection(lines, colors=GREY, linewidths=0.6, alpha=style.faintness(2 * subjects))
        )
        panel.plot(
            x,
            y,
            "o",
            color=BLUE,
            markersize=3,
            markeredgewidth=0,
            alpha=style.faintness(subjects),
            rasterized=len(x) > 3000,
        )
        if subjects <= 6:
            panel.vlines(x, lower, upper, color=BLUE, linewidth=0.8, alpha=0.6)
        else:
            for i in range(len(labels)):
                if len(known := y[(level == i) & np.isfinite(y)]) > 1:
                    reach = stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / np.sqrt(len(known))
                    panel.errorbar(
                        i,
                        known.mean(),
                        reach,
                        fmt="s",
                        color=INK,
                        markersize=4,
                        capsize=3,
                        zorder=3,
                    )
        slanted = sum(map(len, labels)) > (80 if many else 24)
        step = -(-len(labels) // 40)
        panel.set_xticks(
            range(0, len(labels), step),
            labels[::step],
            rotation=40 * slanted,
            ha="right" if slanted else "center",
        )
        panel.set_xlim(-0.5, len(labels) - 0.5)
        style.label(panel, y=fit.spec.table[name].axis_label(fit.scale))
    figure.supxlabel(", ".join(map(style.plain, fit.sample.conditions)), fontsize=9)
    return figure


def speed_accuracy(fit: Fit) -> Figure:
    """Each cell's accuracy against its mean RT."""
    require_fit(fit)
    figure, (panel,) = style.panels(1, size=(5.5, 3.6))
    _scatter(
        figure, [(panel, fit.table["rt_mean"].to_numpy(), fit.table["accuracy"].to_numpy())], fit
    )
    style.label(panel, "mean correct RT (seconds)", "accuracy (proportion)")
    return figure


def agreement(first: Fit, second: Fit) -> Figure:
    """One method's estimates against another's, as in Figure 12 of the 2007 paper."""
    require_fit(first)
    if not first.sample.cells.equals(second.sample.cells):
        raise InputError("The two fits must have the same subjects and conditions.")
    x = comparable_at_scale(first)
    y = comparable_at_scale(replace(second, scale=first.scale))
    names = [name for name in first.spec.table.with_role("main") if name in x and name in y]
    figure, axes = style.panels(len(names), size=(2.7, 2.7))
    points = [(panel, y[name], x[name]) for name, panel in zip(names, axes, strict=True)]
    _scatter(figure, points, first)
    for name, (panel, along, _) in zip(names, points, strict=True):
        panel.axline(
            (np.median(np.nan_to_num(along)),) * 2, slope=1, color=GREY, linewidth=0.8, zorder=0
        )
        style.label(
            panel, second.method, first.method, first.spec.table[name].axis_label(first.scale)
        )
    return figure


def _scatter(figure: Figure, points: list[tuple[Axes, Array, Array]], fit: Fit) -> None:
    level, labels = style.conditions(fit.sample)
    looks: list[dict[str, Any]] = [
        {
            "color": colour,
            "marker": "os^Dv"[i % 5],
            "linestyle": "",
            "markersize": 4,
            "markeredgewidth": 0,
        }
        for i, colour in enumerate(style.colours(len(labels)))
    ]
    for panel, x, y in points:
        for i, look in enumerate(looks):
            panel.plot(
                x[level == i],
                y[level == i],
                alpha=style.faintness(len(x) // 12),
                rasterized=len(x) > 3000,
                **look,
            )
    style.legend(figure, zip(labels, looks, strict=True))
