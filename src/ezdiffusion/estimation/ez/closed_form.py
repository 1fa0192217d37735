"""EZ: drift, boundary and non-decision time in closed form."""

import numpy as np

from ezdiffusion.data.sample import Sample
from ezdiffusion.engine.wiener import equations
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.ez import least_squares
from ezdiffusion.estimation.ez.summaries import Summaries, summarise
from ezdiffusion.estimation.interface import Estimates, Spec, wald
from ezdiffusion.models.parameters import CORE


def estimate(sample: Sample, spec: Spec) -> Estimates:
    summaries = summarise(sample, spec.pool_errors)
    if spec.parameters:
        return least_squares.estimate(sample, summaries, spec)
    return from_summaries(summaries, spec.intervals)


def from_summaries(summaries: Summaries, intervals: bool = True) -> Estimates:
    accuracy, mean, variance, trials, timed = summaries
    usable = np.where(variance > 0, variance, np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        drift, boundary, nondecision = equations.inverse(
            equations.off_the_edge(accuracy, trials), mean, usable
        )
        errors = [*equations.standard_errors(drift, boundary, trials, timed)] if intervals else []
    values = dict(zip(CORE, (drift, boundary, nondecision), strict=True))
    return Estimates(
        values,
        {name: wald(name, values[name], error) for name, error in zip(CORE, errors, strict=False)},
        {
            flags.TOO_FEW: timed < flags.FEW_TIMED,
            flags.NO_VARIANCE: variance == 0,
            flags.NEGATIVE: nondecision < 0,
        },
    )
