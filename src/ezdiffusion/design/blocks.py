"""Which cells are fitted together, and the coefficients that a search estimates for them.

Five words are used throughout this package and by the searches:

- A *block* is a set of cells that are fitted together, in one search. Without formulas, each cell
  is a block of its own. With them, each subject is a block.
- A *unit* is a set of trials that all have the same parameters. Usually that is a cell. If a
  predictor varies within a cell, the cell has a unit for each value of the predictor.
- A *pattern* is a batch of blocks that have the same design, such as all the subjects who saw every
  condition. They share one matrix, with a row for each unit of a block.
- A *group* is the units of a block that belong to one level of a condition with many levels, such
  as one item. Coefficients that concern only that item are *local*, and the rest are *shared*. Most
  designs have no such condition, and so have one group and only shared coefficients.
- A *slot* is a column of the pattern's matrix. A shared slot stands for one coefficient. A local
  slot stands for a different coefficient in each group, which keeps the matrix narrow.

For example, take `drift ~ item, boundary ~ 1, nondecision ~ 1` with 100 items. A subject is a block
of 100 units in 100 groups, with 102 coefficients. The matrix has just three slots: a local one for
"this item's drift", and shared ones for boundary and non-decision time.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Z95, Array, Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.values import Labels
from ezdiffusion.design.formulas import Formula
from ezdiffusion.design.grouping import Covariance, Grouping, WeightedSums
from ezdiffusion.design.matrices import Matrix, Variable, as_variable, independent, model_matrix
from ezdiffusion.models.parameters import Table


@dataclass(frozen=True)
class Pattern:
    """Blocks with the same design, which can be fitted as a batch.

    Attributes:
        units: The number of each unit, as an array of blocks by units.
        matrix: Units by slots. It allows the same parameters as the formulas do, but its columns
            are chosen to make the search easy.
        parameter_index: Each coefficient's parameter, as an index into the model's table.
        direct: Whether each coefficient is itself its parameter's value in some units.
        terms: The parameter and the name of each coefficient of the formulas, if there are any.
        to_terms: Computes the coefficients of the formulas from those of the search. It gives NaN
            for a coefficient that these blocks' cells do not determine.
        grouping: Which coefficients a unit's slots stand for.
    """

    units: Ints
    matrix: Floats
    parameter_index: Ints
    direct: Mask
    terms: list[tuple[str, str]] = field(default_factory=list)
    to_terms: WeightedSums = field(default_factory=WeightedSums)
    grouping: Grouping = field(default_factory=Grouping)

    @property
    def size(self) -> int:
        """The number of coefficients that are in use."""
        return len(self.parameter_index) - int(self.grouping.unused.sum())

    @cached_property
    def slot_parameter(self) -> Ints:
        """Each slot's parameter, as an index into the model's table."""
        return np.asarray(self.grouping.in_slots(self.parameter_index[None])[0, 0])

    def project(self, values: Floats, weights: Array) -> Floats:
        """The coefficients that come nearest to `values`, by weighted least squares.

        `values` is blocks by starts by units by parameters, and `weights` is blocks by units.
        """
        if self.matrix.shape[0] == 1:
            return np.asarray(values[:, :, 0, self.parameter_index] / self.matrix[0])
        same_parameter = self.slot_parameter == self.slot_parameter[:, None]
        weighted = self.matrix * weights[:, :, None]
        gram = self.grouping.products(weighted, self.matrix[None]) * same_parameter
        shares = weighted[..., None] * np.moveaxis(values[..., self.slot_parameter], 1, -1)
        return self.grouping.solve(gram, self.grouping.by_group(shares).sum(axis=2)).mT


@dataclass(frozen=True)
class Design:
    """How all the cells of a study are fitted.

    Attributes:
        patterns: The blocks, in batches. A cell that cannot be fitted is in none of them.
        trial_unit: The unit of each of the sample's `all_trials`.
        unit_cell: Each unit's cell.
    """

    patterns: list[Pattern]
    trial_unit: Ints
    unit_cell: Ints

    @cached_property
    def unit_sizes(self) -> Ints:
        """The number of trials in each unit."""
        return np.bincount(self.trial_unit, minlength=len(self.unit_cell))

    def cell_rows(self, pattern: Pattern) -> tuple[Ints, Ints, WeightedSums]:
        """A pattern's cells, each one's first unit, and the mean of its units' rows in the matrix."""
        cells = self.unit_cell[pattern.units]
        _, first = np.unique(cells[0], return_index=True)
        weights = self.unit_sizes[pattern.units[0], None]
        means = np.add.reduceat(weights * pattern.matrix, first) / np.add.reduceat(weights, first)
        return cells[:, first], first, WeightedSums(pattern.grouping.of_rows(first), means)


class Units(NamedTuple):
    """A study's units.

    Attributes:
        of_trial: The unit of each of the sample's `all_trials`.
        cell: Each unit's cell.
        predictors: Each unit's value of the predictors that vary within cells.
    """

    of_trial: Ints
    cell: Ints
    predictors: dict[str, Floats]


def units_of(sample: Sample, formulas: list[Formula]) -> Units:
    """Split each cell by the formulas' predictors that vary from trial to trial."""
    sample = sample.all_trials
    named = {name for formula in formulas for name in formula.columns}
    varying = sorted(named & sample.predictors.keys())
    if not varying:
        return Units(sample.cell, np.arange(len(sample)), {})
    rows = np.column_stack([sample.cell, *(sample.predictors[name] for name in varying)])
    distinct, unit = np.unique(rows, axis=0, return_inverse=True)
    cell, *values = distinct.T
    return Units(unit.ravel(), cell.astype(np.int64), dict(zip(varying, values, strict=True)))


def unit_matrix(sample: Sample, formula: Formula, units: Units) -> Matrix:
    """A formula's model matrix, with a row for each unit."""
    variables: dict[str, Variable] = dict(units.predictors)
    for name in set(formula.columns) - set(units.predictors):
        of_cells = as_variable(sample.cells[name], formula)
        if isinstance(of_cells, Labels):
            variables[name] = of_cells.at(units.cell)
        else:
            variables[name] = of_cells[units.cell]
    return model_matrix(formula, variables, len(units.cell))


def first_identified(name: str, choices: list[Formula], sample: Sample, units: Units) -> Matrix:
    """The matrix of the first formula whose columns are all independent."""
    for formula in choices:
        matrix = unit_matrix(sample, formula, units)
        _, added = independent(matrix.values)
        if added.all():
            return matrix
    raise InputError(
        "unidentified_term",
        "In {parameter} {formula}, the term '{term}' cannot be identified: it is constant, repeats "
        "other terms, or has combinations with no trials. Drop it.",
        parameter=name,
        formula=formula,
        term=":".join(matrix.terms[int(added.argmin())]),
    )


def separate_cells(sample: Sample, table: Table, free: list[str], usable: Mask) -> Design:
    """The design in which each usable cell is a block, whose coefficients are its parameters."""
    pattern = Pattern(
        units=np.flatnonzero(usable)[:, None],
        matrix=np.ones((1, len(free))),
        parameter_index=np.array([table.index(name) for name in free], np.int64),
        direct=np.ones(len(free), bool),
    )
    patterns = [pattern] if usable.any() else []
    return Design(patterns, trial_unit=sample.all_trials.cell, unit_cell=np.arange(len(sample)))


def one_block(sample: Sample, usable: Mask) -> Design:
    """The usable cells as the units of a single block. It has no coefficients, so is not searched."""
    pattern = Pattern(
        units=np.flatnonzero(usable)[None],
        matrix=np.zeros((usable.sum(), 0)),
        parameter_index=np.zeros(0, np.int64),
        direct=np.zeros(0, bool),
    )
    return Design([pattern], trial_unit=sample.all_trials.cell, unit_cell=np.arange(len(sample)))


def coefficient_table(
    subjects: pl.Series, pattern: Pattern, coefficients: Floats, covariance: Covariance | None
) -> pl.DataFrame:
    """The formulas' coefficients for a pattern's subjects, from those of their searches."""
    values, errors = pattern.to_terms.estimates(coefficients, covariance)
    blocks = len(coefficients)
    columns = {
        "subject": subjects.gather(np.repeat(np.arange(blocks), len(pattern.terms))),
        "parameter": [parameter for parameter, _ in pattern.terms] * blocks,
        "term": [term for _, term in pattern.terms] * blocks,
        "estimate": values.ravel(),
        "se": errors.ravel(),
        "lower": (values - Z95 * errors).ravel(),
        "upper": (values + Z95 * errors).ravel(),
    }
    return pl.DataFrame(columns, nan_to_null=True)
