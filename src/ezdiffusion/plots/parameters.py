"""Figures of the estimates."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.special import stdtrit

from ezdiffusion.analysis.factors import comparable_at_scale
from ezdiffusion.base.arrays import Array, Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.estimation.fit import Fit, require_fit
from ezdiffusion.plots import style
from ezdiffusion.plots.style import BLUE, GREY, INK

FEW_SUBJECTS = 6
FEW_CONDITIONS = 6
MOST_TICKS = 40


def estimates(fit: Fit) -> Figure:
    """Draw each subject's estimates by condition, with the mean and its 95% interval.

    With six subjects or fewer, each estimate's own interval is drawn in place of the mean.

    Args:
        fit: The result of `fit`.

    Returns:
        A matplotlib figure with a panel for each main parameter that was estimated, and for the
            start if it was.

    Raises:
        InputError: If it is given any other result.

    Examples:
        >>> figure = ezd.plots.estimates(ezd.fit(ezd.read("examples/study", by="condition")))
        >>> [panel.get_ylabel() for panel in figure.axes]
        ['drift (s = 0.1)', 'boundary (s = 0.1)', 'non-decision time (seconds)']
    """
    require_fit(fit)
    names = fit.estimates.tested
    conditions, cells = fit.spec.distinct_cells(fit.sample)
    table = fit.table[cells]
    condition, labels = style.conditions_in(table, conditions)
    subject = fit.sample.group_cells(["subject"])[cells]
    if len(labels) > FEW_CONDITIONS:
        figure, axes = style.panels(len(names), columns=1, size=(8, 2.1), sharex=True)
        letters_in_panel = 80
    else:
        columns = style.balanced_columns(len(names))
        figure, axes = style.panels(len(names), columns=columns, size=(2.7, 2.9))
        letters_in_panel = 24
    x = condition + _jitter(subject)
    for name, panel in zip(names, axes, strict=True):
        y = table[name].to_numpy()
        _draw_subjects(panel, x, y, subject)
        if subject.max() < FEW_SUBJECTS:
            lower = table[f"{name}_lower"].to_numpy()
            upper = table[f"{name}_upper"].to_numpy()
            panel.vlines(x, lower, upper, color=BLUE, linewidth=0.8, alpha=0.6)
        else:
            for i in range(len(labels)):
                _draw_mean(panel, i, y[(condition == i) & np.isfinite(y)])
        _label_conditions(panel, labels, letters_in_panel)
        style.label(panel, y=fit.spec.table[name].axis_label(fit.scale))
    figure.supxlabel(", ".join(map(style.plain, conditions)), fontsize=9)
    return figure


def _jitter(subject: Ints) -> Array:
    """A small sideways shift for each subject, so that their points do not hide each other."""
    if subject.max() == 0:
        return np.zeros(len(subject))
    # Multiples of the golden ratio spread evenly between 0 and 1, however many there are.
    return 0.3 * ((subject * 0.618) % 1 - 0.5)


def _draw_subjects(panel: Axes, x: Array, y: Array, subject: Ints) -> None:
    """Draw a point for each cell, and a line through the points of each subject."""
    subjects = subject.max() + 1
    lines = np.split(np.column_stack([x, y]), np.flatnonzero(np.diff(subject)) + 1)
    panel.add_collection(
        LineCollection(lines, colors=GREY, linewidths=0.6, alpha=style.opacity(2 * subjects))
    )
    panel.plot(
        x,
        y,
        "o",
        color=BLUE,
        markersize=3,
        markeredgewidth=0,
        alpha=style.opacity(subjects),
        rasterized=len(x) > style.MOST_VECTOR_POINTS,
    )


def _draw_mean(panel: Axes, x: int, values: Array) -> None:
    """Draw the mean with its 95% interval, if there are at least two values."""
    if len(values) < 2:
        return
    critical_t = stdtrit(len(values) - 1, 0.975)
    margin = critical_t * values.std(ddof=1) / np.sqrt(len(values))
    panel.errorbar(x, values.mean(), margin, fmt="s", color=INK, markersize=4, capsize=3, zorder=3)


def _label_conditions(panel: Axes, labels: list[str], letters_in_panel: int) -> None:
    """Name the conditions along the x axis, at a slant if they would not fit side by side."""
    step = math.ceil(len(labels) / MOST_TICKS)
    ticks = range(0, len(labels), step)
    if sum(map(len, labels)) > letters_in_panel:
        panel.set_xticks(ticks, labels[::step], rotation=40, ha="right")
    else:
        panel.set_xticks(ticks, labels[::step])
    panel.set_xlim(-0.5, len(labels) - 0.5)


def speed_accuracy(fit: Fit) -> Figure:
    """Draw each cell's accuracy against its mean correct RT.

    Args:
        fit: The result of `fit`.

    Returns:
        A matplotlib figure with a point for each cell and a colour for each condition.

    Raises:
        InputError: If it is given any other result.

    Examples:
        >>> fit = ezd.fit(ezd.read("examples/study", by="condition"))
        >>> ezd.plots.speed_accuracy(fit).axes[0].get_ylabel()
        'accuracy (proportion)'
    """
    require_fit(fit)
    condition, labels = style.conditions(fit.sample)
    markers = style.markers(len(labels))
    figure, (panel,) = style.panels(1, size=(5.5, 3.6))
    rt = fit.table["rt_mean"].to_numpy()
    accuracy = fit.table["accuracy"].to_numpy()
    style.draw_cells(panel, rt, accuracy, condition, markers)
    responses = "" if fit.sample.window.go_no_go else "correct "
    style.label(panel, x=f"mean {responses}RT (seconds)", y="accuracy (proportion)")
    style.legend(figure, zip(labels, markers, strict=True))
    return figure


def agreement(first: Fit, second: Fit) -> Figure:
    """Draw one method's estimates against another's, to show how well they agree.

    This follows Figure 12 of Wagenmakers et al. (2007).

    Args:
        first: The fit for the y axis. Both are shown at its scale.
        second: The fit for the x axis, of the same subjects and conditions.

    Returns:
        A matplotlib figure with a panel for each main parameter that both estimate. The line marks
            equality.

    Raises:
        InputError: If either is not a result of `fit`, or their cells differ.

    Examples:
        >>> trials = ezd.read("examples/study", by="condition")
        >>> panel = ezd.plots.agreement(ezd.fit(trials), ezd.fit(trials, "simple")).axes[0]
        >>> panel.get_ylabel(), panel.get_xlabel()
        ('ez', 'simple')
    """
    require_fit(first)
    require_fit(second)
    if not first.sample.cells.equals(second.sample.cells):
        raise InputError(
            "different_cells", "The two fits must have the same subjects and conditions."
        )
    x = comparable_at_scale(replace(second, scale=first.scale))
    y = comparable_at_scale(first)
    names = [name for name in first.spec.table.with_role("main") if name in x and name in y]
    condition, labels = style.conditions(first.sample)
    markers = style.markers(len(labels))
    figure, axes = style.panels(len(names), size=(2.7, 2.7))
    for name, panel in zip(names, axes, strict=True):
        style.draw_cells(panel, x[name], y[name], condition, markers)
        # matplotlib widens the axes to include the point given to `axline`, so that point is chosen
        # to lie among the data.
        known = x[name][np.isfinite(x[name])]
        middle = float(np.median(known)) if len(known) else 0.0
        panel.axline((middle, middle), slope=1, color=GREY, linewidth=0.8, zorder=0)
        title = first.spec.table[name].axis_label(first.scale)
        style.label(panel, x=second.method, y=first.method, title=title)
    style.legend(figure, zip(labels, markers, strict=True))
    return figure
