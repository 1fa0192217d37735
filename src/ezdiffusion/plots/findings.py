"""Figures of checks, model rankings and posteriors."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ezdiffusion.analysis.selection import Selection
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.estimation.ez.checks import BIAS, SKEW, SPEED, Checks
from ezdiffusion.plots import style
from ezdiffusion.plots.style import BLUE, GREY, INK, RED

if TYPE_CHECKING:
    from ezdiffusion.estimation.bayes.result import BayesFit

EFFECTS = {
    SKEW: "skew of correct RTs",
    SPEED: "error − correct RT (seconds)",
    BIAS: "crossover (log RT)",
}


def checks(result: Checks) -> Figure:
    """What each of the three checks measured, a point to a cell, in order of size."""
    figure, axes = style.panels(len(EFFECTS))
    looks: dict[str, dict[str, Any]] = {
        "does not fail": {"color": BLUE, "marker": "o", "linestyle": "", "markersize": 3},
        "fails after correction": {"color": RED, "marker": "x", "linestyle": "", "markersize": 5},
    }
    for (name, words), panel in zip(EFFECTS.items(), axes, strict=True):
        rows = result.table.filter(pl.col("statistic").is_not_null(), check=name).sort("effect")
        failed, effect = (rows["result_bonferroni"] == "fail").to_numpy(), rows["effect"].to_numpy()
        for chosen, look in zip((~failed, failed), looks.values(), strict=True):
            panel.plot(
                np.flatnonzero(chosen) + 1, effect[chosen], rasterized=len(rows) > 3000, **look
            )
        if rows.is_empty():
            panel.text(
                0.5, 0.6, "could not be tested", ha="center", transform=panel.transAxes, fontsize=9
            )
            panel.set(xticks=[], yticks=[], ylim=(-1, 1))
        panel.axhline(0, color=GREY, linewidth=0.8)
        style.label(panel, "cells, in order", words, name)
    style.legend(figure, looks.items())
    return figure


def ranking(selection: Selection) -> Figure:
    """How much worse each model predicts held-out trials than the one that predicts best."""
    require_working_polars()
    factors = selection.overall.partition_by("factor")
    figure, axes = style.panels(len(factors), 1, (6, 2.4))
    for rows, panel in zip(factors, axes, strict=True):
        excess = rows["cv_error"].to_numpy() - rows["cv_error"].to_numpy().min()
        bars = panel.barh(range(len(rows)), excess, color=GREY, height=0.6)
        panel.bar_label(
            bars,
            [f"{x:.0f}" + " (chosen)" * (i == 0) for i, x in enumerate(excess)],
            padding=3,
            fontsize=8,
        )
        panel.set_yticks(range(len(rows)), rows["model"].str.replace_all("+", " + ", literal=True))
        panel.invert_yaxis()
        panel.margins(x=0.12)
        style.label(
            panel,
            "excess prediction error (deviance)",
            title=f"what varies with {style.plain(rows['factor'][0])}",
        )
    return figure


def posteriors(result: "BayesFit") -> Figure:
    """Each population coefficient's posterior; an effect's with its prior."""
    figure, axes = style.panels(min(result.table.height, 36), size=(2.7, 1.9))
    for k, ((parameter, term), panel) in enumerate(
        zip(result.table[:, :2].rows(), axes, strict=False)
    ):
        draws, sd = result.effects[..., k].ravel(), result.prior_sds[k]
        panel.hist(draws, 40, density=True, color=BLUE, alpha=0.6, histtype="stepfilled")
        if np.isfinite(sd):
            x = np.linspace(min(draws.min(), -sd / 2), max(draws.max(), sd / 2), 200)
            panel.plot(
                x,
                np.exp(-((x / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi)),
                "--",
                color=INK,
                linewidth=1,
            )
            panel.axvline(0, color=GREY, linewidth=0.8)
        panel.set_yticks([])
        style.label(
            panel,
            result.model.table[parameter].axis_label(result.scale),
            "density",
            style.plain(term),
        )
    style.legend(
        figure,
        [
            ("posterior", {"color": BLUE, "linewidth": 6, "alpha": 0.6}),
            ("prior", {"color": INK, "linestyle": "--"}),
        ],
    )
    return figure
