"""The densities and their derivatives for a *run*: trials that share parameters and a response.

They are written into the rows of `terms` as `engine.kernels` describes, with a column for each
trial. Arrays need room for eight more trials than they hold. A trial's *window* is the range of
decision times that its RT allows, given the range of non-decision times.
"""

import math

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.elementary import NODES, WEIGHTS, log
from ezdiffusion.engine.kernels import DERIVATIVE_ROWS, EXACT, SHIFT_ROW, VALUE_ROW
from ezdiffusion.engine.lanes import WIDTH, Lanes, lane, load, splat, store, where
from ezdiffusion.engine.wiener.density import (
    BY_BOUNDARY,
    BY_DRIFT,
    BY_RANGE,
    BY_START,
    BY_TIME,
    BY_VARIANCE,
    TIME_BY_TIME,
    VALUE,
    Process,
    at_start,
    end_of_tail,
)
from ezdiffusion.engine.wiener.order import (
    BOUNDARY,
    DRIFT,
    DRIFT_SD,
    NONDECISION,
    NONDECISION_RANGE,
    START,
    START_RANGE,
)
from ezdiffusion.engine.wiener.table import Grid, look_up, tabulate
from ezdiffusion.engine.wiener.window import over_window

ROWS = DERIVATIVE_ROWS + NONDECISION_RANGE + 1
# Until a trial's terms are written, two of their rows hold where its window lies in the table.
WINDOW_END_ROW, WINDOW_BEGIN_ROW = VALUE_ROW, SHIFT_ROW
# A trial for which the table's relative error may be larger is integrated by itself.
TOLERANCE, COARSE_TOLERANCE = 2e-7, 1e-2
LEAST_TRIALS_FOR_TABLE = 4


@inlined
def facing(row: Floats, variance: float, start_range: float, upper: bool, effort: float) -> Process:
    """The parameters for one response, as the formulas for the lower boundary take them.

    For the upper response, the drift changes sign and the start is measured from the top.
    """
    return Process(
        -row[DRIFT] if upper else row[DRIFT],
        row[BOUNDARY],
        row[NONDECISION],
        1 - row[START] if upper else row[START],
        variance,
        start_range,
        row[NONDECISION_RANGE],
        effort,
    )


@inlined
def _write_column(
    terms: Floats, trial: int, values: Lanes, upper: bool, by_rt: float, by_width: float
) -> None:
    """Write one trial's column of `terms`, from `values`, which has one term in each lane.

    `by_rt` and `by_width` are the derivatives by the RT and by the non-decision range.
    """
    sign = -1.0 if upper else 1.0
    terms[VALUE_ROW, trial] = lane(values, VALUE)
    terms[SHIFT_ROW, trial] = 0.0
    terms[DERIVATIVE_ROWS + DRIFT, trial] = sign * lane(values, BY_DRIFT)
    terms[DERIVATIVE_ROWS + BOUNDARY, trial] = lane(values, BY_BOUNDARY)
    terms[DERIVATIVE_ROWS + NONDECISION, trial] = -by_rt
    terms[DERIVATIVE_ROWS + START, trial] = sign * lane(values, BY_START)
    terms[DERIVATIVE_ROWS + DRIFT_SD, trial] = lane(values, BY_VARIANCE)
    terms[DERIVATIVE_ROWS + START_RANGE, trial] = lane(values, BY_RANGE)
    terms[DERIVATIVE_ROWS + NONDECISION_RANGE, trial] = by_width


@lean
def write_terms(
    rt: Floats,
    densities: int,
    size: int,
    process: Process,
    upper: bool,
    floor: float,
    table: Floats,
    terms: Floats,
) -> None:
    """Write the terms of the density at the first RTs, and those of the CDF at the rest."""
    width = process.nondecision_range
    shortest_delay = process.nondecision - width / 2
    has_table = width > 0 and densities >= LEAST_TRIALS_FOR_TABLE
    cdf_has_table = width > 0 or size - densities >= LEAST_TRIALS_FOR_TABLE
    # One table serves the densities and the CDF. It covers the decision times that either needs.
    earliest = math.inf
    latest = 0.0
    for i in range(0 if has_table else densities, size if cdf_has_table else densities):
        latest = max(latest, rt[i] - shortest_delay)
        if i < densities:
            earliest = min(earliest, rt[i] - shortest_delay - width)
        elif rt[i] > shortest_delay:
            earliest = min(earliest, 0.0)
    grid = Grid(0.0, 1.0, 1)
    if earliest < math.inf:
        grid = tabulate(table, process, earliest, latest)

    if process.start_range == 0 and width == 0:
        _without_ranges(rt, densities, process, upper, terms)
    else:
        _with_ranges(rt, densities, process, upper, floor, table, grid, has_table, terms)
    values = splat(0.0)
    by_width = 0.0
    for i in range(densities, size):
        is_new = i == densities or rt[i] != rt[i - 1]
        if is_new and cdf_has_table:
            values, by_width = cumulative(min(rt[i], 1e100), process, table, grid)
        elif is_new:
            values = _integral_up_to(rt[i] - shortest_delay, process)
        _write_column(terms, i, values, upper, lane(values, BY_TIME), by_width)


@inlined
def _integral_up_to(time: float, process: Process) -> Lanes:
    """The CDF of decision times with its derivatives. For a few times, this is faster than a table."""
    time = min(time, end_of_tail(process))
    # A window that is as wide as the time itself covers all the earlier times.
    from_zero = Process(
        process.drift,
        process.boundary,
        time / 2,
        process.start,
        process.variance,
        process.start_range,
        time,
        process.effort,
    )
    mean, shift = over_window(time, from_zero)
    return mean * (time * math.exp(shift))


@inlined
def _with_ranges(
    rt: Floats,
    size: int,
    process: Process,
    upper: bool,
    floor: float,
    table: Floats,
    grid: Grid,
    has_table: bool,
    terms: Floats,
) -> None:
    """Write the terms of each RT. The error allowed is relative to its density plus `floor`."""
    width = process.nondecision_range
    if has_table:
        _locate_windows(rt, size, process, grid, terms)
    per_width = 1 / width if width > 0 else 0.0
    for trial in range(size):
        middle = rt[trial] - process.nondecision
        if has_table and _from_table(middle, trial, process, upper, floor, table, grid, terms):
            continue
        mean, shift = over_window(rt[trial], process)
        by_width = (lane(mean, TIME_BY_TIME) - middle * lane(mean, BY_TIME)) * per_width
        _write_column(terms, trial, mean, upper, lane(mean, BY_TIME), by_width)
        terms[SHIFT_ROW, trial] = shift


@inlined
def _locate_windows(rt: Floats, size: int, process: Process, grid: Grid, terms: Floats) -> None:
    """Find where each RT's window begins and ends in the table."""
    width = process.nondecision_range
    shortest_delay = process.nondecision - width / 2
    stride = terms.shape[1]
    per_step = 1 / grid.step
    for trial in range(0, size, WIDTH):
        end = load(rt, trial) - shortest_delay
        store(terms, WINDOW_END_ROW * stride + trial, (log(end) - grid.origin) * per_step)
        store(terms, WINDOW_BEGIN_ROW * stride + trial, (log(end - width) - grid.origin) * per_step)


@inlined
def _from_table(
    middle: float,
    trial: int,
    process: Process,
    upper: bool,
    floor: float,
    table: Floats,
    grid: Grid,
    terms: Floats,
) -> bool:
    """Write a trial's terms from the table, or give False if the table is not accurate enough.

    `middle` is the decision time at the centre of the trial's window.
    """
    end = terms[WINDOW_END_ROW, trial]
    begin = terms[WINDOW_BEGIN_ROW, trial]
    if not end < grid.panels + 1e-9:
        return False
    width = process.nondecision_range
    per_width = 1 / width
    high, high_slope, high_error = look_up(table, grid.panels, end)
    low, low_slope, low_error = look_up(table, grid.panels, begin)
    mean = (high - low) * per_width
    # Over a narrow window, the errors at its two ends largely cancel.
    error = (high_error + low_error) * min(6 * (end - begin), 1.0)
    error += 1e-15 * lane(high, VALUE) + 1e-13 * abs(high_slope) + 1e-290  # for rounding
    tolerance = TOLERANCE if process.effort == EXACT else COARSE_TOLERANCE
    if not error * per_width < tolerance * (lane(mean, VALUE) + floor):
        return False
    # These slopes come from the table's own polynomials, so that the derivatives agree with the
    # values that a search is given.
    at_end = high_slope / (grid.step * (middle + width / 2)) if end > 0 else 0.0
    at_begin = low_slope / (grid.step * (middle - width / 2)) if begin > -1e-9 else 0.0
    by_rt = (at_end - at_begin) * per_width
    by_width = ((at_end + at_begin) / 2 - lane(mean, VALUE)) * per_width
    _write_column(terms, trial, mean, upper, by_rt, by_width)
    return True


@lean
def _without_ranges(rt: Floats, size: int, process: Process, upper: bool, terms: Floats) -> None:
    drift = splat(process.drift)
    boundary = splat(process.boundary)
    start = splat(process.start)
    variance = splat(process.variance)
    sign = -1.0 if upper else 1.0
    stride = terms.shape[1]
    for trial in range(0, size, WIDTH):
        t = load(rt, trial) - process.nondecision
        is_possible = t > 1e-30
        values, shift = at_start(where(is_possible, t, 1.0), drift, boundary, start, variance)
        store(terms, VALUE_ROW * stride + trial, where(is_possible, values[VALUE], 0.0))
        store(terms, SHIFT_ROW * stride + trial, shift)
        _store_derivative(terms, DRIFT, trial, is_possible, sign * values[BY_DRIFT])
        _store_derivative(terms, BOUNDARY, trial, is_possible, values[BY_BOUNDARY])
        _store_derivative(terms, NONDECISION, trial, is_possible, -values[BY_TIME])
        _store_derivative(terms, START, trial, is_possible, sign * values[BY_START])
        _store_derivative(terms, DRIFT_SD, trial, is_possible, values[BY_VARIANCE])
        _store_derivative(terms, START_RANGE, trial, is_possible, splat(0.0))
        _store_derivative(terms, NONDECISION_RANGE, trial, is_possible, splat(0.0))


@inlined
def _store_derivative(
    terms: Floats, parameter: int, trial: int, is_possible: Lanes, derivative: Lanes
) -> None:
    at = (DERIVATIVE_ROWS + parameter) * terms.shape[1] + trial
    store(terms, at, where(is_possible, derivative, 0.0))


@lean
def cumulative(rt: float, process: Process, table: Floats, grid: Grid) -> tuple[Lanes, float]:
    """The defective CDF with its derivatives as terms, and its derivative by the non-decision range."""
    middle = rt - process.nondecision
    width = process.nondecision_range
    end = rt - (process.nondecision - width / 2)
    if end <= 0:
        return splat(0.0), 0.0
    if width < 1e-7 * end:
        return look_up(table, grid.panels, (math.log(end) - grid.origin) / grid.step)[0], 0.0
    # Each panel that the window overlaps is integrated separately. After the last panel, the CDF
    # is constant.
    end_of_table = math.exp(grid.origin + grid.panels * grid.step)
    beyond = min(max(end - end_of_table, 0.0) / width, 1.0)
    total = look_up(table, grid.panels, float(grid.panels))[0] * beyond
    by_range = 0.0
    low = max((math.log(max(end - width, 1e-300)) - grid.origin) / grid.step, 0.0)
    high = min((math.log(end) - grid.origin) / grid.step, grid.panels)
    nodes = 5 if process.effort == EXACT else 3
    while low < high:
        half = (min(math.floor(low) + 1.0, high) - low) / 2
        for node in range(nodes):
            position = low + half * (1 + NODES[nodes, node])
            t = math.exp(grid.origin + position * grid.step)
            weight = 2 * half * grid.step * t * WEIGHTS[nodes, node] / width
            values = look_up(table, grid.panels, position)[0] * weight
            total += values
            by_range += lane(values, BY_TIME) * (t - middle) / width
        low = math.floor(low) + 1.0
    return total, by_range
