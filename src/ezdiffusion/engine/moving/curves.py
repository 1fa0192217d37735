"""Three curves for each response, as functions of decision time.

They are the `DENSITY`, the probability that the boundary has been `REACHED`, and the probability
that is `REMAINING`. Their logs are interpolated over log time, so errors stay relative.
"""

import math

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.elementary import NODES, WEIGHTS, exp, log
from ezdiffusion.engine.lanes import WIDTH, Lanes, lane, load, splat, store, where
from ezdiffusion.engine.moving import storage
from ezdiffusion.engine.moving.nearby import exp_nearby, log_nearby
from ezdiffusion.engine.moving.storage import (
    DENSITY,
    LOG_TIMES,
    MARGIN,
    REACHED,
    REMAINING,
    STENCIL,
    TIMES,
    get,
    of_response,
    put,
)
from ezdiffusion.engine.moving.tangents import bounded_exp


@lean
def tabulate(nodes: int, effort: float, scratch: Floats) -> None:
    """Make all curves from the densities at the nodes, and scale them to a total probability of 1."""
    scratch[storage.NODES] = nodes
    _index_nodes(nodes, scratch)
    for side in range(2):
        divide_differences(nodes, of_response(DENSITY, side), scratch)
        _integrate(nodes, side, min(int(2 + 5 * effort), WIDTH), scratch)
    log_mass = _log_sum(log_probability(scratch, 0), log_probability(scratch, 1))
    scratch[storage.MASS] = math.exp(lane(log_mass, 0))
    for side in range(2):
        for curve in (DENSITY, REACHED, REMAINING):
            field = of_response(curve, side)
            for node in range(nodes):
                put(scratch, node, field, get(scratch, node, field) - log_mass)
            if curve != DENSITY:
                divide_differences(nodes, field, scratch)


@inlined
def _log_sum(x: Lanes, y: Lanes) -> Lanes:
    return where(x > y, x, y) + log_nearby(1.0 + exp_nearby(-abs(x - y)))


@lean
def log_probability(scratch: Floats, side: int) -> Lanes:
    """The log of the probability of a response."""
    reached = get(scratch, 0, of_response(REACHED, side))
    return _log_sum(reached, get(scratch, 0, of_response(REMAINING, side)))


@inlined
def _index_nodes(nodes: int, scratch: Floats) -> None:
    """For equal bins of log time, note the last node before each, so that none must be searched for."""
    first = scratch[LOG_TIMES]
    bins_per_log_time = storage.BINS / (scratch[LOG_TIMES + nodes - 1] - first)
    scratch[storage.BINS_PER_LOG_TIME] = bins_per_log_time
    node = 0
    for number in range(storage.BINS + 1):
        while (scratch[LOG_TIMES + node + 1] - first) * bins_per_log_time < number:
            node += 1
        scratch[storage.NODE_OF_BIN + number] = node


@lean
def divide_differences(nodes: int, field: int, scratch: Floats) -> None:
    for order in range(1, STENCIL):
        for node in range(nodes - order):
            rise = get(scratch, node + 1, field + order - 1) - get(scratch, node, field + order - 1)
            run = scratch[LOG_TIMES + node + order] - scratch[LOG_TIMES + node]
            put(scratch, node, field + order, rise * (1 / run))


@inlined
def _interpolated(scratch: Floats, field: int, node: int, log_time: Lanes) -> Lanes:
    """Newton's polynomial for the interval that begins at `node`."""
    first = min(max(node + 1 - MARGIN, 0), int(scratch[storage.NODES]) - STENCIL)
    value = get(scratch, first, field + STENCIL - 1)
    for order in range(STENCIL - 2, -1, -1):
        since = log_time - scratch[LOG_TIMES + first + order]
        value = value * since + get(scratch, first, field + order)
    return value


@lean
def _integrate(nodes: int, side: int, points: int, scratch: Floats) -> None:
    density = of_response(DENSITY, side)
    reached = of_response(REACHED, side)
    remaining = of_response(REMAINING, side)
    so_far = _before_first(scratch, REACHED, side, splat(scratch[TIMES]))
    scratch[storage.MEDIAN + side] = 0.0
    for node in range(nodes - 1):
        put(scratch, node, reached, so_far)
        begin = scratch[LOG_TIMES + node]
        length = scratch[LOG_TIMES + node + 1] - begin
        before, after = get(scratch, node, density), get(scratch, node + 1, density)
        shift = where(before > after, before, after) + begin
        sums = splat(0.0)
        for point in range(points):
            log_time = begin + length * (1 + NODES[points, point]) / 2
            value = _interpolated(scratch, density, node, splat(log_time)) + log_time
            sums += WEIGHTS[points, point] * bounded_exp(value - shift)
        in_interval = shift + log(sums * length + 1e-300)
        put(scratch, node, remaining, in_interval)
        so_far = _log_sum(so_far, in_interval)
    last = nodes - 1
    put(scratch, last, reached, so_far)

    # After the last node, the density goes on falling at the rate of the last interval.
    fall = get(scratch, last - 1, density) - get(scratch, last, density)
    rate = fall / (scratch[TIMES + last] - scratch[TIMES + last - 1])
    rate = where(rate * scratch[TIMES + last] > 1.0, rate, 1 / scratch[TIMES + last])
    store(scratch, storage.TAIL_RATE + side * WIDTH, rate)
    to_come = get(scratch, last, density) - log(rate)
    put(scratch, last, remaining, to_come)
    for node in range(last - 1, -1, -1):
        to_come = _log_sum(to_come, get(scratch, node, remaining))
        put(scratch, node, remaining, to_come)
        if lane(to_come, 0) < lane(get(scratch, node, reached), 0):
            scratch[storage.MEDIAN + side] = scratch[TIMES + node]


@lean
def _before_first(scratch: Floats, curve: int, side: int, time: Lanes) -> Lanes:
    """The density has the form that `march` noted, and its integral is close to that form too."""
    power = load(scratch, storage.EARLY_POWER)
    distance = load(scratch, storage.EARLY_DISTANCE + side * WIDTH)
    half_square = 0.5 * distance * distance
    density = get(scratch, 0, of_response(DENSITY, side)) + power * log(time / scratch[TIMES])
    density -= half_square * (1.0 / time - 1 / scratch[TIMES])
    if curve == DENSITY:
        return density
    steepness = half_square / time
    reached = density + log(time / (power + 1.0 + steepness + steepness / (steepness + 1.0)))
    if curve == REACHED:
        return reached
    whole = log_probability(scratch, side)
    return whole + log(1.0 - exp(reached - whole))


@lean
def _after_last(scratch: Floats, curve: int, side: int, time: Lanes) -> Lanes:
    if curve == REACHED:
        return log_probability(scratch, side)
    last = int(scratch[storage.NODES]) - 1
    rate = load(scratch, storage.TAIL_RATE + side * WIDTH)
    return get(scratch, last, of_response(curve, side)) - rate * (time - scratch[TIMES + last])


@inlined
def look_up(scratch: Floats, curve: int, side: int, time: Lanes) -> Lanes:
    """The log of a curve, at a time that is above zero."""
    first_time = lane(time, 0)
    if not first_time > scratch[TIMES]:
        return _before_first(scratch, curve, side, time)
    if first_time >= scratch[TIMES + int(scratch[storage.NODES]) - 1]:
        return _after_last(scratch, curve, side, time)
    log_time = log_nearby(time)
    number = int((lane(log_time, 0) - scratch[LOG_TIMES]) * scratch[storage.BINS_PER_LOG_TIME])
    node = int(scratch[storage.NODE_OF_BIN + number])
    while scratch[TIMES + node + 1] < first_time:
        node += 1
    return _interpolated(scratch, of_response(curve, side), node, log_time)
