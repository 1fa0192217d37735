"""Judging from the slowest RTs whether a distribution was cut off, or just thins out.

In a tail that falls off exponentially, the gap between the i-th slowest RT and the next one is
proportional to 1 / i on average. If m slower trials are missing, it is proportional to 1 / (i + m).
So the gaps tell m. All RTs here are sorted from the slowest to the fastest.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.reading.deadlines.frames import FRAME

# Uncut RTs reach this log likelihood ratio less than once in a thousand times.
EVIDENCE_FOR_ONE_TEST = 6
LEAST_VALUES = 10  # RTs with no more different values than this are too coarse to judge

# Tails may fall off faster than exponentially. A shape of 0 is exponential, and 0.7 is about normal.
SHAPES = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7])
# Most tails are nearly exponential, so this times the shape is taken off the log likelihood.
SHAPE_COST = 4
# The numbers of missing trials that are tried, as multiples of the number of RTs.
MISSING = np.append(0, np.geomspace(1e-4, 2, 45))
MOST_GAPS = 1000  # of a longer tail, evenly spaced RTs are used

FEW_STRAYS = 3  # this many RTs may be strays, or this share of them if that is more
MOST_STRAYS = 0.005
STRAY_SPACING = 30  # strays lie this many times further apart than the RTs just below them
NEIGHBOURS = 20  # the number of RTs from which the spacing at the end of a tail is taken


class Tail(NamedTuple):
    """The log likelihood of a tail's gaps, for each number of `missing` slower trials."""

    missing: Floats
    log_likelihood: Floats

    @property
    def likeliest(self) -> float:
        return float(self.missing[self.log_likelihood.argmax()])

    def best(self, most_missing: float = math.inf) -> float:
        """The highest log likelihood with at most this many missing trials."""
        return float(self.log_likelihood[self.missing <= most_missing].max())


def evidence_needed(tests: int) -> float:
    """The evidence that one of this many tests needs."""
    return EVIDENCE_FOR_ONE_TEST + math.log(tests)


def are_finely_timed(rt: Floats) -> bool:
    return bool(np.count_nonzero(np.diff(rt)) >= LEAST_VALUES)


def fit_tail(rt: Floats, length: int) -> Tail:
    """Fit the gaps between the `length` slowest RTs."""
    step = math.ceil(length / MOST_GAPS)
    gaps = -np.diff(rt[: length + 1 : step])
    missing = MISSING * len(rt)
    if not gaps.any():
        return Tail(missing, np.zeros(len(missing)))
    # The axes are the shape, the number of missing trials and the gap.
    slower = missing[:, None] + 1 + step * np.arange(len(gaps)) + (step - 1) / 2
    depth = np.log((len(rt) + missing[:, None] + 1) / slower)
    log_rate = np.log(slower) + SHAPES[:, None, None] * np.log(depth)
    # Each gap is exponential at its rate. The common factor of the rates takes its best value.
    log_likelihood = log_rate.sum(axis=2) - len(gaps) * np.log(np.exp(log_rate) @ gaps)
    return Tail(missing, (log_likelihood - SHAPE_COST * SHAPES[:, None]).max(axis=0))


def evidence_of_gap(rt: Floats, until: float, neighbours: int = NEIGHBOURS) -> float:
    """Minus the log of the chance that RTs which end so densely have none until this time."""
    neighbours = min(neighbours, len(rt) - 1)
    span = max(rt[0] - rt[neighbours], FRAME)
    return neighbours * math.log1p(max(until - rt[0] - FRAME, 0) / span)


def without_strays(rt: Floats) -> Floats:
    """The RTs without the few that lie far past a dense end of the others."""
    most = min(max(FEW_STRAYS, int(MOST_STRAYS * len(rt))), (len(rt) - NEIGHBOURS - 1) // 3)
    strays = np.arange(1, most + 1)
    # Many strays lie close together, so their spacing is taken from the fastest tenth of them.
    above = np.ceil(strays / 10).astype(int)
    below = np.maximum(NEIGHBOURS, 2 * strays)
    gap = rt[strays - above] - rt[strays]
    span = np.maximum(rt[strays] - rt[strays + below], FRAME)
    stands_apart = (gap / above > STRAY_SPACING * span / below) & (gap > 3 * FRAME)
    if not stands_apart.any():
        return rt
    # The strays end with the last wide gap among those that were averaged.
    last = np.flatnonzero(stands_apart)[-1]
    first = strays[last] - above[last]
    gaps = -np.diff(rt[first : strays[last] + 1])
    return rt[first + np.flatnonzero(gaps > gaps.mean() / 2)[-1] + 1 :]
