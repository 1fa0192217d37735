"""A model as the solver sees it: two functions of time, and a few parameters with a known meaning.

All of that is passed in one array of `settings`, so the solver is compiled once for all models.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.compiling import calling, inlined, lean
from ezdiffusion.engine.lanes import WIDTH
from ezdiffusion.engine.moving import storage
from ezdiffusion.engine.moving.limits import MOST_PARAMETERS

# A function of time takes the address of a row of parameters, which it reads as a record.
_call = calling(types.float64(types.float64, types.intp))

# The solver itself uses the parameters with these names. A model that lacks one has this value.
KNOWN = {
    "nondecision": 0.0,
    "nondecision_range": 0.0,
    "nondecision_sd": 0.0,
    "start": 0.5,
    "start_shape": math.inf,
}
NONDECISION, NONDECISION_RANGE = range(2)
_KNOWN_DEFAULTS = tuple(KNOWN.values())
_KNOWN_PLACES = (
    storage.DELAY,
    storage.DELAY_RANGE,
    storage.DELAY_SD,
    storage.START,
    storage.START_SHAPE,
)
DRIFT, BOUNDARY, COUNT, _KNOWN_INDICES = range(4)
_PARAMETERS = _KNOWN_INDICES + len(KNOWN)
LOWEST, HIGHEST, IS_SQUARED = range(3)
RELATIVE_STEP = 2e-7
SMALL = 0.02  # a smaller value takes the step of this one


def settings_for(
    drift: Any, boundary: Any, names: Sequence[str], limits: Floats, is_squared: Mask
) -> Floats:
    """`drift` and `boundary` are compiled callbacks. `limits` are on the scale of the search."""
    indices = [names.index(name) if name in names else -1 for name in KNOWN]
    of_parameters = np.column_stack([limits, is_squared]).ravel()
    # An address has at most 53 binary digits, so a float holds it exactly.
    return np.array([drift.address, boundary.address, len(names), *indices, *of_parameters], float)


@inlined
def setting(settings: Floats, parameter: int, which: int) -> float:
    return float(settings[_PARAMETERS + 3 * parameter + which])


@inlined
def index_of(settings: Floats, number: int) -> int:
    """Where the model has the parameter with this number in `KNOWN`, or −1 if it lacks it."""
    return int(settings[_KNOWN_INDICES + number])


@inlined
def at_time(settings: Floats, scratch: Floats, function: int, lane: int, time: float) -> float:
    """The `DRIFT` or the `BOUNDARY` under one lane's parameters."""
    row = storage.ROWS + lane * MOST_PARAMETERS
    return float(_call(int(settings[function]), time, np.intp(scratch.ctypes.data) + 8 * row))


@lean
def fill_lanes(
    settings: Floats, parameters: Floats, is_free: Mask, first: int, scratch: Floats
) -> int:
    """Give each lane but the first a small step in one free parameter, from number `first` on.

    `parameters` are on the scale of the search. Gives the number of lanes that differ.
    """
    count = int(settings[COUNT])
    moved = first
    used = 1
    for lane in range(WIDTH):
        while lane > 0 and moved < count and not is_free[moved]:
            moved += 1
        row = scratch[storage.ROWS + lane * MOST_PARAMETERS :]
        for k in range(count):
            row[k] = parameters[k]
        scratch[storage.STEPS + lane] = 1.0
        if lane > 0 and moved < count:
            small = SMALL**2 if setting(settings, moved, IS_SQUARED) else SMALL
            step = RELATIVE_STEP * max(abs(row[moved]), small)
            if row[moved] + step > setting(settings, moved, HIGHEST):
                step = -step
            row[moved] += step
            scratch[storage.STEPS + lane] = step
            moved += 1
            used += 1
        for k in range(count):
            if setting(settings, k, IS_SQUARED):
                row[k] = math.sqrt(row[k])
        for number in range(len(_KNOWN_PLACES)):
            index = index_of(settings, number)
            value = row[index] if index >= 0 else _KNOWN_DEFAULTS[number]
            scratch[_KNOWN_PLACES[number] + lane] = value
    return used


@lean
def write_lanes(
    settings: Floats, scratch: Floats, function: int, used: int, time: float, to: int
) -> None:
    """Write the `DRIFT` or the `BOUNDARY` at one time into the eight entries from `to` on."""
    for lane in range(WIDTH):
        if lane < used:
            scratch[to + lane] = at_time(settings, scratch, function, lane, time)
        else:
            scratch[to + lane] = scratch[to]
