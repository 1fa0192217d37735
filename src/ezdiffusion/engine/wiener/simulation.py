"""Exact simulation, with no time steps."""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.compiling import helper, kernel

ALTERNATING_BELOW = 3.6  # up to 4 / ln 3, each term of the series is smaller than the last


@helper
def _missed_other_side(time: float, chance: float) -> bool:
    """Whether a path that first reaches 1 at `time` stayed above −1, given a uniform `chance`.

    That has probability Σ (−1)ⁿ (2n + 1) exp(−2n(n + 1) / time), whatever the drift.
    """
    if time > ALTERNATING_BELOW:  # one term of the dual series is right to 1e-15
        half = math.pi * time / 2
        return chance < half * math.sqrt(half) * math.exp(0.5 / time - math.pi * half / 4)
    ratio = math.exp(-4 / time)
    total, step, term, n = 1.0, 1.0, 1.0, 1
    while True:
        step *= ratio
        term *= -step
        total += (2 * n + 1) * term
        if (chance < total) == (n % 2 == 1):  # odd sums are lower bounds, even ones upper bounds
            return n % 2 == 1
        n += 1


@helper
def _leave_interval(rng: np.random.Generator, speed: float) -> tuple[float, bool]:
    """When a process with drift `speed` ≥ 0 leaves (−1, 1) from 0, and whether it leaves at 1.

    Times to reach 1 alone are inverse Gaussian, and are accepted if the path missed −1.
    So the first is accepted with the probability of leaving at 1; and time is independent of side.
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
def simulate(rng: np.random.Generator, parameters: Floats, rt: Floats, upper: Mask) -> None:
    """Fill `rt` and `upper`. The rows of `parameters` serve equal, successive runs of trials."""
    run = len(rt) // len(parameters)
    for row in range(len(parameters)):
        drift, boundary, nondecision, start, drift_sd, start_range, spread = parameters[row, :7]
        for trial in range(row * run, (row + 1) * run):
            v = drift + drift_sd * rng.standard_normal() if drift_sd else drift
            below = boundary * (
                start + start_range * (rng.random() - 0.5) if start_range else start
            )
            time = nondecision + spread * (rng.random() - 0.5) if spread else nondecision
            above = boundary - below
            # Leave the widest interval centred on the process, until that is at a boundary.
            while below > 0 and above > 0:
                reach = min(below, above)
                duration, with_drift = _leave_interval(rng, abs(v) * reach)
                time += duration * reach * reach
                step = reach if with_drift == (v >= 0) else -reach
                below, above = below + step, above - step
            rt[trial], upper[trial] = time, above <= 0
