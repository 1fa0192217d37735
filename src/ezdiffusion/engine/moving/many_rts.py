"""Quicker densities for many RTs of one response: computed at a few RTs, and interpolated."""

import math

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined
from ezdiffusion.engine.lanes import WIDTH, Lanes, lane, load, splat, store
from ezdiffusion.engine.moving import storage
from ezdiffusion.engine.moving.curves import divide_differences, look_up
from ezdiffusion.engine.moving.nondecision import log_after_delay, log_of_rt
from ezdiffusion.engine.moving.storage import (
    DENSITY,
    MARGIN,
    OVER_RANGE,
    STENCIL,
    TIMES,
    of_response,
    put,
)

BARYCENTRIC = tuple((-1.0) ** k * math.comb(STENCIL - 1, k) for k in range(STENCIL))


@inlined
def tabulate_over_range(scratch: Floats, side: int, trials: int, effort: float) -> bool:
    """Make the curve `OVER_RANGE` if that saves time, and say whether it was made.

    It is the density under a uniform non-decision time, by the shortest decision that gives the RT.
    """
    if scratch[storage.DELAY_RANGE] == 0 or trials < 100 * effort:
        return False
    field = of_response(OVER_RANGE, side)
    nodes = int(scratch[storage.NODES])
    half_width = 0.5 * load(scratch, storage.DELAY_RANGE)
    for node in range(nodes):
        time = scratch[TIMES + node] + half_width
        put(scratch, node, field, log_after_delay(scratch, DENSITY, side, time, effort))
    divide_differences(nodes, field, scratch)
    return True


@inlined
def log_density_from_table(scratch: Floats, side: int, rt: float, effort: float) -> Lanes:
    shortest = rt - load(scratch, storage.DELAY) - 0.5 * load(scratch, storage.DELAY_RANGE)
    if lane(shortest, 0) > scratch[TIMES]:
        return look_up(scratch, OVER_RANGE, side, shortest)
    return log_of_rt(scratch, DENSITY, side, rt, effort)


@inlined
def grid_spacing(scratch: Floats, rt: Floats, effort: float) -> float:
    """The spacing for `log_density_from_grid`, or 0 if these RTs are too few to gain by that."""
    spacing = scratch[storage.DELAY_SD] / (1 + 2 * effort)
    if len(rt) < 2 * STENCIL:
        return 0.0
    # The mean distance between RTs says how many points most of them need, whatever the outliers.
    spread = 0.0
    for trial in range(1, len(rt)):
        spread += abs(rt[trial] - rt[trial - 1]) / len(rt)
    return float(spacing) if 5 * spread < spacing * (len(rt) - STENCIL) else 0.0


@inlined
def log_density_from_grid(
    scratch: Floats, side: int, rt: float, spacing: float, effort: float
) -> Lanes:
    """A normal non-decision time makes the density smooth, so it can be interpolated between RTs."""
    position = rt / spacing
    first = int(position) + 1 - MARGIN
    offset = position - first + 1e-11  # this keeps an RT that is on the grid from dividing by zero
    sums = splat(0.0)
    weights = 0.0
    for k in range(STENCIL):
        slot = (first + k) & (storage.REMEMBERED - 1)
        if scratch[storage.GRID_NUMBERS + slot] != first + k:
            value = log_of_rt(scratch, DENSITY, side, (first + k) * spacing, effort)
            store(scratch, storage.GRID_VALUES + slot * WIDTH, value)
            scratch[storage.GRID_NUMBERS + slot] = first + k
        weight = BARYCENTRIC[k] / (offset - k)
        sums += weight * load(scratch, storage.GRID_VALUES + slot * WIDTH)
        weights += weight
    return sums * (1 / weights)
