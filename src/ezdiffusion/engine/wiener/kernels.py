"""The Wiener process in the form in which the engine takes a model."""

import math

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.kernels import Kernels
from ezdiffusion.engine.wiener import distribution, simulation
from ezdiffusion.engine.wiener import table as tables
from ezdiffusion.engine.wiener.limits import STRONGEST_DRIFT, WIDEST_START_RANGE
from ezdiffusion.engine.wiener.order import (
    BOUNDARY,
    DRIFT,
    DRIFT_SD,
    NONDECISION,
    NONDECISION_RANGE,
    START,
    START_RANGE,
)
from ezdiffusion.engine.wiener.runs import facing, write_terms


def _log_density(rt: Floats, upper: Mask, rows: Floats, out: Floats) -> None:
    if rows[:, START_RANGE].any() or rows[:, NONDECISION_RANGE].any():
        distribution.log_density(rt, upper, rows, out)
    else:
        distribution.log_density_without_ranges(rt, upper, rows, out)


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
    table: Floats,
    terms: Floats,
) -> None:
    start_range = math.sqrt(parameters[START_RANGE])
    process = facing(parameters, parameters[DRIFT_SD], start_range, upper, effort)
    write_terms(rt, densities, size, process, upper, floor, table, terms)


def _barrier(
    settings: Floats, parameters: Floats, is_free: Mask, height: float, gradient: Floats
) -> float:
    """A log barrier that keeps starts between the boundaries, and non-decision times above zero."""
    boundary = parameters[BOUNDARY]
    start = parameters[START]
    nondecision = parameters[NONDECISION]
    half_width = parameters[NONDECISION_RANGE] / 2
    squared_half_range = parameters[START_RANGE] / 4
    strength = (abs(parameters[DRIFT]) + math.sqrt(parameters[DRIFT_SD])) * boundary
    if not (
        boundary > 0
        and strength < STRONGEST_DRIFT / 2
        and math.sqrt(squared_half_range) < min(start, 1 - start)
        and 0 <= half_width <= nondecision
    ):
        return -math.inf
    total = 0.0
    if height > 0 and half_width > 0:
        slack = nondecision - half_width
        total += height * math.log(slack / nondecision)
        gradient[NONDECISION] += height * (1 / slack - 1 / nondecision)
        gradient[NONDECISION_RANGE] -= height / (2 * slack)
    # A fixed start needs no barrier, because the search's upper bound on the start range then keeps
    # all starts between the boundaries.
    if height > 0 and squared_half_range > 0 and is_free[START]:
        for side in (-1.0, 1.0):
            distance = WIDEST_START_RANGE * (0.5 + side * (start - 0.5))
            slack = distance**2 - squared_half_range
            total += height * math.log(slack / distance**2)
            by_distance = 2 * height * (distance / slack - 1 / distance)
            gradient[START] += by_distance * side * WIDEST_START_RANGE
            gradient[START_RANGE] -= height / (4 * slack)
    return total


KERNELS = Kernels(
    log_density=_log_density,
    cdf=distribution.cdf,
    simulate=simulation.simulate,
    terms=_terms,
    barrier=_barrier,
    scratch_size=tables.SIZE,
)
