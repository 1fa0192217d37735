"""The statistics of the EZ checks. Each is a z score, and NaN where data are too few."""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask, logit
from ezdiffusion.data.sample import STIMULUS_CLASSES, Moments, Sample
from ezdiffusion.engine.wiener.moments import cumulants
from ezdiffusion.engine.wiener.partial_moments import VALUE
from ezdiffusion.engine.wiener.truncated_equations import decisions_at
from ezdiffusion.estimation.ez import truncated
from ezdiffusion.estimation.ez.edges import edges_of
from ezdiffusion.estimation.ez.summaries import CORRECT, ERRORS, of_class, summarise

# The fewest correct trials, or the fewest errors, with which each statistic is computed.
SKEW_TRIALS = 8  # D'Agostino's approximation needs this many
RISE_TRIALS = 20
SPEED_ERRORS = 5
BIAS_ERRORS = 3  # for each stimulus
# The skew of n exponential values has a variance of 72 / n, and the tail of RTs is no heavier.
SKEW_VARIANCE = 72


class Evidence(NamedTuple):
    """For each cell, the size of what is checked and its z score."""

    effect: Floats
    z: Floats


class PredictedSkews(NamedTuple):
    """Each cell's skew of decision times under the model, without and with its truncation."""

    whole: Floats
    truncated: Floats


def _skew(sample: Sample) -> tuple[Floats, Floats]:
    """Each cell's skew of correct RTs, and its number of them. Both are NaN with too few RTs."""
    n, _, variance, third = of_class(sample.summary, CORRECT)
    n = np.where((n >= SKEW_TRIALS) & (variance > 0), n, np.nan)
    return third / (variance * (n - 1) / n) ** 1.5, n


def skew(sample: Sample) -> tuple[Evidence, Floats]:
    """D'Agostino's (1970) test on correct RTs, and the standard error of a normal sample's skew."""
    value, n = _skew(sample)
    error = np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    kurtosis = (
        3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    )
    w_squared = np.sqrt(2 * (kurtosis - 1)) - 1
    z = np.arcsinh(value / error * np.sqrt((w_squared - 1) / 2)) / np.sqrt(np.log(w_squared) / 2)
    return Evidence(value, z), error


def predicted_skews(sample: Sample) -> PredictedSkews | None:
    """What each cell's EZ estimates predict, or None if no RTs can have been cut off."""
    summaries = summarise(sample)
    edges = edges_of(sample, summaries)
    if edges is None:
        return None
    parameters = truncated.solve(summaries, edges)
    with np.errstate(invalid="ignore", divide="ignore"):
        _, variance, third = decisions_at(parameters, edges, orders=3).kappa[VALUE]
        _, whole_variance, whole_third = cumulants(logit(summaries.usable_accuracy), 1, orders=3)
    whole = whole_third / whole_variance**1.5
    # A cell with no solution is judged as if nothing had been cut off.
    return PredictedSkews(whole, np.where(np.isnan(third), whole, third / variance**1.5))


def skew_rise(sample: Sample, predicted: PredictedSkews | None) -> tuple[Ints, Evidence]:
    """Each subject's hardest cell, by accuracy, and its skew minus that of their easiest.

    Truncation takes more skew from a slower cell, so each cell gets back what it lost.
    """
    value, n = _skew(sample)
    if predicted is not None:
        value = value + predicted.whole - predicted.truncated
    accuracy = n / sample.sizes
    subject = sample.group_cells(["subject"])
    cells = np.flatnonzero(n >= RISE_TRIALS)
    cells = cells[np.lexsort((accuracy[cells], subject[cells]))]
    _, first, sizes = np.unique(subject[cells], return_index=True, return_counts=True)
    hard = cells[first]
    easy = cells[first + sizes - 1]
    # A less accurate cell counts as harder only if it is also slower, since lower accuracy with
    # faster RTs is a speed-accuracy trade-off.
    mean = sample.summary.mean[:, CORRECT]
    is_harder = (accuracy[hard] < accuracy[easy]) & (mean[hard] > mean[easy])
    hard = hard[is_harder]
    easy = easy[is_harder]
    rise = value[hard] - value[easy]
    return hard, Evidence(rise, rise / np.sqrt(SKEW_VARIANCE * (1 / n[hard] + 1 / n[easy])))


def _error_slowing(logs: Moments, least: int) -> tuple[Floats, Floats]:
    """Mean log RT of errors minus that of correct responses, and its permutation variance.

    The model gives both kinds of trial one distribution, so the labels are exchangeable, and the
    variance needs no assumption about its shape.
    """
    n = np.where(logs.n >= least, logs.n, np.nan)
    total = n.sum(axis=-1)
    gap = logs.mean[:, ERRORS] - logs.mean[:, CORRECT]
    squares = ((n - 1) * logs.variance).sum(axis=-1) + gap**2 * n.prod(axis=-1) / total
    return gap, np.where(squares > 0, squares, np.nan) / (total - 1) * (1 / n).sum(axis=-1)


def _log_moments(sample: Sample) -> Moments:
    """Moments of log RT, for each cell's errors and correct responses."""
    return sample.moments(sample.correct, count=2, log=True)


def error_speed(sample: Sample) -> Evidence:
    """Positive where errors are slower than correct responses; the effect is in seconds."""
    gap, variance = _error_slowing(_log_moments(sample), SPEED_ERRORS)
    mean = sample.summary.mean
    return Evidence(mean[:, ERRORS] - mean[:, CORRECT], gap / np.sqrt(variance))


def start_bias(sample: Sample) -> tuple[Evidence, Mask]:
    """The interaction of stimulus and correctness in log RT, and whether it is a crossover.

    It is positive for a start near the upper response. In a crossover, errors are fast for one
    stimulus and slow for the other.
    """
    assert sample.stimulus is not None
    # Each cell's trials fall into these classes, by their stimulus and whether they are correct.
    shape = (STIMULUS_CLASSES, 2)
    classes = np.ravel_multi_index((sample.stimulus + 1, sample.correct), shape)
    logs = sample.moments(classes, count=int(np.prod(shape)), log=True)
    # The axes are the kind of moment, the cell, the stimulus, and error or correct.
    by_class = np.reshape(logs, (len(logs), len(sample), *shape))
    _unknown, lower, upper = np.moveaxis(by_class, 2, 0)
    lower_gap, lower_variance = _error_slowing(Moments(*lower), BIAS_ERRORS)
    upper_gap, upper_variance = _error_slowing(Moments(*upper), BIAS_ERRORS)
    interaction = upper_gap - lower_gap
    z = interaction / np.sqrt(lower_variance + upper_variance)
    return Evidence(interaction, z), lower_gap * upper_gap < 0
