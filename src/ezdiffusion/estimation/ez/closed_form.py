"""EZ: drift, boundary and non-decision time in closed form."""

import numpy as np

from ezdiffusion.base.arrays import Z95, Floats
from ezdiffusion.engine.wiener import equations
from ezdiffusion.estimation.estimates import Estimates, Interval, no_interval, wald
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries
from ezdiffusion.models.ddm import Diffusion

# This is the usual rule for when a count is too small for a normal approximation.
RARE = 5


def from_summaries(summaries: Summaries, with_intervals: bool = True) -> Estimates:
    """Each cell's EZ estimates, with standard errors by the delta method."""
    with np.errstate(invalid="ignore", divide="ignore"):
        drift, boundary, nondecision = equations.inverse(
            summaries.usable_accuracy, summaries.mean, summaries.usable_variance
        )
        values = dict(zip(EZ_PARAMETERS, (drift, boundary, nondecision), strict=True))
        intervals = dict.fromkeys(values, no_interval(drift))
        if with_intervals:
            errors = equations.standard_errors(drift, boundary, summaries.trials, summaries.timed)
            for name, error in zip(values, errors, strict=True):
                intervals[name] = wald(Diffusion.table[name], values[name], error)
            intervals["drift"] = _with_rare_errors(intervals["drift"], summaries, drift, boundary)
    return Estimates(Diffusion.table, values, intervals, summaries.flags_with(nondecision))


def _with_rare_errors(
    symmetric: Interval, summaries: Summaries, drift: Floats, boundary: Floats
) -> Interval:
    """The interval of drift, with better limits in the cells where one response is rare."""
    rarer_share = np.minimum(summaries.accuracy, 1 - summaries.accuracy)
    is_rare = np.round(rarer_share * summaries.trials) < RARE
    limits = _drift_limits(summaries, drift, boundary)
    lower, upper = np.where(is_rare, limits, [symmetric.lower, symmetric.upper])
    return Interval(symmetric.se, lower, upper)


def _drift_limits(summaries: Summaries, drift: Floats, boundary: Floats) -> tuple[Floats, Floats]:
    """The limits of drift, which is logit accuracy divided by the boundary.

    With only a few errors, the delta method overstates how low the accuracy could be. So each limit
    adds two independent distances in quadrature: how far drift moves if accuracy goes to its limit,
    and how far if the RT variance does.
    """
    at_low, at_high = (
        equations.inverse(accuracy, summaries.mean, summaries.usable_variance)[0]
        for accuracy in _wilson(summaries.usable_accuracy, summaries.trials)
    )
    # With endless trials the accuracy is known, and the boundary errs only through the variance.
    endless = np.full_like(drift, np.inf)
    _, error, _ = equations.standard_errors(drift, boundary, endless, summaries.timed)
    factor = np.exp(Z95 * error / boundary)
    moves = drift * factor - drift, drift / factor - drift
    lower = drift - np.hypot(drift - at_low, np.minimum(*moves))
    upper = drift + np.hypot(at_high - drift, np.maximum(*moves))
    return lower, upper


def _wilson(share: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """Wilson's 95% interval for a proportion."""
    added = Z95**2 / trials
    centre = (share + added / 2) / (1 + added)
    half_width = np.sqrt(added * share * (1 - share) + added**2 / 4) / (1 + added)
    return centre - half_width, centre + half_width
