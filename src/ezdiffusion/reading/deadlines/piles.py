"""Finding the time-outs that were logged as responses, in a pile at the deadline."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.data.sample import Sample
from ezdiffusion.reading.deadlines import tails
from ezdiffusion.reading.deadlines.frames import PILE_WIDTH
from ezdiffusion.reading.deadlines.pools import (
    by_conditions,
    by_subjects,
    count_by_cell,
    pools,
    sizes_of,
    trials_of,
)

LEAST_PILE = 3
BEFORE = 0.2  # a pile is compared with the RTs in this many seconds before it
DENSER = 3  # and it must be this many times as dense as they are
NEARLY_ALL = 0.8
FINEST_STEP = 0.001  # in seconds; a pile of equal RTs is taken to be at least this wide
# Starting a pile at the best of several RTs takes this much more evidence.
FOR_CHOICE_OF_START = 2
HEAD_START = 100  # adding these seconds keeps an RT positive when it counts from its deadline


class _Stretch(NamedTuple):
    """The end of the range of RTs. `step` is the difference between RTs, as they were rounded."""

    begin: float
    end: float
    step: float


class Piles(NamedTuple):
    """For each cell, the RT from which errors are time-outs, and likewise correct responses."""

    errors_from: Floats
    correct_from: Floats

    @property
    def starts(self) -> Floats:
        return np.minimum(self.errors_from, self.correct_from)

    def add(self, cells: Ints, errors_from: float, correct_from: float) -> None:
        """Give a pile to those of the cells that have none, or only a later one."""
        starts = np.minimum(self.errors_from[cells], self.correct_from[cells])
        cells = cells[min(errors_from, correct_from) < starts - PILE_WIDTH]
        self.errors_from[cells] = errors_from
        self.correct_from[cells] = correct_from

    def holds(self, sample: Sample) -> Mask:
        """The responses that are in a pile or past it."""
        late = np.flatnonzero((sample.rt >= self.starts.min()) & np.isfinite(sample.rt))
        cell = np.searchsorted(sample.offsets, late, "right") - 1
        start = np.where(sample.correct[late], self.correct_from[cell], self.errors_from[cell])
        in_pile = np.zeros(len(sample.rt), bool)
        in_pile[late] = sample.rt[late] >= start
        return in_pile


def from_deadline(sample: Sample) -> Sample:
    """The trials with RTs that count from their own deadline, if that changes from trial to trial.

    The piles at all the deadlines then lie together.
    """
    deadline = sample.window.deadline
    if not isinstance(deadline, np.ndarray):
        return sample
    # A trial that had no deadline is put well before the pile.
    rt = np.where(np.isfinite(deadline), sample.rt - np.nan_to_num(deadline), -2 * BEFORE)
    return replace(sample, rt=rt.round(6) + HEAD_START)


def find_piles(responses: Sample, n_timeouts: Ints) -> Piles:
    """Look at the end of all the RTs, and then at the end of each condition and subject."""
    piles = Piles(np.full(len(responses), math.inf), np.full(len(responses), math.inf))
    everyone = np.zeros(len(responses), np.int64)
    for numbers in (everyone, *by_conditions(responses)):
        candidates = pools(numbers)
        for cells in candidates:
            piles.add(cells, *_pile_of(responses, cells, n_timeouts, len(candidates)))
    _add_piles_of_subjects(piles, responses, n_timeouts)
    return piles


def unscored_at_end(rt: Floats, unscored: Mask, ledger: Ledger) -> Mask:
    """The `unscored` rows that are as slow as any scored one of their cell, if nearly all are."""
    unscored = unscored & ledger.used
    if np.count_nonzero(unscored) < LEAST_PILE:
        return np.zeros(len(rt), bool)
    scored = ledger.used & ~unscored
    slowest = np.zeros(ledger.groups.height)
    np.maximum.at(slowest, ledger.group[scored], rt[scored])
    slowest[slowest == 0] = math.inf
    at_end = unscored & (rt >= slowest[ledger.group] - PILE_WIDTH)
    if at_end.sum() < NEARLY_ALL * unscored.sum():
        return np.zeros(len(rt), bool)
    return np.asarray(at_end)


def _add_piles_of_subjects(piles: Piles, responses: Sample, n_timeouts: Ints) -> None:
    """Looking at every subject would be slow, so only those are tried who end mostly in errors."""
    slowest = responses.slowest_by_cell()
    at_end = responses.rt >= np.repeat(slowest - PILE_WIDTH, responses.sizes)
    trials_at_end = count_by_cell(responses, at_end)
    errors_at_end = count_by_cell(responses, at_end & ~responses.correct)
    for numbers in by_subjects(responses):
        lacks_pile = slowest < piles.starts
        of_pool = np.zeros(numbers.max() + 1)
        np.maximum.at(of_pool, numbers[lacks_pile], slowest[lacks_pile])
        reaches_end = lacks_pile & (slowest >= of_pool[numbers] - PILE_WIDTH)
        trials = np.bincount(numbers, trials_at_end * reaches_end)
        errors = np.bincount(numbers, errors_at_end * reaches_end)
        is_tried = (errors >= LEAST_PILE) & (errors > trials / 2)
        is_tried &= errors > np.bincount(numbers, n_timeouts * lacks_pile)
        for number in np.flatnonzero(is_tried):
            cells = np.flatnonzero((numbers == number) & lacks_pile)
            piles.add(cells, *_pile_of(responses, cells, n_timeouts, len(of_pool)))


def _pile_of(responses: Sample, cells: Ints, n_timeouts: Ints, tests: int) -> tuple[float, float]:
    """Where the pile of errors starts in some cells, and where that of correct responses does."""
    n_responses = sizes_of(responses, cells).sum()
    if not n_responses:
        return math.inf, math.inf
    trials = trials_of(responses, cells)
    rt = responses.rt[trials]
    correct = responses.correct[trials]
    ordered = np.sort(rt)[::-1]
    if not tails.are_finely_timed(ordered):
        return math.inf, math.inf
    # A file that has rows for its time-outs has no pile, unless the pile outnumbers those rows.
    least = max(LEAST_PILE, n_timeouts[cells].sum() * len(rt) / n_responses + 1)
    step = max(np.diff(np.unique(rt)).min(), FINEST_STEP)
    for end in dict.fromkeys([ordered[0], tails.without_strays(ordered)[0]]):
        # The stretch must not reach down to the fastest RTs, which are rare.
        begin = max(end - PILE_WIDTH - BEFORE, ordered[-len(rt) // 10])
        if end - begin < 2 * PILE_WIDTH or step > PILE_WIDTH:
            continue
        stretch = _Stretch(begin, end, step)
        errors_from = _start(rt[~correct], stretch, least, tests)
        correct_from = _start(rt[correct], stretch, least, tests)
        if not responses.window.go_no_go and _are_outliers(rt, correct, stretch):
            continue
        if correct_from < math.inf:
            return min(errors_from, correct_from), correct_from
        if errors_from < math.inf and responses.window.go_no_go:
            # A go trial that reached the deadline was withheld too. A pile is centred on it.
            return errors_from, float(np.median(rt[~correct & (rt >= errors_from)]))
        if errors_from < math.inf:
            return errors_from, math.inf
    return math.inf, math.inf


def _are_outliers(rt: Floats, correct: Mask, stretch: _Stretch) -> bool:
    """Whether the end of a stretch stands apart from the other RTs, and has correct responses."""
    in_stretch = (rt >= stretch.begin) & (rt <= stretch.end)
    stands_apart = rt[in_stretch].min() >= stretch.end - PILE_WIDTH
    return bool(stands_apart and correct[in_stretch].mean() > 1 - NEARLY_ALL)


def _start(rt: Floats, stretch: _Stretch, least: float, tests: int) -> float:
    """The RT from which a stretch is plainly denser than before it, or infinity if there is none."""
    rt = rt[(rt >= stretch.begin) & (rt <= stretch.end)]
    starts, counts = np.unique(rt[rt >= stretch.end - PILE_WIDTH], return_counts=True)
    size = np.cumsum(counts[::-1])[::-1]
    starts = starts[size >= least]
    if not len(starts):
        return math.inf
    # The slowest RT is no evidence, since it marks the end of the stretch in any case.
    inside = size[size >= least] - 1
    outside = len(rt) - 1 - inside
    share = inside / (inside + outside)
    # This share of the RTs would lie in the pile if they were spread evenly.
    even = (stretch.end - starts + stretch.step) / (stretch.end - stretch.begin + stretch.step)
    evidence = inside * np.log(share / even) + outside * np.log((1 - share).clip(1e-9) / (1 - even))
    is_pile = (inside / even > DENSER * outside / (1 - even)) & (
        evidence > tails.evidence_needed(tests) + FOR_CHOICE_OF_START
    )
    return float(starts[is_pile][evidence[is_pile].argmax()]) if is_pile.any() else math.inf
