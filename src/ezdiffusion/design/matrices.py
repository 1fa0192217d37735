"""A formula's model matrix. The first level of each factor, in sorted order, is the reference."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.values import NUMBER, Labels
from ezdiffusion.design.formulas import Formula, Term

INTERCEPT = "Intercept"
MOST_COLUMNS = 50_000
MOST_IN_FULL = 1000  # the most columns of a matrix that is written out with all its zeros
NEGLIGIBLE = 1e-9  # a column is redundant if its residual is under this share of its length
Variable = Labels | Floats  # a factor or a quantity


@dataclass(frozen=True)
class Matrix:
    """A model matrix, without its zeros.

    In any row, at most one of a term's columns is not zero, so only that one is stored.

    Attributes:
        columns: Rows by the formula's terms: the index of the column that is not zero.
        entries: Rows by the formula's terms: the value in that column.
        names: Each column's name, such as `load[high]`.
        terms: Each column's term, such as `load`.
    """

    columns: Ints
    entries: Floats
    names: list[str]
    terms: list[Term]

    @cached_property
    def values(self) -> Floats:
        """The whole matrix, of rows by columns."""
        if len(self.names) > MOST_IN_FULL:
            raise InputError(
                "too_many_coefficients",
                "A formula has over {most:,} coefficients. Simplify it.",
                most=MOST_IN_FULL,
            )
        values = np.zeros((len(self.entries), len(self.names)))
        np.put_along_axis(values, self.columns, self.entries, axis=1)
        return values


class _Coding(NamedTuple):
    """The columns of a variable or a term: their names, which one each row is in, and its entry."""

    names: list[str]
    column: Ints
    entry: Floats


def as_variable(labels: pl.Series, formula: Formula) -> Variable:
    """A condition as levels or, if all its labels are numbers, as those numbers."""
    levels = Labels.of(labels).rename(str)
    if labels.name in formula.factors or not all(NUMBER.fullmatch(x) for x in levels.values if x):
        return levels
    return levels.convert(float, np.nan)


def model_matrix(formula: Formula, variables: Mapping[str, Variable], rows: int) -> Matrix:
    """The matrix of a formula, with treatment coding."""
    names: list[str] = []
    terms: list[Term] = []
    columns = []
    entries = []
    if formula.intercept:
        names.append(INTERCEPT)
        terms.append((INTERCEPT,))
        columns.append(np.zeros(rows, np.int64))
        entries.append(np.ones(rows))
    present = {frozenset(term) for term in formula.terms}
    has_constant = formula.intercept  # whether the columns so far can add up to a constant
    for term in formula.terms:
        # A factor needs no column for its reference if the rest of the term is in the model.
        omits = {}
        for name in term:
            rest = frozenset(term) - {name}
            omits[name] = (rest in present) if rest else has_constant
        parts = [_coded(name, variables[name], omits[name]) for name in term]
        if len(names) + math.prod(len(part.names) for part in parts) > MOST_COLUMNS:
            raise InputError(
                "too_many_coefficients",
                "The formula {formula} has over {most:,} coefficients. Simplify it.",
                formula=formula,
                most=MOST_COLUMNS,
            )
        coding = _interaction(parts, rows)
        if all(isinstance(variables[name], Labels) for name in term) and not any(omits.values()):
            coding = _occurring(coding, omit_first=has_constant)
            has_constant = True
        # A term with no column gets one of zeros, so that it can be refused by name.
        own_names = coding.names or [":".join(term)]
        columns.append(len(names) + np.where(coding.entry != 0, coding.column, 0))
        # Adding zero turns −0 into 0, so that rows compare equal.
        entries.append(coding.entry + 0.0)
        names += own_names
        terms += [term] * len(own_names)
    return Matrix(np.column_stack(columns), np.column_stack(entries), names, terms)


def _coded(name: str, variable: Variable, omit_reference: bool) -> _Coding:
    """One column for a quantity, or a column for each level of a factor."""
    if not isinstance(variable, Labels):
        return _Coding([name], np.zeros(len(variable), np.int64), variable)
    names = [f"{name}[{level}]" for level in variable.values if level is not None]
    column = variable.codes.astype(np.int64)
    if omit_reference:
        names = names[1:]
        column = column - 1
    has_column = (column >= 0) & (column < len(names))
    return _Coding(names, column, has_column.astype(float))


def _interaction(parts: list[_Coding], rows: int) -> _Coding:
    """A column for each combination of the parts' columns, which holds their product."""
    names = [":".join(each) for each in product(*(part.names for part in parts))]
    column = np.zeros(rows, np.int64)
    entry = np.ones(rows)
    for part in parts:
        column = column * len(part.names) + part.column
        entry = entry * part.entry
    return _Coding(names, column, entry)


def _occurring(coding: _Coding, omit_first: bool) -> _Coding:
    """Only the columns of those combinations of levels that some row has."""
    kept = np.unique(coding.column[coding.entry != 0])
    if omit_first:
        kept = kept[1:]
    return _Coding(
        names=[coding.names[k] for k in kept],
        column=np.searchsorted(kept, coding.column),
        entry=np.where(np.isin(coding.column, kept), coding.entry, 0.0),
    )


def independent(values: Floats, norms: Floats | None = None) -> tuple[Floats, Mask]:
    """An orthonormal basis, built from left to right, and which columns added to it.

    A column adds to the basis if it is not a linear combination of the columns before it. If the
    columns are residuals of an earlier regression, pass their original lengths as `norms`.
    """
    if norms is None:
        norms = np.linalg.norm(values, axis=0)
    basis = np.zeros(values.shape)
    added = np.zeros(values.shape[1], bool)
    for k, column in enumerate(values.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)  # the second pass removes the rounding error of the first
        norm = np.linalg.norm(rest)
        if norm > NEGLIGIBLE * norms[k]:
            basis[:, k] = rest / norm
            added[k] = True
    return basis[:, added], added
