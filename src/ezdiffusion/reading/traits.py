"""Filling in traits, such as age, that a file gives on only one of a subject's rows.

A trait is a column that has one value for each subject.
"""

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Ints, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.data.ledger import part_of_rows
from ezdiffusion.data.values import MISSING, Labels, as_text, fold, is_missing_label
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import tested_for_gaps
from ezdiffusion.reading.guessing.software import TRAITS
from ezdiffusion.reading.rows import Rows


def with_traits_filled(
    rows: Rows, expression: Expression, subjects: Labels, is_trial: Mask, notes: list[Message]
) -> Rows:
    """The rows, with the gaps filled in those columns of an expression that are traits."""
    for name in possible_traits(rows, expression, subjects):
        rows = rows.with_column(filled_if_trait(rows, name, subjects, is_trial, notes))
    return rows


def possible_traits(rows: Rows, expression: Expression, subjects: Labels) -> list[str]:
    """The columns of an expression that may have to be filled in."""
    # An expression such as `instructions.keys IS NULL` tests for empty cells, so they must stay
    # empty.
    asks_for_gaps = tested_for_gaps(expression.source)
    return [
        name
        for name in expression.columns(rows)
        if name in rows.frame.columns
        and (name not in asks_for_gaps or _is_named_trait(name))
        and _has_few_values_and_gaps(rows, name, subjects)
    ]


def _has_few_values_and_gaps(rows: Rows, name: str, subjects: Labels) -> bool:
    distinct = as_text(rows.frame[name].unique())
    if len(distinct) > len(subjects.values) + len(MISSING) or rows.is_joined(name):
        return False
    return any(x is None or is_missing_label(x) for x in distinct)


def filled_if_trait(
    rows: Rows, name: str, subjects: Labels, is_trial: Mask, notes: list[Message]
) -> pl.Series:
    """The column with each subject's value in all their rows, or unchanged if it is no trait."""
    column = rows.frame[name]
    if not _has_few_values_and_gaps(rows, name, subjects):
        return column
    labels = Labels.of(column).without_missing()
    filled = np.flatnonzero(~labels.missing() & ~subjects.missing())
    value_of = one_value_each(labels, subjects, filled)
    if value_of is None:
        return column
    if not (_is_named_trait(name) or _is_given_once(rows, filled, subjects, is_trial)):
        return column
    complete = Labels(value_of[subjects.codes], labels.values)
    if (labels.missing() & ~complete.missing() & is_trial).any():
        notes.append(
            Message(
                "trait_filled_in",
                "{name} has gaps and one value for each subject, so that value was used for all "
                "the subject's rows. If it is about single trials, fill in the gaps.",
                name=name,
            )
        )
    return complete.series(name)


def one_value_each(labels: Labels, subjects: Labels, filled: Ints) -> Ints | None:
    """Each subject's code in the `filled` rows, or None if a subject has two different ones."""
    value_of = np.full(len(subjects.values), len(labels.values) - 1, labels.codes.dtype)
    value_of[subjects.codes[filled]] = labels.codes[filled]
    is_constant = (value_of[subjects.codes[filled]] == labels.codes[filled]).all()
    return value_of if is_constant else None


def _is_named_trait(name: str) -> bool:
    return TRAITS.fullmatch(fold(name)) is not None


def _is_given_once(rows: Rows, filled: Ints, subjects: Labels, is_trial: Mask) -> bool:
    """Whether each subject with gaps has at most one filled row in a file, and in the right place.

    That place is the first trial, or a row that is not a trial. A mark on a later trial, or a
    condition that is left empty on some trials, fails this test and keeps its gaps.
    """
    is_filled = np.zeros(len(rows), bool)
    is_filled[filled] = True
    table = pl.DataFrame(
        {
            "subject": subjects.codes,
            "sheet": part_of_rows(rows.parts),
            "filled": is_filled,
            "trial": is_trial,
        }
    )
    is_later_trial = pl.col("trial") & (pl.col("trial").cum_sum() > 1)
    sheets = (
        table.filter(~pl.col("filled").all().over("subject"))
        .group_by("subject", "sheet")
        .agg(once=(pl.sum("filled") <= 1) & ~(pl.col("filled") & is_later_trial).any())
    )
    return sheets["once"].all()
