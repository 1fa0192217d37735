"""The moments of the decision times between two edges, at a boundary of 1.

The large-time series makes the density a sum of exponentials, so the moments of the times beyond
an edge (its *tail*) have a closed form. Those between two edges are a difference of two tails.

These functions are plain arithmetic, and call no other function of the package. So NumPy runs them
on arrays that have an extra last axis for the cells, and numba compiles them for a single cell.
A tail holds the integrals of tⁿ times the density for n = 0, 1, ..., and lastly the density at its
edge. *Strength* is drift × boundary.
"""

from typing import Any

import numpy as np

from ezdiffusion.base.arrays import Floats

Number = Any  # a float, or an array with an entry for each cell

# The first axis of moments and cumulants has their value, and then their derivatives. That by the
# log boundary is at a constant strength, and non-decision time is in units of boundary².
VALUE, BY_STRENGTH, BY_LOG_BOUNDARY, BY_NONDECISION = range(4)
DIRECTIONS = 4
NEGLIGIBLE = 37.0  # exp(−37) is lost in rounding
LATEST = 100.0  # no decision takes this long, so it can stand for an infinite time
STRONGEST = 40.0  # up to this strength, the series is accurate at all times


def is_before_decisions(time: Number, strength: Number, start: Number) -> Number:
    """Whether a time is so early that its tail is the whole distribution."""
    distance = 1 - start - np.abs(strength) * time
    return (distance > 0) & (distance * distance > 2 * NEGLIGIBLE * time)


def can_be_summed(time: Number, strength: Number) -> Number:
    """Whether the series is accurate. With a great strength, its terms cancel at early times."""
    return (time > 0) & ((np.abs(strength) <= STRONGEST) | (np.abs(strength) * time > 1))


def last_term(time: Number, strength: Number) -> Number:
    """The number of terms that the series needs at a time."""
    return np.sqrt(2 * (NEGLIGIBLE + np.abs(strength)) / time) / np.pi


def add_tail(
    tail: Floats, time: Number, strength: Number, start: Number, terms: int, stride: int
) -> None:
    """Add up the tail of the decisions at the upper boundary, as a share of all those decisions.

    With an unbiased start every second term is zero, so `stride` can be 2.
    """
    size = np.maximum(np.abs(strength), 1e-100)
    factor = np.expm1(-2 * size) / np.expm1(-2 * size * start)
    for k in range(1, terms + 1, stride):
        rate = (size * size + (np.pi * k) ** 2) / 2
        height = np.pi * k * np.sin(np.pi * k * (1 - start))
        term = height * factor * np.exp(size * (1 - start) - rate * time)
        tail[-1] += term
        integral = 0.0
        for n in range(len(tail) - 1):
            integral = (term + n * integral) / rate
            tail[n] += integral
            term = term * time


def add_window(
    moments: Floats, weight: Number, strength: Number, early: Floats, late: Floats
) -> None:
    """Add `weight` times the moments between the edges of an `early` and a `late` tail."""
    share = early[0] - late[0]
    mean = (early[1] - late[1]) / share
    for n in range(moments.shape[1]):
        moment = (early[n] - late[n]) / share
        following = (early[n + 1] - late[n + 1]) / share
        moments[VALUE, n] += weight * moment
        # Strength changes the shape of the density only through the factor exp(−strength² t / 2).
        moments[BY_STRENGTH, n] -= weight * strength * (following - moment * mean)


def add_edge(
    moments: Floats,
    rate: Number,
    time: Number,
    is_held: Number,
    log_mean_slope: Number,
    early: Floats,
    late: Floats,
) -> None:
    """Add what the parameters do to the moments by moving an edge, which is at `time`.

    Delaying the edge lets decisions in at the weighted `rate`, which is negative for the early edge.
    An edge is a fixed RT, unless it `is_held` at a multiple of the mean decision time. Then it
    moves with that mean, whose logarithm has the slope `log_mean_slope` by strength.
    """
    share = early[0] - late[0]
    is_free = 1 - is_held
    power = time
    for n in range(1, moments.shape[1]):
        by_time = rate / share * (power - (early[n] - late[n]) / share)
        moments[BY_STRENGTH, n] += is_held * by_time * time * log_mean_slope
        moments[BY_LOG_BOUNDARY, n] -= is_free * by_time * 2 * time
        moments[BY_NONDECISION, n] -= is_free * by_time
        power = power * time


def write_cumulants(kappa: Floats, moments: Floats) -> None:
    """Turn moments 0, 1, ... and their derivatives into cumulants 1, 2, ... and theirs."""
    for n in range(1, moments.shape[1]):
        for direction in range(DIRECTIONS):
            kappa[direction, n - 1] = moments[direction, n]
        binomial = 1.0
        for j in range(1, n):
            kappa[VALUE, n - 1] -= binomial * kappa[VALUE, j - 1] * moments[VALUE, n - j]
            for direction in range(BY_STRENGTH, DIRECTIONS):
                kappa[direction, n - 1] -= binomial * (
                    kappa[direction, j - 1] * moments[VALUE, n - j]
                    + kappa[VALUE, j - 1] * moments[direction, n - j]
                )
            binomial = binomial * (n - j) / j
