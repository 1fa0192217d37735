"""The density of decision time at the lower boundary, and its derivatives.

Functions here return eight *terms*: the density h; its derivatives by drift, boundary, start,
drift variance, squared start range and time t; and t times the last. All are divided by
exp(shift), so that the far tails do not underflow.
"""

import math
from typing import NamedTuple

from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.elementary import MOST_NODES, NODES, WEIGHTS, exp, sin_pi
from ezdiffusion.engine.lanes import Lanes, every, splat, sqrt, where

Terms = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]
VALUE, BY_DRIFT, BY_BOUNDARY, BY_START, BY_VARIANCE, BY_RANGE, BY_TIME, TIMED = range(8)

# Both series are right to 1e-10 between these values of τ = t / boundary².
LATE_FROM, EARLY_UP_TO = 0.16, 0.55
EXACT, COARSE = 1.0, 0.4
HALF_PI_SQUARED = math.pi**2 / 2


class Model(NamedTuple):
    """Parameters as the lower boundary sees them, and how finely to integrate.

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
def negligible(model: Model) -> float:
    """Parts smaller than the largest by this exponent are left out."""
    return 23 * model.effort


@inlined
def _early(per_tau: Lanes, w: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The small-time series f(τ, w), and its derivatives by w and τ, over exp(−w² / 2τ)."""
    # The image at w + 2k has weight exp(−2k(k + w) / τ); two exponentials give them all.
    down, up = (w - 1.0) * 2.0 * per_tau, (w + 1.0) * -2.0 * per_tau
    down, up = exp(where(down < -70.0, -70.0, down)), exp(where(up < -70.0, -70.0, up))
    both = down * up
    far = down * both
    weights = (far * far * far, down * far, down, splat(1.0), up, up * up * both)
    s0 = s1 = s2 = s3 = splat(0.0)
    for k in range(6):
        image = w + (2.0 * k - 6.0)
        first = weights[k] * image
        second = first * image
        s0, s1, s2, s3 = s0 + weights[k], s1 + first, s2 + second, s3 + second * image
    size = per_tau * sqrt(per_tau * (0.5 / math.pi))
    return size * s1, size * (s0 - s2 * per_tau), size * per_tau * (0.5 * s3 * per_tau - 1.5 * s1)


@inlined
def _late(tau: Lanes, w: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The large-time series, and its derivatives, over exp(−π²τ / 2)."""
    decay = exp(where(tau > 5.0, 5.0, tau) * -HALF_PI_SQUARED)
    sine, cosine = sin_pi(w), sin_pi(0.5 - w)
    twice, sine_before, cosine_before = 2.0 * cosine, splat(0.0), splat(1.0)
    weight, step = splat(math.pi), decay
    value = by_w = by_tau = splat(0.0)
    for k in range(1, 6):
        value += k * weight * sine
        by_w += k * k * math.pi * weight * cosine
        by_tau -= k * k * k * HALF_PI_SQUARED * weight * sine
        sine, sine_before = twice * sine - sine_before, sine
        cosine, cosine_before = twice * cosine - cosine_before, cosine
        step *= decay * decay
        weight *= step
    return value, by_w, by_tau


@inlined
def at_start(t: Lanes, v: Lanes, a: Lanes, w: Lanes, variance: Lanes) -> tuple[Terms, Lanes]:
    """The terms for one starting point, with drift variability integrated out, and their shift."""
    per_a, per_t, per_spread = 1.0 / a, 1.0 / t, 1.0 / (1.0 + variance * t)
    tau, per_tau = t * per_a * per_a, a * a * per_t
    early = tau < EARLY_UP_TO
    f = f_w = f_tau = late_shift = splat(0.0)
    if not every(early):
        f, f_w, f_tau = _late(tau, w)
        late_shift = 0.5 * w * w * per_tau - HALF_PI_SQUARED * tau
    if every(early) or not every(tau > LATE_FROM):
        g, g_w, g_tau = _early(per_tau, w)
        f, f_w, f_tau = where(early, g, f), where(early, g_w, f_w), where(early, g_tau, f_tau)
        late_shift = where(early, 0.0, late_shift)
    z = a * w
    miss = (z + v * t) * per_spread
    by_z = (variance * z - v) * per_spread
    size = per_a * per_a * sqrt(per_spread)
    h, h_tau = size * f, size * f_tau
    by_time = h_tau * per_a * per_a - 0.5 * h * (by_z * by_z + variance * per_spread)
    terms = (
        h,
        -h * miss,
        h * w * by_z - 2.0 * per_a * (h + tau * h_tau),
        h * a * by_z + size * f_w,
        0.5 * h * (miss * miss - t * per_spread),
        splat(0.0),
        by_time,
        t * by_time,
    )
    return terms, late_shift - 0.5 * miss * (z + v * t) * per_t


@inlined
def start_limits(model: Model) -> tuple[float, float]:
    """The nearest and the farthest starting point, as distances from the boundary."""
    half = model.start_range / 2
    return model.boundary * max(model.start - half, 0.0), model.boundary * (model.start + half)


@lean
def likeliest_start(model: Model, t: float) -> tuple[float, float]:
    """The start that gives most density at `t`, and the exponent there."""
    near, far = start_limits(model)
    z = min(max(-model.drift * t, near), far)
    return z, (z + model.drift * t) ** 2 / (2 * t * (1 + model.variance * t))


@lean
def times_at_exponent(
    z: float, drift: float, variance: float, exponent: float
) -> tuple[float, float]:
    """The two times at which (z + drift × t)² / 2t(1 + variance × t) reaches `exponent`.

    Before the first and after the second, the density from start `z` is smaller than it is there.
    The second is infinite if the drift's variability keeps the density up.
    """
    middle = exponent - z * drift
    square = drift * drift - 2 * exponent * variance
    root = math.sqrt(max(middle * middle - square * z * z, 0.0))
    latest = (middle + root) / square if square > 0 else math.inf
    return z * z / (middle + root), latest


@lean
def _useful_starts(model: Model, first: float, last: float) -> tuple[float, float]:
    """The nearest and the farthest start that matter between two times.

    As a function of the start, the density is nearly a Gaussian around −drift × t.
    """
    near, far = start_limits(model)
    low, high = far, near
    for t in (first, last):
        centre, width = -model.drift * t, t * (1 + model.variance * t)
        reach = math.sqrt(2 * width * (likeliest_start(model, t)[1] + negligible(model)))
        low, high = min(low, max(centre - reach, near)), max(high, min(centre + reach, far))
    return low, high


@lean
def _start_nodes(model: Model, low: float, high: float, first: float, last: float) -> int:
    """How many nodes integrate the starts from `low` to `high`, between two times."""
    nodes, half = 0.0, (high - low) / 2
    for t in (first, last):
        width = t * (1 + model.variance * t)
        slope = (
            abs(low + half + model.drift * t) / width + 1 / math.sqrt(width) + 2 / model.boundary
        )
        # Near the other boundary it falls steeply, by the factor 1 − exp(−2a(a − z) / t).
        cliff = 2 * model.boundary / t
        depth = cliff * (model.boundary - high) + (high + model.drift * t) ** 2 / (2 * width)
        depth -= likeliest_start(model, t)[1]
        change = half * (slope + cliff * max(1 - depth / negligible(model), 0.0) ** 2)
        needed = 2.6 + 2.3 * math.sqrt(change) + 0.05 * change + 1.5 * half / math.sqrt(width)
        nodes = max(nodes, needed)
    return int(min(1 + (nodes - 1) * model.effort + 0.99 * (1 - model.effort), MOST_NODES))


@inlined
def _start_varies(model: Model) -> bool:
    """A narrower range than this changes nothing that a float can show."""
    return model.start_range > 1e-7 * model.start


@lean
def over_starts(t: Lanes, first: float, last: float, model: Model, shift: float) -> Terms:
    """The terms averaged over the start range, for times from `first` to `last`."""
    low, high = start_limits(model)
    nodes = 1
    if _start_varies(model):
        low, high = _useful_starts(model, first, last)
        nodes = _start_nodes(model, low, high, first, last)
    brink = model.boundary - negligible(model) * last / (2 * model.boundary)
    if nodes < MOST_NODES or not low < brink < high:
        return _between_starts(t, model, low, high, nodes, shift)
    # The fall next to the other boundary is too steep for one rule, so it gets a rule of its own.
    x = _between_starts(t, model, low, brink, nodes, shift)
    y = _between_starts(t, model, brink, high, nodes, shift)
    return (
        x[0] + y[0], x[1] + y[1], x[2] + y[2], x[3] + y[3],
        x[4] + y[4], x[5] + y[5], x[6] + y[6], x[7] + y[7],
    )  # fmt: skip


@lean
def _between_starts(
    t: Lanes, model: Model, low: float, high: float, nodes: int, shift: float
) -> Terms:
    """What the starts from `low` to `high` add to the average."""
    middle, half, share, per_range = model.start, 0.0, 1.0, 0.0
    if _start_varies(model):
        middle, half = (low + high) / (2 * model.boundary), (high - low) / (2 * model.boundary)
        share, per_range = 2 * half / model.start_range, 0.5 / model.start_range**2
    v, a, variance = splat(model.drift), splat(model.boundary), splat(model.variance)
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
        by_range += weight * terms[BY_START] * ((w - model.start) * per_range)
        by_time += weight * terms[BY_TIME]
    return h, by_v, by_a, by_w, by_variance, by_range, by_time, t * by_time
