"""The likelihood of a cell's accuracy count, RT mean and RT variance.

The count is binomial. The mean and the log variance are jointly normal, with the mean, variance
and covariance that the exact cumulants give to the sample mean and the sample variance.

At a boundary of 1, the shape of decision time depends only on the log odds of a correct response,
which are drift × boundary. It is looked up in a table, `shapes`. A *slope* is a derivative of the shape,
and a name that starts with `by_` is a derivative of the log likelihood.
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
SUMMARY_SIZE = 4
LEAST_FOR_VARIANCE = 4  # with fewer correct trials, the RT variance is left out


class Shape(NamedTuple):
    """The shape of decision time at a boundary of 1, or its slopes by something."""

    mean: float
    log_variance: float
    skew: float
    kurtosis: float


class _LogVariance(NamedTuple):
    """How a sample's log RT variance compares with the model's.

    Attributes:
        z: Its z score.
        weight: 1 over its SD, or 0 if it is left out.
        noise: Its sampling variance.
        ratio: The exponential of that.
        correlation: Its correlation with the sample's mean.
    """

    z: float
    weight: float
    noise: float
    ratio: float
    correlation: float


class CellLikelihood(NamedTuple):
    """A cell's log likelihood, and its derivatives while the shape stays the same.

    Attributes:
        correct: The number of correct trials.
        count_variance: The variance of that number.
        mean_weight: 1 over the SD of the sample's mean.
    """

    loglik: float
    by_log_odds: float
    by_log_boundary: float
    by_nondecision: float
    by_log_sd: float
    by_noise: float
    by_correlation: float
    correct: float
    count_variance: float
    mean_weight: float
    sample: _LogVariance


@lean
def add_cell(summary: Floats, shapes: Floats, work: Work, unit: int, with_curvature: bool) -> bool:
    """Write a cell's log likelihood and its derivatives. False if its parameters are impossible."""
    boundary = work.parameters[unit, BOUNDARY]
    log_odds = work.parameters[unit, DRIFT] * boundary
    if not (boundary > 0 and is_in_table(shapes, log_odds)):
        return False
    mean, mean_slope = look_up(shapes, MEAN, log_odds)
    log_variance, log_variance_slope = look_up(shapes, LOG_VARIANCE, log_odds)
    skew, skew_slope = look_up(shapes, SKEW, log_odds)
    kurtosis, kurtosis_slope = look_up(shapes, KURTOSIS, log_odds)
    shape = Shape(mean, log_variance, skew, kurtosis)
    slopes = Shape(mean_slope, log_variance_slope, skew_slope, kurtosis_slope)
    fit = compare(summary, log_odds, boundary, work.parameters[unit, NONDECISION], shape)
    work.loglik[unit] = fit.loglik
    by_log_odds = through_shape(fit.by_log_odds, fit, boundary, slopes)
    write_gradient(work, unit, by_log_odds, fit.by_log_boundary, fit.by_nondecision)
    if with_curvature:
        flat = Shape(0.0, 0.0, 0.0, 0.0)
        write_curvature(work, unit, fit, shape, slopes, flat, flat)
    return True


@inlined
def is_in_table(shapes: Floats, log_odds: float) -> bool:
    return abs(log_odds) < SHAPE_STEP * (len(shapes) - 1)


@lean
def look_up(shapes: Floats, which: int, log_odds: float) -> tuple[float, float]:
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
def compare(
    summary: Floats, log_odds: float, boundary: float, nondecision: float, shape: Shape
) -> CellLikelihood:
    """Compare a cell's three summaries with the model's."""
    trials = summary[N_TRIALS]
    correct = summary[N_CORRECT]
    accuracy = 1 / (1 + math.exp(-log_odds))
    loglik = (correct - trials) * log_odds + trials * math.log(accuracy)
    by_log_boundary = by_nondecision = by_log_sd = by_noise = by_correlation = 0.0

    log_sd = 2 * math.log(boundary) + shape.log_variance / 2
    mean_weight = math.sqrt(correct) * math.exp(-log_sd)
    sample = _compare_log_variance(summary, shape, log_sd)
    if correct > 0:
        decision_time = summary[RT_MEAN] - nondecision
        mean_z = (decision_time - boundary * boundary * shape.mean) * mean_weight
        unshared = 1 - sample.correlation * sample.correlation
        by_mean_z = (sample.correlation * sample.z - mean_z) / unshared
        by_z = (sample.correlation * mean_z - sample.z) / unshared
        exponent = mean_z * by_mean_z + sample.z * by_z
        loglik += (exponent - math.log(sample.noise * unshared)) / 2 - log_sd
        by_log_sd = -1 - by_mean_z * mean_z - 2 * by_z * sample.weight
        by_nondecision = -by_mean_z * mean_weight
        by_log_boundary = 2 * by_log_sd + by_nondecision * 2 * boundary * boundary * shape.mean
        by_noise = (by_z * (sample.weight - sample.z / sample.noise) - 1 / sample.noise) / 2
        by_correlation = sample.correlation / unshared + by_mean_z * by_z
    return CellLikelihood(
        loglik=loglik,
        by_log_odds=correct - trials * accuracy,
        by_log_boundary=by_log_boundary,
        by_nondecision=by_nondecision,
        by_log_sd=by_log_sd,
        by_noise=by_noise,
        by_correlation=by_correlation,
        correct=correct,
        count_variance=trials * accuracy * (1 - accuracy),
        mean_weight=mean_weight,
        sample=sample,
    )


@inlined
def _compare_log_variance(summary: Floats, shape: Shape, log_sd: float) -> _LogVariance:
    """Compare the observed log RT variance with the model's.

    The sample variance is taken to be lognormal, with its exact mean and variance.
    """
    correct = summary[N_CORRECT]
    observed = summary[RT_LOG_VARIANCE]
    if not (correct >= LEAST_FOR_VARIANCE and observed > -math.inf):
        # These values add nothing to the likelihood.
        return _LogVariance(z=0.0, weight=0.0, noise=1.0, ratio=1.0, correlation=0.0)
    ratio = 1 + shape.kurtosis / correct + 2 / (correct - 1)
    noise = math.log(ratio)
    weight = 1 / math.sqrt(noise)
    z = (observed - 2 * log_sd + noise / 2) * weight
    return _LogVariance(z, weight, noise, ratio, shape.skew * weight / math.sqrt(correct))


@inlined
def through_shape(direct: float, fit: CellLikelihood, boundary: float, slopes: Shape) -> float:
    """A derivative of the log likelihood: its `direct` part, and that from the shape's `slopes`."""
    sample = fit.sample
    through_mean = fit.by_nondecision * boundary * boundary * slopes.mean
    total = direct + (fit.by_log_sd * slopes.log_variance / 2 + through_mean)
    if sample.weight > 0:
        noise_slope = slopes.kurtosis / (fit.correct * sample.ratio)
        through_skew = slopes.skew * sample.weight / math.sqrt(fit.correct)
        correlation_slope = through_skew - sample.correlation * noise_slope / (2 * sample.noise)
        total += noise_slope * fit.by_noise
        total += correlation_slope * fit.by_correlation
    return total


@inlined
def write_gradient(
    work: Work, unit: int, by_log_odds: float, by_log_boundary: float, by_nondecision: float
) -> None:
    drift = work.parameters[unit, DRIFT]
    boundary = work.parameters[unit, BOUNDARY]
    work.gradient[unit, DRIFT] = by_log_odds * boundary
    work.gradient[unit, BOUNDARY] = by_log_odds * drift + by_log_boundary / boundary
    work.gradient[unit, NONDECISION] = by_nondecision


@lean
def write_curvature(
    work: Work,
    unit: int,
    fit: CellLikelihood,
    shape: Shape,
    with_log_odds: Shape,
    with_log_boundary: Shape,
    with_nondecision: Shape,
) -> None:
    """Write the Fisher information of the three summaries, whose covariance is taken as known.

    The last three arguments are the slopes of the shape.
    """
    drift = work.parameters[unit, DRIFT]
    boundary = work.parameters[unit, BOUNDARY]
    log_odds = drift * boundary
    sample = fit.sample
    # Each of these holds a prediction's derivatives by the three `parameters`.
    parameters = (DRIFT, BOUNDARY, NONDECISION)
    of_log_odds = (boundary, drift, 0.0)
    mean_change = 2 * shape.mean + with_log_boundary.mean + log_odds * with_log_odds.mean
    of_mean = (
        boundary**3 * with_log_odds.mean * fit.mean_weight,
        boundary * mean_change * fit.mean_weight,
        (1 + boundary * boundary * with_nondecision.mean) * fit.mean_weight,
    )
    stretch = (4 + with_log_boundary.log_variance) / boundary
    of_variance = (
        boundary * with_log_odds.log_variance * sample.weight,
        (stretch + drift * with_log_odds.log_variance) * sample.weight,
        with_nondecision.log_variance * sample.weight,
    )
    unshared = 1 - sample.correlation * sample.correlation
    for i in range(len(parameters)):
        for j in range(len(parameters)):
            from_count = fit.count_variance * of_log_odds[i] * of_log_odds[j]
            from_mean = of_mean[i] * (of_mean[j] - sample.correlation * of_variance[j])
            from_variance = of_variance[i] * (of_variance[j] - sample.correlation * of_mean[j])
            information = from_count + (from_mean + from_variance) / unshared
            work.curvature[unit, parameters[i], parameters[j]] = information
