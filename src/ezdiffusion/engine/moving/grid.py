"""Choosing the nodes, and finding the mean path and the boundaries at each.

The nodes are about evenly spaced in log time, and closer where the path or the boundaries bend. The
spacing changes smoothly, so a plain sum over the nodes integrates almost exactly. It also changes
smoothly with the parameters, which keeps the likelihood smooth.

The powers in the rules below follow from how the noise scales with time. Their plain factors were
tuned against finer grids, and `validation/solver.py` checks the result against another method.
"""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.constants import ZERO
from ezdiffusion.engine.elementary import LANE_NUMBERS, MOST_NODES, NODES, WEIGHTS, exp, log, sum_of
from ezdiffusion.engine.lanes import WIDTH, Lanes, load, splat, store, where
from ezdiffusion.engine.moving import process, storage
from ezdiffusion.engine.moving.process import at_time, write_lanes
from ezdiffusion.engine.moving.storage import (
    BOUNDARY,
    DRIFT,
    LOG_TIMES,
    MARGIN,
    PATH,
    SLOPE,
    SPACINGS,
    STENCIL,
    TIMES,
    get,
    place,
    put,
)

USUAL_STEP = 0.17  # in log time, at an effort of 1
FIXED_START = 1e6  # from this shape on, a random start is taken to be fixed
LATEST = 1e6  # in seconds
# The probes are evenly spaced in log time. They have a drift, a boundary and a needed closeness.
PROBED_DRIFT, PROBED_BOUNDARY, CLOSENESS = range(
    storage.PROBES, storage.NODE_OF_BIN, storage.MOST_PROBES + 2 * WIDTH
)

# With unit spacing, these weights give the slope at a node from its neighbours on either side, and
# the integral between two nodes from the nodes before and after that interval.
DERIVATIVE = (4 / 5, -1 / 5, 4 / 105, -1 / 280)
INTEGRAL = tuple(x / 120960 for x in (68323, -9531, 1879, -191))


@inlined
def depth(effort: float) -> float:
    """The nodes cover the times at which the density is above about exp(−depth) of its peak."""
    return 28 * effort


@lean
def lay_out(settings: Floats, used: int, effort: float, scratch: Floats) -> int:
    """Fill in each node's time, spacing, drift, mean path, boundary and its slope.

    Gives the number of nodes, or 0 if the model's functions leave too few.
    """
    write_lanes(settings, scratch, process.BOUNDARY, used, 0.0, storage.FIRST_BOUNDARY)
    if not scratch[storage.FIRST_BOUNDARY] > 0:
        return 0
    nodes = _choose_times(settings, effort, scratch)
    if nodes < STENCIL:
        return 0
    for node in range(-MARGIN, nodes + MARGIN):
        time = scratch[TIMES + node]
        write_lanes(settings, scratch, process.DRIFT, used, time, place(node, DRIFT))
        write_lanes(settings, scratch, process.BOUNDARY, used, time, place(node, BOUNDARY))
    for node in range(nodes):
        of_time = 0.0
        of_log_time = 0.0
        of_boundary = splat(0.0)
        for k in range(MARGIN):
            later, earlier = node + k + 1, node - k - 1
            of_time += DERIVATIVE[k] * (scratch[TIMES + later] - scratch[TIMES + earlier])
            of_log_time += DERIVATIVE[k] * (
                scratch[LOG_TIMES + later] - scratch[LOG_TIMES + earlier]
            )
            rise = get(scratch, later, BOUNDARY) - get(scratch, earlier, BOUNDARY)
            of_boundary += DERIVATIVE[k] * rise
        scratch[SPACINGS + node] = scratch[TIMES + node] * of_log_time
        put(scratch, node, SLOPE, of_boundary / of_time)
    _integrate_drift(settings, used, nodes, min(int(4 + 10 * effort), MOST_NODES), scratch)
    return nodes


@lean
def _onset(settings: Floats, effort: float, scratch: Floats) -> float:
    """A time before which hardly any decision ends."""
    start = scratch[storage.START]
    distance = scratch[storage.FIRST_BOUNDARY] * min(start, 1 - start)
    by_noise = distance**2 / (1.6 * depth(effort))
    # It is earlier if the drift or the boundary covers much of that distance by then.
    time = by_noise
    speed = 0.0
    for _ in range(4):
        drift = at_time(settings, scratch, process.DRIFT, ZERO, 0.1 * time)
        boundary = max(at_time(settings, scratch, process.BOUNDARY, ZERO, time), 0.0)
        closing = (scratch[storage.FIRST_BOUNDARY] - boundary) / (2 * time)
        speed = max(speed, abs(drift) + closing)
        time = by_noise / math.sqrt(1 + (4 * speed * by_noise / distance) ** 2)
    # A random start can lie close to a boundary. A strong drift magnifies any error in those paths.
    later_drift = at_time(settings, scratch, process.DRIFT, ZERO, distance**2)
    earlier_by = 9 * effort + 2.5 * math.log(1 + (later_drift * distance / 4) ** 2)
    return float(time * math.exp(-earlier_by / scratch[storage.START_SHAPE]))


@lean
def _choose_times(settings: Floats, effort: float, scratch: Floats) -> int:
    step = USUAL_STEP / effort**0.8
    log_time = math.log(_onset(settings, effort, scratch)) - MARGIN * step
    first_probe = log_time
    probes = _probe(settings, first_probe, step / 2, depth(effort), scratch)
    first_boundary = scratch[storage.FIRST_BOUNDARY]
    decay = 0.0
    strongest = 0.0
    spare = 0
    node = -MARGIN
    scratch[storage.SHORTEST_STEP] = step
    while spare < MARGIN and node < storage.MOST_NODES:
        time = math.exp(log_time)
        drift = at_time(settings, scratch, process.DRIFT, ZERO, time)
        boundary = at_time(settings, scratch, process.BOUNDARY, ZERO, time)
        earlier = at_time(settings, scratch, process.BOUNDARY, ZERO, time * (1 - 1e-6))
        if not (boundary > 0 and math.isfinite(drift)):
            break
        scratch[LOG_TIMES + node] = log_time
        scratch[TIMES + node] = time
        strongest = max(strongest, abs(drift) * first_boundary)
        if decay > depth(effort) + strongest / 2 or time > LATEST:
            spare += 1
        # A strong drift makes a narrow peak, and boundaries that close in make a sudden end.
        closing = 1e6 * (earlier - boundary) / boundary
        of_peak = drift**2 * time * first_boundary**2 / (4 * first_boundary**2 + drift**2 * time**2)
        own = (1 + 0.5 * of_peak + 4 * closing**2) ** 2
        near = _closeness_near(log_time - first_probe, step / 2, probes, scratch)
        length = step / math.sqrt(math.sqrt(own + near))
        scratch[storage.SHORTEST_STEP] = min(scratch[storage.SHORTEST_STEP], length)
        decay += _decay_rate(drift, boundary) * time * length
        log_time += length
        node += 1
    return node - MARGIN


@inlined
def _decay_rate(drift: float, boundary: float) -> float:
    """How fast the density would fall in its tail, if the drift and the boundary stayed like this."""
    return (drift**2 + (math.pi / boundary) ** 2) / 2


@lean
def _probe(settings: Floats, first: float, step: float, depth: float, scratch: Floats) -> int:
    """Look ahead for bends, and note how much closer than usual the nodes must be at each."""
    time = math.exp(first)
    ratio = math.exp(step)
    decay = 0.0
    strongest = 0.0
    probes = 0
    while probes < storage.MOST_PROBES and decay < 2 * depth + strongest and time < LATEST:
        drift = at_time(settings, scratch, process.DRIFT, ZERO, time)
        boundary = at_time(settings, scratch, process.BOUNDARY, ZERO, time)
        if not boundary > 0:
            break
        scratch[PROBED_DRIFT + probes] = drift
        scratch[PROBED_BOUNDARY + probes] = boundary
        strongest = max(strongest, abs(drift) * scratch[storage.FIRST_BOUNDARY])
        decay += _decay_rate(drift, boundary) * time * step
        time *= ratio
        probes += 1
    probes -= 4  # each closeness is made from five probes
    for i in range(0, probes, WIDTH):
        numbers = load(LANE_NUMBERS, 0) + float(i)
        closeness = _closeness(i, exp(first + (numbers + 2.0) * step), step, scratch)
        store(scratch, CLOSENESS + i, where(numbers < float(probes), closeness, 0.0))
    return probes


@inlined
def _differences(scratch: Floats, first: int, step: float) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The first four derivatives by log time, at the middle one of five probes."""
    a, b, c = load(scratch, first), load(scratch, first + 1), load(scratch, first + 2)
    d, e = load(scratch, first + 3), load(scratch, first + 4)
    return (
        (d - b) / (2 * step),
        (d - 2.0 * c + b) / step**2,
        (e - 2.0 * d + 2.0 * b - a) / (2 * step**3),
        (e - 4.0 * d + 6.0 * c - 4.0 * b + a) / step**4,
    )


@inlined
def _closeness(first: int, time: Lanes, step: float, scratch: Floats) -> Lanes:
    """A bend matters once it moves a boundary about as far as the noise does in the same time."""
    drift_1, _, drift_3, drift_4 = _differences(scratch, PROBED_DRIFT + first, step)
    boundary_1, boundary_2, _, boundary_4 = _differences(scratch, PROBED_BOUNDARY + first, step)
    of_boundary = boundary_2 - boundary_1
    # Both are squares, in units in which the noise and the time so far are 1.
    bend = time * drift_1 * drift_1 + of_boundary * of_boundary / (4.0 * time)
    jolt = time * (drift_3 * drift_3 + 0.05 * drift_4 * drift_4)
    jolt += boundary_4 * boundary_4 / (4.0 * time)
    boundary = load(scratch, PROBED_BOUNDARY + first + 2)
    crossings = time / (boundary * boundary)
    log_bend = log(bend + 1e-60)
    # Late on, a bend must also be followed over the time that a path takes to cross the interval.
    late = exp(log_bend / 8.0 + log(crossings) * (5 / 8))
    return exp(log_bend / 3.0) + exp(log(jolt + 1e-60) / 7.0) + late


@inlined
def _closeness_near(since_first: float, step: float, probes: int, scratch: Floats) -> float:
    """The fourth power of the probes' closeness, spread out so that it changes smoothly."""
    sums = splat(0.0)
    for i in range(0, probes, WIDTH):
        closeness = load(scratch, CLOSENESS + i)
        distance = closeness * (since_first - (load(LANE_NUMBERS, 0) + (i + 2.0)) * step)
        bell = closeness * closeness / (1.0 + distance * distance)
        sums += closeness * bell * bell
    return sum_of(sums) * 2 * step / np.pi


@lean
def _integrate_drift(settings: Floats, used: int, nodes: int, points: int, scratch: Floats) -> None:
    """Up to the first node, the drift is integrated by a Gauss-Legendre rule with these `points`."""
    path = splat(0.0)
    first_time = scratch[TIMES]
    for point in range(points):
        time = first_time * (1 + NODES[points, point]) / 2
        write_lanes(settings, scratch, process.DRIFT, used, time, place(0, PATH))
        path += first_time * WEIGHTS[points, point] * get(scratch, 0, PATH)
    # The spare nodes have no derivative of their own, so they continue that of their neighbour.
    for k in range(1, MARGIN + 1):
        for node, edge in ((-k, 0), (nodes - 1 + k, nodes - 1)):
            growth = scratch[TIMES + node] / scratch[TIMES + edge]
            scratch[SPACINGS + node] = scratch[SPACINGS + edge] * growth
    for node in range(nodes):
        put(scratch, node, PATH, path)
        # A weighted mean of the drift keeps the path exactly straight if the drift is constant.
        weighted = splat(0.0)
        weights = 0.0
        for k in range(MARGIN):
            for neighbour in (node - k, node + k + 1):
                weight = INTEGRAL[k] * scratch[SPACINGS + neighbour]
                weighted += weight * get(scratch, neighbour, DRIFT)
                weights += weight
        path += weighted * ((scratch[TIMES + node + 1] - scratch[TIMES + node]) / weights)
