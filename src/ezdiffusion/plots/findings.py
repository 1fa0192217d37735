"""Figures of checks, model rankings and posteriors."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ezdiffusion.analysis.selection import Selection
from ezdiffusion.analysis.selection_models import FACTOR
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.messages import Command
from ezdiffusion.estimation.ez.advice import BIAS, SKEW, SPEED
from ezdiffusion.estimation.ez.checks import Checks
from ezdiffusion.plots import style
from ezdiffusion.plots.arguments import require_result
from ezdiffusion.plots.style import BLUE, GREY, INK, RED, LineStyle

if TYPE_CHECKING:
    from ezdiffusion.estimation.bayes.result import BayesFit

MEASURE_OF_CHECK = {
    SKEW: "skew of correct RTs",
    SPEED: "error − correct RT (seconds)",
    BIAS: "crossover (log RT)",
}
NOT_FAILED: LineStyle = {"color": BLUE, "marker": "o", "linestyle": "", "markersize": 3}
FAILED: LineStyle = {"color": RED, "marker": "x", "linestyle": "", "markersize": 5}
MOST_POSTERIORS = 36


def checks(result: Checks) -> Figure:
    """Draw what each of EZ's three checks measured, with the cells in order of size.

    Args:
        result: The result of `check`.

    Returns:
        A matplotlib figure with a panel for each check and a point for each cell. A cell that
            fails after Bonferroni's correction is a red cross.

    Raises:
        InputError: If it is given any other result.

    Examples:
        >>> figure = ezd.plots.checks(ezd.check(ezd.read("examples/study", by="condition")))
        >>> [panel.get_title() for panel in figure.axes]
        ['skew', 'error speed', 'start bias']
    """
    require_result(result, Checks, Command("check"))
    figure, axes = style.panels(len(MEASURE_OF_CHECK))
    for (name, measure), panel in zip(MEASURE_OF_CHECK.items(), axes, strict=True):
        rows = result.table.filter(pl.col("statistic").is_not_null(), check=name).sort("effect")
        failed = (rows["result_bonferroni"] == "fail").to_numpy()
        effect = rows["effect"].to_numpy()
        rank = np.arange(1, len(rows) + 1)
        as_pixels = len(rows) > style.MOST_VECTOR_POINTS
        panel.plot(rank[~failed], effect[~failed], rasterized=as_pixels, **NOT_FAILED)
        panel.plot(rank[failed], effect[failed], rasterized=as_pixels, **FAILED)
        if rows.is_empty():
            panel.text(
                0.5, 0.6, "could not be tested", ha="center", transform=panel.transAxes, fontsize=9
            )
            panel.set(xticks=[], yticks=[], ylim=(-1, 1))
        panel.axhline(0, color=GREY, linewidth=0.8)
        style.label(panel, x="cells, in order", y=measure, title=name)
    style.legend(figure, [("does not fail", NOT_FAILED), ("fails after correction", FAILED)])
    return figure


def ranking(selection: Selection) -> Figure:
    """Draw how much worse each model predicts held-out trials than the one that predicts best.

    Args:
        selection: The result of `select`.

    Returns:
        A matplotlib figure with a panel for each factor and a bar for each model. The chosen model
            is at the top.

    Raises:
        InputError: If it is given any other result.

    Examples:
        >>> selection = ezd.select(ezd.read("examples/study", by="condition"), repeats=1)
        >>> ezd.plots.ranking(selection).axes[0].get_title()
        'what varies with condition'
    """
    require_result(selection, Selection, Command("select"))
    factors = selection.overall.partition_by("factor")
    figure, axes = style.panels(len(factors), columns=1, size=(6, 2.4))
    for rows, panel in zip(factors, axes, strict=True):
        factor = rows["factor"][0]
        error = rows["cv_error"].to_numpy()
        excess = error - error.min()
        bars = panel.barh(range(len(rows)), excess, color=GREY, height=0.6)
        chosen, *others = (f"{x:.0f}" for x in excess)
        panel.bar_label(bars, [f"{chosen} (chosen)", *others], padding=3, fontsize=8)
        panel.set_yticks(range(len(rows)), rows["model"].str.replace_all("+", " + ", literal=True))
        panel.invert_yaxis()
        panel.margins(x=0.12)
        style.label(
            panel,
            x="excess prediction error (deviance)",
            title="models" if factor == FACTOR else f"what varies with {style.plain(factor)}",
        )
    return figure


def posteriors(result: "BayesFit") -> Figure:
    """Draw the posterior of each population coefficient, and the prior of each effect.

    Args:
        result: The result of `fit_bayes`.

    Returns:
        A matplotlib figure with a panel for each of the first 36 rows of the result's table.

    Raises:
        InputError: If it is given any other result.

    Examples:
        >>> result = ezd.fit_bayes(ezd.read("examples/study"), draws=100, chains=2)
        >>> ezd.plots.posteriors(result).axes[0].get_xlabel()
        'drift (s = 0.1)'
    """
    # This import is here so that the other figures work without the optional packages that
    # hierarchical models need.
    from ezdiffusion.estimation.bayes.result import BayesFit

    require_result(result, BayesFit, Command("bayes", python="ezd.fit_bayes"))
    rows = result.table.head(MOST_POSTERIORS)
    figure, axes = style.panels(rows.height, size=(2.7, 1.9))
    for i, panel in enumerate(axes):
        draws = result.effects[..., i].ravel()
        panel.hist(draws, bins=40, density=True, color=BLUE, alpha=0.6, histtype="stepfilled")
        if np.isfinite(result.prior_sds[i]):
            _draw_prior(panel, result.prior_sds[i], draws)
        panel.set_yticks([])
        parameter = result.model.table[rows["parameter"][i]]
        style.label(
            panel,
            x=parameter.axis_label(result.scale),
            y="density",
            title=style.plain(rows["term"][i]),
        )
    style.legend(
        figure,
        [
            ("posterior", {"color": BLUE, "linewidth": 6, "alpha": 0.6}),
            ("prior", {"color": INK, "linestyle": "--"}),
        ],
    )
    return figure


def _draw_prior(panel: Axes, sd: float, draws: Floats) -> None:
    """Draw a normal density around zero, at least as far out as the draws go."""
    x = np.linspace(min(draws.min(), -sd / 2), max(draws.max(), sd / 2), 200)
    density = np.exp(-((x / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
    panel.plot(x, density, "--", color=INK, linewidth=1)
    panel.axvline(0, color=GREY, linewidth=0.8)
