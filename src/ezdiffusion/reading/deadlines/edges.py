"""Finding the edge at which the RTs end, if the slower trials were deleted from the files."""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import Sample
from ezdiffusion.reading.deadlines import tails
from ezdiffusion.reading.deadlines.frames import FRAME
from ezdiffusion.reading.deadlines.pools import by_conditions, pools, sorted_rts

LEAST_RTS = 50
TAIL = 0.6  # the share of the RTs to which the tail is fitted
LEAST_SHARE_CUT = 0.006  # a smaller cut is left alone
# Time-outs account for an edge unless the edge implies over this many times as many slower trials.
MOST_MISSING_PER_TIMEOUT = 4
# `own_edges` needs at least LEAST_POOLS cells or subjects, and tries at most MOST_POOLS_TRIED.
LEAST_POOLS = 4
MOST_POOLS_TRIED = 60
# Lapses make a level stretch. A tail is taken for one if its first half falls off by more than
# this factor, and its second half at under this share of that rate.
STEEP_FALL = 2.5
LEVEL_RATE = 0.3
# RTs have a peak if one of these parts of their range holds more than its even share of them, by
# this many standard errors and at least by this share.
PEAKS = ((0.05, 0.4), (0.15, 0.6), (0.15, 0.85), (0.1, 1), (0.25, 1))
PEAK_ERRORS = 3.3
LEAST_PEAK = 0.03


def has_unexplained_edge(responses: Sample, n_timeouts: Ints) -> bool:
    """Whether the RTs, or those of a condition, end too abruptly for their number of time-outs."""
    return any(
        _is_cut(responses, cells, int(n_timeouts[cells].sum()), len(candidates))
        for candidates in _candidates(responses)
        for cells in candidates
    )


def edges(responses: Sample) -> Floats:
    """The edge of each cell. It is infinite where a condition's RTs go on past every edge."""
    slowest = responses.slowest_by_cell()
    found = np.full(len(responses), math.inf)
    for candidates in _candidates(responses):
        for cells in candidates:
            end = slowest[cells].max()
            if not _is_cut(responses, cells, 0, len(candidates)):
                continue
            # A condition shares an edge that is already known, unless it plainly ends before it.
            known = min(found[cells].max(), slowest.max())
            gap = tails.evidence_of_gap(sorted_rts(responses, cells), known)
            found[cells] = np.minimum(
                found[cells], end if gap > tails.evidence_needed(len(candidates)) else known
            )
        _share_longest_edge(found, slowest)
    return found


def own_edges(responses: Sample) -> Floats:
    """Each cell's edge, if each was cut at a time of its own, as by a rule of 2.5 SDs.

    Small cells share the edge of their subject. Without such cuts, all the edges are infinite.
    """
    numbers: Ints = np.arange(len(responses))
    if np.median(responses.sizes) < LEAST_RTS:
        numbers = responses.group_cells(["subject"])
    large = np.flatnonzero(np.bincount(numbers, responses.sizes) >= LEAST_RTS)
    tried = large[:: len(large) // MOST_POOLS_TRIED + 1]
    rts = [sorted_rts(responses, np.flatnonzero(numbers == number)) for number in tried]
    rts = [rt for rt in rts if tails.are_finely_timed(rt)]
    if len(rts) < LEAST_POOLS:
        return np.full(len(responses), math.inf)
    # One pool has too few RTs to show an edge, so each is rescaled to run from 0 to 1 and all are
    # tested together. Each pool's fastest and slowest RT are left out, as they are always 0 and 1.
    stretched = [(rt[1:-1] - rt[-1]) / (rt[0] - rt[-1]) for rt in rts]
    together = np.sort(np.concatenate(stretched))[::-1]
    # Even with no cut, a pool's slowest RT looks like an edge with one trial beyond it.
    if not _ends_abruptly(together, explained=len(rts), tests=1):
        return np.full(len(responses), math.inf)
    slowest = np.zeros(numbers.max() + 1)
    np.maximum.at(slowest, numbers, responses.slowest_by_cell())
    # The cut lay a little past the slowest RT, by about as much as that lies past the next.
    gap = np.median([rt[0] - rt[1] for rt in rts])
    return np.where(slowest > 0, slowest + gap, math.inf)[numbers]


def about_early_edge(responses: Sample, deadline: float) -> list[Message]:
    """A warning if the RTs end abruptly, and plainly before the deadline that the user gave."""
    cells = np.arange(len(responses))
    gap = tails.evidence_of_gap(sorted_rts(responses, cells), deadline - 2 * FRAME)
    if gap < tails.evidence_needed(1):
        return []
    if not _is_cut(responses, cells, 0, 1):
        return []
    warning = Message(
        "edge_before_deadline",
        "The RTs end abruptly at {end:.3f} s, before the deadline of {deadline:g} s. If no slower "
        "response could be in the files, that time is the one for {--deadline}.",
        end=float(responses.rt.max()),
        deadline=deadline,
    )
    return [warning]


def _candidates(responses: Sample) -> list[list[Ints]]:
    """The pools of cells that may have an edge: all the cells, and then those of each level."""
    everyone = np.zeros(len(responses), np.int64)
    return [pools(numbers) for numbers in (everyone, *by_conditions(responses))]


def _share_longest_edge(found: Floats, slowest: Floats) -> None:
    """Give the longest edge to the levels that have none, if all the RTs stay within it."""
    longest = found[np.isfinite(found)].max(initial=0)
    if slowest.max() <= longest + FRAME:
        found[np.isinf(found)] = slowest.max()


def _is_cut(responses: Sample, cells: Ints, n_timeouts: int, tests: int) -> bool:
    rt = sorted_rts(responses, cells)
    share_in_view = len(rt) / max(responses.sizes[cells].sum(), 1)
    return _ends_abruptly(rt, MOST_MISSING_PER_TIMEOUT * n_timeouts * share_in_view, tests)


def _ends_abruptly(rt: Floats, explained: float, tests: int) -> bool:
    """Whether more slow RTs are missing than the `explained` number, which has a known cause.

    `rt` runs from slowest to fastest. `tests` is the number of pools that are tested: the more
    there are, the more evidence each one needs.
    """
    if len(rt) < LEAST_RTS or not tails.are_finely_timed(rt):
        return False
    tail = tails.fit_tail(rt, int(TAIL * len(rt)))
    return (
        tail.best() - tail.best(explained) > tails.evidence_needed(tests)
        and tail.likeliest > LEAST_SHARE_CUT * len(rt)
        and not _ends_level(rt)
        and _has_peak(rt)
    )


def _ends_level(rt: Floats) -> bool:
    """Whether the tail levels off before it ends, as it does if the slowest RTs are lapses."""
    quarters = np.histogram(rt, bins=4, range=(np.median(rt), rt[0] + 1e-9))[0] + 0.5
    first_fall = quarters[0] / quarters[1]
    last_fall = quarters[2] / quarters[3]
    return bool(first_fall > STEEP_FALL and last_fall < first_fall**LEVEL_RATE)


def _has_peak(rt: Floats) -> bool:
    """Whether the RTs crowd into a part of their range, as real ones do.

    Evenly spread RTs are probably artificial, and their end is no deadline.
    """
    values, counts = np.unique(rt, return_counts=True)
    # Rounded RTs stand for the times up to halfway to the next value.
    bounds = (values[1:] + values[:-1]) / 2
    below = np.cumsum(counts)[:-1]
    n = below[-1] - below[0]
    for start, stop in PEAKS:
        times = bounds[0] + np.array([start, stop]) * (bounds[-1] - bounds[0])
        even = stop - start
        excess = np.ptp(np.interp(times, bounds, below)) / n - even
        if excess > max(PEAK_ERRORS * math.sqrt(even * (1 - even) / n), LEAST_PEAK):
            return True
    return False
