"""A formula's model matrix. The first level of each factor, in sorted order, is the reference."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.values import NUMBER, Labels
from ezdiffusion.fitting.formulas import Formula, Term

INTERCEPT = "Intercept"
MOST_COLUMNS = 1000
Column = Labels | Floats


@dataclass(frozen=True)
class Matrix:
    """`names` and `terms` label the columns: `load[high]` belongs to the term `load`."""

    values: Floats
    names: list[str]
    terms: list[Term]


def as_column(labels: pl.Series, formula: Formula) -> Column:
    """A condition as levels or, if all its labels are numbers, as those numbers."""
    levels = Labels.of(labels).rename(str)
    if labels.name in formula.factors or not all(NUMBER.fullmatch(x) for x in levels.values if x):
        return levels
    return levels.convert(float, np.nan)


def model_matrix(formula: Formula, columns: Mapping[str, Column], rows: int) -> Matrix:
    found: list[tuple[str, Term, Floats]] = [
        (INTERCEPT, (INTERCEPT,), np.ones(rows))
    ] * formula.intercept
    present = {frozenset(term) for term in formula.terms}
    spanned = formula.intercept  # whether the columns so far can make a constant
    for term in formula.terms:
        # A factor needs no column for its reference if the rest of the term is in the model.
        rests = [frozenset(term) - {name} for name in term]
        contrasts = [rest in present if rest else spanned for rest in rests]
        parts = [_parts(name, columns[name], x) for name, x in zip(term, contrasts, strict=True)]
        if len(found) + np.prod([len(part) for part in parts], dtype=float) > MOST_COLUMNS:
            raise InputError(f"The formula {formula} has over {MOST_COLUMNS:,} coefficients.")
        made = [
            (
                ":".join(name for name, _ in each),
                term,
                np.prod([x for _, x in each], axis=0),
            )
            for each in product(*parts)
        ]
        if all(isinstance(columns[name], Labels) for name in term) and not any(contrasts):
            made = [column for column in made if column[2].any()][spanned:]
            spanned = True
        found += made or [(":".join(term), term, np.zeros(rows))]
    names, terms, values = zip(*found, strict=True)
    return Matrix(np.column_stack(values), list(names), list(terms))


def _parts(name: str, column: Column, contrast: bool) -> list[tuple[str, Floats]]:
    if not isinstance(column, Labels):
        return [(name, column)]
    levels = [(i, level) for i, level in enumerate(column.values) if level is not None]
    return [(f"{name}[{level}]", 1.0 * (column.codes == i)) for i, level in levels[contrast:]]


def independent(values: Floats) -> tuple[Floats, Mask]:
    """An orthonormal basis, built from left to right, and which columns added to it."""
    basis, added = np.zeros(values.shape), np.zeros(values.shape[1], bool)
    for k, column in enumerate(values.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        if (size := np.linalg.norm(rest)) > 1e-9 * np.linalg.norm(column):
            basis[:, k], added[k] = rest / size, True
    return basis[:, added], added
