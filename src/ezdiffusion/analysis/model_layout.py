"""Fitting the mixed model for the factors and covariates that are to be tested."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from ezdiffusion.analysis.averaging import Averaging
from ezdiffusion.analysis.layout import AllSubjects
from ezdiffusion.analysis.model_effects import ModelTests
from ezdiffusion.analysis.model_means import ModelMeans, Places
from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.formulas import formulas_among
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.mixed.structure import PopulationDesign

# Untested conditions are pooled if they would give a subject more cells than this.
POOLED_BEYOND = 40
LEAST_IN_CELL = 3


def tests_in_model(sample: Sample, spec: Spec, subjects: AllSubjects, scale: float) -> ModelTests:
    """Fit one model for the factors, and one more for each covariate."""
    # Imported only now, since numba is slow to import and EZ does without it.
    from ezdiffusion.estimation.mixed.fitting import fit_mixed

    is_included = subjects.is_in_model
    design = subjects.means.only(is_included)
    group = np.zeros(len(is_included), np.int64)
    group[is_included] = design.groups.number
    in_model = is_included[subjects.of_cell] & sample.has_trials_to_fit
    within = list(design.within)
    averaging = Averaging.of(sample, within, in_model, group[subjects.of_cell])
    conditions = _modelled_conditions(sample, within, averaging)

    within_cells = math.prod(map(len, design.within.values()))
    position = averaging.group * within_cells + subjects.position % within_cells
    places = Places(
        levels=design.levels(),
        subject=subjects.of_cell,
        group=averaging.group,
        position=position,
        weight=_weights(sample, conditions, position, in_model & ~averaging.unmatched),
    )

    _require_subjects_in_each_cell(places, design.groups.sizes)

    def means_given(covariates: dict[str, Floats]) -> ModelMeans:
        in_cells = {name: x[subjects.of_cell] for name, x in covariates.items()}
        population = PopulationDesign(conditions, in_model, places.group, in_cells)
        model = fit_mixed(sample, replace(spec, intervals=False), population)
        untestable = _changing_sign(sample, spec) if model.toward_upper else []
        return ModelMeans(
            model=model, places=places, is_included=is_included, untestable=untestable, scale=scale
        )

    adjusters = subjects.means.adjusters
    return ModelTests(
        design=subjects.means,
        main=means_given(adjusters),
        with_covariate={
            name: means_given(adjusters | {name: x})
            for name, x in subjects.means.covariates.items()
        },
    )


def _require_subjects_in_each_cell(places: Places, group_sizes: Ints) -> None:
    """Refuse a level that only a subject or two have, such as one that was mistyped."""
    cells = list(product(*places.levels.values()))
    pairs = np.column_stack([places.position, places.subject])[places.weight > 0]
    subjects = np.bincount(np.unique(pairs, axis=0)[:, 0], minlength=len(cells))
    # A group of two or three may lack all but two.
    needed = np.repeat(np.clip(group_sizes - 1, 2, LEAST_IN_CELL), len(cells) // len(group_sizes))
    if (subjects < needed).any():
        cell = int(np.argmax(subjects < needed))
        raise InputError(
            "cannot_test",
            "Cannot test: only {n:subject(s)} had trials in {levels}. If that is a mistake in the data, "
            "mend it or leave it out with {--where}. Otherwise test fewer factors.",
            n=int(subjects[cell]),
            levels=list(cells[cell]),
        )


def _changing_sign(sample: Sample, spec: Spec) -> list[str]:
    """The parameters that a trial-level predictor turns toward either stimulus within one cell."""
    if sample.stimulus is None or not (sample.stimulus_counts > 0).all(axis=1).any():
        return []
    return [
        name
        for name, formula in formulas_among(spec.rules).items()
        if spec.table[name].signed and sample.predictors.keys() & set(formula.columns)
    ]


def _modelled_conditions(sample: Sample, within: list[str], averaging: Averaging) -> list[str]:
    """The tested conditions, and as many of those that are averaged over as there is room for."""
    conditions = list(within)
    for name in averaging.conditions:
        if sample.cells.select(*conditions, name).n_unique() <= POOLED_BEYOND:
            conditions.append(name)
    if sample.window.go_no_go:
        conditions += [name for name in sample.conditions if sample.tells_stimulus(name)]
    return [name for name in sample.conditions if name in conditions]


def _weights(sample: Sample, conditions: list[str], position: Ints, counts: Mask) -> Floats:
    """Each cell's share in its mean, such that all levels of the untested conditions count equally."""
    kinds = np.column_stack([position, sample.group_cells(conditions)])[counts]
    _, kind, cells_of_kind = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
    shares = np.zeros(len(sample))
    shares[counts] = 1 / cells_of_kind[kind.ravel()]
    totals = np.bincount(position, shares)[position]
    return np.asarray(np.divide(shares, totals, out=shares, where=counts))
