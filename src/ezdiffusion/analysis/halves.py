"""Random halves of the trials, for cross-validation and reliability."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Ints
from ezdiffusion.base.errors import require_whole
from ezdiffusion.base.messages import Option
from ezdiffusion.base.seeds import generator
from ezdiffusion.base.watching import progress
from ezdiffusion.data.sample import Sample, sort_by_cell

BATCH_TRIALS = 1_000_000  # Splits are fitted in batches of about this size, to limit memory.
MOST_REPEATS = 1000


def random_halves(strata: Ints, rng: np.random.Generator) -> Ints:
    """Put each item into half 0 or half 1, so that each stratum is divided evenly."""
    # Adding a random fraction to each stratum's number lets one quick sort shuffle them all.
    shuffled_within_strata = np.argsort(strata + rng.random(len(strata)))
    half = np.empty(len(strata), np.int64)
    half[shuffled_within_strata] = np.arange(len(strata)) % 2
    return half


def split(sample: Sample, repeats: int, seed: int) -> Iterator[Sample]:
    """Split the trials of each cell and stimulus in half, `repeats` times, and give them in batches.

    A batch's cells are ordered by repeat, half and cell. Each half of a subject's trials is treated
    as a separate subject, so that any estimator can fit a whole batch in one call.
    """
    require_whole(Option("repeats"), repeats, 1, MOST_REPEATS)
    sample = sample.all_trials
    strata = sample.strata()
    batch_size = max(BATCH_TRIALS // len(sample.rt), 1)
    starts = range(0, repeats, batch_size)
    for start in progress(starts, len(starts), "Splitting"):
        batch = range(start, min(start + batch_size, repeats))
        yield _as_batch(sample, [random_halves(strata, generator(seed, x)) for x in batch])


def other_half(batch: Sample, sample: Sample) -> Ints:
    """For each cell of a batch, the cell that has the other half of its trials."""
    cells = np.arange(len(batch)).reshape(-1, 2, len(sample))
    return np.flip(cells, axis=1).ravel()


def _as_batch(sample: Sample, splits: list[Ints]) -> Sample:
    """A copy of the sample's cells for each half of each split, with the trials of that half."""
    copies = 2 * len(splits)
    # Split i has the copies 2i and 2i + 1. The numbering of cells and of subjects continues from
    # one copy to the next.
    cell_of_trial = [(2 * i + half) * len(sample) + sample.cell for i, half in enumerate(splits)]
    copy = np.repeat(np.arange(copies), len(sample))
    original_cell = np.tile(np.arange(len(sample)), copies)
    subject = sample.group_cells(["subject"])
    new_subject = pl.Series("subject", copy * (subject.max() + 1) + subject[original_cell])
    cells = sample.cells[original_cell].with_columns(new_subject.cast(pl.String))
    order, offsets = sort_by_cell(np.concatenate(cell_of_trial), cells.height)
    return sample.take(order % len(sample.rt), offsets, cells).timeouts_apart()
