"""The statistics of the three EZ checks. Each is a z score, and NaN where data are too few."""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import Moments, Sample

SKEW_TRIALS = 8  # the least for D'Agostino's approximation
RISE_TRIALS = 20
SPEED_ERRORS = 5
BIAS_ERRORS = 3  # for each stimulus
SKEW_VARIANCE = 72  # n × the variance of an exponential sample's skew; RT tails are no heavier


class Evidence(NamedTuple):
    """For each cell, the size of what is checked and its z score."""

    effect: Floats
    z: Floats


def _skew(sample: Sample) -> tuple[Floats, Floats]:
    n, _, variance, third = (x[:, 1] for x in sample.summary)
    n = np.where((n >= SKEW_TRIALS) & (variance > 0), n, np.nan)
    return third / (variance * (n - 1) / n) ** 1.5, n


def skew(sample: Sample) -> tuple[Evidence, Floats]:
    """D'Agostino's (1970) test on correct RTs; also the skew's standard error were they normal."""
    value, n = _skew(sample)
    error = np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    kurtosis = (
        3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    )
    w_squared = np.sqrt(2 * (kurtosis - 1)) - 1
    z = np.arcsinh(value / error * np.sqrt((w_squared - 1) / 2)) / np.sqrt(np.log(w_squared) / 2)
    return Evidence(value, z), error


def skew_rise(sample: Sample) -> tuple[Ints, Evidence]:
    """Each subject's hardest cell, by accuracy, and its skew minus that of their easiest."""
    value, n = _skew(sample)
    cells = np.flatnonzero(n >= RISE_TRIALS)
    subject, accuracy = sample.group_cells(["subject"])[cells], n[cells] / sample.sizes[cells]
    order = np.lexsort((accuracy, subject))
    _, first, sizes = np.unique(subject[order], return_index=True, return_counts=True)
    hard, easy = order[first], order[first + sizes - 1]
    mean = sample.summary.mean[cells, 1]
    differ = (accuracy[hard] < accuracy[easy]) & (mean[hard] > mean[easy])  # or it is haste
    hard, easy = cells[hard[differ]], cells[easy[differ]]
    rise = value[hard] - value[easy]
    return hard, Evidence(rise, rise / np.sqrt(SKEW_VARIANCE * (1 / n[hard] + 1 / n[easy])))


def _slowing(logs: Moments, least: int) -> tuple[Floats, Floats]:
    """Mean log RT of errors minus that of correct responses, and its variance over shufflings.

    The last axis is (error, correct). The model gives both one distribution, so the labels are
    exchangeable, and the variance needs no assumption about its shape.
    """
    n = np.where(logs.n >= least, logs.n, np.nan)
    gap, total = logs.mean[..., 0] - logs.mean[..., 1], n.sum(axis=-1)
    squares = ((n - 1) * logs.variance).sum(axis=-1) + gap**2 * n.prod(axis=-1) / total
    return gap, np.where(squares > 0, squares, np.nan) / (total - 1) * (1 / n).sum(axis=-1)


def error_speed(sample: Sample) -> Evidence:
    """Positive where errors are slower than correct responses; the effect is in seconds."""
    gap, variance = _slowing(sample.moments(sample.correct, 2, log=True), SPEED_ERRORS)
    return Evidence(sample.summary.mean[:, 0] - sample.summary.mean[:, 1], gap / np.sqrt(variance))


def start_bias(sample: Sample) -> tuple[Evidence, Floats]:
    """The stimulus-by-correctness interaction in log RT, and the product of its two halves.

    It is positive for a start near the upper response. The product is negative at a crossover.
    """
    assert sample.stimulus is not None
    logs = sample.moments((sample.stimulus + 1) * 2 + sample.correct, 6, log=True)
    gaps, variances = _slowing(Moments(*(x[:, 2:].reshape(-1, 2, 2) for x in logs)), BIAS_ERRORS)
    interaction = gaps[:, 1] - gaps[:, 0]
    return Evidence(interaction, interaction / np.sqrt(variances.sum(axis=1))), gaps.prod(axis=1)
