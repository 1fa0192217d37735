"""EZ: drift, boundary and non-decision time in closed form."""

import numpy as np

from ezdiffusion.engine.wiener import equations
from ezdiffusion.estimation.estimates import Estimates, no_interval, wald
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries
from ezdiffusion.models.ddm import Diffusion


def from_summaries(summaries: Summaries, with_intervals: bool = True) -> Estimates:
    """Each cell's EZ estimates, with intervals by the delta method."""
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
    return Estimates(Diffusion.table, values, intervals, summaries.flags_with(nondecision))
