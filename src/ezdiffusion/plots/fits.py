"""Figures that compare the observed RTs with the model's predictions."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import require_choice
from ezdiffusion.base.messages import Option
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.fit import Fit, require_fit
from ezdiffusion.estimation.observed import share
from ezdiffusion.estimation.prediction import histograms, predicted_cdf, predicted_timeouts
from ezdiffusion.plots import style
from ezdiffusion.plots.style import BLUE, INK, RED

QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
LEAST_FOR_QUANTILES = 5
MOST_PANELS = 72
MOST_LARGE_PANELS = 12


def distributions(fit: Fit, subject: str | None = None) -> Figure:
    """Draw histograms of the RTs under the fitted densities: correct ones upward, errors downward.

    Args:
        fit: The result of `fit`.
        subject: The id of one subject to show. By default, all subjects' trials are pooled.

    Returns:
        A matplotlib figure with a panel for each condition, up to 72.

    Raises:
        InputError: If `fit` is any other result, or has no such subject.

    Examples:
        >>> fit = ezd.fit(ezd.read("examples/study", by="condition"))
        >>> [panel.get_title() for panel in ezd.plots.distributions(fit, "sim01").axes]
        ['easy', 'hard']
    """
    require_fit(fit)
    sample = fit.sample
    condition, labels = style.conditions(sample)
    chosen = cells_of(sample, subject)
    shown = np.unique(condition[chosen])[:MOST_PANELS]
    if len(shown) > MOST_LARGE_PANELS:
        columns = 6
        size = (1.5, 1.3)
    else:
        columns = style.balanced_columns(len(shown))
        size = (2.9, 2.1)
    figure, axes = style.panels(len(shown), columns=columns, size=size, sharex=True, sharey=True)
    edges = np.linspace(0, np.quantile(sample.rt[chosen[sample.cell]], 0.99), 41)
    for i, panel in zip(shown, axes, strict=True):
        _draw_histograms(panel, fit, np.flatnonzero(chosen & (condition == i)), edges)
        style.label(panel, title=labels[i])
    figure.supylabel("density (per second)", fontsize=9)
    for panel in axes[-columns:]:
        panel.tick_params(labelbottom=True)
        panel.set_xlabel("RT (seconds)", fontsize=9)
    style.legend(
        figure,
        [
            ("correct", {"color": BLUE, "linewidth": 6, "alpha": 0.4}),
            ("errors", {"color": RED, "linewidth": 6, "alpha": 0.4}),
            (f"{fit.method} model", {"color": INK}),
        ],
    )
    return figure


def cells_of(sample: Sample, subject: str | None) -> Mask:
    """The cells of one subject, or all cells if none is named."""
    if subject is None:
        return np.ones(len(sample), bool)
    subjects = sample.cells["subject"]
    require_choice(Option("subject"), str(subject), subjects.unique(maintain_order=True).to_list())
    return (subjects == str(subject)).to_numpy()


def _draw_histograms(panel: Axes, fit: Fit, cells: Ints, edges: Floats) -> None:
    densities = histograms(fit.spec.model, fit.sample, fit.estimates, cells, edges)
    errors, correct = densities.observed
    predicted_errors, predicted_correct = densities.predicted
    panel.stairs(-errors, edges, fill=True, color=RED, alpha=0.4)
    panel.plot(densities.times, -predicted_errors, color=INK, linewidth=1)
    panel.stairs(correct, edges, fill=True, color=BLUE, alpha=0.4)
    panel.plot(densities.times, predicted_correct, color=INK, linewidth=1)
    panel.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")


class _Quantiles(NamedTuple):
    """A response's probability in each cell, and its RT quantiles there. NaN is unknown."""

    probability: Floats
    rts: Floats

    @classmethod
    def unknown(cls, cells: int) -> "_Quantiles":
        return cls(np.full(cells, np.nan), np.full((cells, len(QUANTILES)), np.nan))

    def mean_points(self, cells: Mask) -> tuple[Floats, Floats]:
        """The points to draw: x is the mean probability in `cells`, and y the mean quantiles."""
        probability = _mean_of_known(self.probability[cells])
        return np.full(len(QUANTILES), probability), _mean_of_known(self.rts[cells])


def quantile_probability(fit: Fit) -> Figure:
    """Draw the .1, .3, .5, .7 and .9 quantiles of each response against its probability.

    Each point is a mean over subjects. A subject counts toward a response's quantiles only with at
    least five such responses.

    Args:
        fit: The result of `fit`.

    Returns:
        A matplotlib figure with a colour for each condition. Crosses are the data, and circles are
            the model.

    Raises:
        InputError: If it is given any other result.

    Examples:
        >>> fit = ezd.fit(ezd.read("examples/study", by="condition"))
        >>> ezd.plots.quantile_probability(fit).axes[0].get_ylabel()
        'RT quantile (seconds)'
    """
    require_fit(fit)
    condition, labels = style.conditions(fit.sample)
    observed, predicted = _observed_and_predicted(fit)
    figure, (panel,) = style.panels(1, size=(6.2, 4))
    colours = style.colours(len(labels))
    for i, colour in enumerate(colours):
        for correct in (False, True):
            x, y = observed[correct].mean_points(condition == i)
            panel.plot(x, y, "x", color=colour, markersize=5)
            x, y = predicted[correct].mean_points(condition == i)
            panel.plot(x, y, "o-", color=colour, markersize=5, fillstyle="none", linewidth=0.5)
    panel.set_xlim(-0.03, 1.03)
    style.label(
        panel,
        x="probability of the response (errors, then correct)",
        y="RT quantile (seconds)",
        title=f"× data     ○ {fit.method} model",
    )
    style.legend(
        figure, [(name, {"color": colour}) for name, colour in zip(labels, colours, strict=True)]
    )
    return figure


def _observed_and_predicted(fit: Fit) -> tuple[dict[bool, _Quantiles], dict[bool, _Quantiles]]:
    """The quantiles of the data and those of the model, by whether the response was correct."""
    sample = fit.sample
    observed = {correct: _Quantiles.unknown(len(sample)) for correct in (False, True)}
    predicted = {correct: _Quantiles.unknown(len(sample)) for correct in (False, True)}
    # In a go/no-go cell all responses are alike, so their probability is taken over all its trials.
    observed_rate = predicted_rate = np.ones(len(sample))
    if sample.window.go_no_go:
        observed_rate = share(sample.sizes, sample.all_trials.sizes)
        predicted_rate = 1 - predicted_timeouts(fit.spec.model, sample, fit.estimates)
    for cell in np.flatnonzero(fit.estimates.has_estimate & (sample.sizes > 0)).tolist():
        trials = slice(sample.offsets[cell], sample.offsets[cell + 1])
        rt = sample.rt[trials]
        times = np.geomspace(rt.min() / 3, rt.max() * 4, 250)
        cdfs = predicted_cdf(fit.spec.model, sample, fit.estimates, cell, times)
        for correct, cdf in zip((False, True), cdfs, strict=True):
            response_rts = rt[sample.correct[trials] == correct]
            # The last time is so late that the CDF there is close to the response's probability.
            probability = cdf[-1]
            observed[correct].probability[cell] = observed_rate[cell] * len(response_rts) / len(rt)
            predicted[correct].probability[cell] = predicted_rate[cell] * probability
            if len(response_rts) >= LEAST_FOR_QUANTILES:
                observed[correct].rts[cell] = np.quantile(response_rts, QUANTILES)
                predicted[correct].rts[cell] = np.interp(QUANTILES * probability, cdf, times)
    return observed, predicted


def _mean_of_known(values: Floats) -> Floats:
    """As `np.nanmean` down the rows, but with no warning where all values are missing."""
    known = np.isfinite(values).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(known > 0, known, np.nan))
