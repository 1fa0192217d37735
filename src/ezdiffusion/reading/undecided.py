"""Explaining why a filter is neither true nor false for some rows, and how to keep them."""

from typing import NamedTuple

from ezdiffusion.base.arrays import Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.data.values import Labels
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import literal, quote
from ezdiffusion.reading.rows import Rows


class Undecided(NamedTuple):
    """Rows that a filter left out for one cause."""

    rows: Mask
    problem: Message
    remedy: Message


def by_cause(rows: Rows, where: Expression, undecided: Mask) -> list[Undecided]:
    """Group the `undecided` rows by the first cause that fits each.

    The filter `where` must already have been evaluated.
    """
    causes = []
    for name, is_text in where.not_numbers.items():
        if (undecided & is_text).any():
            causes.append(_undecided_by_text(rows, name, undecided & is_text))
            undecided = undecided & ~is_text
    for name in where.columns(rows):
        if not undecided.any():
            break
        is_empty = Labels.of(rows.frame[name]).without_missing().missing()
        if (undecided & is_empty).any():
            causes.append(_undecided_by_empty_cell(rows, name, undecided & is_empty))
            undecided = undecided & ~is_empty
    if undecided.any():
        problem = Message("filter_undecided", "on which {--where} is neither true nor false")
        causes.append(Undecided(undecided, problem, Message("check_filter", "Check {--where}.")))
    return causes


def _undecided_by_text(rows: Rows, name: str, affected: Mask) -> Undecided:
    words = list(Labels.of(rows.frame[name].filter(affected)).counts())
    problem = Message(
        "filter_meets_text",
        "on which {--where} needs a number in {name}, and finds {words:3}",
        name=name,
        words=list(map(literal, words)),
    )
    remedy = Message(
        "keep_text",
        "Correct the cells or, to keep the rows, add: OR {name} IN ({words:20}).",
        name=quote(name),
        words=list(map(literal, words)),
    )
    return Undecided(affected, problem, remedy)


def _undecided_by_empty_cell(rows: Rows, name: str, affected: Mask) -> Undecided:
    table = rows.table_of(name)
    problem = Message(
        "filter_undecided",
        "on which {--where} meets an empty cell in {name}",
        name=f"{name} of {table}" if table else name,
    )
    remedy = Message("keep_empty", "To keep them, add: OR {name} IS NULL.", name=quote(name))
    return Undecided(affected, problem, remedy)
