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
from ezdiffusion.estimation.bayes.priors import GROUP_LEVEL, Priors
from ezdiffusion.estimation.collecting import SQUARED
from ezdiffusion.models.parameters import PARAMETERS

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

    sample: Sample
    design: Design
    effects: list[Column]
    deviations: list[Column]
    structure: Structure

    @property
    def unit_subject(self) -> Ints:
        return np.repeat(
            np.arange(len(self.structure.first_unit) - 1), np.diff(self.structure.first_unit)
        )

    def parameters(self, values: Floats, matrix: Floats, subject: Ints) -> Floats:
        """Draws by rows by parameters, at s = 1, from draws of each subject's [β, u]."""
        structure = self.structure
        linear = np.tile(structure.fixed, (len(values), len(matrix), 1))
        for k, owner in enumerate(structure.owner):
            linear[..., owner] += matrix[:, k] * values[:, subject, k]
        return natural(linear, structure.tops)


def natural(linear: Floats, tops: Floats) -> Floats:
    """Parameters (last axis) from their linear predictors."""
    linked = tops > 0
    linear[..., linked] = tops[linked] / (1 + np.exp(-linear[..., linked]))
    squared = np.isin(PARAMETERS, SQUARED)
    linear[..., squared] = np.sqrt(linear[..., squared])
    return linear


def build(
    sample: Sample,
    conditions: list[str],
    formulas: dict[str, Formula | None],
    fixed: dict[str, float],
    priors: Priors,
    pace: float,
) -> Hierarchy:
    """A formula of None is a value for each combination of the `conditions`."""
    varying = sorted(
        {x for f in formulas.values() if f for x in f.columns if x in sample.predictors}
    )
    trial_unit, unit_cell, predictors = units_of(sample, varying)
    within = {*varying, *(name for name in sample.conditions if varies_within(sample.cells, name))}
    effects, deviations, tops = [], [], np.zeros(len(PARAMETERS))
    ones = np.ones(len(unit_cell))
    for name, given in formulas.items():
        if given and (not given.intercept or (given.terms and name in GROUP_LEVEL)):
            need = '"~ 1" or a number' if name in GROUP_LEVEL else "a formula with an intercept"
            raise InputError(f"In a hierarchical model, {option_name(name)} takes {need}.")
        if name in GROUP_LEVEL:
            top, power, mean, sd = GROUP_LEVEL[name]
            tops[PARAMETERS.index(name)] = top * pace**power
            effects.append(Column(name, INTERCEPT, ones, 0, (mean, sd)))
            continue
        matrix = _identified(name, given, conditions, sample, unit_cell, predictors)
        (mean, sd), (effect,), (spread,) = (
            priors[name + end] for end in ("", "_effect", "_subjects")
        )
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
        np.array([PARAMETERS.index(x.parameter) for x in columns]),
        np.searchsorted(subject, np.arange(subject.max() + 2)),
        np.array([fixed.get(name, 0.0) ** (1 + (name in SQUARED)) for name in PARAMETERS]),
        tops,
        np.array([x.prior for x in columns], float).T.copy(),
    )
    shared = slice(len(effects))
    whole = Pattern(
        np.arange(len(unit_cell))[None], structure.matrix[:, shared], structure.owner[shared],
        np.zeros(len(effects), bool), [], np.zeros((0, len(effects))),
    )  # fmt: skip
    return Hierarchy(sample, Design([whole], trial_unit, unit_cell), effects, deviations, structure)


def _identified(
    name: str,
    given: Formula | None,
    conditions: list[str],
    sample: Sample,
    unit_cell: Ints,
    predictors: dict[str, Floats],
) -> Matrix:
    names = [x for x in conditions if sample.cells[x].n_unique() > 1]
    names = [x for x in names if name != "start" or not sample.tells_stimulus(x)]
    crossed = tuple(x for size in range(len(names)) for x in combinations(names, size + 1))
    defaults = [Formula(terms, True, frozenset(names)) for terms in (crossed, crossed[-1:])]
    for formula in [given] if given else defaults:  # conditions that are nested cannot be crossed
        matrix = unit_matrix(sample, formula, unit_cell, predictors)
        if (added := independent(matrix.values)[1]).all():
            return matrix
    raise InputError(
        f"In {name} {formula}, the term '{':'.join(matrix.terms[int(added.argmin())])}' cannot "
        "be identified: it "
        "is constant, repeats other terms, or has combinations with no trials. Drop it."
    )
