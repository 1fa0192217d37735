"""The density of one RT: the terms averaged over its window of decision times, by quadrature."""

import math

from ezdiffusion.kernels.compiling import lean
from ezdiffusion.kernels.density import (
    HALF_PI_SQUARED,
    VALUE,
    Model,
    likeliest_start,
    negligible,
    over_starts,
    start_limits,
)
from ezdiffusion.kernels.elementary import LANE_NODES, LANE_WEIGHTS, exp
from ezdiffusion.kernels.lanes import WIDTH, Lanes, across, lane, load, splat

NARROWEST = 1e-12  # a window of no width is taken as this wide, relative to its end
WIDEST_STEP = 1.2  # in log time
MOST_STEPS = 5000


@lean
def _step(model: Model, t: float) -> float:
    """A step down in log time over which eight nodes integrate the density."""
    spread = 1 + model.variance * t
    near = start_limits(model)[0]
    rise = near * near / (2 * t)
    fall = t * (model.drift**2 / (2 * spread) + HALF_PI_SQUARED / model.boundary**2)
    return min(WIDEST_STEP, 5 / (abs(rise - fall) + 2 * math.sqrt(rise + fall))) / model.effort


@lean
def over_window(rt: float, model: Model) -> tuple[Lanes, float]:
    """The mean of each term, a term to a lane, and their shift. Accurate however small."""
    end = rt - model.nondecision + model.nondecision_range / 2
    if not 1e-100 < end < 1e100:
        return splat(0.0), 0.0
    width = max(model.nondecision_range, NARROWEST * end)
    # Past a², the density falls at least as fast as exp(−π²t / 2a²).
    tail = model.boundary**2 * negligible(model) / HALF_PI_SQUARED
    kept = min(width, max(model.boundary**2 - (end - width), 0.0) + tail)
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
