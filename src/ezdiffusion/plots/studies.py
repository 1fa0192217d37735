"""Figures of simulation studies."""

from itertools import product

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.plots import style
from ezdiffusion.plots.style import GREY, INK
from ezdiffusion.studies.power import Power
from ezdiffusion.studies.recovery import Recovery
from ezdiffusion.studies.rejections import OBSERVED


def recovery(result: Recovery) -> Figure:
    """Box plots of the estimates around the truth. The 2007 replication gives its Figures 6 to 11."""
    require_working_polars()
    boxes, methods = result.boxes, result.boxes["method"].unique(maintain_order=True).to_list()
    if "figure" not in boxes.columns:
        parts = [("", rows) for rows in boxes.partition_by("estimated")]
    else:
        parts = [
            (f"Figure {6 + i}: v = {v:g}, a = {a:g}", rows)
            for i, name in enumerate(EZ_PARAMETERS)
            for (v, a), rows in boxes.filter(figure="6-8", estimated=name)
            .sort("drift", maintain_order=True)
            .group_by("drift", "boundary", maintain_order=True)
        ]
        later = boxes.filter(pl.col("figure") != "6-8").group_by(
            "figure", "drift", "estimated", maintain_order=True
        )
        parts += [(f"Figure {number}: v = {v:g}", rows) for (number, v, _), rows in later]
        # Two of the paper's 3 × 3 figures side by side.
        parts = [
            parts[18 * block + 9 * side + 3 * row + column]
            for block, row, side, column in product(range(3), range(3), range(2), range(3))
        ]
    figure, axes = style.panels(
        len(parts), *((6, (2.4, 1.7)) if len(parts) > 9 else (3, (2.7, 2.5)))
    )
    for (title, rows), panel in zip(parts, axes, strict=True):
        _boxes(panel, rows, methods)
        name = result.model.table[rows["estimated"][0]].axis_label(rows["scale"][0])
        style.label(panel, "trials", name.replace(" (", "\n(") if len(parts) > 9 else name, title)
    style.legend(
        figure,
        [(x, {"color": y}) for x, y in zip(methods, style.colours(len(methods)), strict=True)],
    )
    return figure


def _boxes(panel: Axes, rows: pl.DataFrame, methods: list[str]) -> None:
    trials, width = rows["trials"].unique().sort().to_list(), 0.7 / len(methods)
    for row in rows.drop_nulls("median").iter_rows(named=True):
        i = methods.index(row["method"])
        x, colour = (
            trials.index(row["trials"]) + (i + 0.5) * width - 0.35,
            style.colours(len(methods))[i],
        )
        panel.vlines(x, row["whisker_low"], row["whisker_high"], color=colour, linewidth=0.8)
        panel.bar(
            x,
            row["q75"] - row["q25"],
            0.7 * width,
            row["q25"],
            color="white",
            edgecolor=colour,
            zorder=2,
        )
        panel.plot(x, row["median"], "o", color=colour, markersize=3, zorder=3)
    panel.axhline(rows["truth"][0], color=INK, linewidth=0.7)
    panel.use_sticky_edges = False
    panel.set_xticks(range(len(trials)), list(map(str, trials)))


def power(result: Power) -> Figure:
    """Power against participants. The 2017 replication gives its Figures 2 to 5, for each method."""
    require_working_polars()
    table = result.table.filter(pl.col("method") != OBSERVED)
    focal = table.filter(pl.col("tested") == pl.col("effect_on"))
    if "set" in table.columns:
        return _as_in_2017(focal)
    parts, methods = (
        table.partition_by("effect", "trials"),
        table["method"].unique(maintain_order=True).to_list(),
    )
    figure, axes = style.panels(len(parts), size=(3, 2.9), sharey=True)
    colours = style.colours(len(methods))
    for rows, panel in zip(parts, axes, strict=True):
        for (method, tested), line in rows.sort("participants").group_by(
            "method", "tested", maintain_order=True
        ):
            x, colour = line["participants"], colours[methods.index(method)]
            if tested == line["effect_on"][0]:
                panel.plot(x, line["rejection_rate"], "o-", color=colour, markersize=3)
                panel.fill_between(
                    x,
                    line["rejection_rate_lower"],
                    line["rejection_rate_upper"],
                    color=colour,
                    alpha=0.15,
                    linewidth=0,
                )
            else:
                panel.plot(x, line["rejection_rate"], ":", color=colour, linewidth=0.9)
        panel.axhline(0.8, color=GREY, linewidth=0.6)
        panel.set_ylim(0, 1.02)
        parameter = result.model.table[rows["effect_on"][0]]
        effect = f"{parameter.axis_label(rows['scale'][0])} {rows['effect'][0]:+.3g}"
        style.label(panel, "participants", "power", f"{effect}\n{rows['trials'][0]} trials")
    entries = [(x, {"color": y}) for x, y in zip(methods, colours, strict=True)]
    style.legend(figure, [*entries, ("false alarms", {"color": GREY, "linestyle": ":"})])
    return figure


def _as_in_2017(focal: pl.DataFrame) -> Figure:
    sizes = focal["participants"].unique().sort().to_list()
    parts, colours = focal.partition_by("set", "trials", "method"), style.colours(len(sizes))
    parts.sort(key=lambda rows: (rows["set"][0], rows["trials"][0]))
    figure, axes = style.panels(
        len(parts), max(focal["method"].n_unique(), 3), (2.2, 1.7), sharex=True, sharey=True
    )
    for rows, panel in zip(parts, axes, strict=True):
        for size, colour in zip(sizes, colours, strict=True):
            line = rows.filter(participants=size)
            panel.plot(
                line["effect_size"],
                line["rejection_rate"],
                "o-",
                color=colour,
                markersize=2.5,
                linewidth=1,
            )
        panel.set(ylim=(0, 1.03), xticks=line["effect_size"])
        row = rows.row(0, named=True)
        style.label(
            panel,
            title=(
                f"set {row['set']}: {Diffusion.table[row['effect_on']].label}\n{row['method']}, "
                f"{row['trials']} trials"
            ),
        )
    figure.supylabel("power", fontsize=9)
    axes[-1 - max(focal["method"].n_unique(), 3) // 2].set_xlabel("effect size (SD)", fontsize=9)
    style.legend(
        figure,
        [(str(x), {"color": y}) for x, y in zip(sizes, colours, strict=True)],
        "participants a group",
    )
    return figure
