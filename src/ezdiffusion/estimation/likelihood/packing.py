"""Trials in the order and form that the kernels take."""

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.sample import Sample, sort_by_cell
from ezdiffusion.design.blocks import Design
from ezdiffusion.engine.lanes import WIDTH
from ezdiffusion.engine.objective import Data
from ezdiffusion.engine.wiener.density import EXACT

# A response's bins: five quantiles if it has 12 trials, the median if 4, else only its count.
BINNINGS = ((12, (0.1, 0.3, 0.5, 0.7, 0.9)), (4, (0.5,)))


def pack(
    sample: Sample, design: Design, mirrored: Mask, slowest: Floats, binned: bool
) -> tuple[Data, Ints]:
    """The data, and where each block's runs begin. Drift changes sign on `mirrored` trials.

    A contaminant is a guess at a time uniform between 0 and the `slowest` RT of its cell.
    """
    units = np.concatenate([pattern.units.ravel() for pattern in design.patterns])
    local = np.concatenate([np.arange(x.units.size) % x.units.shape[1] for x in design.patterns])
    rank = np.full(len(design.unit_cell), len(units))
    rank[units] = np.arange(len(units))
    key = 4 * rank[design.trial_unit] + 2 * sample.upper + mirrored
    order, offsets = sort_by_cell(key, 4 * len(units) + 4)
    keys = np.flatnonzero(np.diff(offsets[: 4 * len(units) + 1]))
    offsets = np.append(offsets[keys], offsets[4 * len(units)])
    rt, window = sample.rt[order[: offsets[-1]]], slowest[design.unit_cell[units[keys // 4]]]
    if binned:
        rt, counts, noise, offsets = _bins(rt, offsets, window)
    else:
        counts, noise = np.ones(len(rt)), np.repeat(0.5 / window, np.diff(offsets))
    runs = np.zeros((len(offsets), 4), np.int64)
    runs[:, 0] = offsets
    runs[:-1, 1:] = np.column_stack([local[keys // 4], keys // 2 % 2, 1 - 2 * (keys % 2)])
    blocks = np.searchsorted(keys // 4, np.append(np.flatnonzero(local == 0), len(units)))
    rt, counts, noise = (np.append(x, np.ones(WIDTH)) for x in (rt, counts, noise))
    return Data(rt, counts, noise, runs, binned, EXACT), blocks


def _bins(rt: Floats, offsets: Ints, window: Floats) -> tuple[Floats, Floats, Floats, Ints]:
    """Each run's bins, for quantile maximum proportions (Heathcote, Brown & Mewhort, 2002)."""
    sizes = np.diff(offsets)
    run = np.repeat(np.arange(len(sizes)), sizes)
    rt = rt[np.argsort(run + rt / (2 * rt.max()))]
    shares = np.ones((len(sizes), 6))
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
    noise = increments(np.minimum(edges / (1.001 * window[:, None]), 1) / 2)
    return edges[kept], counts, noise, np.append(0, np.cumsum(kept.sum(axis=1)))
