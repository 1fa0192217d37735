"""EZ: drift, boundary and non-decision time in closed form."""

import numpy as np

from ezdiffusion.engine.wiener import equations
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, no_interval, wald
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, Summaries
from ezdiffusion.models.ddm import Diffusion


def from_summaries(summaries: Summaries, with_intervals: bool = True) -> Estimates:
    accuracy, mean, variance, trials, timed = summaries
    with np.errstate(invalid="ignore", divide="ignore"):
        drift, boundary, nondecision = equations.inverse(
            equations.off_the_edge(accuracy, trials), mean, np.where(variance > 0, variance, np.nan)
        )
        values = dict(zip(EZ_PARAMETERS, (drift, boundary, nondecision), strict=True))
        intervals = dict.fromkeys(values, no_interval(drift))
        if with_intervals:
            errors = equations.standard_errors(drift, boundary, trials, timed)
            for name, error in zip(values, errors, strict=True):
                intervals[name] = wald(Diffusion.table[name], values[name], error)
    raised = {
        flags.TOO_FEW: timed < flags.FEW_CORRECT,
        flags.NO_VARIANCE: variance == 0,
        flags.NEGATIVE: nondecision < 0,
    }
    return Estimates(Diffusion.table, values, intervals, raised)
