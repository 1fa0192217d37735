"""Exact simulation, with no time steps."""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.watching import progress
from ezdiffusion.engine.compiling import inlined, kernel
from ezdiffusion.engine.wiener import order

TRIALS_PER_CALL = 250_000  # between calls, progress is reported and the user can cancel
ALTERNATING_BELOW = 3.6  # up to 4 / ln 3, each term of the series is smaller than the last


@inlined
def _missed_other_side(time: float, uniform_draw: float) -> bool:
    """Whether a path that first reaches 1 at `time` stayed above −1, decided by `uniform_draw`.

    That has probability Σ (−1)ⁿ (2n + 1) exp(−2n(n + 1) / time), whatever the drift.
    """
    if time > ALTERNATING_BELOW:  # one term of the dual series is right to 1e-15
        half = math.pi * time / 2
        return uniform_draw < half * math.sqrt(half) * math.exp(0.5 / time - math.pi * half / 4)
    ratio = math.exp(-4 / time)
    total = 1.0
    step = 1.0
    term = 1.0
    n = 1
    while True:
        step *= ratio
        term *= -step
        total += (2 * n + 1) * term
        # The sum up to an odd n is a lower bound of the probability, and up to an even n an upper one.
        is_lower_bound = n % 2 == 1
        is_below = uniform_draw < total
        if is_below == is_lower_bound:  # below a lower bound, or above an upper one
            return is_below
        n += 1


@inlined
def _leave_interval(rng: np.random.Generator, speed: float) -> tuple[float, bool]:
    """When a process with drift `speed` ≥ 0 leaves (−1, 1) from 0, and whether it leaves at 1.

    Times to reach 1 alone are inverse Gaussian, and are accepted if the path missed −1.
    The first draw is thus accepted with the probability of leaving at 1, which decides the side.
    The time has the same distribution on either side.
    """
    first = True
    while True:
        half_square = 0.5 * rng.standard_normal() ** 2
        root = speed + half_square + math.sqrt(half_square * (half_square + 2 * speed))
        time = 1 / root if rng.random() * (root + speed) <= root else root / (speed * speed)
        if _missed_other_side(time, rng.random()):
            return time, first
        first = False


@kernel
def _simulate_part(
    rng: np.random.Generator, parameters: Floats, rt: Floats, upper: Mask, first: int, last: int
) -> None:
    """Fill the trials from `first` up to `last`."""
    run = len(rt) // len(parameters)
    for row in range(first // run, (last - 1) // run + 1):
        drift = parameters[row, order.DRIFT]
        boundary = parameters[row, order.BOUNDARY]
        nondecision = parameters[row, order.NONDECISION]
        start = parameters[row, order.START]
        drift_sd = parameters[row, order.DRIFT_SD]
        start_range = parameters[row, order.START_RANGE]
        nondecision_range = parameters[row, order.NONDECISION_RANGE]
        for trial in range(max(row * run, first), min((row + 1) * run, last)):
            v = drift + drift_sd * rng.standard_normal() if drift_sd else drift
            w = start + start_range * (rng.random() - 0.5) if start_range else start
            time = nondecision
            if nondecision_range:
                time += nondecision_range * (rng.random() - 0.5)
            to_lower = boundary * w
            to_upper = boundary - to_lower
            # The process leaves the widest interval that is centred on it, again and again, until
            # it does so at a boundary.
            while to_lower > 0 and to_upper > 0:
                half_width = min(to_lower, to_upper)
                duration, with_drift = _leave_interval(rng, abs(v) * half_width)
                time += duration * half_width * half_width
                step = half_width if with_drift == (v >= 0) else -half_width
                to_lower += step
                to_upper -= step
            rt[trial] = time
            upper[trial] = to_upper <= 0


def simulate(rng: np.random.Generator, parameters: Floats, rt: Floats, upper: Mask) -> None:
    """Fill `rt` and `upper`. Each row of `parameters` is used for an equal, consecutive part."""
    if len(rt) and len(rt) % len(parameters):
        raise ValueError("Each row of parameters must have the same number of trials.")
    firsts = range(0, len(rt), TRIALS_PER_CALL)
    for first in progress(firsts, len(firsts), "Simulating"):
        _simulate_part(rng, parameters, rt, upper, first, min(first + TRIALS_PER_CALL, len(rt)))
