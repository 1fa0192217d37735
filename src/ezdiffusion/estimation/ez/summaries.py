"""The three summaries of a cell that EZ works from."""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.data.sample import Sample

EZ_PARAMETERS = ("drift", "boundary", "nondecision")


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
