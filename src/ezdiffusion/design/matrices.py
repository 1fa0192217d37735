"""A formula's model matrix. The first level of each factor, in sorted order, is the reference."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.values import NUMBER, Labels
from ezdiffusion.design.formulas import Formula, Term

INTERCEPT = "Intercept"
MOST_COLUMNS = 50_000
MOST_IN_FULL = 1000
Column = Labels | Floats


@dataclass(frozen=True)
class Matrix:
    """`names` and `terms` label the columns: `load[high]` belongs to the term `load`.

    In any row, at most one of a term's columns is not zero, so only that one is stored.

    Attributes:
        columns: Rows by the formula's terms: which column that is.
        entries: Its value.
    """

    columns: Ints
    entries: Floats
    names: list[str]
    terms: list[Term]

    @cached_property
    def values(self) -> Floats:
        """Rows by columns."""
        if len(self.names) > MOST_IN_FULL:
            raise InputError(f"A formula has over {MOST_IN_FULL:,} coefficients. Simplify it.")
        values = np.zeros((len(self.entries), len(self.names)))
        np.put_along_axis(values, self.columns, self.entries, axis=1)
        return values


def as_column(labels: pl.Series, formula: Formula) -> Column:
    """A condition as levels or, if all its labels are numbers, as those numbers."""
    levels = Labels.of(labels).rename(str)
    if labels.name in formula.factors or not all(NUMBER.fullmatch(x) for x in levels.values if x):
        return levels
    return levels.convert(float, np.nan)


def model_matrix(formula: Formula, columns: Mapping[str, Column], rows: int) -> Matrix:
    names: list[str] = []
    terms: list[Term] = []
    places, entries = [], []
    if formula.intercept:
        names.append(INTERCEPT)
        terms.append((INTERCEPT,))
        places.append(np.zeros(rows, np.int64))
        entries.append(np.ones(rows))
    present = {frozenset(term) for term in formula.terms}
    spanned = formula.intercept  # whether the columns so far can make a constant
    for term in formula.terms:
        # A factor needs no column for its reference if the rest of the term is in the model.
        rests = [frozenset(term) - {name} for name in term]
        contrasts = [rest in present if rest else spanned for rest in rests]
        parts = [_part(name, columns[name], x) for name, x in zip(term, contrasts, strict=True)]
        if len(names) + math.prod(len(labels) for labels, _, _ in parts) > MOST_COLUMNS:
            raise InputError(f"The formula {formula} has over {MOST_COLUMNS:,} coefficients.")
        made = [":".join(each) for each in product(*(labels for labels, _, _ in parts))]
        place, entry = np.zeros(rows, np.int64), np.ones(rows)
        for labels, own_place, own_entry in parts:
            place = place * len(labels) + own_place
            entry = entry * own_entry
        if all(isinstance(columns[name], Labels) for name in term) and not any(contrasts):
            kept = np.unique(place[entry != 0])[int(spanned) :]
            made = [made[k] for k in kept]
            entry = entry * np.isin(place, kept)
            place = np.searchsorted(kept, place)
            spanned = True
        made = made or [":".join(term)]
        places.append(len(names) + np.where(entry != 0, place, 0))
        entries.append(entry + 0.0)  # so that −0 and 0 are one value
        names += made
        terms += [term] * len(made)
    return Matrix(np.column_stack(places), np.column_stack(entries), names, terms)


def _part(name: str, column: Column, contrast: bool) -> tuple[list[str], Ints | int, Floats]:
    """The names of one variable's columns, which of them each row is in, and its entry there."""
    if not isinstance(column, Labels):
        return [name], 0, column
    labels = [f"{name}[{level}]" for level in column.values if level is not None][contrast:]
    place = column.codes.astype(np.int64) - contrast
    return labels, place, ((place >= 0) & (place < len(labels))).astype(float)


def independent(values: Floats, sizes: Floats | None = None) -> tuple[Floats, Mask]:
    """An orthonormal basis, built from left to right, and which columns added to it.

    If something has been taken out of the columns already, `sizes` are their norms before that.
    """
    if sizes is None:
        sizes = np.linalg.norm(values, axis=0)
    basis, added = np.zeros(values.shape), np.zeros(values.shape[1], bool)
    for k, column in enumerate(values.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        if (size := np.linalg.norm(rest)) > 1e-9 * sizes[k]:
            basis[:, k], added[k] = rest / size, True
    return basis[:, added], added
