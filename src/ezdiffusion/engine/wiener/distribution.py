"""The log density and the CDF of RTs.

The trials are split into equal, consecutive parts, one for each of the `rows` of parameters.
"""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.compiling import inlined, kernel
from ezdiffusion.engine.constants import ZERO
from ezdiffusion.engine.elementary import log
from ezdiffusion.engine.kernels import EXACT, SHIFT_ROW, VALUE_ROW
from ezdiffusion.engine.lanes import WIDTH, lane, load, splat, store, where
from ezdiffusion.engine.wiener import table as tables
from ezdiffusion.engine.wiener.density import VALUE, Process, at_start
from ezdiffusion.engine.wiener.order import (
    BOUNDARY,
    DRIFT,
    DRIFT_SD,
    NONDECISION,
    START,
    START_RANGE,
)
from ezdiffusion.engine.wiener.runs import ROWS, cumulative, facing, write_terms

BATCH = 256
# Where each quantity's values for a batch of trials begin, in one flat array.
TIMES, DRIFTS, BOUNDARIES, STARTS, VARIANCES, RESULTS = range(0, 6 * BATCH, BATCH)
BUFFER_LENGTH = 6 * BATCH


@inlined
def _process_for_response(row: Floats, upper: bool) -> Process:
    return facing(row, row[DRIFT_SD] ** 2, row[START_RANGE], upper, EXACT)


@kernel
def log_density_without_ranges(rt: Floats, upper: Mask, rows: Floats, out: Floats) -> None:
    """With no ranges to integrate over, any eight trials can be computed together."""
    batch = np.ones(BUFFER_LENGTH)
    run = len(rt) // len(rows)
    for first in range(0, len(rt), BATCH):
        size = min(BATCH, len(rt) - first)
        for i in range(size):
            row = (first + i) // run if len(rows) > 1 else 0  # one row needs no slow division
            # An upper response takes −drift and 1 − start. Arithmetic is faster here than an `if`.
            sign = 1 - 2 * upper[first + i]
            batch[TIMES + i] = rt[first + i] - rows[row, NONDECISION]
            batch[DRIFTS + i] = sign * rows[row, DRIFT]
            batch[BOUNDARIES + i] = rows[row, BOUNDARY]
            batch[STARTS + i] = upper[first + i] + sign * rows[row, START]
            batch[VARIANCES + i] = rows[row, DRIFT_SD] ** 2
        for i in range(0, size, WIDTH):
            t = load(batch, TIMES + i)
            is_possible = where(t < 1e100, t, 0.0) > 1e-100
            terms, shift = at_start(
                where(is_possible, t, splat(1.0)),
                load(batch, DRIFTS + i),
                load(batch, BOUNDARIES + i),
                load(batch, STARTS + i),
                load(batch, VARIANCES + i),
            )
            store(batch, RESULTS + i, where(is_possible, log(terms[VALUE]) + shift, -math.inf))
        for i in range(size):
            out[first + i] = batch[RESULTS + i]


@kernel
def log_density(rt: Floats, upper: Mask, rows: Floats, out: Floats) -> None:
    run = len(rt) // len(rows)
    stride = run + WIDTH
    table = np.empty(tables.SIZE)
    terms = np.empty((ROWS, stride))
    times = np.ones(stride)
    trials = np.empty(run, np.intp)
    for row in range(len(rows)):
        for response in (False, True):
            size = ZERO
            for trial in range(row * run, (row + 1) * run):
                if upper[trial] == response:
                    times[size] = rt[trial]
                    trials[size] = trial
                    size += 1
            process = _process_for_response(rows[row], response)
            write_terms(times, size, size, process, response, 0.0, table, terms)
            for i in range(0, size, WIDTH):
                value = load(terms, VALUE_ROW * stride + i)
                store(times, i, log(value) + load(terms, SHIFT_ROW * stride + i))
            for i in range(size):
                out[trials[i]] = times[i]


@kernel
def cdf(rt: Floats, upper: Mask, rows: Floats, out: Floats) -> None:
    run = len(rt) // len(rows)
    table = np.empty(tables.SIZE)
    for row in range(len(rows)):
        for response in (False, True):
            process = _process_for_response(rows[row], response)
            grid = tables.Grid(0.0, 1.0, 0)
            for trial in range(row * run, (row + 1) * run):
                if upper[trial] == response:
                    if grid.panels == 0:
                        grid = tables.tabulate(table, process, 0.0, math.inf)
                    value = lane(cumulative(min(rt[trial], 1e100), process, table, grid)[0], VALUE)
                    out[trial] = min(max(value, 0.0), 1.0)
