"""Figures of simulation studies."""

from typing import Any, NamedTuple

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ezdiffusion.base.messages import Command
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from ezdiffusion.plots import style
from ezdiffusion.plots.arguments import require_result
from ezdiffusion.plots.style import GREY, INK
from ezdiffusion.studies.power import Power
from ezdiffusion.studies.recovery import Recovery
from ezdiffusion.studies.rejections import OBSERVED

MOST_LARGE_PANELS = 9
# The width that the boxes of all methods share, as a fraction of the distance between two x ticks.
WIDTH_OF_ALL_METHODS = 0.7
USUAL_POWER = 0.8


class _BoxPanel(NamedTuple):
    """What one panel shows: its title, and its rows of `Recovery.boxes`."""

    title: str
    rows: pl.DataFrame


def recovery(result: Recovery) -> Figure:
    """Draw box plots of the estimates around the truth, for each number of trials and method.

    A box spans the quartiles, a dot is the median, and the whiskers are Tukey's. The line is the
    mean of the true values.

    Args:
        result: The result of `recover`, or of `replicate_recovery`.

    Returns:
        A matplotlib figure with a panel for each parameter. The replication gives Figures 6 to 11
            of the 2007 paper.

    Raises:
        InputError: If it is given any other result.

    Examples:
        >>> figure = ezd.plots.recovery(ezd.recover(trials=[50, 250], replications=20))
        >>> [panel.get_ylabel() for panel in figure.axes]
        ['drift (s = 0.1)', 'boundary (s = 0.1)', 'non-decision time (seconds)']
    """
    require_result(result, Recovery, Command("recover"))
    colours = style.colour_of_each(result.boxes["method"].unique(maintain_order=True).to_list())
    if "figure" in result.boxes.columns:  # only `replicate_recovery` adds this column
        contents = _in_pairs(_figures_of_2007(result.boxes))
    else:
        contents = [_BoxPanel("", rows) for rows in result.boxes.partition_by("estimated")]
    panels_are_small = len(contents) > MOST_LARGE_PANELS
    if panels_are_small:
        figure, axes = style.panels(len(contents), columns=6, size=(2.4, 1.7))
    else:
        figure, axes = style.panels(len(contents))
    for (title, rows), panel in zip(contents, axes, strict=True):
        _draw_boxes(panel, rows, colours)
        parameter = result.model.table[rows["estimated"][0]]
        label = parameter.axis_label(rows["scale"][0], two_lines=panels_are_small)
        style.label(panel, x="trials", y=label, title=title)
    style.legend(figure, [(method, {"color": colour}) for method, colour in colours.items()])
    return figure


def _figures_of_2007(boxes: pl.DataFrame) -> list[list[_BoxPanel]]:
    """The nine panels of each of the paper's Figures 6 to 11, with a row for each drift."""
    figures = []
    # Each of the first three figures is of one parameter, with a column for each boundary.
    for number, name in enumerate(EZ_PARAMETERS, start=6):
        rows = boxes.filter(figure="6-8", estimated=name).sort("drift", maintain_order=True)
        groups = rows.group_by("drift", "boundary", maintain_order=True)
        figures.append(
            [
                _BoxPanel(f"Figure {number}: v = {drift:g}, a = {boundary:g}", group)
                for (drift, boundary), group in groups
            ]
        )
    # Each of the others has a column for each parameter.
    for number in (9, 10, 11):
        rows = boxes.filter(figure=str(number))
        groups = rows.group_by("drift", "estimated", maintain_order=True)
        figures.append(
            [_BoxPanel(f"Figure {number}: v = {drift:g}", group) for (drift, _), group in groups]
        )
    return figures


def _in_pairs(figures: list[list[_BoxPanel]]) -> list[_BoxPanel]:
    """Order the panels of 3 × 3 figures so that a grid of six columns shows two side by side."""
    panels = []
    for left, right in zip(figures[::2], figures[1::2], strict=True):
        for first in range(0, len(left), 3):
            row = slice(first, first + 3)
            panels += left[row] + right[row]
    return panels


def _draw_boxes(panel: Axes, rows: pl.DataFrame, colours: dict[str, Any]) -> None:
    """Draw the methods' boxes next to each other, at each number of trials."""
    trials = rows["trials"].unique().sort().to_list()
    width = WIDTH_OF_ALL_METHODS / len(colours)
    for i, (method, colour) in enumerate(colours.items()):
        boxes = rows.filter(method=method).drop_nulls("median")
        if boxes.is_empty():
            continue
        shift = (i + 0.5) * width - WIDTH_OF_ALL_METHODS / 2
        positions = [trials.index(n) + shift for n in boxes["trials"]]
        statistics = boxes.select(
            whislo="whisker_low", q1="q25", med="median", q3="q75", whishi="whisker_high"
        )
        panel.bxp(
            statistics.to_dicts(),
            positions,
            widths=0.7 * width,
            patch_artist=True,
            showcaps=False,
            showfliers=False,
            manage_ticks=False,
            boxprops={"facecolor": "white", "edgecolor": colour},
            whiskerprops={"color": colour, "linewidth": 0.8, "solid_capstyle": "butt"},
            medianprops={"linewidth": 0},  # the median is a dot, as in the 2007 paper
        )
        panel.plot(positions, boxes["median"], "o", color=colour, markersize=3, zorder=3)
    panel.axhline(rows["truth"][0], color=INK, linewidth=0.7, zorder=2.5)
    panel.set_xticks(range(len(trials)), [str(n) for n in trials])


def power(result: Power) -> Figure:
    """Draw each method's power against the number of participants.

    A band is the 95% Monte Carlo interval. Dotted lines are the false alarms on other parameters.

    Args:
        result: The result of `power`, or of `replicate_power`.

    Returns:
        A matplotlib figure with a panel for each effect and number of trials. The replication
            gives Figures 2 to 5 of the 2017 paper, for each method.

    Raises:
        InputError: If it is given any other result.

    Examples:
        >>> result = ezd.power(participants=[10, 20], replications=5)
        >>> ezd.plots.power(result).axes[0].get_xlabel()
        'participants'
    """
    require_result(result, Power, Command("power"))
    table = result.table.filter(pl.col("method") != OBSERVED)
    if "set" in table.columns:  # only `replicate_power` adds this column
        return _figures_of_2017(result, table.filter(pl.col("tested") == pl.col("effect_on")))
    designs = table.partition_by("effect", "trials")
    colours = style.colour_of_each(table["method"].unique(maintain_order=True).to_list())
    figure, axes = style.panels(len(designs), size=(3, 2.9), sharey=True)
    for rows, panel in zip(designs, axes, strict=True):
        _draw_rejection_rates(panel, rows, colours)
        design = rows.row(0, named=True)
        parameter = result.model.table[design["effect_on"]].axis_label(design["scale"])
        title = f"{parameter} {design['effect']:+.3g}\n{design['trials']} trials"
        style.label(panel, x="participants", y="power", title=title)
    entries = [(method, {"color": colour}) for method, colour in colours.items()]
    style.legend(figure, [*entries, ("false alarms", {"color": GREY, "linestyle": ":"})])
    return figure


def _draw_rejection_rates(panel: Axes, rows: pl.DataFrame, colours: dict[str, Any]) -> None:
    lines = rows.sort("participants").group_by("method", "tested", maintain_order=True)
    for (method, tested), line in lines:
        participants = line["participants"]
        colour = colours[method]
        if tested == line["effect_on"][0]:
            panel.plot(participants, line["rejection_rate"], "o-", color=colour, markersize=3)
            panel.fill_between(
                participants,
                line["rejection_rate_lower"],
                line["rejection_rate_upper"],
                color=colour,
                alpha=0.15,
                linewidth=0,
            )
        else:
            panel.plot(participants, line["rejection_rate"], ":", color=colour, linewidth=0.9)
    panel.axhline(USUAL_POWER, color=GREY, linewidth=0.6)
    panel.set_ylim(0, 1.02)


def _figures_of_2017(result: Power, rates: pl.DataFrame) -> Figure:
    """Draw Figures 2 to 5 of the 2017 paper, which show power against effect size.

    There is a panel for each of the paper's sets of simulations, number of trials and method.
    """
    colours = style.colour_of_each(rates["participants"].unique().sort().to_list())
    designs = rates.sort("set", "trials", maintain_order=True).partition_by(
        "set", "trials", "method"
    )
    columns = max(rates["method"].n_unique(), 3)
    figure, axes = style.panels(
        len(designs), columns=columns, size=(2.2, 1.7), sharex=True, sharey=True
    )
    for rows, panel in zip(designs, axes, strict=True):
        for participants, colour in colours.items():
            line = rows.filter(participants=participants)
            panel.plot(
                line["effect_size"],
                line["rejection_rate"],
                "o-",
                color=colour,
                markersize=2.5,
                linewidth=1,
            )
        panel.set(ylim=(0, 1.03), xticks=rows["effect_size"].unique().sort())
        design = rows.row(0, named=True)
        parameter = result.model.table[design["effect_on"]].label
        title = f"set {design['set']}: {parameter}\n{design['method']}, {design['trials']} trials"
        style.label(panel, title=title)
    figure.supylabel("power", fontsize=9)
    bottom_row = axes[-columns:]
    bottom_row[(columns - 1) // 2].set_xlabel("effect size (SD)", fontsize=9)
    entries = [(str(participants), {"color": colour}) for participants, colour in colours.items()]
    style.legend(figure, entries, title="participants a group")
    return figure
