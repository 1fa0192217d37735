"""The density of decision time at the lower boundary, and its derivatives.

Functions here return eight *terms*: the density h; its derivatives by drift, boundary, start,
drift variance, squared start range and time t; and t times the last. All are divided by
exp(shift), so that the far tails do not underflow. Each term is `Lanes`: eight floats, for eight
times or trials at once.

The formulas use the papers' letters: v is the drift, a the boundary, w the relative start, z = aw
the start's distance from the lower boundary, and τ = t / a².
"""

import math
from typing import NamedTuple

from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.elementary import MOST_NODES, NODES, WEIGHTS, exp, exp_within_700, sin_pi
from ezdiffusion.engine.lanes import Lanes, every, splat, sqrt, where

Terms = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]
VALUE, BY_DRIFT, BY_BOUNDARY, BY_START, BY_VARIANCE, BY_RANGE, BY_TIME, TIME_BY_TIME = range(8)

# Both series are right to 1e-10 between these values of τ.
LARGE_TIME_FROM = 0.16
SMALL_TIME_UP_TO = 0.55
HALF_PI_SQUARED = math.pi**2 / 2


class Process(NamedTuple):
    """The parameters for a response at the lower boundary, and how finely to integrate.

    `effort` is EXACT for errors near 1e-9; COARSE gives about 1e-4 in a fifth of the time.
    """

    drift: float
    boundary: float
    nondecision: float
    start: float
    variance: float
    start_range: float
    nondecision_range: float
    effort: float


@inlined
def negligible(process: Process) -> float:
    """A part of an integral is left out if its log is this far below that of the largest part."""
    return 23 * process.effort


@inlined
def end_of_tail(process: Process) -> float:
    """The decision time after which the density is negligible, whatever the drift."""
    return process.boundary**2 * (1 + negligible(process) / HALF_PI_SQUARED)


@inlined
def _small_time_series(per_tau: Lanes, w: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The small-time series f(τ, w) and its derivatives by w and τ, divided by exp(−w² / 2τ)."""
    # The start's mirror image at w + 2k has the weight exp(−2k(k + w) / τ). The weights for k from
    # −3 to 2 are all products of those for −1 and 1. The lower limit keeps them from underflowing.
    exponent_below = (w - 1.0) * 2.0 * per_tau
    exponent_above = (w + 1.0) * -2.0 * per_tau
    below = exp_within_700(where(exponent_below < -70.0, -70.0, exponent_below))
    above = exp_within_700(where(exponent_above < -70.0, -70.0, exponent_above))
    both = below * above
    far = below * both
    weights = (far * far * far, below * far, below, splat(1.0), above, above * above * both)
    # These are the weighted sums of the images to the powers 0, 1, 2 and 3.
    s0 = s1 = s2 = s3 = splat(0.0)
    for k in range(len(weights)):
        image = w + (2.0 * k - 6.0)
        linear = weights[k] * image
        squared = linear * image
        s0 += weights[k]
        s1 += linear
        s2 += squared
        s3 += squared * image
    size = per_tau * sqrt(per_tau * (0.5 / math.pi))
    by_w = size * (s0 - s2 * per_tau)
    by_tau = size * per_tau * (0.5 * s3 * per_tau - 1.5 * s1)
    return size * s1, by_w, by_tau


@inlined
def _large_time_series(tau: Lanes, w: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The large-time series f(τ, w) and its derivatives by w and τ, divided by exp(−π²τ / 2)."""
    decay = exp_within_700(where(tau > 5.0, 5.0, tau) * -HALF_PI_SQUARED)
    # The sine and cosine of kπw follow from those of the two multiples before.
    sine = sin_pi(w)
    cosine = sin_pi(0.5 - w)
    sine_before = splat(0.0)
    cosine_before = splat(1.0)
    twice_cosine = 2.0 * cosine
    weight = splat(math.pi)
    weight_ratio = decay
    value = by_w = by_tau = splat(0.0)
    for k in range(1, 6):
        value += k * weight * sine
        by_w += k * k * math.pi * weight * cosine
        by_tau -= k * k * k * HALF_PI_SQUARED * weight * sine
        sine, sine_before = twice_cosine * sine - sine_before, sine
        cosine, cosine_before = twice_cosine * cosine - cosine_before, cosine
        weight_ratio *= decay * decay
        weight *= weight_ratio
    return value, by_w, by_tau


@inlined
def at_start(t: Lanes, v: Lanes, a: Lanes, w: Lanes, variance: Lanes) -> tuple[Terms, Lanes]:
    """The terms for one starting point, with drift variability integrated out, and their shift."""
    per_a = 1.0 / a
    per_t = 1.0 / t
    per_spread = 1.0 / (1.0 + variance * t)
    tau = t * per_a * per_a
    per_tau = a * a * per_t
    # If one of the series is right in all lanes, the other is not computed.
    early = tau < SMALL_TIME_UP_TO
    f = f_w = f_tau = late_shift = splat(0.0)
    if not every(early):
        f, f_w, f_tau = _large_time_series(tau, w)
        late_shift = 0.5 * w * w * per_tau - HALF_PI_SQUARED * tau
    if every(early) or not every(tau > LARGE_TIME_FROM):
        g, g_w, g_tau = _small_time_series(per_tau, w)
        f = where(early, g, f)
        f_w = where(early, g_w, f_w)
        f_tau = where(early, g_tau, f_tau)
        late_shift = where(early, 0.0, late_shift)
    z = a * w
    overshoot = (z + v * t) * per_spread
    by_z = (variance * z - v) * per_spread
    size = per_a * per_a * sqrt(per_spread)
    h = size * f
    h_tau = size * f_tau
    by_time = h_tau * per_a * per_a - 0.5 * h * (by_z * by_z + variance * per_spread)
    by_drift = -h * overshoot
    by_boundary = h * w * by_z - 2.0 * per_a * (h + tau * h_tau)
    by_start = h * a * by_z + size * f_w
    by_variance = 0.5 * h * (overshoot * overshoot - t * per_spread)
    by_range = splat(0.0)
    terms = (h, by_drift, by_boundary, by_start, by_variance, by_range, by_time, t * by_time)
    return terms, late_shift - 0.5 * overshoot * (z + v * t) * per_t


@inlined
def start_limits(process: Process) -> tuple[float, float]:
    """The nearest and the farthest starting point, as distances from the boundary."""
    half = process.start_range / 2
    near = process.boundary * max(process.start - half, 0.0)
    far = process.boundary * (process.start + half)
    return near, far


@lean
def likeliest_start(process: Process, t: float) -> tuple[float, float]:
    """The start z that gives most density at `t`, and the exponent for that start.

    The *exponent* is (z + drift × t)² / 2t(1 + variance × t). The density contains the factor
    exp(−exponent).
    """
    near, far = start_limits(process)
    z = min(max(-process.drift * t, near), far)
    return z, (z + process.drift * t) ** 2 / (2 * t * (1 + process.variance * t))


@lean
def times_at_exponent(
    z: float, drift: float, variance: float, exponent: float
) -> tuple[float, float]:
    """The two times at which (z + drift × t)² / 2t(1 + variance × t) reaches `exponent`.

    Before the first and after the second, the density from start `z` is smaller than it is there.
    The second is infinite if drift varies so much that the expression never rises that far again.
    """
    middle = exponent - z * drift
    square = drift * drift - 2 * exponent * variance
    root = math.sqrt(max(middle * middle - square * z * z, 0.0))
    latest = (middle + root) / square if square > 0 else math.inf
    return z * z / (middle + root), latest


@lean
def _useful_starts(process: Process, first: float, last: float) -> tuple[float, float]:
    """The nearest and the farthest start that matter between two times.

    As a function of the start, the density is nearly a Gaussian around −drift × t.
    """
    near, far = start_limits(process)
    low = far
    high = near
    for t in (first, last):
        centre = -process.drift * t
        width = t * (1 + process.variance * t)
        _, exponent = likeliest_start(process, t)
        reach = math.sqrt(2 * width * (exponent + negligible(process)))
        low = min(low, max(centre - reach, near))
        high = max(high, min(centre + reach, far))
    return low, high


@lean
def _start_nodes(process: Process, low: float, high: float, first: float, last: float) -> int:
    """The number of quadrature nodes needed for starts from `low` to `high`, between two times."""
    nodes = 0.0
    half = (high - low) / 2
    for t in (first, last):
        width = t * (1 + process.variance * t)
        slope = (
            abs(low + half + process.drift * t) / width
            + 1 / math.sqrt(width)
            + 2 / process.boundary
        )
        # Near the other boundary the density falls steeply, by the factor 1 − exp(−2a(a − z) / t).
        # That matters less, the further the density there lies below its peak.
        steepness = 2 * process.boundary / t
        _, peak_exponent = likeliest_start(process, t)
        depth = steepness * (process.boundary - high) + (high + process.drift * t) ** 2 / (
            2 * width
        )
        depth -= peak_exponent
        change = half * (slope + steepness * max(1 - depth / negligible(process), 0.0) ** 2)
        needed = 2.6 + 2.3 * math.sqrt(change) + 0.05 * change + 1.5 * half / math.sqrt(width)
        nodes = max(nodes, needed)
    return int(min(1 + (nodes - 1) * process.effort + 0.99 * (1 - process.effort), MOST_NODES))


@inlined
def _start_varies(process: Process) -> bool:
    """Whether the start range is wide enough to make a difference that a float can show."""
    return process.start_range > 1e-7 * process.start


@lean
def over_starts(t: Lanes, first: float, last: float, process: Process, shift: float) -> Terms:
    """The terms averaged over the start range, for times from `first` to `last`."""
    low, high = start_limits(process)
    nodes = 1
    if _start_varies(process):
        low, high = _useful_starts(process, first, last)
        nodes = _start_nodes(process, low, high, first, last)
    fall_begins = process.boundary - negligible(process) * last / (2 * process.boundary)
    if nodes < MOST_NODES or not low < fall_begins < high:
        return _between_starts(t, process, low, high, nodes, shift)
    # For starts next to the other boundary, the density falls too steeply for a single quadrature
    # rule. That part of the range is therefore integrated separately.
    before_fall = _between_starts(t, process, low, fall_begins, nodes, shift)
    within_fall = _between_starts(t, process, fall_begins, high, nodes, shift)
    return _add_terms(before_fall, within_fall)


@inlined
def _add_terms(x: Terms, y: Terms) -> Terms:
    return (
        x[VALUE] + y[VALUE],
        x[BY_DRIFT] + y[BY_DRIFT],
        x[BY_BOUNDARY] + y[BY_BOUNDARY],
        x[BY_START] + y[BY_START],
        x[BY_VARIANCE] + y[BY_VARIANCE],
        x[BY_RANGE] + y[BY_RANGE],
        x[BY_TIME] + y[BY_TIME],
        x[TIME_BY_TIME] + y[TIME_BY_TIME],
    )


@lean
def _between_starts(
    t: Lanes, process: Process, low: float, high: float, nodes: int, shift: float
) -> Terms:
    """What the starts from `low` to `high` add to the average."""
    middle = process.start
    half = 0.0
    share = 1.0
    per_range = 0.0
    if _start_varies(process):
        middle = (low + high) / (2 * process.boundary)
        half = (high - low) / (2 * process.boundary)
        share = 2 * half / process.start_range
        per_range = 0.5 / process.start_range**2
    v = splat(process.drift)
    a = splat(process.boundary)
    variance = splat(process.variance)
    h = by_v = by_a = by_w = by_variance = by_range = by_time = splat(0.0)
    for node in range(nodes):
        w = middle + half * NODES[nodes, node]
        terms, exponent = at_start(t, v, a, splat(w), variance)
        weight = share * WEIGHTS[nodes, node] * exp(exponent - shift)
        h += weight * terms[VALUE]
        by_v += weight * terms[BY_DRIFT]
        by_a += weight * terms[BY_BOUNDARY]
        by_w += weight * terms[BY_START]
        by_variance += weight * terms[BY_VARIANCE]
        by_range += weight * terms[BY_START] * ((w - process.start) * per_range)
        by_time += weight * terms[BY_TIME]
    return h, by_v, by_a, by_w, by_variance, by_range, by_time, t * by_time
