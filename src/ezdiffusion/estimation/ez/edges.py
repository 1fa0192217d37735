"""Where each cell's RTs were cut off, and how many decisions can have been lost there."""

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, logit
from ezdiffusion.data.sample import Sample
from ezdiffusion.engine.wiener.moments import cumulants
from ezdiffusion.engine.wiener.truncated_moments import EARLIEST_END, LATEST_CUT, Edges
from ezdiffusion.estimation.ez.summaries import Summaries

MOST_ENDS = 6  # a cell with more deadlines than this has them put into this many groups
# RTs are near the lower cut-off if they are within this share of the way from it to their mean.
NEAR_CUTOFF = 0.2
# The lost decisions may exceed the time-outs by this many standard errors of their count.
TIMEOUT_MARGIN = 2.0


def edges_of(sample: Sample, summaries: Summaries, pool_errors: bool = False) -> Edges | None:
    """The edges of the RTs behind each cell's summaries, or None if the window is open."""
    window = sample.window
    if window.is_open:
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        ends, weights = _ends(sample, pool_errors)
        edges = Edges(
            fastest=np.full(len(sample), -np.inf),
            latest_cut=np.zeros(len(sample)),
            ends=ends,
            earliest_ends=np.full(ends.shape, EARLIEST_END),
            weights=weights,
        )
        if window.fastest > 0:
            edges = edges._replace(
                fastest=np.full(len(sample), float(window.fastest)),
                latest_cut=LATEST_CUT * _crowding(sample, summaries),
            )
        if window.counts_timeouts:
            limits = _limits_from_timeouts(sample.n_timeouts, summaries, weights)
            # Responses that were dropped for being too slow are not among the time-outs.
            is_deadline = ends < window.slowest
            edges = edges._replace(earliest_ends=np.where(is_deadline, limits, EARLIEST_END))
    return edges


def _ends(sample: Sample, pool_errors: bool) -> tuple[Floats, Floats]:
    """Each cell's ends, and the share of its timed responses that had each, as ends by cells."""
    end = sample.window.end
    if np.ndim(end) == 0:
        return np.full((1, len(sample)), float(end)), np.ones((1, len(sample)))
    cell = sample.cell
    end = np.asarray(end)
    if not pool_errors:
        cell = cell[sample.correct]
        end = end[sample.correct]
    if ((end[1:] == end[:-1]) | (cell[1:] != cell[:-1])).all():
        ends = np.full((1, len(sample)), np.inf)
        ends[0, cell] = end
        return ends, np.ones_like(ends)
    order = np.lexsort((end, cell))
    return _grouped_ends(cell[order], end[order], len(sample))


def _grouped_ends(cell: Ints, end: Floats, cells: int) -> tuple[Floats, Floats]:
    """As `_ends`, for responses that are sorted by cell and then by end."""
    sizes = np.bincount(cell, minlength=cells)
    # A run is the responses of one cell that have the same end.
    is_first = np.append(True, (end[1:] != end[:-1]) | (cell[1:] != cell[:-1]))
    first = np.flatnonzero(is_first)
    run_sizes = np.diff(first, append=len(end))
    run_cell = cell[first]
    runs = np.bincount(run_cell, minlength=cells)
    rank = np.arange(len(first)) - (np.cumsum(runs) - runs)[run_cell]
    middle = first + run_sizes / 2 - (np.cumsum(sizes) - sizes)[run_cell]
    by_quantile = (MOST_ENDS * middle / sizes[run_cell]).astype(np.int64)
    group = np.where(runs[run_cell] <= MOST_ENDS, rank, by_quantile)

    counts = np.zeros((group.max() + 1, cells))
    speeds = np.zeros_like(counts)
    np.add.at(counts, (group, run_cell), run_sizes)
    # A group's end is a harmonic mean, which stays finite if some of its trials had no deadline.
    np.add.at(speeds, (group, run_cell), run_sizes / end[first])
    ends = counts / speeds
    # A cell with no responses has one end, which is infinite.
    ends[0, sizes == 0] = np.inf
    counts[0, sizes == 0] = 1
    # Any other group with no responses repeats the cell's latest end, with no weight.
    return np.where(counts > 0, ends, np.fmax.reduce(ends)), counts / counts.sum(axis=0)


def _crowding(sample: Sample, summaries: Summaries) -> Floats:
    """How dense each cell's RTs are at the lower cut-off, relative to the others below their mean.

    It is at most 1. Real RTs often have a longer tail than the model's, which the mean and the
    variance cannot tell from a high cut-off. But a cut-off with few RTs near it removed few.
    """
    fastest = sample.window.fastest
    position = (sample.rt - fastest) / (summaries.mean - fastest)[sample.cell]
    near = np.bincount(sample.cell[position < NEAR_CUTOFF], minlength=len(sample))
    below_mean = np.bincount(sample.cell[position < 1], minlength=len(sample))
    return np.asarray(np.minimum(near / (NEAR_CUTOFF * np.maximum(below_mean, 1)), 1))


def _limits_from_timeouts(timeouts: Ints, summaries: Summaries, weights: Floats) -> Floats:
    """The limits at which the ends cut off about as many decisions as there were time-outs.

    The time-outs give only a limit, since an unknown share of them are no slow decisions.
    """
    most = timeouts + TIMEOUT_MARGIN * np.sqrt(timeouts + 1) + TIMEOUT_MARGIN**2 / 2
    share = most / (most + weights * summaries.trials)
    # The slowest decisions follow the first term of the large-time series.
    strength = logit(summaries.usable_accuracy)
    rate = (strength**2 + np.pi**2) / 2
    time = np.log(2 * np.pi * np.cosh(strength / 2) / (rate * share)) / rate
    (mean,) = cumulants(strength, boundary=1, orders=1)
    return np.where(weights > 0, np.fmax(time / mean, EARLIEST_END), EARLIEST_END)
