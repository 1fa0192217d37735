"""The solver in the form in which the engine takes a model."""

import math
from functools import partial

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.watching import progress
from ezdiffusion.engine.compiling import helper, kernel, lean
from ezdiffusion.engine.constants import ZERO
from ezdiffusion.engine.kernels import DERIVATIVE_ROWS, EXACT, SHIFT_ROW, VALUE_ROW, Kernels
from ezdiffusion.engine.lanes import WIDTH, lane, load, splat, store
from ezdiffusion.engine.moving import process, simulation, storage
from ezdiffusion.engine.moving.many_rts import (
    grid_spacing,
    log_density_from_grid,
    log_density_from_table,
    tabulate_over_range,
)
from ezdiffusion.engine.moving.nondecision import forget_points, log_of_rt
from ezdiffusion.engine.moving.process import COUNT, setting
from ezdiffusion.engine.moving.solving import PRECISE, solve
from ezdiffusion.engine.moving.storage import DENSITY, REACHED

ROWS_PER_CALL = 1000  # between calls, progress is reported and the user can cancel


def kernels_for(settings: Floats) -> Kernels:
    """The kernels of the model that `process.settings_for` has described."""

    def cdf(rt: Floats, upper: Mask, rows: Floats, out: Floats) -> None:
        write_logs(settings, REACHED, PRECISE, rt, upper, rows, out)
        np.exp(out, out=out)

    return Kernels(
        log_density=partial(write_logs, settings, DENSITY, PRECISE),
        cdf=cdf,
        simulate=partial(_simulate, settings),
        terms=_terms,
        barrier=_barrier,
        scratch_size=storage.SIZE,
        settings=settings,
    )


def densities_by_effort(settings: Floats, times: Floats, rows: Floats) -> Floats:
    """Both responses' densities as a fit computes them, and then as precisely as possible."""
    rt = np.tile(times, 2)
    logs = np.empty((2, len(rt)))
    for effort, out in zip((EXACT, PRECISE), logs, strict=True):
        write_logs(settings, DENSITY, effort, rt, np.arange(len(rt)) < len(times), rows, out)
    return np.exp(logs)


@helper
def _solve_row(settings: Floats, row: Floats, effort: float, scratch: Floats) -> bool:
    """Solve for parameters that are on their own scale, with no derivatives."""
    parameters = np.empty(int(settings[COUNT]))
    for k in range(len(parameters)):
        parameters[k] = row[k] ** 2 if setting(settings, k, process.IS_SQUARED) else row[k]
    return solve(settings, parameters, np.zeros(len(parameters), np.bool_), ZERO, effort, scratch)


@kernel
def write_logs(
    settings: Floats, curve: int, effort: float, rt: Floats, upper: Mask, rows: Floats, out: Floats
) -> None:
    """The log of a curve at each RT. It is NaN where the solver has failed."""
    scratch = np.empty(storage.SIZE)
    scratch[storage.SOLVED_EFFORT] = math.nan
    run = len(rt) // max(len(rows), 1)
    for row in range(len(rows)):
        is_sound = _solve_row(settings, rows[row], effort, scratch)
        for side in range(2):
            forget_points(scratch)
            for trial in range(row * run, (row + 1) * run):
                if not is_sound:
                    out[trial] = math.nan
                elif upper[trial] == side:
                    out[trial] = lane(log_of_rt(scratch, curve, side, rt[trial], effort), 0)


def _simulate(
    settings: Floats, rng: np.random.Generator, rows: Floats, rt: Floats, upper: Mask
) -> None:
    run = len(rt) // max(len(rows), 1)
    firsts = range(0, len(rows), ROWS_PER_CALL)
    for first in progress(firsts, len(firsts), "Simulating"):
        trials = slice(first * run, (first + ROWS_PER_CALL) * run)
        _simulate_rows(
            settings, rng, rows[first : first + ROWS_PER_CALL], rt[trials], upper[trials]
        )


@kernel
def _simulate_rows(
    settings: Floats, rng: np.random.Generator, rows: Floats, rt: Floats, upper: Mask
) -> None:
    scratch = np.empty(storage.SIZE)
    scratch[storage.SOLVED_EFFORT] = math.nan
    run = len(rt) // len(rows)
    for row in range(len(rows)):
        is_sound = _solve_row(settings, rows[row], EXACT, scratch)
        for trial in range(row * run, (row + 1) * run):
            rt[trial], upper[trial] = (
                simulation.draw(rng, scratch) if is_sound else (math.nan, False)
            )


def _terms(
    settings: Floats,
    parameters: Floats,
    is_free: Mask,
    upper: bool,
    rt: Floats,
    densities: int,
    size: int,
    effort: float,
    floor: float,
    scratch: Floats,
    terms: Floats,
) -> None:
    count = int(settings[COUNT])
    side = 1 if upper else 0
    first = ZERO
    # One solution has the derivatives by seven parameters, so a larger model needs several.
    while first < count:
        last = first
        lanes = 1
        while last < count and lanes + is_free[last] <= WIDTH:
            lanes += is_free[last]
            last += 1
        if solve(settings, parameters, is_free, first, effort, scratch):
            rows = terms[DERIVATIVE_ROWS + first : DERIVATIVE_ROWS + last]
            own = is_free[first:last]
            for curve, begin, end in ((DENSITY, ZERO, densities), (REACHED, densities, size)):
                _write_columns(scratch, curve, side, rt[:end], begin, effort, own, terms, rows)
        else:
            terms[:] = math.nan
            return
        first = last


@lean
def _write_columns(
    scratch: Floats,
    curve: int,
    side: int,
    rt: Floats,
    first: int,
    effort: float,
    is_free: Mask,
    terms: Floats,
    derivatives: Floats,
) -> None:
    """Write a curve at the RTs from number `first` on. `derivatives` are some rows of `terms`."""
    if first == len(rt):
        return
    forget_points(scratch)
    spacing = grid_spacing(scratch, rt, effort) if curve == DENSITY else 0.0
    has_table = curve == DENSITY and tabulate_over_range(scratch, side, len(rt), effort)
    per_step = 1.0 / load(scratch, storage.STEPS)
    for column in range(first, len(rt)):
        logs = splat(-math.inf)
        if spacing > 0:
            logs = log_density_from_grid(scratch, side, rt[column], spacing, effort)
        elif has_table:
            logs = log_density_from_table(scratch, side, rt[column], effort)
        elif rt[column] > 0:
            logs = log_of_rt(scratch, curve, side, rt[column], effort)
        own_log = lane(logs, 0)
        is_possible = own_log > -math.inf
        is_shifted = curve == DENSITY and is_possible
        value = 1.0 if is_shifted else math.exp(own_log)
        terms[VALUE_ROW, column] = value
        terms[SHIFT_ROW, column] = own_log if is_shifted else 0.0
        slopes = value * (logs - own_log) * per_step if is_possible else splat(0.0)
        store(scratch, storage.SLOPES, slopes)
        moved = 0
        for k in range(len(is_free)):
            moved += is_free[k]
            derivatives[k, column] = scratch[storage.SLOPES + moved] if is_free[k] else 0.0


def _barrier(
    settings: Floats, parameters: Floats, is_free: Mask, height: float, gradient: Floats
) -> float:
    """A log barrier that keeps a uniform non-decision time above zero."""
    for k in range(int(settings[COUNT])):
        lowest = setting(settings, k, process.LOWEST)
        if not lowest <= parameters[k] <= setting(settings, k, process.HIGHEST):
            return -math.inf
    mean = process.index_of(settings, process.NONDECISION)
    width = process.index_of(settings, process.NONDECISION_RANGE)
    if mean < 0 or width < 0 or parameters[width] == 0:
        return 0.0
    is_squared = setting(settings, width, process.IS_SQUARED)
    squared_half = (parameters[width] if is_squared else parameters[width] ** 2) / 4
    slack = parameters[mean] ** 2 - squared_half
    if slack < 0:
        return -math.inf
    if height == 0:
        return 0.0
    gradient[mean] += 2 * height * (parameters[mean] / slack - 1 / parameters[mean])
    gradient[width] -= height / slack * (0.25 if is_squared else parameters[width] / 2)
    return height * math.log(slack / parameters[mean] ** 2)
