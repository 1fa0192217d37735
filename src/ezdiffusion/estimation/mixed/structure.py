"""The design matrices of the mixed model. `design.blocks` explains the term unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask, matrix_times_vector
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.design.blocks import Units, first_identified, unit_matrix, units_of
from ezdiffusion.design.formulas import Formula, Rule, formulas_among, saturated
from ezdiffusion.design.matrices import independent
from ezdiffusion.models.parameters import Table

MOST_COEFFICIENTS = 160
USUAL_GROUP = 4  # groups get means of their own if they have this many subjects on average


@dataclass(frozen=True)
class PopulationDesign:
    """What the tested parameters vary with in the population. Arrays have an entry for each cell.

    Attributes:
        conditions: The conditions with which a parameter varies, unless it has a formula.
        is_included: Whether the cell's subject is in the model.
        group: The number of the subject's group. Groups differ whatever a formula says.
        covariates: The subject's value of each covariate, which likewise has a slope.
    """

    conditions: list[str]
    is_included: Mask
    group: Ints
    covariates: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: Sample) -> "PopulationDesign":
        """All subjects and all conditions, but for those that leave a subject nearly alone in a group.

        A formula makes a condition of age, for example. Only that formula's parameter varies with it.
        """
        subjects = sample.cells.unique("subject")
        within = [name for name in sample.conditions if varies_within(sample.cells, name)]
        between: list[str] = []
        for name in (x for x in sample.conditions if x not in within):
            if subjects.height >= USUAL_GROUP * subjects.select(*between, name).n_unique():
                between.append(name)
        conditions = [name for name in sample.conditions if name in within + between]
        return cls(conditions, np.ones(len(sample), bool), np.zeros(len(sample), np.int64))


class Effect(NamedTuple):
    """One of the population's effects.

    Attributes:
        parameter: The name of the parameter that it adds to.
        term: Its name in the formula; empty if only a group or a covariate calls for it.
        column: Its predictor's value in the units of `_also_at_mean`, for one unit of any covariate.
        covariate: The name of the covariate that multiplies the column, if one does.
    """

    parameter: str
    term: str
    column: Floats
    covariate: str = ""


@dataclass(frozen=True)
class Structure:
    """How the population's effects and the subjects' coefficients give each unit's parameters.

    Attributes:
        table: The free parameters.
        units: All the units of the sample.
        fitted: The numbers of the units that are in the model. The arrays below cover only these.
        subject: Each unit's subject, numbered from 0.
        columns: Units by coefficients. A parameter's first column is its level.
        columns_at_mean: The same, with each predictor that varies by trial at its mean.
        coefficient_parameter: The name of the parameter that each coefficient adds to.
        effects: The population's effects.
        effect_columns: Units by effects. Covariates are centred on their means over subjects.
        effect_columns_at_mean: The same at those predictors' means, and for one unit of a covariate.
        covariates: The names of the covariates.
    """

    table: Table
    units: Units
    fitted: Ints
    subject: Ints
    columns: Floats
    columns_at_mean: Floats
    coefficient_parameter: list[str]
    effects: list[Effect]
    effect_columns: Floats
    effect_columns_at_mean: Floats
    covariates: list[str]

    @property
    def cell(self) -> Ints:
        """Each unit's cell."""
        return self.units.cell[self.fitted]

    @cached_property
    def first_units(self) -> Ints:
        """The first unit of each subject."""
        return np.flatnonzero(np.diff(self.subject, prepend=-1))

    @cached_property
    def to_parameters(self) -> Floats:
        """Subjects by their units by parameters by coefficients."""
        belongs = np.equal.outer(self.table.names, self.coefficient_parameter)
        return self.by_subject(self.columns)[:, :, None] * belongs

    @cached_property
    def to_coefficients(self) -> Floats:
        """Subjects by coefficients by effects, which gives the means of a subject's coefficients."""
        same_parameter = np.equal.outer(
            self.coefficient_parameter, [x.parameter for x in self.effects]
        )
        products = self.by_subject(self.columns).mT @ self.by_subject(self.effect_columns)
        return np.asarray(self._inverse_gram @ (products * same_parameter))

    @cached_property
    def _inverse_gram(self) -> Floats:
        same_parameter = np.equal.outer(self.coefficient_parameter, self.coefficient_parameter)
        columns = self.by_subject(self.columns)
        # A subject who lacks a cell has a singular matrix, so this is the pseudo-inverse.
        gram = columns.mT @ columns * same_parameter
        return np.asarray(np.linalg.pinv(gram, rcond=1e-10, hermitian=True))

    def linear_predictors(self, coefficients: Floats) -> Floats:
        """Units by parameters, from subjects by coefficients."""
        return self.by_unit(matrix_times_vector(self.to_parameters, coefficients[:, None]))

    def unit_covariances(self, covariances: Floats) -> Floats:
        """The covariance of each unit's linear predictors, from that of its subject's coefficients."""
        return self.by_unit(self.to_parameters @ covariances[:, None] @ self.to_parameters.mT)

    def nearest_coefficients(self, linear: Floats) -> Floats:
        """Each subject's coefficients that come nearest to units by parameters."""
        totals = self.summed(linear[..., None])
        return np.asarray((self._inverse_gram @ totals)[..., 0])

    def summed(self, of_units: Floats) -> Floats:
        """From units by parameters by columns to subjects by coefficients by columns."""
        slopes = self.to_parameters
        subjects, _, _, coefficients = slopes.shape
        stacked = self.by_subject(of_units).reshape(subjects, -1, of_units.shape[-1])
        return np.asarray(slopes.reshape(subjects, -1, coefficients).mT @ stacked)

    def cell_means(self, of_units: Floats) -> Floats:
        """The mean over each cell's trials, along the first axis. NaN for a cell that is not fitted."""
        sizes = np.bincount(self.units.of_trial, minlength=len(self.units.cell))[self.fitted]
        shares = sizes / np.bincount(self.cell, sizes)[self.cell]
        means = np.full((self.units.cell.max() + 1, *of_units.shape[1:]), np.nan)
        means[self.cell] = 0
        np.add.at(means, self.cell, (of_units.T * shares).T)
        return means

    def by_subject(self, of_units: Floats) -> Floats:
        """Split the first axis into subjects by their units. Zeros fill in for units they lack."""
        table = np.zeros((len(self.first_units), self._place.max() + 1, *of_units.shape[1:]))
        table[self.subject, self._place] = of_units
        return table

    def by_unit(self, of_subjects: Floats) -> Floats:
        """The reverse of `by_subject`."""
        return of_subjects[self.subject, self._place]

    @cached_property
    def _place(self) -> Ints:
        return np.arange(len(self.subject)) - self.first_units[self.subject]


def structure_of(
    sample: Sample, table: Table, rules: Mapping[str, Rule], design: PopulationDesign
) -> Structure:
    """The structure, with a rule for each parameter of the `table`."""
    usable = design.is_included & sample.has_trials_to_fit
    units = units_of(sample, list(formulas_among(rules).values()))
    fitted = np.flatnonzero(usable[units.cell])
    cell = units.cell[fitted]
    _, first_units, subject = np.unique(
        sample.group_cells(["subject"])[cell], return_index=True, return_inverse=True
    )
    twice = _also_at_mean(units, fitted)
    covariates = {
        x: y[twice.cell] - y[cell[first_units]].mean() for x, y in design.covariates.items()
    }

    columns = {}
    effects = []
    for parameter in table:
        rule = rules[parameter.name]
        columns[parameter.name] = _subject_columns(sample, twice, within_part(sample, rule))
        own = _formula_effects(parameter.name, sample, twice, rule)
        if parameter.is_tested:
            own = _with_traits(own, columns[parameter.name], design.group[twice.cell], covariates)
        effects += own
    names = [name for name, own_columns in columns.items() for _ in own_columns.T]
    _require_few(max(len(names), len(effects) // 2))

    of_subjects, of_subjects_at_mean = np.split(np.hstack(list(columns.values())), 2)
    of_effects, _ = np.split(np.column_stack([_with_covariate(x, covariates) for x in effects]), 2)
    _, of_effects_at_mean = np.split(np.column_stack([x.column for x in effects]), 2)
    return Structure(
        table=table,
        units=units,
        fitted=fitted,
        subject=subject,
        columns=of_subjects,
        columns_at_mean=of_subjects_at_mean,
        coefficient_parameter=names,
        effects=effects,
        effect_columns=of_effects,
        effect_columns_at_mean=of_effects_at_mean,
        covariates=list(covariates),
    )


def _also_at_mean(units: Units, fitted: Ints) -> Units:
    """The fitted units, and then the same again with each trial-level predictor at its mean."""
    predictors = {}
    for name, values in units.predictors.items():
        mean = values[units.of_trial].mean()
        predictors[name] = np.append(values[fitted], np.full(len(fitted), mean))
    return Units(units.of_trial, np.tile(units.cell[fitted], 2), predictors)


def within_part(sample: Sample, rule: Rule) -> Rule:
    """What is left of a rule within one subject."""
    between = [name for name in sample.conditions if not varies_within(sample.cells, name)]
    if isinstance(rule, list):
        return [name for name in rule if name not in between]
    return rule.without(between)


def _subject_columns(sample: Sample, units: Units, rule: Rule) -> Floats:
    """Uncorrelated columns with a mean square of 1, so that a level is the mean over conditions."""
    if isinstance(rule, list):
        rule = _formula_for_levels(sample, units, rule)
    matrix = unit_matrix(sample, rule, units)
    _require_few(len(matrix.names))
    basis, _ = independent(matrix.values)
    return np.asarray(basis * np.sqrt(len(basis)))


def _formula_for_levels(sample: Sample, units: Units, conditions: list[str]) -> Formula:
    cells = sample.cells[units.cell]
    names = [name for name in conditions if cells[name].n_unique() > 1]
    crossed, nested = saturated(names)
    combinations = np.prod([sample.cells[name].n_unique() for name in names])
    return crossed if not names or cells.select(names).n_unique() == combinations else nested


def _formula_effects(name: str, sample: Sample, units: Units, rule: Rule) -> list[Effect]:
    if isinstance(rule, list):
        rule = _formula_for_levels(sample, units, rule)
    matrix = first_identified(name, [rule], sample, units)
    return [Effect(name, term, x) for term, x in zip(matrix.names, matrix.values.T, strict=True)]


def _with_traits(
    effects: list[Effect], columns: Floats, group: Ints, covariates: Mapping[str, Floats]
) -> list[Effect]:
    """Let each of a subject's coefficients differ by group, and have a slope on each covariate."""
    parameter = effects[0].parameter
    for number in np.unique(group)[1:]:
        effects = [*effects, *(Effect(parameter, "", x * (group == number)) for x in columns.T)]
    for name in covariates:
        effects = [*effects, *(Effect(parameter, "", x, name) for x in columns.T)]
    _, is_new = independent(np.column_stack([_with_covariate(x, covariates) for x in effects]))
    for name in covariates:
        if not any(x.covariate == name for x, new in zip(effects, is_new, strict=True) if new):
            raise InputError(
                "covariate_repeats",
                "{name} only repeats the groups, a formula or another covariate. Leave it out.",
                name=name,
            )
    return [effect for effect, new in zip(effects, is_new, strict=True) if new]


def _with_covariate(effect: Effect, covariates: Mapping[str, Floats]) -> Floats:
    return effect.column * covariates[effect.covariate] if effect.covariate else effect.column


def _require_few(coefficients: int) -> None:
    if coefficients > MOST_COEFFICIENTS:
        raise InputError(
            "too_many_coefficients",
            "The mixed model would have over {most} coefficients for each subject. Use fewer "
            'conditions, or tie parameters by formulas such as "~ 1".',
            most=MOST_COEFFICIENTS,
        )
