"""Delta functions and conditional accuracy functions, in the data and by a fitted model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.congruency import CONGRUENT, INCONGRUENT, WORDS
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.prediction import predicted_cdf
from ezdiffusion.models.model import Model

DECILES = np.arange(1, 10) / 10
BINS = 5
LEAST_TRIALS = 10
TIMES = 400


class Course(NamedTuple):
    """One cell's RTs, from the data or from the model.

    Attributes:
        deciles: Those of the correct RTs.
        bin_rts: The mean RT in each of five equally likely bins of all RTs.
        bin_accuracies: The accuracy in each bin.
    """

    deciles: Floats
    bin_rts: Floats
    bin_accuracies: Floats


def _observed(sample: Sample, cell: int) -> Course:
    own = slice(sample.offsets[cell], sample.offsets[cell + 1])
    rt, correct = sample.rt[own], sample.correct[own]
    bins = np.array_split(np.argsort(rt), BINS)
    deciles = np.full(len(DECILES), np.nan)
    if correct.sum() >= LEAST_TRIALS:
        # The usual definition would pull the outer deciles of a small cell toward its median.
        deciles = np.quantile(rt[correct], DECILES, method="median_unbiased")
    return Course(
        deciles, np.array([rt[x].mean() for x in bins]), np.array([correct[x].mean() for x in bins])
    )


def _predicted(model: type[Model], sample: Sample, estimates: Estimates, cell: int) -> Course:
    rt = sample.rt[sample.offsets[cell] : sample.offsets[cell + 1]]
    times = np.geomspace(rt.min() / 3, rt.max() * 3, TIMES)
    errors, correct = np.maximum.accumulate(predicted_cdf(model, sample, estimates, cell, times), 1)
    total = errors + correct
    edges = np.interp(np.linspace(0, total[-1], BINS + 1), total, times)
    accuracies = np.diff(np.interp(edges, times, correct)) / np.diff(np.interp(edges, times, total))
    shares = (np.arange(BINS * 100) + 0.5) / (BINS * 100)
    bin_rts = np.interp(shares * total[-1], total, times).reshape(BINS, -1).mean(axis=1)
    return Course(np.interp(DECILES * correct[-1], correct, times), bin_rts, accuracies)


def _courses(
    model: type[Model], sample: Sample, estimates: Estimates, cells: Ints
) -> Iterator[tuple[Course, Course]]:
    for cell in cells.tolist():
        yield _observed(sample, cell), _predicted(model, sample, estimates, cell)


def _usable(sample: Sample, estimates: Estimates) -> Ints:
    if sample.window.go_no_go:
        raise InputError(
            "no_errors_timed", "This needs the RTs of two responses, which a go/no-go task lacks."
        )
    return np.flatnonzero(estimates.has_estimate & (sample.sizes >= LEAST_TRIALS))


def conditional_accuracy(model: type[Model], sample: Sample, estimates: Estimates) -> pl.DataFrame:
    cells = _usable(sample, estimates)
    courses = list(_courses(model, sample, estimates, cells))
    columns = {
        "bin": np.tile(np.arange(1, BINS + 1), len(cells)),
        "rt_observed": np.ravel([observed.bin_rts for observed, _ in courses]),
        "observed": np.ravel([observed.bin_accuracies for observed, _ in courses]),
        "rt_predicted": np.ravel([predicted.bin_rts for _, predicted in courses]),
        "predicted": np.ravel([predicted.bin_accuracies for _, predicted in courses]),
    }
    return beside(sample.cells[np.repeat(cells, BINS)], columns)


def delta(model: type[Model], sample: Sample, estimates: Estimates) -> pl.DataFrame:
    """The `sample` must have its congruency set."""
    congruent, incongruent = _pairs(sample, _usable(sample, estimates))
    deciles = np.zeros((2, len(congruent), 2, len(DECILES)))
    for side, cells in enumerate((congruent, incongruent)):
        for pair, (observed, predicted) in enumerate(_courses(model, sample, estimates, cells)):
            deciles[side, pair] = observed.deciles, predicted.deciles
    is_known = np.isfinite(deciles).all(axis=(0, 2, 3))
    means = deciles[:, is_known].mean(axis=0)
    differences = deciles[1, is_known] - deciles[0, is_known]
    columns = {
        "quantile": np.tile(DECILES, is_known.sum()),
        "rt_observed": means[:, 0].ravel(),
        "observed": differences[:, 0].ravel(),
        "rt_predicted": means[:, 1].ravel(),
        "predicted": differences[:, 1].ravel(),
    }
    labels = sample.cells.select(sample.apart_from_congruency(sample.cells.columns))
    return beside(labels[np.repeat(congruent[is_known], len(DECILES))], columns)


def _pairs(sample: Sample, usable: Ints) -> tuple[Ints, Ints]:
    """Each congruent cell that has an incongruent one beside it, and that other cell."""
    codes = sample.congruency_codes
    if lacking := [WORDS[x] for x in (CONGRUENT, INCONGRUENT) if x not in codes]:
        raise InputError("no_delta", "A delta plot needs {kinds} trials too.", kinds=lacking)
    congruent = usable[codes[usable] == CONGRUENT]
    incongruent = usable[codes[usable] == INCONGRUENT]
    shared = sample.cells_over_congruency
    pairs = pl.DataFrame({"shared": shared[congruent], "first": congruent}).join(
        pl.DataFrame({"shared": shared[incongruent], "second": incongruent}),
        on="shared",
        maintain_order="left_right",
    )
    return pairs["first"].to_numpy(), pairs["second"].to_numpy()
