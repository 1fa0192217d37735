"""The cumulants of the decision times whose RTs fall within a window, for many cells at once."""

from math import comb
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Array, Floats
from ezdiffusion.engine.wiener import partial_moments
from ezdiffusion.engine.wiener.moments import cumulants
from ezdiffusion.engine.wiener.partial_moments import DIRECTIONS, LATEST, Number

# These are the widest limits of `Edges`. About a fifth of all decisions are faster than the first,
# and about two thirds are slower than the second.
LATEST_CUT = 0.4
EARLIEST_END = 0.6


class Edges(NamedTuple):
    """Where each cell's RTs were cut off. The last axes of all arrays are the cells.

    The more of a distribution is cut off, the less its summaries tell how much that is, so that
    chance or a slight misfit could give any estimates at all. Therefore each edge has a limit,
    which is a multiple of the model's mean decision time. An edge that would cut deeper into the
    decision times is *held* at its limit.

    Attributes:
        fastest: The lower cut-off, in seconds, or −∞.
        latest_cut: Its limit.
        ends: The upper ends, in seconds. A cell has several (first axis) if its deadlines differ.
        earliest_ends: Their limits.
        weights: The share of the cell's responses that had each end.
    """

    fastest: Floats
    latest_cut: Floats
    ends: Floats
    earliest_ends: Floats
    weights: Floats

    def at(self, rows: Array | int) -> "Edges":
        """The edges of some entries of the cells' first axis."""
        return Edges(
            self.fastest[rows],
            self.latest_cut[rows],
            self.ends[:, rows],
            self.earliest_ends[:, rows],
            self.weights[:, rows],
        )

    def as_held(self, nondecision: Floats, mean_time: Floats) -> "Edges":
        """The RTs at which the edges stand for this mean decision time, with no further limits."""
        return Edges(
            fastest=np.minimum(self.fastest, nondecision + self.latest_cut * mean_time),
            latest_cut=np.full_like(self.latest_cut, np.inf),
            ends=np.maximum(self.ends, nondecision + self.earliest_ends * mean_time),
            earliest_ends=np.zeros_like(self.earliest_ends),
            weights=self.weights,
        )


class Truncated(NamedTuple):
    """The decisions at the upper boundary whose RTs are within the edges.

    Attributes:
        kappa: Their cumulants at a boundary of 1, as directions by orders by cells. See
            `partial_moments` for the directions.
        shares: Their share of all decisions at that boundary, for each end.
        too_fast: The share of all those decisions that is below the lower cut-off.
    """

    kappa: Floats
    shares: Floats
    too_fast: Floats


def whole_moments(strength: Floats, start: Number, orders: int) -> Floats:
    """Moments 0 ... `orders` (first axis) of all decision times, at a boundary of 1."""
    kappa = cumulants(strength, boundary=1, start=start, orders=orders)
    moments = [np.ones_like(kappa[0])]
    for n in range(orders):
        moments.append(sum(comb(n, j) * kappa[j] * moments[n - j] for j in range(n + 1)))
    return np.array(moments)


def truncated(
    strength: Floats,
    boundary: Floats,
    nondecision: Floats,
    edges: Edges,
    whole: Floats,
    start: Number = 0.5,
) -> Truncated:
    """Truncate the decision times, whose `whole_moments` are given.

    The result has one order fewer than those, since each derivative needs the next moment.
    """
    mean = whole[1]
    log_mean_slope = -strength * (whole[2] / mean - mean)
    free_cut = (edges.fastest - nondecision) / boundary**2
    cut = np.clip(free_cut, 0, edges.latest_cut * mean)
    is_cut_held = cut < free_cut
    free_ends = np.minimum((edges.ends - nondecision) / boundary**2, LATEST)
    ends = np.maximum(free_ends, edges.earliest_ends * mean)
    is_end_held = ends > free_ends

    early = _tail(cut, strength, start, whole)
    moments = np.zeros((DIRECTIONS, len(whole) - 1, *mean.shape))
    shares = []
    for end, is_held, weight in zip(ends, is_end_held, edges.weights, strict=True):
        late = _tail(end, strength, start, whole)
        shares.append(early[0] - late[0])
        partial_moments.add_window(moments, weight, strength, early, late)
        partial_moments.add_edge(
            moments, weight * late[-1], end, is_held, log_mean_slope, early, late
        )
        if early[-1].any():
            partial_moments.add_edge(
                moments, -weight * early[-1], cut, is_cut_held, log_mean_slope, early, late
            )
    kappa = np.empty_like(moments[:, 1:])
    partial_moments.write_cumulants(kappa, moments)
    return Truncated(kappa, np.array(shares), 1 - early[0])


def _tail(time: Floats, strength: Floats, start: Number, whole: Floats) -> Floats:
    """Each cell's tail beyond a time. It is NaN where the series cannot give it."""
    is_whole = partial_moments.is_before_decisions(time, strength, start)
    tail = np.where(is_whole, np.concatenate([whole, np.zeros_like(whole[:1])]), np.nan)
    is_unbiased = np.ndim(start) == 0 and start == 0.5
    is_cut = ~is_whole & partial_moments.can_be_summed(time, strength)
    needed = np.zeros(time.shape)
    needed[is_cut] = partial_moments.last_term(time[is_cut], strength[is_cut])
    # Early times need many more terms than late ones, so the cells are taken in groups.
    terms = 4
    while is_cut.any():
        group = is_cut & (needed <= terms)
        if group.any():
            sums = np.zeros((len(tail), group.sum()))
            starts = start[group] if np.ndim(start) else start
            stride = 2 if is_unbiased else 1
            partial_moments.add_tail(sums, time[group], strength[group], starts, terms, stride)
            tail[:, group] = sums
        is_cut &= ~group
        terms *= 2
    return tail
