"""The figure of how often there was no response, in the data and in the model."""

import numpy as np
from matplotlib.figure import Figure

from ezdiffusion.estimation.fit import Fit, require_fit
from ezdiffusion.plots import style


def timeouts(fit: Fit) -> Figure:
    """Draw each cell's observed share of time-outs against the share that the model predicts.

    In a go/no-go task, there is a panel for misses and one for false alarms.

    Args:
        fit: The result of `fit`, on trials with time-outs or from a go/no-go task.

    Returns:
        A matplotlib figure with a colour for each condition. The line marks equality.

    Raises:
        InputError: If it is given any other result, or no time-outs were counted.

    Examples:
        >>> table = ezd.simulate(ezd.Population.of_2017(), participants=9, deadline=1, seed=1).table
        >>> ezd.plots.timeouts(ezd.fit(ezd.read(table))).axes[0].get_title()
        'time-outs'
    """
    require_fit(fit)
    rates = fit.timeouts
    condition, labels = style.conditions(fit.sample)
    markers = style.markers(len(labels))
    outcomes = rates["outcome"].unique().sort(descending=True)
    figure, axes = style.panels(len(outcomes), size=(3.2, 3.2))
    for outcome, panel in zip(outcomes, axes, strict=True):
        observed = np.where(rates["outcome"] == outcome, rates["observed"].to_numpy(), np.nan)
        style.draw_cells(panel, rates["predicted"].to_numpy(), observed, condition, markers)
        panel.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8, zorder=0)
        style.label(panel, x=f"share by the {fit.method} model", y="observed share", title=outcome)
    style.legend(figure, zip(labels, markers, strict=True))
    return figure
