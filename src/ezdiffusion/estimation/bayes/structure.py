"""From formulas to the matrices and priors of a hierarchical model."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.shell import option_name
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.design.blocks import Design, Pattern, unit_matrix, units_of
from ezdiffusion.design.formulas import Formula
from ezdiffusion.design.matrices import INTERCEPT, Matrix, independent
from ezdiffusion.engine.hierarchy import Structure
from ezdiffusion.estimation.bayes.priors import Priors
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import GroupPrior, Parameter, Table, for_search

MOST_SUBJECT_EFFECTS = 120


class Column(NamedTuple):
    """A coefficient or a subject's deviation. Columns are centred; `mean` is what was taken off."""

    parameter: str
    term: str
    values: Floats
    mean: float
    prior: tuple[float, float]


@dataclass(frozen=True)
class Hierarchy:
    """`effects` are the population's coefficients; `deviations` are those that vary by subject."""

    model: type[Model]
    sample: Sample
    design: Design
    effects: list[Column]
    deviations: list[Column]
    structure: Structure

    def to_scale(self, columns: list[Column], values: Floats, scale: float) -> Floats:
        """Values at s = 1, with an entry on their last axis for each column, at another noise."""
        factors = [self.model.table[x.parameter].to_scale(1.0, scale) for x in columns]
        return np.asarray(values * factors)

    @property
    def unit_subject(self) -> Ints:
        return np.repeat(
            np.arange(len(self.structure.first_unit) - 1), np.diff(self.structure.first_unit)
        )

    def parameters(self, values: Floats, matrix: Floats, subject: Ints) -> Floats:
        """Draws by rows by parameters, at s = 1, from draws of each subject's [β, u]."""
        structure = self.structure
        linear = np.tile(structure.fixed, (len(values), len(matrix), 1))
        for k, parameter_index in enumerate(structure.parameter_index):
            linear[..., parameter_index] += matrix[:, k] * values[:, subject, k]
        return natural(linear, structure.ceilings, self.model.table)


def natural(linear: Floats, ceilings: Floats, table: Table) -> Floats:
    """Parameters (last axis) from their linear predictors."""
    linked = ceilings > 0
    linear[..., linked] = ceilings[linked] / (1 + np.exp(-linear[..., linked]))
    squared = table.where("is_squared")
    linear[..., squared] = np.sqrt(linear[..., squared])
    return linear


def build(
    model: type[Model],
    sample: Sample,
    conditions: list[str],
    formulas: dict[str, Formula | None],
    fixed: dict[str, float],
    priors: Priors,
) -> Hierarchy:
    """A formula of None is a value for each combination of the `conditions`."""
    varying = sorted(
        {x for f in formulas.values() if f for x in f.columns if x in sample.predictors}
    )
    trial_unit, unit_cell, predictors = units_of(sample, varying)
    within = {*varying, *(name for name in sample.conditions if varies_within(sample.cells, name))}
    effects, deviations, ceilings = [], [], np.zeros(len(model.table))
    ones = np.ones(len(unit_cell))
    for name, given in formulas.items():
        if name not in priors:
            raise InputError(
                "no_prior",
                "{name} has no prior. Give it one in the model's table, or fix it.",
                name=name,
            )
        prior = priors[name]
        is_of_group = isinstance(prior, GroupPrior)
        if given and (not given.intercept or (given.terms and is_of_group)):
            need = '"~ 1" or a number' if is_of_group else "a formula with an intercept"
            raise InputError(f"In a hierarchical model, {option_name(name)} takes {need}.")
        if isinstance(prior, GroupPrior):
            ceilings[model.table.index(name)] = for_search(model.table[name], prior.ceiling)
            effects.append(Column(name, INTERCEPT, ones, 0, (prior.mean, prior.sd)))
            continue
        matrix = _identified(model.table[name], given, conditions, sample, unit_cell, predictors)
        mean, sd, effect, spread = prior
        effects.append(Column(name, INTERCEPT, ones, 0, (mean, sd)))
        deviations.append(Column(name, INTERCEPT, ones, 0, (0, spread)))
        for label, term, values in zip(
            matrix.names[1:], matrix.terms[1:], matrix.values.T[1:], strict=True
        ):
            # A slope's prior is for a change of two SDs, which is about that between two levels.
            step = 1 if np.isin(values, (0, 1)).all() else 2 * values.std()
            effects.append(
                Column(name, label, values - values.mean(), values.mean(), (0, effect / step))
            )
            if within.issuperset(term):
                deviations.append(effects[-1]._replace(prior=(0, spread / step)))
    if len(deviations) > MOST_SUBJECT_EFFECTS:
        raise InputError(
            f"Each subject would have {len(deviations)} effects. Give simpler formulas, such "
            'as "~ 1".'
        )

    columns = [*effects, *deviations]
    subject = sample.group_cells(["subject"])[unit_cell]
    structure = Structure(
        np.ascontiguousarray(np.column_stack([x.values for x in columns])),
        np.array([model.table.index(x.parameter) for x in columns]),
        np.searchsorted(subject, np.arange(subject.max() + 2)),
        model.table.constants_for_search(fixed),
        ceilings,
        np.array([x.prior for x in columns], float).T.copy(),
    )
    shared = slice(len(effects))
    whole = Pattern(
        np.arange(len(unit_cell))[None], structure.matrix[:, shared], structure.parameter_index[shared],
        np.zeros(len(effects), bool), [], np.zeros((0, len(effects))),
    )  # fmt: skip
    return Hierarchy(
        model, sample, Design([whole], trial_unit, unit_cell), effects, deviations, structure
    )


def _identified(
    parameter: Parameter,
    given: Formula | None,
    conditions: list[str],
    sample: Sample,
    unit_cell: Ints,
    predictors: dict[str, Floats],
) -> Matrix:
    names = [x for x in conditions if sample.cells[x].n_unique() > 1]
    names = [x for x in names if parameter.role != "bias" or not sample.tells_stimulus(x)]
    crossed = tuple(x for size in range(len(names)) for x in combinations(names, size + 1))
    defaults = [Formula(terms, True, frozenset(names)) for terms in (crossed, crossed[-1:])]
    for formula in [given] if given else defaults:  # conditions that are nested cannot be crossed
        matrix = unit_matrix(sample, formula, unit_cell, predictors)
        if (added := independent(matrix.values)[1]).all():
            return matrix
    raise InputError(
        f"In {parameter.name} {formula}, the term '{':'.join(matrix.terms[int(added.argmin())])}' cannot "
        "be identified: it "
        "is constant, repeats other terms, or has combinations with no trials. Drop it."
    )
