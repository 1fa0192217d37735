"""Trials that stand in the data more than once, as a careless merge or paste leaves them."""

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.sample import Sample

LEAST_DIFFERENT_RTS = 15  # so many cannot all come in pairs by chance
LEAST_RUN = 5  # so many trials in a row cannot match earlier ones by chance


def repeated_trials(sample: Sample, trial_numbers: Floats | None) -> Mask:
    """The trials that are second or later copies."""
    repeated = np.zeros(len(sample.rt), bool)
    if trial_numbers is not None:
        repeated |= _with_the_same_number(sample, trial_numbers)
    for cell in _cells_of_pairs(sample):
        own = slice(sample.offsets[cell], sample.offsets[cell + 1])
        if not repeated[own].any():
            repeated[own] = _copies(np.where(sample.correct[own], 1, -1) * sample.rt[own])
    return repeated


def _with_the_same_number(sample: Sample, numbers: Floats) -> Mask:
    """Copies that agree with an earlier trial in its number, its RT and its accuracy."""
    goes_back = np.diff(numbers) <= 0
    goes_back[sample.offsets[(sample.offsets > 0) & (sample.offsets < len(numbers))] - 1] = False
    if not goes_back.any():
        return np.zeros(len(numbers), bool)
    trials = pl.DataFrame(
        {"cell": sample.cell, "number": numbers, "rt": sample.rt, "correct": sample.correct},
        nan_to_null=True,
    )
    is_copy = ~pl.struct(pl.all()).is_first_distinct() & pl.col("number").is_not_null()
    trials = trials.with_columns(is_copy=is_copy)
    # Numbers may restart in each block, and then two trials now and then agree by chance. So a
    # copy must follow its original at once, or be one of a run, unless the numbers never restart.
    is_neighbour = pl.col("number") == pl.col("number").shift()
    is_neighbour &= pl.col("rt") == pl.col("rt").shift()
    numbers_count = pl.col("number").n_unique().over("cell") >= LEAST_RUN
    following = [pl.col("rt").shift(-i).alias(f"rt {i}") for i in range(LEAST_RUN)]
    begins_run = ~pl.struct("cell", "number", *following).is_first_distinct()
    in_run = pl.any_horizontal(begins_run.shift(i, fill_value=False) for i in range(LEAST_RUN))
    never_restart = (pl.col("number").n_unique() == (~pl.col("is_copy")).sum()).over("cell")
    is_certain = pl.col("is_copy") & numbers_count & (is_neighbour | in_run | never_restart)
    return trials.select(is_certain.fill_null(False)).to_series().to_numpy()


def _cells_of_pairs(sample: Sample) -> Ints:
    """The cells in which each RT may stand twice. Equal numbers cancel under exclusive or."""
    filled = np.flatnonzero(sample.sizes)
    unpaired = np.bitwise_xor.reduceat(sample.rt.view(np.uint64), sample.offsets[filled])
    return np.asarray(filled[unpaired == 0])


def _copies(signed_rt: Floats) -> Mask:
    """The copies among trials that all stand twice or more, in whatever order."""
    _, value, counts = np.unique(signed_rt, return_inverse=True, return_counts=True)
    copies = np.gcd.reduce(counts)
    if len(counts) < LEAST_DIFFERENT_RTS or copies == 1:
        return np.zeros(len(signed_rt), bool)
    if not np.ptp(signed_rt.reshape(-1, copies), axis=1).any():  # each follows its original
        return np.asarray(np.arange(len(signed_rt)) % copies > 0)
    earlier_equals = pl.DataFrame({"value": value}).select(pl.int_range(pl.len()).over("value"))
    return np.asarray(earlier_equals.to_series().to_numpy() >= counts[value] // copies)
