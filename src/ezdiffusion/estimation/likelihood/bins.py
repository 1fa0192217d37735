"""The bins of quantile maximum proportions (Heathcote, Brown & Mewhort, 2002)."""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import sorted_within
from ezdiffusion.models.observation import Observation

# A response's RTs are split at five quantiles if it has at least 12 trials, and at the median if
# it has at least 4. With fewer, only their number is used.
BINNINGS = ((12, (0.1, 0.3, 0.5, 0.7, 0.9)), (4, (0.5,)))
MOST_BINS = 6
# Guesses are taken to reach just past the slowest RT, so that one can fall in the last bin too.
BEYOND_LAST_EDGE = 1.001


class Entries(NamedTuple):
    """The trials or the bins of all runs, as in the engine's `Data`, and where each run begins."""

    rt: Floats
    counts: Floats
    of_guess: Floats
    offsets: Ints


def into_bins(
    rt: Floats, offsets: Ints, guesses: Observation, fastest: float, end: Floats
) -> Entries:
    """Each run's bins, from `fastest` to its `end`. `guesses` has a row for each run."""
    sizes = np.diff(offsets)
    run = np.repeat(np.arange(len(sizes)), sizes)
    rt = sorted_within(rt, run)
    shares = np.ones((len(sizes), MOST_BINS))
    for least, quantiles in reversed(BINNINGS):
        shares[sizes >= least, : len(quantiles)] = quantiles
    position = np.clip(shares * sizes[:, None] - 0.5, 0, sizes[:, None] - 1) + offsets[:-1, None]
    edges = np.where(shares < 1, np.interp(position, np.arange(len(rt)), rt), end[:, None])
    # Tied quantiles would leave a bin of no width, so only the last of them counts.
    kept = np.column_stack([edges[:, :-1] < edges[:, 1:], np.ones(len(sizes), bool)])
    kept[:, :-1] &= edges[:, :-1] > fastest

    def increments(cumulative: Floats) -> Floats:
        filled = np.maximum.accumulate(np.where(kept, cumulative, 0), axis=1)
        return np.asarray(np.diff(filled, prepend=0)[kept])

    return Entries(
        rt=edges[kept],
        counts=increments(shares * sizes[:, None]),
        of_guess=increments(guesses.guess_cdf(edges) - guesses.guess_cdf(fastest)),
        offsets=np.append(0, np.cumsum(kept.sum(axis=1))),
    )
