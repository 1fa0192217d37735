"""Studies simulated from the full model, with each cell's true parameters."""

from itertools import product

import numpy as np
import polars as pl

import ezdiffusion as ezd

MAIN = ["drift", "boundary", "nondecision"]
VARIABLE = {"drift_sd": 1.3, "start_range": 0.3, "nondecision_range": 0.18}


def people(rng, subjects, levels="ab"):
    """A row for each subject and level of `condition`. The last third of the subjects are group y."""
    cells = pl.DataFrame(
        list(product(range(subjects), levels)), ["subject", "condition"], orient="row"
    )
    own = rng.normal([2.2, 1.25, 0.43], [0.5, 0.2, 0.05], (subjects, 3))[cells["subject"]]
    group = np.where(cells["subject"] < subjects * 2 / 3, "x", "y")
    return cells.with_columns(*pl.DataFrame(own, MAIN), group=group, n=100)


def changed(cells, parameter, factor, where=None):
    """Multiply a parameter in some cells; by default, in those of condition b."""
    where = pl.col("condition") == "b" if where is None else where
    return cells.with_columns(pl.col(parameter) * pl.when(where).then(factor).otherwise(1))


def trials_of(rng, cells, **others):
    """A table of trials, with all the columns of `cells` but for the true parameters."""
    rows = cells[np.repeat(np.arange(cells.height), cells["n"])]
    model = ezd.Diffusion(*rows[MAIN].to_numpy().T, scale=1, **VARIABLE | others)
    rt, correct = model.simulate(seed=int(rng.integers(2**31)))
    return rows.drop(*MAIN, "n").with_columns(rt=rt, correct=correct)


def row(result, parameter, effect="condition"):
    return result.table.row(
        by_predicate=(pl.col("parameter") == parameter) & (pl.col("effect") == effect), named=True
    )
