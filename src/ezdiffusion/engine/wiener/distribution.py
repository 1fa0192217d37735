"""The log density and the CDF of RTs. `parameters` has one row for all trials, or one for each."""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.compiling import kernel
from ezdiffusion.engine.elementary import log
from ezdiffusion.engine.lanes import WIDTH, lane, load, splat, store, where
from ezdiffusion.engine.wiener import table as tables
from ezdiffusion.engine.wiener.density import EXACT, VALUE, at_start
from ezdiffusion.engine.wiener.runs import ROWS, SHIFT, cumulative, densities, facing

BUFFER = 256


@kernel
def log_density_without_ranges(rt: Floats, upper: Mask, parameters: Floats, out: Floats) -> None:
    """Trials of either boundary, and of any parameters, share their lanes."""
    each, stage = len(parameters) > 1, np.ones(6 * BUFFER)
    for first in range(0, len(rt), BUFFER):
        size = min(BUFFER, len(rt) - first)
        for i in range(size):
            row, side = (first + i) * each, upper[first + i]
            stage[i] = rt[first + i] - parameters[row, 2]
            stage[BUFFER + i] = parameters[row, 0] * (1 - 2 * side)
            stage[2 * BUFFER + i] = parameters[row, 1]
            stage[3 * BUFFER + i] = side + parameters[row, 3] * (1 - 2 * side)
            stage[4 * BUFFER + i] = parameters[row, 4]
        for i in range(0, size, WIDTH):
            t, v, a = load(stage, i), load(stage, BUFFER + i), load(stage, 2 * BUFFER + i)
            w, variance = load(stage, 3 * BUFFER + i), load(stage, 4 * BUFFER + i)
            inside = where(t < 1e100, t, 0.0) > 1e-100
            terms, shift = at_start(where(inside, t, splat(1.0)), v, a, w, variance)
            store(stage, 5 * BUFFER + i, where(inside, log(terms[VALUE]) + shift, -math.inf))
        for i in range(size):
            out[first + i] = stage[5 * BUFFER + i]


@kernel
def log_density(rt: Floats, upper: Mask, parameters: Floats, out: Floats) -> None:
    run, sign, least = len(rt) // len(parameters), np.float64(1), np.float64(0)
    table, terms = np.empty(tables.SIZE), np.empty((ROWS, run + WIDTH))
    times, trials = np.ones(run + WIDTH), np.empty(run, np.intp)
    for row in range(len(parameters)):
        for side in (False, True):
            size = int(len(rt) < 0)  # a literal 0 would make numba compile `densities` twice
            for trial in range(row * run, (row + 1) * run):
                if upper[trial] == side:
                    times[size], trials[size] = rt[trial], trial
                    size += 1
            densities(times, size, facing(parameters[row], side, sign, EXACT), least, table, terms)
            for i in range(0, size, WIDTH):
                store(times, i, log(load(terms, i)) + load(terms, SHIFT * terms.shape[1] + i))
            for i in range(size):
                out[trials[i]] = times[i]


@kernel
def distribution(rt: Floats, upper: Mask, parameters: Floats, out: Floats) -> None:
    run, table = len(rt) // len(parameters), np.empty(tables.SIZE)
    for row in range(len(parameters)):
        for side in (False, True):
            model, grid = facing(parameters[row], side, 1.0, EXACT), tables.Grid(0.0, 1.0, 0)
            for trial in range(row * run, (row + 1) * run):
                if upper[trial] == side:
                    if grid.panels == 0:
                        grid = tables.tabulate(table, model, 0.0, math.inf)
                    value = lane(cumulative(min(rt[trial], 1e100), model, table, grid)[0], VALUE)
                    out[trial] = min(max(value, 0.0), 1.0)
