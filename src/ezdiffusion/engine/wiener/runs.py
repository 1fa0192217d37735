"""The terms of a run of trials that share a model and a boundary.

They go into the rows of `terms`, a column to a trial, with the shift in a ninth row. There, the
last two terms are the derivatives by RT and by the non-decision range. Arrays need room for
eight more trials than they hold.
"""

import math

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.elementary import NODES, WEIGHTS, log
from ezdiffusion.engine.lanes import WIDTH, Lanes, lane, load, splat, store, where
from ezdiffusion.engine.wiener.density import BY_TIME, EXACT, TIMED, VALUE, Model, at_start
from ezdiffusion.engine.wiener.table import Grid, look_up, tabulate
from ezdiffusion.engine.wiener.window import over_window

SHIFT, ROWS = 8, 9
# Relative; a trial for which the table may be worse is integrated by itself.
TOLERANCE, COARSE_TOLERANCE = 2e-7, 1e-2
TABLE_TRIALS = 4


@inlined
def facing(parameters: Floats, upper: bool, sign: float, effort: float) -> Model:
    """The model that a boundary sees, from a row of parameters with drift variance in place of SD."""
    drift, start = sign * parameters[0], parameters[3]
    if upper:
        drift, start = -drift, 1 - start
    return Model(
        drift,
        parameters[1],
        parameters[2],
        start,
        parameters[4],
        parameters[5],
        parameters[6],
        effort,
    )


@inlined
def _put(terms: Floats, trial: int, values: Lanes, shift: float) -> None:
    for row in range(WIDTH):
        terms[row, trial] = lane(values, row)
    terms[SHIFT, trial] = shift


@lean
def densities(
    rt: Floats, size: int, model: Model, least: float, table: Floats, terms: Floats
) -> None:
    """`least` is a density that will be added to each, against which errors are judged."""
    if model.start_range == 0 and model.nondecision_range == 0:
        _without_ranges(rt, size, model, terms)
        return
    width, stride = model.nondecision_range, terms.shape[1]
    tabulated = width > 0 and size >= TABLE_TRIALS
    grid = Grid(0.0, 1.0, 1)
    if tabulated:
        earliest, latest = math.inf, 0.0
        for trial in range(size):
            earliest, latest = min(earliest, rt[trial]), max(latest, rt[trial])
        lead = model.nondecision - width / 2
        grid = tabulate(table, model, earliest - lead - width, latest - lead)
        for trial in range(0, size, WIDTH):  # two rows hold the window's ends for a while
            end = load(rt, trial) - lead
            store(terms, trial, (log(end) - grid.origin) * (1 / grid.step))
            store(terms, stride + trial, (log(end - width) - grid.origin) * (1 / grid.step))
    tolerance = TOLERANCE if model.effort == EXACT else COARSE_TOLERANCE
    per_width = 1 / width if width > 0 else 0.0
    for trial in range(size):
        middle, upper_end, lower_end = (
            rt[trial] - model.nondecision,
            terms[0, trial],
            terms[1, trial],
        )
        if tabulated and upper_end < grid.panels + 1e-9:
            high, high_slope, high_error = look_up(table, grid.panels, upper_end)
            low, low_slope, low_error = look_up(table, grid.panels, lower_end)
            mean = (high - low) * per_width
            # Over a narrow window, the errors at its two ends largely cancel.
            error = (high_error + low_error) * min(6 * (upper_end - lower_end), 1.0)
            error += 1e-15 * lane(high, VALUE) + 1e-13 * abs(high_slope) + 1e-290  # rounding
            if error * per_width < tolerance * (lane(mean, VALUE) + least):
                # The slopes of the table itself, so that a search sees one consistent surface.
                last = high_slope / (grid.step * (middle + width / 2)) if upper_end > 0 else 0.0
                first = low_slope / (grid.step * (middle - width / 2)) if lower_end > -1e-9 else 0.0
                _put(terms, trial, mean, 0.0)
                terms[BY_TIME, trial] = (last - first) * per_width
                terms[TIMED, trial] = ((last + first) / 2 - lane(mean, VALUE)) * per_width
                continue
        mean, shift = over_window(rt[trial], model)
        _put(terms, trial, mean, shift)
        terms[TIMED, trial] = (lane(mean, TIMED) - middle * lane(mean, BY_TIME)) * per_width


@lean
def _without_ranges(rt: Floats, size: int, model: Model, terms: Floats) -> None:
    v, a, w = splat(model.drift), splat(model.boundary), splat(model.start)
    stride = terms.shape[1]
    for trial in range(0, size, WIDTH):
        t = load(rt, trial) - model.nondecision
        after = t > 1e-30
        values, shift = at_start(where(after, t, 1.0), v, a, w, splat(model.variance))
        for row in range(TIMED):
            store(terms, row * stride + trial, where(after, values[row], 0.0))
        store(terms, TIMED * stride + trial, splat(0.0))
        store(terms, SHIFT * stride + trial, shift)


@lean
def cumulative(rt: float, model: Model, table: Floats, grid: Grid) -> tuple[Lanes, float]:
    """The defective CDF with its derivatives as terms, and its derivative by the non-decision range."""
    middle, width = rt - model.nondecision, model.nondecision_range
    end, closing = middle + width / 2, math.exp(grid.origin + grid.panels * grid.step)
    if end <= 0:
        return splat(0.0), 0.0
    if width < 1e-7 * end:
        return look_up(table, grid.panels, (math.log(end) - grid.origin) / grid.step)[0], 0.0
    # Each panel that the window overlaps is integrated by itself; beyond the last, all is constant.
    beyond = min(max(end - closing, 0.0) / width, 1.0)
    total, by_range = look_up(table, grid.panels, float(grid.panels))[0] * beyond, 0.0
    low = (math.log(max(end - width, 1e-300)) - grid.origin) / grid.step
    low, high = max(low, 0.0), min((math.log(end) - grid.origin) / grid.step, grid.panels)
    nodes = 5 if model.effort == EXACT else 3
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


@lean
def bins(edges: Floats, size: int, model: Model, table: Floats, terms: Floats) -> None:
    """As `densities`, for the probability of each bin that ends at one of the rising `edges`."""
    grid = tabulate(table, model, 0.0, math.inf)
    before, range_before = splat(0.0), 0.0
    for edge in range(size):
        upto, by_range = cumulative(min(edges[edge], 1e100), model, table, grid)
        _put(terms, edge, upto - before, 0.0)
        terms[TIMED, edge] = by_range - range_before
        before, range_before = upto, by_range
