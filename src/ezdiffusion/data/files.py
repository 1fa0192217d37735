"""Judging each file as a whole: whether it holds trials, and whether another holds the same."""

import re
from itertools import pairwise

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import listing
from ezdiffusion.data.cells import split_name
from ezdiffusion.data.expressions import Expression
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.data.recipe import Recipe, option_name
from ezdiffusion.data.rows import Part, Rows, no_column

COPY_TRIALS = 10  # fewer RTs could agree by chance
_ALLOWS_GAPS = re.compile(r"(?i)\b(COALESCE|IFNULL|NULL|CASE)\b")
_COPY_MARK = re.compile(r"(?i)[ _-]*(\(\d+\)|\(?(copy|kopie|copie|copia|backup)\b.*)|^copy of ")


def expressions(recipe: Recipe) -> list[Expression]:
    """Every option of a recipe that reads columns."""
    single = ("rt", "correct", "response", "stimulus", "where", "timeout")
    sources = [(getattr(recipe, name), option_name(name)) for name in single]
    sources += [(source, "--subject") for source in recipe.subject or ()]
    sources += [(split_name(source)[0], "--by") for source in recipe.by or ()]
    return [Expression(source, option) for source, option in sources if source]


def without_trials(rows: Rows, recipe: Recipe, warnings: list[str]) -> Mask:
    """The rows of files that are not trial data. A file with only some columns is an error."""
    needs = [(expression, expression.columns(rows)) for expression in expressions(recipe)]
    measures = {
        column
        for expression, columns in needs
        if expression.option in ("--rt", "--correct" if recipe.correct else "--response")
        for column in columns
    }
    other = [not measures & part.found or "rt_variance" in part.columns for part in rows.parts]
    other = [False] * len(other) if all(other) else other
    for expression, columns in needs:
        optional = recipe.correct and expression.option in ("--response", "--stimulus")
        if not (optional or _ALLOWS_GAPS.search(expression.source)):
            for part, skipped in zip(rows.parts, other, strict=True):
                lacking = [x for x in columns if x not in part.found and x in rows.frame.columns]
                if lacking and part.height and not skipped:
                    raise no_column(lacking[0], expression.option, part.label, part.columns)
    if names := [
        part.label for part, x in zip(rows.parts, other, strict=True) if x or not part.height
    ]:
        warnings.append(
            f"Skipped, as there are no trials with {recipe.rt} in it: {listing(names)}."
        )
    return np.repeat(other, [part.height for part in rows.parts])


def copies(rows: Rows, rt: Floats, ledger: Ledger, warnings: list[str]) -> Mask:
    """The rows of files that repeat an earlier file's trials for the same subject."""
    repeated = np.zeros(len(rows), bool)
    if len(rows.parts) == 1:
        return repeated
    seen: dict[bytes, list[tuple[Part, str]]] = {}
    dropped, kept = [], []
    for part, (start, stop) in zip(rows.parts, pairwise(rows.offsets()), strict=True):
        timed = np.flatnonzero(rt[start:stop] > 0) + start
        if len(timed) < COPY_TRIALS:
            continue
        subject = _COPY_MARK.sub("", ledger.groups["subject"][int(ledger.group[timed[0]])] or "")
        earlier = seen.setdefault(np.round(rt[timed], 6).tobytes(), [])
        if same := next((other for other, whose in earlier if whose == subject), None):
            repeated[start:stop] = True
            dropped.append(f"{part.label} (the same as {same.label})")
        elif earlier:
            kept.append(f"{earlier[0][0].label} and {part.label}")
        if len(earlier) < 100:
            earlier.append((part, subject))
    if dropped:
        warnings.append(
            f"A file appears twice, and its duplicate was left out: {listing(dropped, 3)}."
        )
    if kept:
        warnings.append(
            f"Identical trials appear twice, under different subjects: {listing(kept, 3)}. "
            "One is probably a duplicate; remove it."
        )
    return repeated
