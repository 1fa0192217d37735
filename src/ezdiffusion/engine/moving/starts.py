"""The density between the tangents, from a fixed start or averaged over a Beta(α, α) one."""

import math

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.elementary import MOST_NODES, NODES, WEIGHTS, log
from ezdiffusion.engine.lanes import WIDTH, Lanes, lane, load, splat
from ezdiffusion.engine.moving import storage
from ezdiffusion.engine.moving.grid import FIXED_START
from ezdiffusion.engine.moving.tangents import Wedge, bounded_exp, exponent_and_place, factor


@inlined
def is_random(scratch: Floats) -> bool:
    return bool(scratch[storage.START_SHAPE] < FIXED_START)


@inlined
def share_to_go(scratch: Floats, side: int) -> Lanes:
    """The distance from the mean start to a boundary, as a share of that between the two."""
    start = load(scratch, storage.START)
    return 1.0 - start if side else start


@inlined
def log_beta(shape: float) -> float:
    return 2 * math.lgamma(shape) - math.lgamma(2 * shape)


@lean
def from_start(
    scratch: Floats, wedge: Wedge, side: int, least_gap: Lanes, retreat: Lanes, effort: float
) -> tuple[Lanes, Lanes]:
    """An exponent and a factor, as in `tangents`. A random start still lacks its `log_beta`.

    `least_gap` is the gap for a start that lies on the boundary.
    """
    width = load(scratch, storage.FIRST_BOUNDARY)
    if not is_random(scratch):
        gap = least_gap + width * share_to_go(scratch, side)
        exponent, place = exponent_and_place(wedge, gap, retreat)
        return exponent, factor(wedge, place)
    power = load(scratch, storage.START_SHAPE) - 1.0
    first, peak, last = _likely_starts(
        shape=lane(power, 0) + 1,
        centre=-lane(least_gap, 0) / lane(width, 0),
        variance=wedge.duration / lane(width, 0) ** 2,
        depth=3 + 11 * effort,
    )
    shift, _ = exponent_and_place(wedge, least_gap + width * peak, retreat)
    shift += power * math.log(peak * (1 - peak))
    points = min(int(1 + 19 * effort), MOST_NODES)
    sums = splat(0.0)
    for batch in range(0, points, WIDTH):
        shares = first + (last - first) * 0.5 * (1.0 + load(NODES, points * MOST_NODES + batch))
        logs = log(shares * (1.0 - shares))
        for k in range(min(WIDTH, points - batch)):
            exponent, place = exponent_and_place(
                wedge, least_gap + width * lane(shares, k), retreat
            )
            size = bounded_exp(exponent + power * lane(logs, k) - shift)
            sums += WEIGHTS[points, batch + k] * size * factor(wedge, place)
    return shift, sums * (last - first)


@lean
def _likely_starts(
    shape: float, centre: float, variance: float, depth: float
) -> tuple[float, float, float]:
    """The lowest, the likeliest and the highest `share_to_go` of the paths that arrive now.

    Their distribution is about the Beta times a normal with this `centre` and `variance`. The
    range ends where that has fallen to exp(−depth) of its peak.
    """
    peak = 0.5 / math.sqrt(1 + 1 / (4 * shape * variance))  # this is close if `centre` is 0
    curvature = 1.0
    for _ in range(4):
        curvature = shape / peak**2 + shape / (1 - peak) ** 2 + 1 / variance
        step = _slope(peak, shape, centre, variance) / curvature
        peak += min(max(step, -0.6 * peak), 0.6 * (1 - peak))
    reach = math.sqrt(2 * depth / curvature)
    first = _end(peak, peak - reach, shape, centre, variance, depth)
    last = _end(peak, peak + reach, shape, centre, variance, depth)
    return first, peak, last


@inlined
def _slope(share: float, shape: float, centre: float, variance: float) -> float:
    return shape * (1 - 2 * share) / (share * (1 - share)) - (share - centre) / variance


@inlined
def _end(
    peak: float, guess: float, shape: float, centre: float, variance: float, depth: float
) -> float:
    """Improve a `guess` at an end of the range, by one step of Newton's method."""
    if 0 < guess < 1:
        height = shape * math.log(guess * (1 - guess) / (peak * (1 - peak)))
        height -= ((guess - centre) ** 2 - (peak - centre) ** 2) / (2 * variance)
        # The far boundary may have moved, so the range must not be narrowed.
        guess -= max(height + depth, 0.0) / _slope(guess, shape, centre, variance)
    return min(max(guess, 0.0), 1.0)
