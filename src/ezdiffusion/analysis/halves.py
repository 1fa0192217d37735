"""Random halves of the trials, for cross-validation and reliability."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ezdiffusion.base.errors import require_whole
from ezdiffusion.base.messages import Option
from ezdiffusion.base.parallel import progress
from ezdiffusion.base.seeds import generator
from ezdiffusion.data.sample import Sample, sort_by_cell

BATCH_TRIALS = 1_000_000


def split(sample: Sample, repeats: int, seed: int) -> Iterator[Sample]:
    """Batches of repeats, stratified by cell and stimulus.

    A batch's cells are ordered by repeat, half and cell. Each half of a subject is a subject of
    its own, so that any estimator can fit a whole batch in one call.
    """
    require_whole(Option("repeats"), repeats, 1, 1000)
    strata, n = sample.strata(), len(sample.rt)
    step = max(BATCH_TRIALS // n, 1)
    subject = sample.group_cells(["subject"])
    firsts = range(0, repeats, step)
    for first in progress(firsts, len(firsts), "Splitting"):
        batch, cell = range(first, min(first + step, repeats)), []
        for i, repeat in enumerate(batch):
            half = np.empty(n, np.int64)
            half[np.argsort(strata + generator(seed, repeat).random(n))] = np.arange(n) % 2
            cell.append((2 * i + half) * len(sample) + sample.cell)
        copy, own = np.divmod(np.arange(2 * len(batch) * len(sample)), len(sample))
        names = pl.Series("subject", copy * (subject.max() + 1) + subject[own]).cast(pl.String)
        order, offsets = sort_by_cell(np.concatenate(cell), len(own))
        yield sample.take(order % n, offsets, sample.cells[own].with_columns(names))
