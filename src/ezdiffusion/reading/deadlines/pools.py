"""Pooling the cells that may share a deadline."""

from dataclasses import replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.sample import Sample, sort_by_cell

MOST_TRIALS = 200_000  # of a larger pool, only evenly spaced trials are looked at
UNKNOWN = -1  # as a stimulus


def only(sample: Sample, keep: Mask) -> Sample:
    """Some of the trials. If they are all kept, no copy is made."""
    return sample if keep.all() else sample.filter(keep)


def count_by_cell(sample: Sample, trials: Mask) -> Ints:
    return np.diff(np.searchsorted(np.flatnonzero(trials), sample.offsets))


def with_stimuli_of_cells(timeouts: Sample, responses: Sample) -> Sample:
    """The time-outs with their cell's stimulus, where their own is unknown and it has just one.

    A cell with no responses cannot be fitted, so any stimulus will do there.
    """
    if timeouts.stimulus is None or not (timeouts.stimulus == UNKNOWN).any():
        return timeouts
    has_lower, has_upper = responses.stimulus_counts.T > 0
    of_cell = np.where(has_lower & has_upper, UNKNOWN, has_upper).astype(timeouts.stimulus.dtype)
    stimulus = np.where(timeouts.stimulus == UNKNOWN, of_cell[timeouts.cell], timeouts.stimulus)
    return replace(timeouts, stimulus=stimulus)


def by_conditions(sample: Sample) -> list[Ints]:
    """Ways to number the cells: by each condition, and then by all conditions together."""
    names = _conditions(sample)
    ways = [[name] for name in names]
    if len(names) > 1:
        ways.append(names)
    return [_numbers(sample, way) for way in ways]


def by_subjects(sample: Sample) -> list[Ints]:
    """Ways to number the cells: by subject, and then by subject and conditions."""
    if sample.cells["subject"].n_unique() == 1:
        return []
    ways = [["subject"]]
    if names := _conditions(sample):
        ways.append(["subject", *names])
    return [_numbers(sample, way) for way in ways]


def _numbers(sample: Sample, columns: list[str]) -> Ints:
    """Like `group_cells`, but much faster for many subjects, as the order does not matter here."""
    ranks = sample.cells.select(pl.struct(columns).rank("dense")).to_series()
    return ranks.to_numpy().astype(np.int64) - 1


def _conditions(sample: Sample) -> list[str]:
    """The conditions by which a deadline may differ. Go and no-go trials share theirs."""
    if not sample.window.go_no_go:
        return sample.conditions
    return sample.apart_from_stimulus(sample.conditions)


def within(numbers: Ints, values: Floats) -> Ints:
    """Number the cells anew, so that those with one number also have one of the `values`."""
    distinct, codes = np.unique(values, return_inverse=True)
    return np.unique(numbers * len(distinct) + codes, return_inverse=True)[1]


def pools(numbers: Ints) -> list[Ints]:
    """The cells that have each number."""
    order, offsets = sort_by_cell(numbers, int(numbers.max()) + 1)
    return np.split(order, offsets[1:-1])


def sizes_of(sample: Sample, cells: Ints) -> Ints:
    return np.asarray(sample.offsets[cells + 1] - sample.offsets[cells])


def trials_of(sample: Sample, cells: Ints) -> Ints:
    """The positions of the trials of some cells, or of evenly spaced ones if they are many."""
    sizes = sizes_of(sample, cells)
    ends = np.cumsum(sizes)
    chosen = np.linspace(0, ends[-1] - 1, min(ends[-1], MOST_TRIALS)).round().astype(np.int64)
    cell = np.searchsorted(ends, chosen, "right")
    return np.asarray(chosen + (sample.offsets[cells + 1] - ends)[cell])


def sorted_rts(sample: Sample, cells: Ints) -> Floats:
    """The RTs of `trials_of` these cells, from the slowest to the fastest."""
    return np.sort(sample.rt[trials_of(sample, cells)])[::-1]
