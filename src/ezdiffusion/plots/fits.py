"""Figures of the data under the model's prediction."""

import numpy as np
from matplotlib.figure import Figure

from ezdiffusion.base.errors import require_choice
from ezdiffusion.estimation.fit import Fit, require_fit
from ezdiffusion.estimation.prediction import histograms, predicted_cdf
from ezdiffusion.plots import style
from ezdiffusion.plots.style import BLUE, INK, RED

QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
LEAST_FOR_QUANTILES = 5
MOST_PANELS = 72


def distributions(fit: Fit, subject: str | None = None) -> Figure:
    """Correct RTs upward and errors downward, in each condition; of one subject, or of all."""
    require_fit(fit)
    sample, (level, labels) = fit.sample, style.conditions(fit.sample)
    chosen = np.ones(len(sample), bool)
    if subject is not None:
        require_choice(
            "The subject",
            str(subject),
            sample.cells["subject"].unique(maintain_order=True).to_list(),
        )
        chosen = (sample.cells["subject"] == str(subject)).to_numpy()
    shown = np.unique(level[chosen])[:MOST_PANELS]
    many = len(shown) > 12
    figure, axes = style.panels(
        len(shown),
        6 if many else 2 if len(shown) == 4 else 3,
        (1.5, 1.3) if many else (2.9, 2.1),
        sharex=True,
        sharey=True,
    )
    edges = np.linspace(0, np.quantile(sample.rt[chosen[sample.cell]], 0.99), 41)
    for i, panel in zip(shown, axes, strict=True):
        observed, predicted, times = histograms(
            fit.spec.model, sample, fit.estimates, np.flatnonzero(chosen & (level == i)), edges
        )
        for side, sign, colour in ((0, -1, RED), (1, 1, BLUE)):
            panel.stairs(sign * observed[side], edges, fill=True, color=colour, alpha=0.4)
            panel.plot(times, sign * predicted[side], color=INK, linewidth=1)
        panel.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
        style.label(panel, title=labels[i])
    figure.supylabel("density (per second)", fontsize=9)
    for panel in axes[-(6 if many else 2 if len(shown) == 4 else 3) :]:
        panel.tick_params(labelbottom=True)
        panel.set_xlabel("RT (seconds)", fontsize=9)
    bar = {"linewidth": 6, "alpha": 0.4}
    style.legend(
        figure,
        [
            ("correct", {"color": BLUE, **bar}),
            ("errors", {"color": RED, **bar}),
            (f"{fit.method} model", {"color": INK}),
        ],
    )
    return figure


def quantile_probability(fit: Fit) -> Figure:
    """The .1, .3, .5, .7 and .9 quantiles of each response against its probability.

    Each is a mean over subjects; for quantiles, over those with five such responses.
    """
    require_fit(fit)
    sample, (level, labels) = fit.sample, style.conditions(fit.sample)
    found = np.full(
        (len(sample), 2, 2, 1 + len(QUANTILES)), np.nan
    )  # by response, by data or model
    for cell in np.flatnonzero(fit.estimates.has_estimate).tolist():
        rt, correct = (
            x[sample.offsets[cell] : sample.offsets[cell + 1]] for x in (sample.rt, sample.correct)
        )
        times = np.geomspace(rt.min() / 3, rt.max() * 4, 250)
        for side, curve in enumerate(
            predicted_cdf(fit.spec.model, sample, fit.estimates, cell, times)
        ):
            found[cell, side, :, 0] = np.mean(correct == side), curve[-1]
            if len(own := rt[correct == side]) >= LEAST_FOR_QUANTILES:
                found[cell, side, :, 1:] = (
                    np.quantile(own, QUANTILES),
                    np.interp(QUANTILES * curve[-1], curve, times),
                )
    figure, (panel,) = style.panels(1, size=(6.2, 4))
    colours = style.colours(len(labels))
    for i, colour in enumerate(colours):
        known = np.isfinite(found[level == i]).sum(axis=0)
        for data, model in np.nansum(found[level == i], axis=0) / np.where(known, known, np.nan):
            panel.plot([data[0]] * len(QUANTILES), data[1:], "x", color=colour, markersize=5)
            panel.plot(
                [model[0]] * len(QUANTILES),
                model[1:],
                "o-",
                color=colour,
                markersize=5,
                fillstyle="none",
                linewidth=0.5,
            )
    panel.set_xlim(-0.03, 1.03)
    style.label(
        panel,
        "probability of the response (errors, then correct)",
        "RT quantile (seconds)",
        f"× data     ○ {fit.method} model",
    )
    style.legend(
        figure, [(name, {"color": colour}) for name, colour in zip(labels, colours, strict=True)]
    )
    return figure
