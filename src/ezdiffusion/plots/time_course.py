"""Figures of how the effect of congruency, and accuracy, change from fast to slow responses."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import group_numbers
from ezdiffusion.estimation.fit import Fit, require_fit
from ezdiffusion.estimation.time_course import LEAST_TRIALS
from ezdiffusion.models.catalogue import name_of
from ezdiffusion.plots import style
from ezdiffusion.plots.fits import cells_of
from ezdiffusion.plots.style import GREY


def delta(fit: Fit, subject: str | None = None) -> Figure:
    """Draw the delta plot: the effect of congruency on each decile of the correct RTs.

    Args:
        fit: The result of `fit`, by any model, for trials that are split by congruency.
        subject: The id of one subject to show. By default, the points are means over subjects.

    Returns:
        A matplotlib figure with a colour for each other condition. Points are the data, with one
            standard error over subjects, and lines are the model.

    Raises:
        InputError: If `fit` is any other result, has no such subject, or has no congruency.

    Examples:
        >>> table = ezd.simulate(ezd.Population.typical("dmc"), trials=400, seed=1).table
        >>> ezd.plots.delta(ezd.fit(ezd.read(table), model="dmc")).axes[0].get_ylabel()
        'incongruent − congruent RT (seconds)'
    """
    require_fit(fit)
    figure, panel = _over_rts(fit, fit.delta, "quantile", subject)
    panel.axhline(0, color=GREY, linewidth=0.8)
    style.label(
        panel,
        x="mean of the two RTs (seconds)",
        y="incongruent − congruent RT (seconds)",
        title=panel.get_title(),
    )
    return figure


def conditional_accuracy(fit: Fit, subject: str | None = None) -> Figure:
    """Draw the conditional accuracy functions: the accuracy in each fifth of the RTs.

    Args:
        fit: The result of `fit`, by any model.
        subject: The id of one subject to show. By default, the points are means over subjects.

    Returns:
        A matplotlib figure with a colour for each condition. Points are the data, with one standard
            error over subjects, and lines are the model.

    Raises:
        InputError: If `fit` is any other result, has no such subject, or is of a go/no-go task.

    Examples:
        >>> fit = ezd.fit(ezd.read("examples/study", by="condition"))
        >>> ezd.plots.conditional_accuracy(fit).axes[0].get_ylabel()
        'accuracy'
    """
    require_fit(fit)
    figure, panel = _over_rts(fit, fit.conditional_accuracy, "bin", subject)
    style.label(panel, x="mean RT (seconds)", y="accuracy", title=panel.get_title())
    return figure


def _over_rts(fit: Fit, table: pl.DataFrame, step: str, subject: str | None) -> tuple[Figure, Axes]:
    """Draw a table of `estimation.time_course`, whose column `step` runs from fast to slow."""
    chosen = fit.sample.cells["subject"].filter(cells_of(fit.sample, subject))
    table = table.filter(pl.col("subject").is_in(chosen.implode()))
    if table.is_empty():
        raise InputError(
            "too_few_to_draw",
            "This figure needs cells with at least {least} responses.",
            least=LEAST_TRIALS,
        )
    conditions = table.columns[1 : table.get_column_index(step)]
    condition = group_numbers(table, conditions)
    figure, (panel,) = style.panels(1, size=(5.2, 3.3))
    entries = []
    for number, colour in enumerate(style.colours(int(np.max(condition)) + 1)):
        rows = table.filter(condition == number)
        means = rows.group_by(step, maintain_order=True).agg(
            pl.mean("rt_observed", "observed", "rt_predicted", "predicted"),
            (pl.std("observed") / pl.len().sqrt()).fill_null(0).alias(" error"),
        )
        panel.plot(means["rt_predicted"], means["predicted"], color=colour, linewidth=1.4)
        panel.errorbar(
            means["rt_observed"],
            means["observed"],
            means[" error"],
            fmt="o",
            color=colour,
            markersize=4,
            elinewidth=0.7,
        )
        levels = [rows[name][0] for name in conditions]
        entries.append((style.plain(", ".join(levels)), {"color": colour, "marker": "o"}))
    panel.set_title(f"● data     ― {style.plain(name_of(fit.spec.model))}, by {fit.method}")
    style.legend(figure, entries)
    return figure, panel
