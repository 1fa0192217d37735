"""Finding trials that a merge or a paste has duplicated, as opposed to those equal by chance.

Each rule takes one subject's trials in the order of the file. Their `keys` are equal where two
trials agree: at first in their RTs alone, which is quick, and then in every column.
"""

from itertools import pairwise

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats, Ints, Mask
from ezdiffusion.data.values import BLOCK

# With fewer distinct trials than this, repeats could be coincidence, so none is called a copy.
LEAST_DIFFERENT = 15
LEAST_RUN = 5
CHANCE = 1e-6  # the accepted probability that a run of a subject's trials repeats by coincidence
# Trials this far apart have equal RTs only by chance. Their number estimates how many neighbouring
# trials would have equal RTs by chance.
CHANCE_LAG = 9
# A fingerprint is a weighted sum of several numbers, since sorting one number is much faster than
# comparing rows. With the roots of primes as weights, different rows practically never give the
# same sum. If they do, a subject merely gets the full check. A run needs a weight for each of its
# RTs, and the last is for the subject.
_WEIGHTS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29][: LEAST_RUN + 1])


def copies_by_pattern(keys: Array, rt: Floats) -> Mask:
    """Mark the trials that are copies of earlier ones, without the help of trial numbers.

    Three patterns count: every trial occurs several times, a run of trials occurs again later, or
    many trials are directly followed by their copy.
    """
    copies = np.zeros(len(keys), bool)
    codes = np.unique(keys, return_inverse=True)[1]
    if codes.max() + 1 >= LEAST_DIFFERENT:
        copies = _all_multiplied(codes)
        copies[~copies] = _pasted_runs(codes[~copies], rt[~copies])
        copies[~copies] = _doubled_in_place(codes[~copies], rt[~copies])
    return copies


def copies_by_number(keys: Array, numbers: Floats, occasions: Ints) -> Mask:
    """The later copies among numbered trials. `occasions` tells blocks or sessions apart."""
    trials = pl.DataFrame({"key": keys, "number": numbers, "occasion": occasions}, nan_to_null=True)
    is_copy = ~trials.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    is_copy &= ~np.isnan(numbers)
    originals = trials.filter(~is_copy).drop_nulls()
    if originals["number"].n_unique() < LEAST_RUN:
        return np.zeros(len(keys), bool)
    if not originals.select("number", "occasion").is_duplicated().any():
        return is_copy
    # Trial numbers start again, so two trials now and then agree by chance. A copy is then certain
    # only if it directly follows its original, and neighbours that differ never share a number.
    same_number = np.append(False, numbers[1:] == numbers[:-1])
    same_key = np.append(False, keys[1:] == keys[:-1])
    if (same_number & ~same_key).any():
        return np.zeros(len(keys), bool)
    return np.asarray(is_copy & same_number)


def _all_multiplied(codes: Ints) -> Mask:
    """The copies, if the whole set of trials occurs two or more times, in any order."""
    counts = np.bincount(codes)
    times = np.gcd.reduce(counts)
    if times == 1:
        return np.zeros(len(codes), bool)
    if not np.ptp(codes.reshape(-1, times), axis=1).any():  # each follows its original
        return np.asarray(np.arange(len(codes)) % times > 0)
    earlier_equals = pl.DataFrame({"code": codes}).select(pl.int_range(pl.len()).over("code"))
    return np.asarray(earlier_equals.to_series().to_numpy() >= counts[codes] // times)


def _pasted_runs(codes: Ints, rt: Floats) -> Mask:
    """Runs that repeat earlier ones. The coarser the clock, the longer a run must be."""
    agreement = np.sum((np.bincount(codes) / len(codes)) ** 2)
    pairs = len(codes) ** 2 / 2
    length = max(LEAST_RUN, int(np.ceil(np.log(CHANCE / pairs) / np.log(agreement))))
    in_run = np.zeros(len(codes), bool)
    if length > min(len(codes) / 2, 50):  # nearly all RTs are the same, so runs repeat by chance
        return in_run
    windows = pl.DataFrame(np.lib.stride_tricks.sliding_window_view(codes, length), orient="row")
    is_new = windows.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    for step in range(length):
        in_run[np.flatnonzero(~is_new) + step] = True
    edges = np.flatnonzero(np.diff(in_run, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        # Sorted RTs, or those of a key that is held down, repeat without any pasting.
        if len(np.unique(codes[start:stop])) < length or _look_sorted(rt[start:stop]):
            in_run[start:stop] = False
    return in_run


def _doubled_in_place(codes: Ints, rt: Floats) -> Mask:
    """Trials that equal the one before them, if they do so far more often than by chance."""
    follows_equal = np.append(False, codes[1:] == codes[:-1])
    counts = np.bincount(codes[~follows_equal])
    by_chance = np.sum(counts * (counts - 1)) / counts.sum()
    doubled = len(np.unique(codes[follows_equal]))
    if doubled < max(LEAST_DIFFERENT, 10 * by_chance) or _look_sorted(rt):
        return np.zeros(len(codes), bool)
    return follows_equal


def _look_sorted(rt: Floats) -> bool:
    steps = np.diff(rt)
    rarer_direction = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    return bool(rarer_direction < 0.2 * np.count_nonzero(steps))


def worth_checking(
    rt: Floats, numbers: Floats | None, order: Ints, offsets: Ints
) -> tuple[list[int], list[int]]:
    """The subjects that may have copies by pattern, and those that may have them by number.

    This test is quick, and for nearly every subject it makes the slower rules above unnecessary.
    Subject `i` has the rows `order[offsets[i] : offsets[i + 1]]`.
    """
    by_pattern = []
    by_number = []
    filled = np.flatnonzero(np.diff(offsets))
    starts = np.append(offsets[filled], offsets[-1])
    blocks = np.searchsorted(starts, np.arange(0, offsets[-1], BLOCK))
    for first, last in pairwise(sorted({*blocks.tolist(), len(filled)})):
        rows = order[starts[first] : starts[last]]
        sizes = np.diff(starts[first : last + 1])
        by_pattern += filled[first:last][_may_have_pattern(rt[rows], sizes)].tolist()
        if numbers is not None:
            repeats = _repeats_number_and_rt(rt[rows], numbers[rows], sizes)
            by_number += filled[first:last][repeats].tolist()
    return by_pattern, by_number


def _may_have_pattern(rt: Floats, sizes: Ints) -> Mask:
    starts = np.cumsum(sizes) - sizes
    subject = np.repeat(np.arange(len(sizes)), sizes)

    def count(trials: Mask) -> Ints:
        return np.bincount(subject[np.flatnonzero(trials)], minlength=len(sizes))

    # If every trial occurs several times, then the slowest and the fastest RT do too.
    suspect = count(rt == np.repeat(np.maximum.reduceat(rt, starts), sizes)) > 1
    if suspect.any():
        suspect &= count(rt == np.repeat(np.minimum.reduceat(rt, starts), sizes)) > 1
    neighbours = count(rt[1:] == rt[:-1])
    if neighbours.max() >= LEAST_DIFFERENT:
        by_chance = count(rt[CHANCE_LAG:] == rt[:-CHANCE_LAG])
        suspect |= (neighbours >= LEAST_DIFFERENT) & (neighbours > 2 * by_chance)
    # A pasted run repeats the RTs around each of its peaks. To save time, only those windows of
    # LEAST_RUN trials are compared whose middle RT is slower than both its neighbours.
    n_windows = max(len(rt) - LEAST_RUN + 1, 0)
    centre = LEAST_RUN // 2
    before, middle, after = (rt[at : at + n_windows] for at in (centre - 1, centre, centre + 1))
    windows = np.flatnonzero((middle > before) & (middle > after))
    fingerprints = subject[windows] * _WEIGHTS[-1]
    for step in range(LEAST_RUN):
        fingerprints += rt[step:][windows] * _WEIGHTS[step]
    suspect[subject[windows[_repeated_positions(fingerprints)]]] = True
    return np.asarray(suspect & (sizes > LEAST_DIFFERENT))


def _repeats_number_and_rt(rt: Floats, numbers: Floats, sizes: Ints) -> Mask:
    subject = np.repeat(np.arange(len(sizes)), sizes)
    suspect = np.zeros(len(sizes), bool)
    if (~(numbers[1:] > numbers[:-1]) & (subject[1:] == subject[:-1])).any():
        fingerprints = rt * _WEIGHTS[0] + numbers * _WEIGHTS[1] + subject * _WEIGHTS[2]
        suspect[subject[_repeated_positions(fingerprints)]] = True
    return suspect


def _repeated_positions(values: Floats) -> Ints:
    """The positions of the values that occur more than once."""
    ordered = np.sort(values)
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.flatnonzero(np.isin(values, twice)) if len(twice) else np.zeros(0, int)
