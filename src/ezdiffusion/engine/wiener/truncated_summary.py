"""The summary likelihood of a cell whose RTs were truncated.

The shape of its decision times depends on all three parameters, since they move the edges.
`partial_moments` has the arithmetic, and `truncated_moments.Edges` explains the edges' limits.
"""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import helper, inlined, lean
from ezdiffusion.engine.likelihood import Work
from ezdiffusion.engine.wiener import partial_moments
from ezdiffusion.engine.wiener.order import BOUNDARY, DRIFT, NONDECISION
from ezdiffusion.engine.wiener.partial_moments import (
    BY_LOG_BOUNDARY,
    BY_NONDECISION,
    BY_STRENGTH,
    DIRECTIONS,
    LATEST,
    VALUE,
)
from ezdiffusion.engine.wiener.summary import (
    SUMMARY_SIZE,
    Shape,
    compare,
    is_in_table,
    look_up,
    through_shape,
    write_curvature,
    write_gradient,
)

# After its first entries, a cell's summary has these two, and then three for each of its ends.
FASTEST, LATEST_CUT, FIRST_END = range(SUMMARY_SIZE, SUMMARY_SIZE + 3)
END, EARLIEST_END, WEIGHT, END_SIZE = range(4)
ORDERS = 5  # the slope of the fourth moment needs the fifth
UNBIASED = 0.5

_is_before_decisions = inlined(partial_moments.is_before_decisions)
_can_be_summed = inlined(partial_moments.can_be_summed)
_last_term = inlined(partial_moments.last_term)
_add_tail = inlined(partial_moments.add_tail)
_add_window = inlined(partial_moments.add_window)
_add_edge = inlined(partial_moments.add_edge)
_write_cumulants = inlined(partial_moments.write_cumulants)


@helper
def add_truncated_cell(
    summary: Floats, shapes: Floats, work: Work, unit: int, with_curvature: bool
) -> bool:
    """As `summary.add_cell`. Here `shapes` holds moments 1 to 5 of all decision times."""
    boundary = work.parameters[unit, BOUNDARY]
    log_odds = work.parameters[unit, DRIFT] * boundary
    nondecision = work.parameters[unit, NONDECISION]
    if not (boundary > 0 and is_in_table(shapes, log_odds)):
        return False
    # One array serves for three tails, the moments and the cumulants, since creating one is slow.
    scratch = np.zeros((3 + 2 * DIRECTIONS, ORDERS + 2))
    whole = scratch[0]
    moments = scratch[3 : 3 + DIRECTIONS, :ORDERS]
    kappa = scratch[3 + DIRECTIONS :]
    whole[0] = 1
    for n in range(ORDERS):
        whole[n + 1], _ = look_up(shapes, n, log_odds)
    _add_moments(moments, summary, log_odds, boundary, nondecision, whole, scratch[1], scratch[2])
    _write_cumulants(kappa, moments)

    shape = _shape(kappa)
    fit = compare(summary, log_odds, boundary, nondecision, shape)
    if not fit.loglik > -math.inf:
        return False
    with_log_odds = _slopes(kappa, shape, BY_STRENGTH, 1.0)
    with_log_boundary = _slopes(kappa, shape, BY_LOG_BOUNDARY, 1.0)
    with_nondecision = _slopes(kappa, shape, BY_NONDECISION, 1 / (boundary * boundary))
    work.loglik[unit] = fit.loglik
    write_gradient(
        work,
        unit,
        through_shape(fit.by_log_odds, fit, boundary, with_log_odds),
        through_shape(fit.by_log_boundary, fit, boundary, with_log_boundary),
        through_shape(fit.by_nondecision, fit, boundary, with_nondecision),
    )
    if with_curvature:
        write_curvature(work, unit, fit, shape, with_log_odds, with_log_boundary, with_nondecision)
    return True


@lean
def _add_moments(
    moments: Floats,
    summary: Floats,
    log_odds: float,
    boundary: float,
    nondecision: float,
    whole: Floats,
    early: Floats,
    late: Floats,
) -> None:
    """Add the truncated moments and their derivatives. `early` and `late` are room for two tails."""
    mean = whole[1]
    log_mean_slope = -log_odds * (whole[2] / mean - mean)
    free_cut = (summary[FASTEST] - nondecision) / (boundary * boundary)
    cut = min(max(free_cut, 0.0), summary[LATEST_CUT] * mean)
    _write_tail(early, cut, log_odds, whole)
    for first in range(FIRST_END, len(summary), END_SIZE):
        weight = summary[first + WEIGHT]
        if not weight > 0:
            continue
        free_end = min((summary[first + END] - nondecision) / (boundary * boundary), LATEST)
        end = max(free_end, summary[first + EARLIEST_END] * mean)
        _write_tail(late, end, log_odds, whole)
        _add_window(moments, weight, log_odds, early, late)
        _add_edge(moments, weight * late[-1], end, end > free_end, log_mean_slope, early, late)
        _add_edge(moments, -weight * early[-1], cut, cut < free_cut, log_mean_slope, early, late)


@lean
def _write_tail(tail: Floats, time: float, log_odds: float, whole: Floats) -> None:
    """Write the tail beyond a time. It is NaN if the series cannot give it."""
    is_whole = _is_before_decisions(time, log_odds, UNBIASED)
    for n in range(len(tail)):
        tail[n] = whole[n] if is_whole else 0.0
    if is_whole:
        return
    if _can_be_summed(time, log_odds):
        _add_tail(tail, time, log_odds, UNBIASED, int(_last_term(time, log_odds)), 2)
    else:
        tail[0] = math.nan


@inlined
def _shape(kappa: Floats) -> Shape:
    variance = kappa[VALUE, 1]
    return Shape(
        mean=kappa[VALUE, 0],
        log_variance=math.log(variance),
        skew=kappa[VALUE, 2] / (variance * math.sqrt(variance)),
        kurtosis=kappa[VALUE, 3] / (variance * variance),
    )


@inlined
def _slopes(kappa: Floats, shape: Shape, direction: int, factor: float) -> Shape:
    """The shape's derivatives in one direction, times a factor."""
    variance = kappa[VALUE, 1]
    of_log_variance = kappa[direction, 1] / variance
    of_third = kappa[direction, 2] / (variance * math.sqrt(variance))
    of_fourth = kappa[direction, 3] / (variance * variance)
    return Shape(
        mean=factor * kappa[direction, 0],
        log_variance=factor * of_log_variance,
        skew=factor * (of_third - 1.5 * shape.skew * of_log_variance),
        kurtosis=factor * (of_fourth - 2 * shape.kurtosis * of_log_variance),
    )
