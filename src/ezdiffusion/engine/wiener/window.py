"""The density of one RT: the terms averaged over its window of decision times, by quadrature."""

import math

from ezdiffusion.engine.compiling import lean
from ezdiffusion.engine.elementary import LANE_NODES, LANE_WEIGHTS, exp
from ezdiffusion.engine.lanes import WIDTH, Lanes, across, lane, load, splat
from ezdiffusion.engine.wiener.density import (
    HALF_PI_SQUARED,
    VALUE,
    Model,
    likeliest_start,
    negligible,
    over_starts,
    start_limits,
    times_at_exponent,
)

NARROWEST = 1e-12  # a window of no width is taken as this wide, relative to its end
WIDEST_STEP = 1.2  # in log time
MOST_STEPS = 5000


@lean
def _step(model: Model, t: float) -> float:
    """A step down in log time over which eight nodes integrate the density."""
    v, variance = model.drift, model.variance
    near, z = start_limits(model)[0], likeliest_start(model, t)[0]
    spread = 1 + variance * t
    decay = HALF_PI_SQUARED * t / model.boundary**2
    # The slope of the density's exponent in log time, and about how sharply that slope bends.
    slope = (z + v * t) * (v * t - z - 2 * variance * z * t) / (2 * t * spread**2) + decay
    bend = ((near * (2 - 1 / spread)) ** 2 / t + v * v * t) / (2 * spread) + decay
    return min(WIDEST_STEP, 5 / (abs(slope) + 2 * math.sqrt(bend))) / model.effort


@lean
def _useful_width(model: Model, end: float, width: float) -> float:
    """How much of a window, from its beginning, comes before the density has died away."""
    begin = end - width
    # Past a², the density falls at least as fast as exp(−π²t / 2a²).
    tail = model.boundary**2 * negligible(model) / HALF_PI_SQUARED
    useful = min(width, max(model.boundary**2 - begin, 0.0) + tail)
    # A strong drift ends all decisions far sooner, shortly after it has covered the distance.
    near, far = start_limits(model)
    z = far if model.drift < 0 else near
    peak = max(z / abs(model.drift), begin, 1e-100)
    if peak < end:
        exponent = likeliest_start(model, peak)[1] + negligible(model)
        latest = times_at_exponent(z, model.drift, model.variance, exponent)[1]
        if latest > begin:  # rounding can spoil this in the farthest tail
            useful = min(useful, latest - begin)
    return useful


@lean
def over_window(rt: float, model: Model) -> tuple[Lanes, float]:
    """The mean of each term, a term to a lane, and their shift. Accurate however small."""
    end = rt - model.nondecision + model.nondecision_range / 2
    if not 1e-100 < end < 1e100:
        return splat(0.0), 0.0
    width = max(model.nondecision_range, NARROWEST * end)
    kept = _useful_width(model, end, width)
    end -= width - kept
    left = -math.log1p(-kept / end) if kept < end else math.inf
    total, shift, smallest = splat(0.0), -math.inf, math.exp(-negligible(model))
    for _ in range(MOST_STEPS):
        step = min(_step(model, end), left)
        first = end * math.exp(-step)
        here = -likeliest_start(model, end)[1] - HALF_PI_SQUARED * end / model.boundary**2
        if here > shift + 100:
            total, shift = total * math.exp(shift - here), here
        t = end * exp(step / 2 * (load(LANE_NODES, 0) - 1.0))
        terms = over_starts(t, first, end, model, shift)
        weights, piece = t * load(LANE_WEIGHTS, 0) * (step / width), splat(0.0)
        for node in range(WIDTH):
            piece += across(terms, node) * lane(weights, node)
        total += piece
        left, end = left - step, first
        if left <= 0 or lane(terms[VALUE] * weights, 0) < smallest * lane(total, VALUE):
            break
    return total, shift
