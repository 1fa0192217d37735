"""The density of decision times at each node, from those at the earlier nodes.

Let w(y, τ) be the density of arriving now between the tangents, from the point y at the time τ.
The true density is w from the start, minus the w of all paths that have already ended:

    g(t) = w(start, 0) − ∫ [g_upper(τ) w(upper(τ), τ) + g_lower(τ) w(lower(τ), τ)] dτ

This is the integral equation of Buonocore et al. (1990) with another kernel. It is zero wherever
the boundaries are straight, and it decays as fast as g does. So the error is relative, in the
tails too.
"""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.constants import ONE, ZERO
from ezdiffusion.engine.elementary import log
from ezdiffusion.engine.lanes import WIDTH, Lanes, every, load, splat, store, where
from ezdiffusion.engine.moving import starts, storage
from ezdiffusion.engine.moving.storage import (
    BOUNDARY,
    DENSITY,
    DRIFT,
    PATH,
    SLOPE,
    SPACINGS,
    TIMES,
    get,
    of_response,
    place,
    put,
)
from ezdiffusion.engine.moving.tangents import (
    Wedge,
    bounded_exp,
    exponent_and_place,
    factor,
    wedge_of,
)

# A boundary's kernel on itself grows as √(t − τ). A sum integrates that well if the weights of the
# last four nodes are raised by shares c, with Σ c_k k^(j + ½) = −ζ(−j − ½) for j from 0 to 3.
_MINUS_ZETA = (
    0.2078862249773546,
    0.02548520188983304,
    -0.008516928777850331,
    -0.004441011335479432,
)
_POWERS = np.arange(1.0, 5) ** (np.arange(4)[:, None] + 0.5)
LAST_WEIGHTS = 1 + np.linalg.solve(_POWERS, _MINUS_ZETA)
MOST_GROWTH = 3.0  # the log of the factor by which the kernel may grow outside the lines
STRAIGHT = 1e-13  # a boundary this close to its tangent, as a share of the width, lies on it


@lean
def march(nodes: int, effort: float, scratch: Floats) -> None:
    """Write the log of each response's density at each node."""
    log_beta = _describe_onset(scratch)
    first_boundary = load(scratch, storage.FIRST_BOUNDARY)
    for node in range(nodes):
        boundary = get(scratch, node, BOUNDARY)
        slope = get(scratch, node, SLOPE)
        drift = get(scratch, node, DRIFT)
        path = get(scratch, node, PATH)
        narrowing = _narrowing(node, scratch)
        wedge = wedge_of(scratch[TIMES + node], boundary, narrowing)
        closed = 0.5 * (boundary - first_boundary)
        lower_shift, lower = starts.from_start(
            scratch, wedge, ZERO, closed + path, 0.5 * slope + drift, effort
        )
        upper_shift, upper = starts.from_start(
            scratch, wedge, ONE, closed - path, 0.5 * slope - drift, effort
        )
        lower_shift -= log_beta
        upper_shift -= log_beta
        lower_ended, upper_ended = _already_ended(
            node, narrowing, lower_shift, upper_shift, effort, scratch
        )
        put(scratch, node, of_response(DENSITY, 0), lower_shift + _log_rest(lower, lower_ended))
        put(scratch, node, of_response(DENSITY, 1), upper_shift + _log_rest(upper, upper_ended))
    if starts.is_random(scratch):
        # A narrow Beta reaches its power of t only long before the first node.
        rise = get(scratch, 1, DENSITY) - get(scratch, 0, DENSITY)
        seen = rise / (scratch[storage.LOG_TIMES + 1] - scratch[storage.LOG_TIMES])
        power = load(scratch, storage.EARLY_POWER)
        most = where(seen > 2.0, seen, 2.0)
        store(scratch, storage.EARLY_POWER, where(power < most, power, most))


@inlined
def _narrowing(node: int, scratch: Floats) -> Lanes:
    """How fast the two lines of the kernel close in.

    The far line need not be a tangent. It is turned outward if the true boundaries lie far outside
    the tangents, where the kernel grows, and also if the tangents would have crossed.
    """
    boundary = scratch[place(node, BOUNDARY)]
    slope = scratch[place(node, SLOPE)]
    drift = scratch[place(node, DRIFT)]
    path = scratch[place(node, PATH)]
    steepest = 0.0
    for earlier in range(0, node, 2):
        per_duration = 1 / (scratch[TIMES + node] - scratch[TIMES + earlier])
        mean_drift = (path - scratch[place(earlier, PATH)]) * per_duration
        mean_slope = (boundary - scratch[place(earlier, BOUNDARY)]) * per_duration
        steepest = max(steepest, abs(mean_drift - drift) + abs(mean_slope - slope) / 2)
    slopes = get(scratch, node, SLOPE)
    return where(slopes < 0.0, -slopes, 0.0) + max(steepest - MOST_GROWTH / (2 * boundary), 0.0)


@inlined
def _log_rest(whole: Lanes, ended: Lanes) -> Lanes:
    """The log of a difference, which can come out negative only if it is lost in the error."""
    rest = abs(whole - ended)
    least = 1e-9 * abs(whole) + 1e-300
    return log(where(rest < least, least, rest))


@lean
def _describe_onset(scratch: Floats) -> Lanes:
    """Note how the density begins: as t^power × exp(−distance²/2t). Gives the start's `log_beta`."""
    if not starts.is_random(scratch):
        store(scratch, storage.EARLY_POWER, splat(-1.5))
        for side in range(2):
            distance = load(scratch, storage.FIRST_BOUNDARY) * starts.share_to_go(scratch, side)
            store(scratch, storage.EARLY_DISTANCE + side * WIDTH, distance)
        return splat(0.0)
    for k in range(WIDTH):
        scratch[storage.EARLY_POWER + k] = starts.log_beta(scratch[storage.START_SHAPE + k])
    log_beta = load(scratch, storage.EARLY_POWER)
    store(scratch, storage.EARLY_POWER, 0.5 * load(scratch, storage.START_SHAPE) - 1.0)
    for side in range(2):
        store(scratch, storage.EARLY_DISTANCE + side * WIDTH, splat(0.0))
    return log_beta


@inlined
def _already_ended(
    node: int,
    narrowing: Lanes,
    lower_shift: Lanes,
    upper_shift: Lanes,
    effort: float,
    scratch: Floats,
) -> tuple[Lanes, Lanes]:
    """The integral for each response, divided by the exponential of that response's shift."""
    boundary = get(scratch, node, BOUNDARY)
    slope = get(scratch, node, SLOPE)
    drift = get(scratch, node, DRIFT)
    lower_retreat = 0.5 * slope + drift
    upper_retreat = 0.5 * slope - drift
    least = -5 - 12 * effort  # a term with a lower exponent is negligible
    lower = splat(0.0)
    upper = splat(0.0)
    for earlier in range(node):
        duration = scratch[TIMES + node] - scratch[TIMES + earlier]
        moved = get(scratch, node, PATH) - get(scratch, earlier, PATH)
        then = get(scratch, earlier, BOUNDARY)
        bend = abs(moved - drift * duration) + abs(boundary - then - slope * duration)
        if every(bend + abs(narrowing + slope) < STRAIGHT * boundary):
            continue
        wedge = wedge_of(duration, boundary, narrowing)
        weight = scratch[SPACINGS + earlier]
        if earlier == 0:
            weight *= _weight_of_first(scratch)
        own_weight = weight
        if node - earlier <= len(LAST_WEIGHTS):
            own_weight *= LAST_WEIGHTS[node - earlier - 1]
        near = 0.5 * (boundary - then)
        far = 0.5 * (boundary + then)
        at_lower = get(scratch, earlier, of_response(DENSITY, 0))
        at_upper = get(scratch, earlier, of_response(DENSITY, 1))
        lower += own_weight * _arrivals(
            wedge, near + moved, lower_retreat, at_lower - lower_shift, least
        )
        lower += weight * _arrivals(
            wedge, far + moved, lower_retreat, at_upper - lower_shift, least
        )
        upper += own_weight * _arrivals(
            wedge, near - moved, upper_retreat, at_upper - upper_shift, least
        )
        upper += weight * _arrivals(
            wedge, far - moved, upper_retreat, at_lower - upper_shift, least
        )
    return lower, upper


@inlined
def _arrivals(wedge: Wedge, gap: Lanes, retreat: Lanes, log_density: Lanes, least: float) -> Lanes:
    exponent, position = exponent_and_place(wedge, gap, retreat)
    exponent += log_density
    if every(exponent < least):
        return splat(0.0)
    return bounded_exp(exponent) * factor(wedge, position)


@inlined
def _weight_of_first(scratch: Floats) -> float:
    """The first node also stands for all that would come before it, a geometric series."""
    if not starts.is_random(scratch):
        return 1.0
    step = scratch[SPACINGS] / scratch[TIMES]
    return 1 / (1 - math.exp(-(scratch[storage.EARLY_POWER] + 1) * step))
