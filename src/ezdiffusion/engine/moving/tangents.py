"""The first-passage density between two straight boundaries (Anderson, 1960).

The mean path is subtracted, which leaves pure noise between moving boundaries. At the time of
arrival, those are replaced by their tangents. The formula also holds for a point outside the
tangents, where it may be negative.
"""

import math
from typing import NamedTuple

from ezdiffusion.engine.compiling import inlined
from ezdiffusion.engine.elementary import exp_within_700, sin_pi
from ezdiffusion.engine.lanes import Lanes, floor, lane, splat, sqrt, where

# Below this scaled time the series of images is used, and above it that of sines. Either is then
# exact to about 1e-9.
SINES_FROM = 0.35


class Wedge(NamedTuple):
    """The two tangents over some time before the arrival.

    Attributes:
        duration: That time.
        per_width: One over the distance between the tangents when that time begins.
        speed: One over the scaled time, which is the duration over both the first and the last width.
        uses_sines: Which series suits that time.
        height: The factor before the series.
        log_height: A further factor, as its log.
        second: The size of the second sine, relative to the first.
        third: That of the third.
    """

    duration: float
    per_width: Lanes
    speed: Lanes
    uses_sines: bool
    height: Lanes
    log_height: Lanes
    second: Lanes
    third: Lanes


@inlined
def bounded_exp(x: Lanes) -> Lanes:
    """exp(x), but no smaller than 1e-44, so that products of several stay quick to compute."""
    return exp_within_700(where(x < -100.0, -100.0, where(x > 600.0, 600.0, x)))


@inlined
def wedge_of(duration: float, boundary: Lanes, narrowing: Lanes) -> Wedge:
    """The lines are `boundary` apart at the arrival, and close in at the rate `narrowing`."""
    width = boundary + narrowing * duration
    per_width = 1.0 / width
    speed = width * boundary * (1 / duration)
    if lane(speed, 0) * SINES_FROM > 1:
        height = width * (1 / (duration * math.sqrt(2 * math.pi * duration)))
        return Wedge(duration, per_width, speed, False, height, splat(0.0), splat(0.0), splat(0.0))
    log_height = -(math.pi**2) / 2 / speed
    height = math.pi / (boundary * sqrt(width * boundary))
    decay = bounded_exp(where(log_height < -20.0, -20.0, log_height))
    square = decay * decay
    fourth = square * square
    return Wedge(
        duration, per_width, speed, True, height, log_height, square * decay, fourth * fourth
    )


@inlined
def exponent_and_place(wedge: Wedge, gap: Lanes, retreat: Lanes) -> tuple[Lanes, Lanes]:
    """The density is exp(exponent) times `factor(wedge, place)`.

    `gap` is how far the noise must go toward the boundary, which moves away at the rate `retreat`.
    """
    share = (gap - retreat * wedge.duration) * wedge.per_width
    place = share - 2.0 * floor(0.5 * share + 0.5)  # the series repeats, so this is from −1 to 1
    squares = share * share if wedge.uses_sines else (share - place) * (share + place)
    exponent = 0.5 * (squares * wedge.speed - gap * gap * (1 / wedge.duration))
    return exponent + wedge.log_height, place


@inlined
def factor(wedge: Wedge, place: Lanes) -> Lanes:
    if wedge.uses_sines:
        half_sine = sin_pi(0.5 * place)
        sine = 2.0 * half_sine * sin_pi(0.5 - 0.5 * abs(place))
        cosine = 1.0 - 2.0 * half_sine * half_sine
        others = 4.0 * wedge.second * cosine + 3.0 * wedge.third * (4.0 * cosine * cosine - 1.0)
        return wedge.height * sine * (1.0 + others)
    above = bounded_exp(2.0 * (place - 1.0) * wedge.speed)
    below = bounded_exp(-2.0 * (place + 1.0) * wedge.speed)
    further = (place - 4.0) * above * above + (place + 4.0) * below * below
    images = place + (place - 2.0) * above + (place + 2.0) * below + further * above * below
    return wedge.height * images
