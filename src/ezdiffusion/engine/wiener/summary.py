"""The likelihood of a cell's accuracy count, RT mean and RT variance.

The count is binomial. The mean and the log variance are jointly normal, with the mean, variance
and covariance that the exact cumulants give to the sample mean and the sample variance.
"""

import math

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import lean
from ezdiffusion.engine.likelihood import Work
from ezdiffusion.engine.wiener.order import BOUNDARY, DRIFT, NONDECISION

SHAPE_STEP = 0.05  # in |drift × boundary|, between the rows of `shapes`
MEAN, LOG_VARIANCE, SKEW, KURTOSIS = range(4)  # of decision time at a boundary of 1
LEAST_FOR_VARIANCE = 4


@lean
def _shape(shapes: Floats, which: int, odds: float) -> tuple[float, float]:
    """A function's value and slope, by a cubic between tabulated values and slopes."""
    row = int(abs(odds) / SHAPE_STEP)
    x, first = abs(odds) / SHAPE_STEP - row, shapes[row, which, 0]
    rise, slope = shapes[row + 1, which, 0] - first, shapes[row, which, 1] * SHAPE_STEP
    third = slope + shapes[row + 1, which, 1] * SHAPE_STEP - 2 * rise
    second = rise - slope - third
    value = first + x * (slope + x * (second + x * third))
    return value, (slope + x * (2 * second + 3 * x * third)) * math.copysign(1 / SHAPE_STEP, odds)


@lean
def add_cell(summary: Floats, shapes: Floats, work: Work, unit: int, curved: bool) -> bool:
    """`summary` has trials, correct trials, RT mean and log RT variance. False if impossible."""
    n, m, mean, log_variance = summary[0], summary[1], summary[2], summary[3]
    v = work.parameters[unit, DRIFT]
    a = work.parameters[unit, BOUNDARY]
    t = work.parameters[unit, NONDECISION]
    odds = v * a
    if not (a > 0 and abs(odds) < SHAPE_STEP * (len(shapes) - 1)):
        return False
    p = 1 / (1 + math.exp(-odds))
    loglik, by_odds, by_log_a, by_t = (m - n) * odds + n * math.log(p), m - n * p, 0.0, 0.0
    c1, c1_slope = _shape(shapes, MEAN, odds)
    c2, c2_slope = _shape(shapes, LOG_VARIANCE, odds)
    per_mean = per_log = rho = 0.0  # 1 over each summary's SD, and their correlation
    if m > 0:
        log_scale = 2 * math.log(a) + c2 / 2
        per_mean = math.sqrt(m) * math.exp(-log_scale)
        x, y, spread, spread_slope, rho_slope = (
            (mean - t - a * a * c1) * per_mean,
            0.0,
            1.0,
            0.0,
            0.0,
        )
        if m >= LEAST_FOR_VARIANCE and log_variance > -math.inf:
            skew, skew_slope = _shape(shapes, SKEW, odds)
            kurtosis, kurtosis_slope = _shape(shapes, KURTOSIS, odds)
            ratio = 1 + kurtosis / m + 2 / (m - 1)
            spread, spread_slope = math.log(ratio), kurtosis_slope / (m * ratio)
            per_log = 1 / math.sqrt(spread)
            y = (log_variance - 2 * log_scale + spread / 2) * per_log
            rho = skew * per_log / math.sqrt(m)
            rho_slope = skew_slope * per_log / math.sqrt(m) - rho * spread_slope / (2 * spread)
        rest = 1 - rho * rho
        by_x, by_y = (rho * y - x) / rest, (rho * x - y) / rest
        loglik += (x * by_x + y * by_y - math.log(spread * rest)) / 2 - log_scale
        by_scale = -1 - by_x * x - 2 * by_y * per_log
        by_t = -by_x * per_mean
        by_log_a = 2 * by_scale + by_t * 2 * a * a * c1
        by_odds += by_scale * c2_slope / 2 + by_t * a * a * c1_slope
        by_odds += spread_slope * (by_y * (per_log - y / spread) - 1 / spread) / 2
        by_odds += rho_slope * (rho / rest + by_x * by_y)
    work.loglik[unit] = loglik
    work.gradient[unit, DRIFT] = by_odds * a
    work.gradient[unit, NONDECISION] = by_t
    work.gradient[unit, BOUNDARY] = by_odds * v + by_log_a / a
    if curved:
        of_odds = (a, v, 0.0)
        of_mean = (a**3 * c1_slope * per_mean, a * (2 * c1 + odds * c1_slope) * per_mean, per_mean)
        of_log = (a * c2_slope * per_log, (4 / a + v * c2_slope) * per_log, 0.0)
        for i in range(3):
            for j in range(3):
                both = of_mean[i] * (of_mean[j] - rho * of_log[j]) + of_log[i] * (
                    of_log[j] - rho * of_mean[j]
                )
                work.curvature[unit, i, j] = n * p * (1 - p) * of_odds[i] * of_odds[j] + both / (
                    1 - rho * rho
                )
    return True
