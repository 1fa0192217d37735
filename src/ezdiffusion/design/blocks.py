"""Which cells are fitted together, and how their parameters are tied.

Without formulas, each cell is a *block* of its own. With them, each subject is. A block's *units*
are its cells or, where a predictor varies within a cell, each cell's values of the predictor.
Where a condition has many levels, such as items, it puts a block's units into *groups*.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Z95, Array, Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.values import Labels
from ezdiffusion.design.bases import Basis, Factored, for_levels, require_few
from ezdiffusion.design.formulas import Formula, Rule
from ezdiffusion.design.grouping import Covariance, Grouping, Rows
from ezdiffusion.design.matrices import Matrix, as_column, model_matrix
from ezdiffusion.models.parameters import Parameter, Table

FEW_LEVELS = 12  # up to here a full matrix is as fast as groups


@dataclass(frozen=True)
class Pattern:
    """Blocks with the same design, which can be fitted as a batch.

    Attributes:
        units: Blocks by units.
        matrix: Units by slots. It spans what the formulas span, in a basis fit for searching.
        parameter_index: Each coefficient's parameter, as an index into the model's table.
        direct: Whether a coefficient is itself its parameter's value in some units.
        terms: The formulas' own coefficients, as parameter and name.
        to_terms: Takes our coefficients to those; NaN where this design cannot tell.
        grouping: Which coefficients a unit's slots stand for.
    """

    units: Ints
    matrix: Floats
    parameter_index: Ints
    direct: Mask
    terms: list[tuple[str, str]]
    to_terms: Floats | Rows
    grouping: Grouping = field(default_factory=Grouping)

    @property
    def size(self) -> int:
        """The number of coefficients that are in use."""
        return len(self.parameter_index) - int(self.grouping.unused.sum())

    @cached_property
    def slot_parameter(self) -> Ints:
        return np.asarray(self.grouping.in_slots(self.parameter_index[None])[0, 0])

    def project(self, values: Floats, weights: Array) -> Floats:
        """The coefficients nearest to `values`, of blocks by starts by units by parameters."""
        if self.matrix.shape[0] == 1:
            return np.asarray(values[:, :, 0, self.parameter_index] / self.matrix[0])
        parameter = self.slot_parameter
        weighted = self.matrix * weights[:, :, None]
        gram = self.grouping.products(weighted, self.matrix[None]) * (
            parameter == parameter[:, None]
        )
        shares = weighted[..., None] * np.moveaxis(values[..., parameter], 1, -1)
        return self.grouping.solve(gram, self.grouping.by_group(shares).sum(axis=2)).mT


@dataclass(frozen=True)
class Design:
    """`trial_unit` gives each trial's unit, and `unit_cell` each unit's cell."""

    patterns: list[Pattern]
    trial_unit: Ints
    unit_cell: Ints

    @cached_property
    def unit_sizes(self) -> Ints:
        return np.bincount(self.trial_unit, minlength=len(self.unit_cell))

    def cell_rows(self, pattern: Pattern) -> tuple[Ints, Ints, Rows]:
        """A pattern's cells, each one's first unit, and the mean of its units' rows in the matrix."""
        cells = self.unit_cell[pattern.units]
        first = np.unique(cells[0], return_index=True)[1]
        weights = self.unit_sizes[pattern.units[0], None]
        means = np.add.reduceat(weights * pattern.matrix, first) / np.add.reduceat(weights, first)
        return cells[:, first], first, Rows(pattern.grouping.of_rows(first), means)


def separate_cells(sample: Sample, table: Table, free: list[str], usable: Mask) -> Design:
    parameter_index = np.array([table.index(name) for name in free], np.int64)
    cells, size = np.flatnonzero(usable)[:, None], len(free)
    pattern = Pattern(
        cells, np.ones((1, size)), parameter_index, np.ones(size, bool), [], np.zeros((0, size))
    )
    return Design([pattern] * bool(len(cells)), sample.cell, np.arange(len(sample)))


def tied_cells(sample: Sample, table: Table, rules: Mapping[str, Rule], usable: Mask) -> Design:
    formulas = {name: rule for name, rule in rules.items() if isinstance(rule, Formula)}
    varying = {x for rule in formulas.values() for x in rule.columns if x in sample.predictors}
    trial_unit, unit_cell, predictors = units_of(sample, sorted(varying))
    matrices = {name: unit_matrix(sample, x, unit_cell, predictors) for name, x in formulas.items()}
    levels = {x: sample.group_cells(y)[unit_cell] for x, y in rules.items() if isinstance(y, list)}
    condition = _grouping_condition(sample, rules)
    group = sample.group_cells([condition] if condition else [])[unit_cell]

    units = np.flatnonzero(usable[unit_cell])
    subject = sample.group_cells(["subject"])[unit_cell[units]]
    alike: dict[bytes, list[Ints]] = {}
    for block in np.split(units, np.flatnonzero(np.diff(subject)) + 1) if len(units) else []:
        parts: list[Array] = [unit_cell[block] - unit_cell[block[0]]]
        parts += [codes[block] for codes in (group, *levels.values())]
        parts += [
            x[block] for matrix in matrices.values() for x in (matrix.columns, matrix.entries)
        ]
        parts += [block] * bool(varying)  # units differ in size, and so do their cells' means
        alike.setdefault(b"".join(part.tobytes() for part in parts), []).append(block)

    terms = [(name, x) for name in rules if name in matrices for x in matrices[name].names]
    patterns, told = [], {name: np.zeros(len(x.names), bool) for name, x in matrices.items()}
    for blocks in alike.values():
        first = blocks[0]
        present, own = np.unique(group[first], return_inverse=True)
        own_group = own if len(present) > FEW_LEVELS else None
        factored = {name: Factored(x, first, own_group, condition) for name, x in matrices.items()}
        bases = {}
        for name in rules:
            if name in factored:
                told[name] |= factored[name].added
                bases[name] = _basis(table[name], matrices[name], factored[name], first, own_group)
            else:
                bases[name] = for_levels(levels[name][first], own_group)
        patterns.append(_pattern(table, np.array(blocks), own, bases, factored, terms))
    for name, added in told.items():
        if patterns and not added.all():
            raise _unidentified(
                name, formulas[name], ":".join(matrices[name].terms[int(added.argmin())])
            )
    return Design(patterns, trial_unit, unit_cell)


def _grouping_condition(sample: Sample, rules: Mapping[str, Rule]) -> str:
    """Of the conditions in the rules, the one with the most levels within subjects, if it has many."""
    named = {
        x for rule in rules.values() for x in (rule if isinstance(rule, list) else rule.columns)
    }
    many = [x for x in sample.conditions if x in named and sample.cells[x].n_unique() > FEW_LEVELS]
    return max(many, key=lambda x: sample.cells.select("subject", x).n_unique(), default="")


def _unidentified(parameter: str, formula: Formula, term: str) -> InputError:
    return InputError(
        f"In {parameter} {formula}, the term '{term}' cannot be identified: it never varies within "
        "a subject, repeats other terms, or has combinations with no trials. Drop it. To test a "
        "difference between subjects, use `compare --between`."
    )


def units_of(sample: Sample, names: list[str]) -> tuple[Ints, Ints, dict[str, Floats]]:
    """Each trial's unit, each unit's cell, and the units' values of the predictors in `names`."""
    if not names:
        return sample.cell, np.arange(len(sample)), {}
    rows = np.column_stack([sample.cell, *(sample.predictors[name] for name in names)])
    distinct, unit = np.unique(rows, axis=0, return_inverse=True)
    return (
        unit.ravel(),
        distinct[:, 0].astype(np.int64),
        dict(zip(names, distinct.T[1:], strict=True)),
    )


def unit_matrix(
    sample: Sample, formula: Formula, unit_cell: Ints, predictors: dict[str, Floats]
) -> Matrix:
    columns: dict[str, Labels | Floats] = dict(predictors)
    for name in set(formula.columns) - set(predictors):
        column = as_column(sample.cells[name], formula)
        columns[name] = column.at(unit_cell) if isinstance(column, Labels) else column[unit_cell]
    return model_matrix(formula, columns, len(unit_cell))


def _basis(
    parameter: Parameter, matrix: Matrix, factored: Factored, units: Ints, group: Ints | None
) -> Basis:
    """If a formula leaves each different row free, the rows' own values are the coefficients."""
    rows = np.hstack([matrix.columns[units], matrix.entries[units]])
    distinct, level = np.unique(rows, axis=0, return_inverse=True)
    if factored.rank == len(distinct):
        return for_levels(level.ravel(), group)
    if parameter.is_squared or not parameter.is_tested:
        raise InputError(
            "no_slope",
            "{name} can only have a value for each level. Write C(x), or a * b.",
            name=parameter.name,
        )
    return factored.basis()


def _pattern(
    table: Table,
    units: Ints,
    group: Ints,
    bases: dict[str, Basis],
    factored: dict[str, Factored],
    terms: list[tuple[str, str]],
) -> Pattern:
    local = np.hstack([x.local for x in bases.values()])
    matrix = np.hstack([local, *(x.shared for x in bases.values())])
    require_few(matrix.shape[1])
    grouping = Grouping()
    if local.size:
        unused = np.ones((group.max() + 1, local.shape[1]), bool)
        unit, slot = np.nonzero(local)
        unused[group[unit], slot] = False
        grouping = Grouping(group, unused)

    parameters = [table.index(name) for name in bases]
    local_parameter = np.repeat(parameters, [x.local.shape[1] for x in bases.values()])
    shared_parameter = np.repeat(parameters, [x.shared.shape[1] for x in bases.values()])
    parameter_index = np.concatenate([np.tile(local_parameter, grouping.count), shared_parameter])
    is_direct = np.zeros(len(table), bool)
    is_direct[parameters] = [x.direct for x in bases.values()]
    direct = is_direct[parameter_index]
    direct[: grouping.unused.size] &= ~grouping.unused.ravel()

    slot_parameter = np.concatenate([local_parameter, shared_parameter])
    parts = [
        factored[name].coefficients(grouping, matrix * (slot_parameter == table.index(name)))
        for name in bases
        if name in factored
    ]
    to_terms = Rows.stacked(parts) if parts else np.zeros((0, len(parameter_index)))
    return Pattern(units, matrix, parameter_index, direct, terms, to_terms, grouping)


def coefficient_table(
    subjects: pl.Series, pattern: Pattern, x: Floats, covariance: Covariance | None
) -> pl.DataFrame:
    """The formulas' coefficients for a pattern's subjects."""
    rows = pattern.to_terms
    if not isinstance(rows, Rows):
        rows = Rows(pattern.grouping, rows)
    values, errors = (part.ravel() for part in rows.estimates(x, covariance))
    columns = {
        "subject": subjects.gather(np.repeat(np.arange(len(x)), len(pattern.terms))),
        "parameter": [parameter for parameter, _ in pattern.terms] * len(x),
        "term": [term for _, term in pattern.terms] * len(x),
        "estimate": values,
        "se": errors,
        "lower": values - Z95 * errors,
        "upper": values + Z95 * errors,
    }
    return pl.DataFrame(columns, nan_to_null=True)
