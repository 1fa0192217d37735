"""From decision times to RTs, with a non-decision time that is fixed, uniform or normal."""

import math

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.elementary import LANE_NODES, LANE_WEIGHTS, exp, log
from ezdiffusion.engine.lanes import WIDTH, Lanes, lane, load, splat, store, where
from ezdiffusion.engine.moving import storage
from ezdiffusion.engine.moving.curves import log_probability, look_up
from ezdiffusion.engine.moving.nearby import exp_nearby, log_nearby
from ezdiffusion.engine.moving.storage import DENSITY, REACHED, REMAINING, TIMES
from ezdiffusion.engine.moving.tangents import bounded_exp

# These two are shares of the decision time.
NEGLIGIBLE_SD = 1e-5
NARROW_RANGE = 0.02
EARLIEST = 1e-12  # in seconds
NEVER = 1e9  # in seconds; by then every decision has ended
MOST_POINTS = 4000


@inlined
def forget_points(scratch: Floats) -> None:
    """Call this before `log_of_rt` is used for another solution, curve or response."""
    if scratch[storage.DELAY_SD] > 0:
        for k in range(0, storage.REMEMBERED, WIDTH):
            store(scratch, storage.POINT_NUMBERS + k, splat(math.nan))
            store(scratch, storage.GRID_NUMBERS + k, splat(math.nan))


@inlined
def log_of_rt(scratch: Floats, curve: int, side: int, rt: float, effort: float) -> Lanes:
    """The log of the `DENSITY` of an RT, or of the probability that it has been `REACHED`."""
    if not abs(rt) < NEVER:
        is_whole = curve == REACHED and rt > 0
        return log_probability(scratch, side) if is_whole else splat(-math.inf)
    return log_after_delay(scratch, curve, side, rt - load(scratch, storage.DELAY), effort)


@lean
def log_after_delay(scratch: Floats, curve: int, side: int, time: Lanes, effort: float) -> Lanes:
    """The same, for an RT that is `time` later than the mean non-decision time."""
    if scratch[storage.DELAY_SD] > NEGLIGIBLE_SD * abs(lane(time, 0)):
        return _over_normal(scratch, curve, side, time, effort)
    width = load(scratch, storage.DELAY_RANGE)
    latest = time + 0.5 * width
    if lane(latest, 0) < EARLIEST:
        return splat(-math.inf)
    if lane(width, 0) == 0:
        return look_up(scratch, curve, side, _positive(time))
    if lane(width, 0) < NARROW_RANGE * lane(time, 0):
        return _over_narrow_range(scratch, curve, side, time, width)
    if curve == DENSITY:
        return _density_over_range(scratch, side, latest - width, _positive(latest), width)
    return _reached_over_range(scratch, side, latest - width, _positive(latest), width)


@inlined
def _positive(time: Lanes) -> Lanes:
    return where(time > EARLIEST, time, EARLIEST)


@lean
def _over_narrow_range(scratch: Floats, curve: int, side: int, time: Lanes, width: Lanes) -> Lanes:
    """The three-point Gauss-Legendre rule. A difference of probabilities would lose digits."""
    middle = look_up(scratch, curve, side, time)
    offset = width * (math.sqrt(0.6) / 2)
    before = bounded_exp(look_up(scratch, curve, side, time - offset) - middle)
    after = bounded_exp(look_up(scratch, curve, side, time + offset) - middle)
    return middle + log((8.0 + 5.0 * (before + after)) / 18.0)


@inlined
def _density_over_range(
    scratch: Floats, side: int, earliest: Lanes, latest: Lanes, width: Lanes
) -> Lanes:
    """The probability between two times comes from the smaller curve, so that no digits are lost."""
    is_late = lane(earliest, 0) > scratch[storage.MEDIAN + side]
    curve = REMAINING if is_late else REACHED
    larger = look_up(scratch, curve, side, earliest if is_late else latest)
    if lane(earliest, 0) < EARLIEST:
        return larger - log_nearby(width)
    smaller = look_up(scratch, curve, side, latest if is_late else _positive(earliest))
    return larger + log_nearby(abs(1.0 - exp_nearby(smaller - larger)) / width)


@lean
def _reached_over_range(
    scratch: Floats, side: int, earliest: Lanes, latest: Lanes, width: Lanes
) -> Lanes:
    """Gauss-Legendre quadrature, in panels that are equally wide in log time."""
    earliest = where(earliest > 1e-9 * latest, earliest, 1e-9 * latest)
    least = min(0.3 * lane(latest, 0), scratch[TIMES] * 1e-3)
    span = log(latest / where(earliest > least, earliest, least))
    panels = int(lane(span, 0) / (5 * scratch[storage.SHORTEST_STEP])) + 1
    shift = look_up(scratch, REACHED, side, latest)
    sums = splat(0.0)
    for panel in range(panels):
        for point in range(WIDTH):
            time = latest * exp(span * (-(panel + (1 + LANE_NODES[point]) / 2) / panels))
            size = bounded_exp(look_up(scratch, REACHED, side, time) - shift)
            sums += LANE_WEIGHTS[point] * time * size
    return shift + log(sums * span / (panels * width))


@inlined
def _over_normal(scratch: Floats, curve: int, side: int, time: Lanes, effort: float) -> Lanes:
    """A sum over points that are evenly spaced in log time at first, and later in time.

    It begins at the nearest point, and goes each way until the terms are negligible.
    """
    sd = load(scratch, storage.DELAY_SD)
    step = 0.8 * scratch[storage.SHORTEST_STEP] + 0.03 / effort
    unit = lane(sd, 0) / (2 * step * math.sqrt(0.15 + 0.65 * effort))
    # The sum for a fast RT has a narrow peak. For the others, every second point is enough.
    stride = 1 if lane(time, 0) < 0 else 2
    centre = max(lane(time, 0), 0.3 * lane(sd, 0), scratch[TIMES]) / unit
    nearest = int((centre + math.log(-math.expm1(-centre))) / step) // 2 * 2
    per_sd = 1.0 / sd
    shift = -math.inf
    sums = splat(0.0)
    for direction in (stride, -stride):
        first = nearest if direction > 0 else nearest - stride
        for number in range(first, first + direction * MOST_POINTS, direction):
            slot = _point(scratch, curve, side, number, step, unit)
            distance = (time - scratch[storage.POINT_TIMES + slot]) * per_sd
            term = load(scratch, storage.POINT_WEIGHTS + slot * WIDTH) - 0.5 * distance * distance
            height = lane(term, 0)
            if height > shift:
                sums *= math.exp(shift - height)
                shift = height
            sums += exp_nearby(term - shift)
            if not height > shift - 3 - 12 * effort:
                break
    return shift + log_nearby(sums * per_sd * (stride / math.sqrt(2 * math.pi)))


@inlined
def _point(scratch: Floats, curve: int, side: int, number: int, step: float, unit: float) -> int:
    """Where a point's time and log weight are. Neighbouring RTs share points, so those are kept."""
    slot = number & (storage.REMEMBERED - 1)
    if scratch[storage.POINT_NUMBERS + slot] != number:
        _compute_point(scratch, curve, side, number * step, step, unit, slot)
        scratch[storage.POINT_NUMBERS + slot] = number
    return slot


@lean
def _compute_point(
    scratch: Floats, curve: int, side: int, x: float, step: float, unit: float, slot: int
) -> None:
    softening = math.log1p(math.exp(-abs(x)))
    time = unit * (max(x, 0.0) + softening)
    log_spacing = math.log(unit * step) + min(x, 0.0) - softening
    scratch[storage.POINT_TIMES + slot] = time
    weight = look_up(scratch, curve, side, splat(time)) + log_spacing
    store(scratch, storage.POINT_WEIGHTS + slot * WIDTH, weight)
