"""Figures of how the effect of congruency, and accuracy, change from fast to slow responses."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ezdiffusion.base.errors import InputError
from ezdiffusion.data.congruency import recognised
from ezdiffusion.estimation.fit import Fit, require_fit
from ezdiffusion.estimation.time_course import LEAST_TRIALS
from ezdiffusion.models.catalogue import name_of
from ezdiffusion.plots import style
from ezdiffusion.plots.fits import cells_of
from ezdiffusion.plots.style import GREY

MOST_PANELS = 12


def delta(fit: Fit, subject: str | None = None) -> Figure:
    """Draw the delta plot: the effect of congruency on each decile of the correct RTs.

    Args:
        fit: The result of `fit`, by any model, for trials that are split by congruency.
        subject: The id of one subject to show. By default, the points are means over subjects.

    Returns:
        A matplotlib figure with colours and up to 12 panels for the other conditions. Points are the
            data, with one standard error over subjects, and lines are the model.

    Raises:
        InputError: If `fit` is any other result, has no such subject, or has no congruency.

    Examples:
        >>> table = ezd.simulate(ezd.Population.typical("dmc"), trials=400, seed=1).table
        >>> ezd.plots.delta(ezd.fit(ezd.read(table), model="dmc")).axes[0].get_ylabel()
        'incongruent − congruent RT (seconds)'
    """
    require_fit(fit)
    figure, axes = _over_rts(fit, fit.delta, "quantile", subject)
    for panel in axes:
        panel.axhline(0, color=GREY, linewidth=0.8)
        panel.set_xlabel("mean of the two RTs (seconds)", fontsize=9)
    axes[0].set_ylabel("incongruent − congruent RT (seconds)", fontsize=9)
    return figure


def conditional_accuracy(fit: Fit, subject: str | None = None) -> Figure:
    """Draw the conditional accuracy functions: the accuracy in each fifth of the RTs.

    Args:
        fit: The result of `fit`, by any model.
        subject: The id of one subject to show. By default, the points are means over subjects.

    Returns:
        A matplotlib figure with colours and up to 12 panels for the conditions. Points are the data,
            with one standard error over subjects, and lines are the model.

    Raises:
        InputError: If `fit` is any other result, has no such subject, or is of a go/no-go task.

    Examples:
        >>> fit = ezd.fit(ezd.read("examples/study", by="condition"))
        >>> ezd.plots.conditional_accuracy(fit).axes[0].get_ylabel()
        'accuracy'
    """
    require_fit(fit)
    figure, axes = _over_rts(fit, fit.conditional_accuracy, "bin", subject)
    for panel in axes:
        panel.set_xlabel("mean RT (seconds)", fontsize=9)
    axes[0].set_ylabel("accuracy", fontsize=9)
    return figure


def _over_rts(
    fit: Fit, table: pl.DataFrame, step: str, subject: str | None
) -> tuple[Figure, list[Axes]]:
    """Draw a table of `estimation.time_course`, whose column `step` runs from fast to slow.

    One condition gets colours, which is the congruency if the table has it. The others get panels.
    """
    chosen = fit.sample.cells["subject"].filter(cells_of(fit.sample, subject))
    table = table.filter(pl.col("subject").is_in(chosen.implode()))
    if table.is_empty():
        raise InputError(
            "too_few_to_draw",
            "This figure needs cells with at least {least} responses.",
            least=LEAST_TRIALS,
        )
    conditions = table.columns[1 : table.get_column_index(step)]
    levels = {name: table[name].unique().to_list() for name in conditions}
    coloured = [x.condition for x in recognised(levels)][:1] or conditions[-1:]
    in_panels = [name for name in conditions if name not in coloured]
    line, names = style.conditions_in(table, coloured)
    place, titles = style.conditions_in(table, in_panels)
    shown = min(len(titles), MOST_PANELS)
    size = (5.2, 3.3) if shown == 1 else (3.1, 2.7)
    columns = style.balanced_columns(shown)
    figure, axes = style.panels(shown, columns=columns, size=size, sharex=True, sharey=True)
    colours = style.colours(len(names))
    for number, panel in enumerate(axes):
        for own, colour in enumerate(colours):
            _draw_means(panel, table.filter((place == number) & (line == own)), step, colour)
        if in_panels:
            panel.set_title(f"{style.plain(', '.join(in_panels))}: {titles[number]}", fontsize=9)
    model = style.plain(name_of(fit.spec.model))
    figure.suptitle(f"● data     ― {model}, by {fit.method}", fontsize=9)
    entries = [(x, {"color": y, "marker": "o"}) for x, y in zip(names, colours, strict=True)]
    style.legend(figure, entries, title=style.plain("".join(coloured)))
    return figure, axes


def _draw_means(panel: Axes, rows: pl.DataFrame, step: str, colour: object) -> None:
    means = rows.group_by(step, maintain_order=True).agg(
        pl.mean("rt_observed", "observed", "rt_predicted", "predicted"),
        error=(pl.std("observed") / pl.len().sqrt()).fill_null(0),
    )
    panel.plot(means["rt_predicted"], means["predicted"], color=colour, linewidth=1.4)
    points = means["rt_observed"], means["observed"], means["error"]
    panel.errorbar(*points, fmt="o", color=colour, markersize=4, elinewidth=0.7)
