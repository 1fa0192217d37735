"""The density of one RT and its derivatives (the *terms* of density.py), by quadrature.

The terms are averaged over the RT's *window*: the range of decision times that it allows, given the
range of non-decision times.
"""

import math

from ezdiffusion.engine.compiling import lean
from ezdiffusion.engine.elementary import LANE_NODES, LANE_WEIGHTS, exp
from ezdiffusion.engine.lanes import WIDTH, Lanes, across, lane, load, splat
from ezdiffusion.engine.wiener.density import (
    HALF_PI_SQUARED,
    VALUE,
    Process,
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
def _step(process: Process, t: float) -> float:
    """How far back from `t`, in log time, eight nodes can integrate the density accurately."""
    v = process.drift
    variance = process.variance
    near, _ = start_limits(process)
    z, _ = likeliest_start(process, t)
    spread = 1 + variance * t
    decay = HALF_PI_SQUARED * t / process.boundary**2
    # The slope of the density's exponent in log time, and about how sharply that slope bends.
    slope = (z + v * t) * (v * t - z - 2 * variance * z * t) / (2 * t * spread**2) + decay
    bend = ((near * (2 - 1 / spread)) ** 2 / t + v * v * t) / (2 * spread) + decay
    return min(WIDEST_STEP, 5 / (abs(slope) + 2 * math.sqrt(bend))) / process.effort


@lean
def _useful_width(process: Process, end: float, width: float) -> float:
    """How much of a window, from its beginning, comes before the density has died away."""
    begin = end - width
    # Past a², the density falls at least as fast as exp(−π²t / 2a²).
    tail = process.boundary**2 * negligible(process) / HALF_PI_SQUARED
    useful = min(width, max(process.boundary**2 - begin, 0.0) + tail)
    # With a strong drift the density dies away far sooner, shortly after the time z / |drift|.
    near, far = start_limits(process)
    z = far if process.drift < 0 else near
    peak = max(z / abs(process.drift), begin, 1e-100)
    if peak < end:
        _, peak_exponent = likeliest_start(process, peak)
        exponent = peak_exponent + negligible(process)
        _, latest = times_at_exponent(z, process.drift, process.variance, exponent)
        if latest > begin:  # rounding can spoil this in the farthest tail
            useful = min(useful, latest - begin)
    return useful


@lean
def over_window(rt: float, process: Process) -> tuple[Lanes, float]:
    """The mean of each term over the window, with one term in each lane, and their shift.

    The relative error is small even where the density is tiny. The integral runs backwards from
    the window's end, and stops once the earlier times add nothing.
    """
    end = rt - process.nondecision + process.nondecision_range / 2
    if not 1e-100 < end < 1e100:
        return splat(0.0), 0.0
    width = max(process.nondecision_range, NARROWEST * end)
    useful = _useful_width(process, end, width)
    end -= width - useful
    log_time_left = -math.log1p(-useful / end) if useful < end else math.inf
    negligible_share = math.exp(-negligible(process))
    total = splat(0.0)
    shift = -math.inf
    for _ in range(MOST_STEPS):
        step = min(_step(process, end), log_time_left)
        begin = end * math.exp(-step)
        _start, exponent = likeliest_start(process, end)
        log_size = -exponent - HALF_PI_SQUARED * end / process.boundary**2
        if log_size > shift + 100:  # the terms would soon overflow under the present shift
            total = total * math.exp(shift - log_size)
            shift = log_size
        t = end * exp(step / 2 * (load(LANE_NODES, 0) - 1.0))
        terms = over_starts(t, begin, end, process, shift)
        weights = t * load(LANE_WEIGHTS, 0) * (step / width)
        piece = splat(0.0)
        for node in range(WIDTH):
            piece += across(terms, node) * lane(weights, node)
        total += piece
        log_time_left -= step
        end = begin
        earliest_part = lane(terms[VALUE] * weights, 0)
        if log_time_left <= 0 or earliest_part < negligible_share * lane(total, VALUE):
            break
    return total, shift
