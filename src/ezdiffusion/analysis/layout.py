"""Averaging a fit's cells into each subject's means, and finding which subjects to leave out."""

import math
from dataclasses import dataclass

import numpy as np

from ezdiffusion.analysis import factors
from ezdiffusion.analysis.averaging import Averaging
from ezdiffusion.analysis.factors import Factors
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES, SubjectMeans, level_names
from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.data.codes import missing_codes
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.values import NUMBER, Labels, combine
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.estimation.observed import share

MOST_CELLS = 2000  # This limits the combinations of the factors within subjects.

# This maps the number of each subject who is left out to the reason.
Reasons = dict[int, Message]


@dataclass(frozen=True, kw_only=True)
class AllSubjects:
    """Every subject of a fit, whether they can be tested or not.

    Attributes:
        names: The subjects' ids, in the order of their numbers.
        of_cell: The number of the subject to whom each cell of the fit belongs.
        position: Where each cell lies in the flattened array of a measure's `means`.
        means: The means of all subjects, including those who are left out.
        reasons: Why some subjects' own estimates cannot be tested.
        unusable: Why some are not in the mixed model either, though that needs no complete cells.
        averaging: How the cells were averaged.
        missing_codes: The numbers, such as 999, that stand for a missing value in each covariate.
    """

    names: list[str]
    of_cell: Ints
    position: Ints
    means: SubjectMeans
    reasons: Reasons
    unusable: Reasons
    averaging: Averaging
    missing_codes: dict[str, list[float]]

    @property
    def is_included(self) -> Mask:
        return _is_included(len(self.names), self.reasons)

    @property
    def is_in_model(self) -> Mask:
        return _is_included(len(self.names), self.unusable)

    def named(self, subjects: Mask) -> list[str]:
        return [self.names[i] for i in np.flatnonzero(subjects)]

    def with_reasons(self, subjects: Mask) -> dict[str, Message]:
        """The ids of some subjects who are left out, with the reason for each."""
        return {self.names[i]: self.reasons[int(i)] for i in np.flatnonzero(subjects)}


@dataclass(frozen=True, kw_only=True)
class _SubjectsByLevels:
    """An array with an axis for the subjects and one for each factor within subjects.

    Attributes:
        levels: The levels along each factor's axis.
        position: Where each cell of the fit lies in the flattened array.
        cell_counts: How many cells of the fit lie at each place in the array.
    """

    levels: dict[str, list[str]]
    position: Ints
    cell_counts: Ints


def lay_out(fit: Fit, tested: Factors, covariates: list[str], adjusters: list[str]) -> AllSubjects:
    """Average the fit's estimates for each subject and each combination of the `tested` factors."""
    subjects = Labels.of(fit.sample.cells["subject"]).rename(str)
    names = level_names(subjects)
    grid = _grid(fit, subjects, tested.within)
    measures = factors.comparable_at_scale(fit)
    measures |= {name: fit.table[name].to_numpy() for name in OBSERVED_MEASURES}
    if fit.sample.window.go_no_go:
        measures["rt_mean"] = _go_rts(fit.sample, measures["rt_mean"])
    has_estimate = np.asarray(~np.isnan(list(measures.values())).any(axis=0))

    traits = {name: _trait(fit, name, names) for name in (*tested.between, *covariates, *adjusters)}
    groups = {name: traits[name] for name in tested.between}
    numbers = {name: _as_numbers(name, traits[name]) for name in (*covariates, *adjusters)}
    codes = {name: missing_codes(x) for name, x in numbers.items()}

    # If a subject has several reasons, the last one here is reported, as it is the most basic.
    reasons = _without_estimate(fit, subjects, grid, has_estimate)
    reasons |= _without_trials(grid)
    without_traits = _without_trait(traits) | _with_missing_code(numbers, codes)
    reasons |= without_traits

    usable = has_estimate & _is_included(len(names), reasons)[subjects.codes]
    group = _group_numbers(groups, len(names))
    averaging = Averaging.of(fit.sample, tested.within, usable, group[subjects.codes])
    values = {}
    for name, x in measures.items():
        means = averaging.means(x, grid.position, grid.cell_counts.size)
        values[name] = means.reshape(grid.cell_counts.shape)
    reasons = _without_shared_level(values["accuracy"], averaging) | reasons
    unusable = _without_part_in_model(fit.sample, subjects, group, reasons) | without_traits
    return AllSubjects(
        names=names,
        of_cell=subjects.codes,
        position=grid.position,
        means=SubjectMeans(
            values=values,
            within=grid.levels,
            between=groups,
            covariates={name: numbers[name] for name in covariates},
            adjusters={name: numbers[name] for name in adjusters},
        ),
        reasons=reasons,
        unusable=unusable,
        averaging=averaging,
        missing_codes=codes,
    )


def _go_rts(sample: Sample, rt_mean: Floats) -> Floats:
    """Give the no-go cells the mean RT of their go cells, since they may have no RT of their own."""
    _no_go_trials, go_trials = sample.stimulus_counts.T
    responses = np.where(go_trials > 0, sample.sizes, 0)
    pair = sample.shared_rts_cell
    total = np.bincount(pair, responses * np.nan_to_num(rt_mean))
    return share(total, np.bincount(pair, responses))[pair]


def _grid(fit: Fit, subjects: Labels, within: list[str]) -> _SubjectsByLevels:
    labels = {name: Labels.of(fit.sample.cells[name]).rename(str) for name in within}
    levels = {name: level_names(x) for name, x in labels.items()}
    level_counts = [len(x) for x in levels.values()]
    if math.prod(level_counts) > MOST_CELLS:
        raise InputError(
            "too_many_cells",
            "{factors} make over {most:,} cells. Test fewer factors.",
            factors=within,
            most=MOST_CELLS,
        )
    shape = (len(level_names(subjects)), *level_counts)
    position = np.ravel_multi_index([subjects.codes, *(x.codes for x in labels.values())], shape)
    cell_counts = np.bincount(position, minlength=math.prod(shape)).reshape(shape)
    if not cell_counts.any(axis=0).all():
        raise InputError(
            "not_crossed",
            "{factors} are not crossed: some combinations never occur. Test one at a time.",
            factors=within,
        )
    return _SubjectsByLevels(levels=levels, position=position, cell_counts=cell_counts)


def _trait(fit: Fit, column: str, subjects: list[str]) -> Labels:
    """A column that has one value for each subject, such as their group or their age."""
    return Labels.of(factors.of_subjects(fit.trials, column, subjects)).rename(str)


def _as_numbers(name: str, trait: Labels) -> Floats:
    texts = trait.counts()
    if len(texts) < 2 or not all(NUMBER.fullmatch(text) for text in texts):
        raise InputError(
            "covariate_not_numeric",
            "The covariate {name} must be a number that varies. For groups, use {--between}.",
            name=name,
        )
    return trait.convert(lambda text: float(text.replace(",", ".")), np.nan)


def _group_numbers(groups: dict[str, Labels], subjects: int) -> Ints:
    """For each subject, the number of their combination of the factors between subjects."""
    if not groups:
        return np.zeros(subjects, np.int64)
    numbers, _ = combine(list(groups.values()))
    return numbers.astype(np.int64)


def _is_included(subjects: int, reasons: Reasons) -> Mask:
    return np.array([subject not in reasons for subject in range(subjects)])


def _without_estimate(
    fit: Fit, subjects: Labels, grid: _SubjectsByLevels, has_estimate: Mask
) -> Reasons:
    """The subjects who have no estimate in any cell of some combination of the factors."""
    estimates_in_mean = np.bincount(grid.position, weights=has_estimate)[grid.position]
    flags = fit.table["flags"].to_list()
    reasons = {}
    for cell in np.flatnonzero(estimates_in_mean == 0).tolist():
        subject = int(subjects.codes[cell])
        reasons[subject] = Message("no_estimate", "no estimate: {flags}", flags=flags[cell])
    return reasons


def _without_trials(grid: _SubjectsByLevels) -> Reasons:
    """The subjects who have no trials in some combination of the factors."""
    reasons = {}
    for subject, *indices in np.argwhere(grid.cell_counts == 0).tolist():
        cell = [levels[i] for levels, i in zip(grid.levels.values(), indices, strict=True)]
        reasons[subject] = Message("no_trials", "no trials in {levels:20}", levels=cell)
    return reasons


def _without_trait(traits: dict[str, Labels]) -> Reasons:
    """The subjects whose group or covariate is missing."""
    reasons = {}
    for name, trait in traits.items():
        for subject in np.flatnonzero(trait.missing()).tolist():
            reasons[subject] = Message("no_value", "no {name}", name=name)
    return reasons


def _with_missing_code(covariates: dict[str, Floats], codes: dict[str, list[float]]) -> Reasons:
    """The subjects whose covariate is a code for a missing value, such as 999."""
    reasons = {}
    for name, values in covariates.items():
        for subject in np.flatnonzero(np.isin(values, codes[name])).tolist():
            reasons[subject] = Message(
                "coded_as_missing",
                "no {name}: {value:g} is a code for a missing value",
                name=name,
                value=float(values[subject]),
            )
    return reasons


def _without_shared_level(means: Floats, averaging: Averaging) -> Reasons:
    """The subjects who have a mean with no cell left, once the groups are matched on levels."""
    has_empty_mean = np.isnan(means).reshape(len(means), -1).any(axis=1)
    reason = Message(
        "no_shared_level",
        "no level of {conditions} that all groups have",
        conditions=averaging.conditions,
    )
    return dict.fromkeys(np.flatnonzero(has_empty_mean).tolist(), reason)


def _without_part_in_model(
    sample: Sample, subjects: Labels, group: Ints, reasons: Reasons
) -> Reasons:
    """Those with a reason who also have no trials to fit, or whose whole group has a reason."""
    has_trials = np.bincount(subjects.codes, sample.has_trials_to_fit) > 0
    group_is_tested = np.bincount(group, _is_included(len(group), reasons))[group] > 0
    if not group_is_tested.any():  # nobody has every cell, as in a design of incomplete blocks
        group_is_tested[:] = True
    return {i: x for i, x in reasons.items() if not (has_trials[i] and group_is_tested[i])}
