"""EZ: drift, boundary and non-decision time in closed form."""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.data.sample import Sample
from ezdiffusion.fitting import flags
from ezdiffusion.fitting.interface import Estimates, Spec, wald
from ezdiffusion.model import equations
from ezdiffusion.model.parameters import CORE


class Summaries(NamedTuple):
    """What EZ needs of each cell. `timed` of its `trials` gave the mean and the variance."""

    accuracy: Floats
    mean: Floats
    variance: Floats
    trials: Floats
    timed: Floats


def summarise(sample: Sample, pool_errors: bool = False) -> Summaries:
    trials = sample.sizes.astype(float)
    accuracy = sample.summary.n[:, 1] / np.where(trials > 0, trials, np.nan)
    moments = sample.moments(np.zeros_like(sample.correct), 1) if pool_errors else sample.summary
    return Summaries(
        accuracy, moments.mean[:, -1], moments.variance[:, -1], trials, moments.n[:, -1]
    )


def estimate(sample: Sample, spec: Spec) -> Estimates:
    return from_summaries(summarise(sample, spec.pool_errors), spec.intervals)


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
