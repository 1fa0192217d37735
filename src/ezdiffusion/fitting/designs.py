"""Which cells are fitted together, and how their parameters are tied.

Without formulas, each cell is a *block* of its own. With them, each subject is. A block's *units*
are its cells or, where a predictor varies within a cell, each cell's values of the predictor.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Z95, Array, Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.values import Labels
from ezdiffusion.fitting.formulas import Formula, Rule
from ezdiffusion.fitting.matrices import Matrix, as_column, independent, model_matrix
from ezdiffusion.model.parameters import PARAMETERS

VARIABILITIES = PARAMETERS[4:]
MOST_COEFFICIENTS = 1000


@dataclass(frozen=True)
class Pattern:
    """Blocks with the same design, which can be fitted as a batch.

    Attributes:
        units: Blocks by units.
        matrix: Units by coefficients. It spans what the formulas span, in a basis fit for searching.
        owner: Each coefficient's parameter, as an index into `PARAMETERS`.
        direct: Whether a coefficient is itself its parameter's value in some units.
        terms: The formulas' own coefficients, as parameter and name.
        to_terms: Takes our coefficients to those; NaN where this design cannot tell.
    """

    units: Ints
    matrix: Floats
    owner: Ints
    direct: Mask
    terms: list[tuple[str, str]]
    to_terms: Floats

    def project(self, values: Floats, weights: Array) -> Floats:
        """The coefficients nearest to `values`, of blocks by starts by units by parameters."""
        if self.matrix.shape[0] == 1:
            return np.asarray(values[:, :, 0, self.owner] / self.matrix[0])
        weighted = self.matrix * weights[:, :, None]
        gram = (weighted.transpose(0, 2, 1) @ self.matrix) * (self.owner == self.owner[:, None])
        sums = np.einsum("buk,bsuk->bks", weighted, values[..., self.owner])
        return np.linalg.solve(gram, sums).transpose(0, 2, 1)


@dataclass(frozen=True)
class Design:
    """`trial_unit` gives each trial's unit, and `unit_cell` each unit's cell."""

    patterns: list[Pattern]
    trial_unit: Ints
    unit_cell: Ints

    def cell_rows(self, pattern: Pattern, sizes: Ints) -> tuple[Ints, Floats, Floats]:
        """A pattern's cells, which units each has, and the mean of their rows in the matrix."""
        cells = self.unit_cell[pattern.units]
        _, first, local = np.unique(cells[0], return_index=True, return_inverse=True)
        member = 1.0 * (local == np.arange(len(first))[:, None])
        weights = member * sizes[pattern.units[0]]
        return cells[:, first], member, weights @ pattern.matrix / weights.sum(axis=1)[:, None]


def separate_cells(sample: Sample, free: list[str], usable: Mask) -> Design:
    owner = np.array([PARAMETERS.index(name) for name in free], np.int64)
    cells, size = np.flatnonzero(usable)[:, None], len(free)
    pattern = Pattern(
        cells, np.ones((1, size)), owner, np.ones(size, bool), [], np.zeros((0, size))
    )
    return Design([pattern] * bool(len(cells)), sample.cell, np.arange(len(sample)))


def tied_cells(sample: Sample, rules: Mapping[str, Rule], usable: Mask) -> Design:
    formulas = {name: rule for name, rule in rules.items() if isinstance(rule, Formula)}
    varying = {x for rule in formulas.values() for x in rule.columns if x in sample.predictors}
    trial_unit, unit_cell, predictors = units_of(sample, sorted(varying))
    matrices = {name: unit_matrix(sample, x, unit_cell, predictors) for name, x in formulas.items()}
    groups = {x: sample.group_cells(y)[unit_cell] for x, y in rules.items() if isinstance(y, list)}

    units = np.flatnonzero(usable[unit_cell])
    subject = sample.group_cells(["subject"])[unit_cell[units]]
    alike: dict[bytes, list[Ints]] = {}
    for block in np.split(units, np.flatnonzero(np.diff(subject)) + 1) if len(units) else []:
        parts: list[Array] = [unit_cell[block] - unit_cell[block[0]]]
        parts += [codes[block] for codes in groups.values()]
        parts += [matrix.values[block] for matrix in matrices.values()]
        parts += [block] * bool(varying)  # units differ in size, and so do their cells' means
        alike.setdefault(b"".join(part.tobytes() for part in parts), []).append(block)

    patterns, told = [], {name: np.zeros(len(x.names), bool) for name, x in matrices.items()}
    for blocks in alike.values():
        patterns.append(_pattern(np.array(blocks), list(rules), matrices, groups, told))
    for name, added in told.items():
        if patterns and not added.all():
            raise _unidentified(
                name, formulas[name], ":".join(matrices[name].terms[int(added.argmin())])
            )
    return Design(patterns, trial_unit, unit_cell)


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


def _pattern(
    units: Ints,
    free: list[str],
    matrices: dict[str, Matrix],
    groups: dict[str, Ints],
    told: dict[str, Mask],
) -> Pattern:
    """Also marks in `told` each formula's columns that this design identifies."""
    bases: list[Floats] = []
    direct, terms, maps = [], [], []
    for name in free:
        rows: Array = (
            matrices[name].values[units[0]] if name in matrices else groups[name][units[0], None]
        )
        distinct, level = np.unique(rows, axis=0, return_inverse=True)
        saturated, basis = True, np.zeros((0, 0))
        if name in matrices:
            basis, added = independent(rows)
            told[name] |= added
            saturated = basis.shape[1] == len(distinct)
        if name in VARIABILITIES and not saturated:
            raise InputError(f"{name} can only have a value for each level. Write C(x), or a * b.")
        if sum(x.shape[1] for x in bases) + (len(distinct) if saturated else 0) > MOST_COEFFICIENTS:
            raise InputError(
                f"A subject has over {MOST_COEFFICIENTS:,} coefficients. Tie more of them."
            )
        bases.append(
            np.eye(len(distinct))[level.ravel()] if saturated else basis * len(rows) ** 0.5
        )
        direct += [saturated] * bases[-1].shape[1]
        if name in matrices:
            inverse = np.linalg.pinv(rows)
            estimable = np.isclose(np.diag(inverse @ rows), 1)
            terms += [(name, term) for term in matrices[name].names]
            maps.append((name, np.where(estimable[:, None], inverse @ bases[-1], np.nan)))
    owner = np.repeat([PARAMETERS.index(name) for name in free], [x.shape[1] for x in bases])
    to_terms = np.zeros((len(terms), len(owner)))
    for name, part in maps:
        own = [parameter == name for parameter, _ in terms]
        to_terms[np.ix_(own, owner == PARAMETERS.index(name))] = part
    return Pattern(units, np.hstack(bases), owner, np.array(direct), terms, to_terms)


def linear(rows: Floats, x: Floats, covariance: Floats | None) -> tuple[Floats, Floats]:
    """`rows @ x` for each block, and its standard error."""
    values = x @ rows.T
    if covariance is None:
        return values, np.full_like(values, np.nan)
    return values, np.sqrt(np.abs(((rows @ covariance) * rows).sum(axis=-1)))


def coefficient_table(
    subjects: pl.Series, pattern: Pattern, x: Floats, covariance: Floats | None
) -> pl.DataFrame:
    """The formulas' coefficients for a pattern's subjects."""
    values, errors = (part.ravel() for part in linear(pattern.to_terms, x, covariance))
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
