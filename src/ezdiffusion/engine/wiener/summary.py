"""The likelihood of a cell's accuracy count, RT mean and RT variance.

The count is binomial. The mean and the log variance are jointly normal, with the mean, variance
and covariance that the exact cumulants give to the sample mean and the sample variance.

At a boundary of 1, the shape of decision time depends only on the log odds of a correct response,
which are drift × boundary. It is looked up in a table, `shapes`. A name that ends in `_slope` is a
derivative by those log odds, and one that starts with `by_` is a derivative of the log likelihood.
"""

import math
from typing import NamedTuple

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.likelihood import Work
from ezdiffusion.engine.wiener.order import BOUNDARY, DRIFT, NONDECISION

# The table's axes are the absolute log odds (in steps of SHAPE_STEP), the shape (MEAN to
# KURTOSIS), and VALUE or SLOPE.
SHAPE_STEP = 0.05
MEAN, LOG_VARIANCE, SKEW, KURTOSIS = range(4)
VALUE, SLOPE = range(2)
N_TRIALS, N_CORRECT, RT_MEAN, RT_LOG_VARIANCE = range(4)  # the entries of a cell's summary
LEAST_FOR_VARIANCE = 4  # with fewer correct trials, the RT variance is left out


class _LogVariance(NamedTuple):
    """How a sample's log RT variance compares with the model's.

    Attributes:
        z: Its z score.
        weight: 1 over its SD.
        noise: Its sampling variance.
        correlation: Its correlation with the sample's mean.
    """

    z: float
    weight: float
    noise: float
    noise_slope: float
    correlation: float
    correlation_slope: float


@lean
def add_cell(summary: Floats, shapes: Floats, work: Work, unit: int, with_curvature: bool) -> bool:
    """Write a cell's log likelihood and its derivatives. False if its parameters are impossible."""
    trials = summary[N_TRIALS]
    correct = summary[N_CORRECT]
    drift = work.parameters[unit, DRIFT]
    boundary = work.parameters[unit, BOUNDARY]
    log_odds = drift * boundary
    if not (boundary > 0 and abs(log_odds) < SHAPE_STEP * (len(shapes) - 1)):
        return False
    accuracy = 1 / (1 + math.exp(-log_odds))
    loglik = (correct - trials) * log_odds + trials * math.log(accuracy)
    by_log_odds = correct - trials * accuracy
    by_log_boundary = 0.0
    by_nondecision = 0.0

    mean, mean_slope = _shape(shapes, MEAN, log_odds)
    log_variance, log_variance_slope = _shape(shapes, LOG_VARIANCE, log_odds)
    log_sd = 2 * math.log(boundary) + log_variance / 2
    mean_weight = math.sqrt(correct) * math.exp(-log_sd)  # 1 over the SD of the sample's mean
    sample = _compare_log_variance(summary, shapes, log_odds, log_sd)
    if correct > 0:
        decision_time = summary[RT_MEAN] - work.parameters[unit, NONDECISION]
        mean_z = (decision_time - boundary * boundary * mean) * mean_weight
        unshared = 1 - sample.correlation * sample.correlation
        by_mean_z = (sample.correlation * sample.z - mean_z) / unshared
        by_z = (sample.correlation * mean_z - sample.z) / unshared
        exponent = mean_z * by_mean_z + sample.z * by_z
        loglik += (exponent - math.log(sample.noise * unshared)) / 2 - log_sd
        by_log_sd = -1 - by_mean_z * mean_z - 2 * by_z * sample.weight
        by_nondecision = -by_mean_z * mean_weight
        by_log_boundary = 2 * by_log_sd + by_nondecision * 2 * boundary * boundary * mean
        through_mean = by_nondecision * boundary * boundary * mean_slope
        by_log_odds += by_log_sd * log_variance_slope / 2 + through_mean
        by_noise = (by_z * (sample.weight - sample.z / sample.noise) - 1 / sample.noise) / 2
        by_log_odds += sample.noise_slope * by_noise
        by_log_odds += sample.correlation_slope * (sample.correlation / unshared + by_mean_z * by_z)
    work.loglik[unit] = loglik
    work.gradient[unit, DRIFT] = by_log_odds * boundary
    work.gradient[unit, BOUNDARY] = by_log_odds * drift + by_log_boundary / boundary
    work.gradient[unit, NONDECISION] = by_nondecision
    if with_curvature:
        _write_curvature(
            shapes, work, unit, trials * accuracy * (1 - accuracy), mean_weight, sample
        )
    return True


@lean
def _shape(shapes: Floats, which: int, log_odds: float) -> tuple[float, float]:
    """The value and slope of one entry of `shapes`, such as SKEW, by cubic interpolation."""
    position = abs(log_odds) / SHAPE_STEP
    row = int(position)
    x = position - row
    constant = shapes[row, which, VALUE]
    rise = shapes[row + 1, which, VALUE] - constant
    linear = shapes[row, which, SLOPE] * SHAPE_STEP
    cubic = linear + shapes[row + 1, which, SLOPE] * SHAPE_STEP - 2 * rise
    quadratic = rise - linear - cubic
    value = constant + x * (linear + x * (quadratic + x * cubic))
    slope = (linear + x * (2 * quadratic + 3 * x * cubic)) * math.copysign(1 / SHAPE_STEP, log_odds)
    return value, slope


@inlined
def _compare_log_variance(
    summary: Floats, shapes: Floats, log_odds: float, log_sd: float
) -> _LogVariance:
    """Compare the observed log RT variance with the model's.

    The sample variance is taken to be lognormal, with its exact mean and variance.
    """
    correct = summary[N_CORRECT]
    observed = summary[RT_LOG_VARIANCE]
    if not (correct >= LEAST_FOR_VARIANCE and observed > -math.inf):
        # These values add nothing to the likelihood.
        return _LogVariance(
            z=0.0, weight=0.0, noise=1.0, noise_slope=0.0, correlation=0.0, correlation_slope=0.0
        )
    skew, skew_slope = _shape(shapes, SKEW, log_odds)
    kurtosis, kurtosis_slope = _shape(shapes, KURTOSIS, log_odds)
    ratio = 1 + kurtosis / correct + 2 / (correct - 1)
    noise = math.log(ratio)
    noise_slope = kurtosis_slope / (correct * ratio)
    weight = 1 / math.sqrt(noise)
    z = (observed - 2 * log_sd + noise / 2) * weight
    correlation = skew * weight / math.sqrt(correct)
    through_skew = skew_slope * weight / math.sqrt(correct)
    correlation_slope = through_skew - correlation * noise_slope / (2 * noise)
    return _LogVariance(z, weight, noise, noise_slope, correlation, correlation_slope)


@lean
def _write_curvature(
    shapes: Floats,
    work: Work,
    unit: int,
    count_variance: float,
    mean_weight: float,
    sample: _LogVariance,
) -> None:
    """Write the Fisher information of the three summaries, whose covariance is taken as known."""
    drift = work.parameters[unit, DRIFT]
    boundary = work.parameters[unit, BOUNDARY]
    log_odds = drift * boundary
    mean, mean_slope = _shape(shapes, MEAN, log_odds)
    _, log_variance_slope = _shape(shapes, LOG_VARIANCE, log_odds)
    # Each of these holds a prediction's derivatives by the three `parameters`.
    parameters = (DRIFT, BOUNDARY, NONDECISION)
    of_log_odds = (boundary, drift, 0.0)
    of_mean = (
        boundary**3 * mean_slope * mean_weight,
        boundary * (2 * mean + log_odds * mean_slope) * mean_weight,
        mean_weight,
    )
    of_variance = (
        boundary * log_variance_slope * sample.weight,
        (4 / boundary + drift * log_variance_slope) * sample.weight,
        0.0,
    )
    unshared = 1 - sample.correlation * sample.correlation
    for i in range(len(parameters)):
        for j in range(len(parameters)):
            from_count = count_variance * of_log_odds[i] * of_log_odds[j]
            from_mean = of_mean[i] * (of_mean[j] - sample.correlation * of_variance[j])
            from_variance = of_variance[i] * (of_variance[j] - sample.correlation * of_mean[j])
            information = from_count + (from_mean + from_variance) / unshared
            work.curvature[unit, parameters[i], parameters[j]] = information
