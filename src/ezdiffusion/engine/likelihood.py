"""The log likelihood of each unit's trials under any model, with its gradient and curvature.

A *unit* is a set of trials that share their parameters: a cell, or a single trial. Its trials come
in *runs* that share a response. A unit's parameters are the model's and then the shares of guesses and
of omissions, all on the scale of the search. A *score* is the gradient of one trial's log
likelihood, and the *curvature* is the sum of the scores' outer products. `engine.censoring` adds
what time-outs and cut-offs call for, and explains the word *span*.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.engine import censoring
from ezdiffusion.engine.censoring import FASTEST, WINDOW_TIMES, SpanCounts, SpanSums
from ezdiffusion.engine.compiling import helper, inlined, kernel, lean
from ezdiffusion.engine.constants import TRUE, ZERO
from ezdiffusion.engine.elementary import LANE_NUMBERS, sum_of
from ezdiffusion.engine.kernels import (
    DERIVATIVE_ROWS,
    SHIFT_ROW,
    VALUE_ROW,
    BoundModel,
    call_barrier,
    call_terms,
    omission_index,
    share_index,
)
from ezdiffusion.engine.lanes import WIDTH, load, splat, store, where
from ezdiffusion.engine.mixture import mix

# These are the columns of `Data.runs`. The last three are read only where ENDS_SPAN is set.
RUN_COLUMNS = 9
FIRST, UNIT, IS_UPPER, SIGN, CONGRUENCY = range(5)
ENDS_SPAN, RESPONSES, TIMEOUTS, IS_TRUNCATED = range(5, RUN_COLUMNS)
# After a run's log likelihood is computed, two rows of `Work.terms` are reused. They then hold the
# derivative of each log likelihood by the density's value, and each entry's number of trials.
SLOPE_ROW, COUNT_ROW = VALUE_ROW, SHIFT_ROW


class Data(NamedTuple):
    """The data to be fitted. An entry of `rt` is an RT or, if `binned`, the upper edge of a bin.

    `rt`, `counts` and `of_guess` have eight extra entries, so they can be read eight at a time.

    Attributes:
        counts: How many trials each entry stands for.
        of_guess: The density of a guess at each RT, its probability in each bin, or its CDF at each
            of a window's times.
        runs: A row for each run, and one more to mark the end. SIGN is −1 for mirrored trials.
        has_window: Whether there are time-outs or cut-offs. If so, each run ends with three more
            entries, which are the times of its window.
        effort: How finely the model integrates.
    """

    rt: Floats
    counts: Floats
    of_guess: Floats
    runs: Ints
    binned: bool
    has_window: bool
    effort: float
    model: BoundModel


class Work(NamedTuple):
    """Scratch space. After an evaluation, its last four arrays hold each unit's results."""

    scratch: Floats
    terms: Floats
    run_parameters: Floats
    span: SpanSums
    parameters: Floats
    loglik: Floats
    gradient: Floats
    curvature: Floats


@helper
def workspace(data: Data, units: int, parameters: int) -> Work:
    longest = 0
    for run in range(len(data.runs) - 1):
        longest = max(longest, data.runs[run + 1, FIRST] - data.runs[run, FIRST])
    scratch = np.empty(data.model.scratch_size + 1)
    scratch[0] = np.nan
    return Work(
        scratch,
        np.empty((DERIVATIVE_ROWS + parameters, longest + WIDTH)),
        np.empty(parameters),
        censoring.empty_sums(parameters),
        np.empty((units, parameters)),
        np.empty(units),
        np.empty((units, parameters)),
        np.empty((units, parameters, parameters)),
    )


@inlined
def clear_unit(work: Work, unit: int, with_curvature: bool) -> None:
    parameters = work.gradient.shape[1]
    work.loglik[unit] = 0.0
    for k in range(parameters):
        work.gradient[unit, k] = 0.0
    if with_curvature:
        for k in range(parameters):
            for j in range(parameters):
                work.curvature[unit, k, j] = 0.0


@inlined
def unit_barrier(data: Data, work: Work, unit: int, height: float) -> float:
    """The model's barrier (see `Kernels`), or minus infinity if the parameters are impossible.

    The barrier's derivatives are added to the unit's gradient.
    """
    model = data.model
    for k in (share_index(model), omission_index(model)):
        if not 0 <= work.parameters[unit, k] < 1:
            return -math.inf
    barrier: float = call_barrier(
        model.barrier_address,
        model.settings,
        work.parameters[unit],
        model.is_free,
        height,
        work.gradient[unit],
    )
    return barrier


@kernel
def evaluate_units(data: Data, parameters: Floats) -> Work:
    """Each unit's log likelihood, gradient and curvature, for a row of `parameters` each.

    The log likelihood is minus infinity where the parameters are impossible, or are NaN.
    """
    units, width = parameters.shape
    work = workspace(data, units, width)
    for unit in range(units):
        clear_unit(work, unit, TRUE)
        for k in range(width):
            work.parameters[unit, k] = parameters[unit, k]
        work.loglik[unit] = unit_barrier(data, work, unit, 0.0)
    is_possible = work.loglik > -math.inf
    for run in range(len(data.runs) - 1):
        if is_possible[data.runs[run, UNIT]]:
            add_runs(data, run, run + 1, work, TRUE)
    return work


@lean
def add_runs(data: Data, first: int, last: int, work: Work, with_curvature: bool) -> None:
    """Add each run's log likelihood, its gradient and its scores' outer products to its unit."""
    for run in range(first, last):
        unit = data.runs[run, UNIT]
        sign = float(data.runs[run, SIGN])
        entries = data.runs[run + 1, FIRST] - data.runs[run, FIRST]
        size = entries - WINDOW_TIMES if data.has_window else entries
        _write_terms(data, run, ZERO if data.binned else size, entries, work)
        if data.has_window:
            of_guess = data.of_guess[data.runs[run, FIRST] :]
            censoring.add_response(
                work.span, data.model, work.parameters[unit], sign, work.terms, size, of_guess
            )
        if data.binned:
            _difference_bins(data, size, work.terms)
        work.loglik[unit] += _log_likelihood(data, run, size, work)
        _add_scores(data.model, unit, size, sign, work)
        if with_curvature:
            _add_outer_products(data.model, unit, size, work)
        if data.runs[run, ENDS_SPAN]:
            _finish_span(data, run, work, with_curvature)


@inlined
def _difference_bins(data: Data, size: int, terms: Floats) -> None:
    """Turn the CDF at the upper edge of each bin into the bin's probability."""
    for row in range(DERIVATIVE_ROWS + len(data.model.is_signed)):
        below = terms[row, size + FASTEST] if data.has_window else 0.0
        for edge in range(size):
            up_to_edge = terms[row, edge]
            terms[row, edge] = up_to_edge - below
            below = up_to_edge


@inlined
def _finish_span(data: Data, run: int, work: Work, with_curvature: bool) -> None:
    unit = data.runs[run, UNIT]
    counts = SpanCounts(
        data.runs[run, RESPONSES], data.runs[run, TIMEOUTS], data.runs[run, IS_TRUNCATED] == 1
    )
    work.loglik[unit] += censoring.finish_span(
        work.span,
        data.model,
        counts,
        work.parameters[unit, omission_index(data.model)],
        work.gradient[unit],
        work.curvature[unit],
        with_curvature,
    )


@inlined
def _write_terms(data: Data, run: int, densities: int, size: int, work: Work) -> None:
    model = data.model
    first = data.runs[run, FIRST]
    unit = data.runs[run, UNIT]
    for k in range(len(model.is_signed)):
        sign = data.runs[run, SIGN] if model.is_signed[k] else 1
        work.run_parameters[k] = sign * work.parameters[unit, k]
    if model.congruency_index >= 0:
        work.run_parameters[model.congruency_index] = data.runs[run, CONGRUENCY]
    share = work.parameters[unit, share_index(model)]
    call_terms(
        model.terms_address,
        model.settings,
        work.run_parameters,
        model.is_free,
        data.runs[run, IS_UPPER] == 1,
        data.rt[first:],
        densities,
        size,
        data.effort,
        share * data.of_guess[first],
        work.scratch,
        work.terms,
    )


@inlined
def _log_likelihood(data: Data, run: int, size: int, work: Work) -> float:
    """One run's log likelihood.

    It overwrites the rows of values and shifts with the slopes and counts that `_add_scores` reads,
    and writes the derivatives by the share of guesses.
    """
    first = data.runs[run, FIRST]
    terms = work.terms
    stride = terms.shape[1]
    share = work.parameters[data.runs[run, UNIT], share_index(data.model)]
    share_row = DERIVATIVE_ROWS + share_index(data.model)
    total = splat(0.0)
    for i in range(0, size, WIDTH):
        is_trial = load(LANE_NUMBERS, 0) < float(size - i)
        counts = where(is_trial, load(data.counts, first + i), 0.0)
        value = load(terms, VALUE_ROW * stride + i)
        shift = load(terms, SHIFT_ROW * stride + i)
        logs, by_value, by_share = mix(value, shift, share, load(data.of_guess, first + i))
        total += where(counts > 0.0, counts * logs, 0.0)
        store(terms, SLOPE_ROW * stride + i, by_value)
        store(terms, COUNT_ROW * stride + i, counts)
        store(terms, share_row * stride + i, by_share)
    return sum_of(total)


@inlined
def _add_scores(model: BoundModel, unit: int, size: int, sign: float, work: Work) -> None:
    """Turn the derivatives of the density into those of the log likelihood, and add them up."""
    terms = work.terms
    stride = terms.shape[1]
    for k in range(share_index(model) + 1):
        if not model.is_free[k]:
            continue
        is_of_model = k < share_index(model)
        own_sign = sign if is_of_model and model.is_signed[k] else 1.0
        row = (DERIVATIVE_ROWS + k) * stride
        total = splat(0.0)
        for i in range(0, size, WIDTH):
            counts = load(terms, COUNT_ROW * stride + i)
            score = load(terms, row + i)
            if is_of_model:
                score *= load(terms, SLOPE_ROW * stride + i) * own_sign
            score = where(counts > 0.0, score, 0.0)
            store(terms, row + i, score)
            total += counts * score
        work.gradient[unit, k] += sum_of(total)
        work.span.scores[k] += sum_of(total)


@inlined
def _add_outer_products(model: BoundModel, unit: int, size: int, work: Work) -> None:
    terms = work.terms
    stride = terms.shape[1]
    for k in range(share_index(model) + 1):
        for j in range(k + 1):
            if not (model.is_free[k] and model.is_free[j]):
                continue
            total = splat(0.0)
            for i in range(0, size, WIDTH):
                product = load(terms, (DERIVATIVE_ROWS + k) * stride + i)
                product *= load(terms, (DERIVATIVE_ROWS + j) * stride + i)
                total += load(terms, COUNT_ROW * stride + i) * product
            work.curvature[unit, k, j] += sum_of(total)
            work.curvature[unit, j, k] = work.curvature[unit, k, j]
