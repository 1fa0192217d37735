"""Taking the deadline from the slowest RTs, in files that have time-outs."""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import Sample
from ezdiffusion.reading.deadlines import tails
from ezdiffusion.reading.deadlines.frames import FRAME
from ezdiffusion.reading.deadlines.pools import (
    by_conditions,
    by_subjects,
    count_by_cell,
    pools,
    sizes_of,
    sorted_rts,
    within,
)

LEAST_TIMEOUTS = 3  # a pool with fewer time-outs or RTs gets no deadline of its own
LEAST_RTS = 15
# The tail that is fitted has this many RTs for each time-out, within these limits.
RTS_PER_TIMEOUT = 10
SHORTEST_TAIL = 100
LONGEST_TAIL = 0.7  # as a share of the RTs
# An early end needs more than `tails.evidence_needed`, since RTs thin out towards their end.
EARLY = 8.5
# An abrupt end needs less, since the time-outs already suggest one.
ABRUPT = 3.3
# If this number and this share of the pools end early, and half of those abruptly, then deadlines
# differ in this study. Less evidence of either kind will then do for each pool.
SEVERAL_POOLS = 3
MANY_POOLS = 0.2
FAIRLY_ABRUPT = 1.5
FAIRLY_EARLY = 4
GAPS_TRIED = 3


def from_slowest_rts(responses: Sample, n_timeouts: Ints, pile_starts: Floats) -> Floats:
    """Each cell's deadline. Cells share one, unless their RTs plainly end at different times.

    Cells whose time-outs were logged at different times have different `pile_starts`.
    """
    everyone = np.zeros(len(responses), np.int64)
    deadlines = np.full(len(responses), responses.rt.max())
    for cells in pools(within(everyone, pile_starts)):
        if sizes_of(responses, cells).any():
            deadlines[cells] = _end(responses, cells)
    for numbers in by_conditions(responses):
        _shorten_singly(deadlines, responses, n_timeouts, numbers)
    for numbers in by_subjects(responses):
        _shorten_singly(deadlines, responses, n_timeouts, numbers)
        for cells in pools(within(everyone, deadlines)):
            _shorten_together(deadlines, responses, n_timeouts, numbers, cells)
    return deadlines


def _end(responses: Sample, cells: Ints) -> float:
    """The slowest RT of some cells, apart from strays."""
    # Every RT is looked at, since evenly spaced ones would miss the very slowest.
    rt = np.concatenate(
        [responses.rt[responses.offsets[i] : responses.offsets[i + 1]] for i in cells]
    )
    rt.sort()
    return float(tails.without_strays(rt[::-1])[0])


def _evidence(responses: Sample, cells: Ints, n_timeouts: int, until: float) -> tuple[float, float]:
    """How plainly the RTs of some cells end before a certain time, and how plainly abruptly."""
    rt = tails.without_strays(sorted_rts(responses, cells))
    if len(rt) < LEAST_RTS or n_timeouts < LEAST_TIMEOUTS:
        return 0, 0
    missing = n_timeouts * len(rt) / sizes_of(responses, cells).sum()
    # The RTs are about evenly dense only among as many of the slowest as there are time-outs.
    early = tails.evidence_of_gap(rt, until, min(math.ceil(missing), tails.NEIGHBOURS))
    if early < FAIRLY_EARLY:
        return early, 0
    length = min(max(RTS_PER_TIMEOUT * missing, SHORTEST_TAIL), LONGEST_TAIL * len(rt))
    tail = tails.fit_tail(rt, int(length))
    return early, tail.best(missing) - tail.best(0)


def _shorten_singly(deadlines: Floats, responses: Sample, n_timeouts: Ints, numbers: Ints) -> None:
    """Give its own deadline to each pool whose RTs plainly end before its present one."""
    numbers = within(numbers, deadlines)
    candidates = pools(numbers)
    # A pool with an RT just before its deadline cannot end earlier, so most pools need no test.
    until = np.repeat(deadlines, responses.sizes)
    at_end = count_by_cell(responses, (responses.rt <= until) & (responses.rt > until - FRAME))
    is_tested = (np.bincount(numbers, n_timeouts) >= LEAST_TIMEOUTS) & (
        np.bincount(numbers, at_end) == 0
    )
    early, abrupt = np.zeros((2, len(candidates)))
    for i in np.flatnonzero(is_tested):
        cells = candidates[i]
        early[i], abrupt[i] = _evidence(
            responses, cells, n_timeouts[cells].sum(), deadlines[cells[0]]
        )
    ends_early = early > EARLY + math.log(len(candidates))
    differs = ends_early & (abrupt > ABRUPT + math.log(len(candidates)))
    are_many = ends_early.sum() >= max(SEVERAL_POOLS, MANY_POOLS * len(candidates))
    if are_many and np.median(abrupt[ends_early]) > ABRUPT:
        differs = (early > FAIRLY_EARLY) & (abrupt > FAIRLY_ABRUPT)
    for i in np.flatnonzero(differs):
        deadlines[candidates[i]] = _end(responses, candidates[i])


def _shorten_together(
    deadlines: Floats, responses: Sample, n_timeouts: Ints, numbers: Ints, cells: Ints
) -> None:
    """Among cells with one deadline, find the pools whose RTs end together at an earlier time.

    Each of them may have too few trials to show it alone.
    """
    timeouts = np.bincount(numbers[cells], n_timeouts[cells])
    slowest = np.zeros(len(timeouts))
    np.maximum.at(slowest, numbers[cells], responses.slowest_by_cell()[cells])
    ranked = np.argsort(slowest)
    ranked = ranked[timeouts[ranked] > 0]
    deadline = deadlines[cells[0]]
    next_slowest = np.append(slowest[ranked[1:]], deadline).clip(max=deadline)
    # The likeliest places to divide the ranking have a wide gap, with many time-outs below it.
    promise = (next_slowest[: len(ranked)] - slowest[ranked] - FRAME) * np.cumsum(timeouts[ranked])
    for last in np.argsort(-promise)[:GAPS_TRIED]:
        earlier = cells[np.isin(numbers[cells], ranked[: last + 1])]
        # Some of the many ways to choose the pools would show an edge by chance.
        needed = tails.evidence_needed(math.comb(len(ranked), int(last) + 1))
        evidence = _evidence(responses, earlier, n_timeouts[earlier].sum(), next_slowest[last])
        if min(evidence) > needed:
            deadlines[earlier] = _end(responses, earlier)
            _shorten_together(deadlines, responses, n_timeouts, numbers, earlier)
            return
