"""Trials in the order and form that the engine takes.

`design.blocks` explains the terms block, unit and pattern.
"""

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.sample import Sample, sort_by_cell
from ezdiffusion.design.blocks import Design
from ezdiffusion.engine.kernels import EXACT, NO_MODEL
from ezdiffusion.engine.lanes import WIDTH
from ezdiffusion.engine.likelihood import FIRST, IS_UPPER, SIGN, UNIT, Data
from ezdiffusion.models.observation import Observation

# A response's RTs are split at five quantiles if it has at least 12 trials, and at the median if
# it has at least 4. With fewer, only their number is used.
BINNINGS = ((12, (0.1, 0.3, 0.5, 0.7, 0.9)), (4, (0.5,)))
MOST_BINS = 6
# Guesses are taken to reach just past the slowest RT, so that one can fall in the last bin too.
BEYOND_LAST_EDGE = 1.001


def pack(
    sample: Sample, design: Design, mirrored: Mask, slowest_rt: Floats, binned: bool
) -> tuple[Data, Ints]:
    """The data, not yet bound to a model, and the first run of each block.

    A run has the trials of one unit that agree in their response and in being `mirrored`.
    `slowest_rt` has the slowest RT of each cell.
    """
    units = np.concatenate([pattern.units.ravel() for pattern in design.patterns])
    place_in_block = np.concatenate(
        [np.arange(x.units.size) % x.units.shape[1] for x in design.patterns]
    )
    position = np.full(len(design.unit_cell), len(units))  # units that are not fitted come last
    position[units] = np.arange(len(units))

    # Each combination of a unit, a response and being mirrored gets a number, to sort the trials by.
    shape = (len(units) + 1, 2, 2)
    kind = np.ravel_multi_index((position[design.trial_unit], sample.upper, mirrored), shape)
    order, offsets = sort_by_cell(kind, int(np.prod(shape)))
    sizes = np.diff(offsets).reshape(shape)[:-1]
    run_position, is_upper, is_mirrored = np.nonzero(sizes)
    offsets = np.append(0, np.cumsum(sizes[sizes > 0]))

    rt = sample.rt[order[: offsets[-1]]]
    run_slowest = slowest_rt[design.unit_cell[units[run_position]]]
    if binned:
        rt, counts, of_guess, offsets = _bins(rt, offsets, run_slowest)
    else:
        counts = np.ones(len(rt))
        of_guess = np.repeat(Observation.in_fits(run_slowest).guess_density, np.diff(offsets))

    runs = np.zeros((len(offsets), 4), np.int64)
    runs[:, FIRST] = offsets
    runs[:-1, UNIT] = place_in_block[run_position]
    runs[:-1, IS_UPPER] = is_upper
    runs[:-1, SIGN] = np.where(is_mirrored, -1, 1)
    first_units = np.append(np.flatnonzero(place_in_block == 0), len(units))
    # The engine reads WIDTH entries at a time, so each array is padded at its end.
    rt, counts, of_guess = (np.append(x, np.ones(WIDTH)) for x in (rt, counts, of_guess))
    data = Data(rt, counts, of_guess, runs, binned, EXACT, NO_MODEL)
    return data, np.searchsorted(run_position, first_units)


def sorted_within(rt: Floats, group: Ints) -> Floats:
    """The RTs in rising order within each group. The groups must be in rising order already."""
    # Each RT becomes a fraction, added to its group's number, so that one sort serves all groups.
    # That is several times faster than np.lexsort, which would double the time of a simple fit.
    return rt[np.argsort(group + rt / (2 * rt.max()))]


def _bins(rt: Floats, offsets: Ints, slowest_rt: Floats) -> tuple[Floats, Floats, Floats, Ints]:
    """Each run's bins, for quantile maximum proportions (Heathcote, Brown & Mewhort, 2002).

    Gives their upper edges, their counts, their probabilities for a guess, and the runs' offsets.
    """
    sizes = np.diff(offsets)
    run = np.repeat(np.arange(len(sizes)), sizes)
    rt = sorted_within(rt, run)
    shares = np.ones((len(sizes), MOST_BINS))
    for least, quantiles in reversed(BINNINGS):
        shares[sizes >= least, : len(quantiles)] = quantiles
    position = np.clip(shares * sizes[:, None] - 0.5, 0, sizes[:, None] - 1) + offsets[:-1, None]
    edges = np.where(shares < 1, np.interp(position, np.arange(len(rt)), rt), np.inf)
    # Tied quantiles would leave a bin of no width, so only the last of them counts.
    kept = np.column_stack([edges[:, :-1] < edges[:, 1:], np.ones(len(sizes), bool)])

    def increments(cumulative: Floats) -> Floats:
        filled = np.maximum.accumulate(np.where(kept, cumulative, 0), axis=1)
        return np.asarray(np.diff(filled, prepend=0)[kept])

    counts = increments(shares * sizes[:, None])
    observed = Observation.in_fits(BEYOND_LAST_EDGE * slowest_rt[:, None])
    of_guess = increments(observed.guess_cdf(edges))
    return edges[kept], counts, of_guess, np.append(0, np.cumsum(kept.sum(axis=1)))
