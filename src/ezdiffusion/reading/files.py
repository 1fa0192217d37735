"""Finding the files that hold no trials, and those that are copies of other files."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import Message, Option
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.values import Labels
from ezdiffusion.reading.cells import split_name
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.rows import Rows, no_column

COPY_TRIALS = 10  # fewer RTs could agree by chance
# A file is compared with at most this many other files of the same subject.
COMPARED_FILES = 40
_ALLOWS_GAPS = re.compile(r"(?i)\b(COALESCE|IFNULL|NULL|CASE)\b")
_COPY_MARK = re.compile(r"(?i)[ _-]*(\(\d+\)|\(?(copy|kopie|copie|copia|backup)\b.*)|^copy of ")


def expressions(recipe: Recipe) -> list[Expression]:
    """Every option of a recipe that reads columns."""
    single = ("rt", "correct", "response", "stimulus", "where", "timeout", "deadline", "no_go")
    sources = [(getattr(recipe, name), Option(name)) for name in single]
    sources += [(source, Option("subject")) for source in recipe.subject or ()]
    sources += [(split_name(source)[0], Option("by")) for source in recipe.by or ()]
    # A deadline may be a number, which reads no column.
    return [
        Expression(source, option)
        for source, option in sources
        if source and isinstance(source, str)
    ]


def without_trials(rows: Rows, recipe: Recipe, warnings: list[Message]) -> Mask:
    """The rows of files that hold no trials.

    A file of trials that lacks one of the needed columns raises an error.
    """
    outcomes = (Option("rt"), Option("correct" if recipe.correct else "response"))
    measures = {
        column
        for expression in expressions(recipe)
        if expression.option in outcomes
        for column in expression.columns(rows)
        if not rows.is_joined(column)
    }
    skipped = []
    for part in rows.parts:
        is_ezdiffusion_output = "rt_variance" in part.columns
        skipped.append(is_ezdiffusion_output or measures.isdisjoint(part.found))
    if all(skipped):
        skipped = [False for _ in rows.parts]
    with_trials = [i for i, part in enumerate(rows.parts) if part.height and not skipped[i]]
    require_columns(rows, with_trials, recipe)
    if names := [
        x.label for x, skip in zip(rows.parts, skipped, strict=True) if skip or not x.height
    ]:
        warnings.append(
            Message(
                "files_without_trials",
                "Skipped, as there are no trials with {rt} in it: {files}.",
                rt=recipe.rt,
                files=names,
            )
        )
    return np.repeat(skipped, [part.height for part in rows.parts])


def require_columns(rows: Rows, sheets: list[int], recipe: Recipe) -> None:
    """Raise an error if a sheet at one of these positions lacks a column that others have."""
    optional = (Option("response"), Option("stimulus")) if recipe.correct else ()
    for expression in expressions(recipe):
        if expression.option in optional or _ALLOWS_GAPS.search(expression.source):
            continue
        needed = [name for name in expression.columns(rows) if name in rows.frame.columns]
        for part in (rows.parts[i] for i in sheets):
            if lacking := [name for name in needed if name not in part.found]:
                raise no_column(lacking[0], expression.option, part.label, part.columns)


def copies(rows: Rows, rt: Floats, subjects: Labels, warnings: list[Message]) -> Mask:
    """The rows of files whose trials are all in another file of the same subject."""
    repeated = np.zeros(len(rows), bool)
    if len(rows.parts) == 1:
        return repeated
    offsets = rows.offsets()
    timed = [np.flatnonzero(rt[start:stop] > 0) + start for start, stop in pairwise(offsets)]
    file_with_rts: dict[bytes, str] = {}
    files_of_subject: dict[str, list[tuple[str, Floats]]] = {}
    dropped = []
    kept = []
    # Files with more trials come first, and so count as the originals. In a tie, the shorter name
    # comes first.
    for i in sorted(range(len(timed)), key=lambda i: (-len(timed[i]), len(rows.parts[i].label))):
        if len(timed[i]) < COPY_TRIALS:
            break
        label = rows.parts[i].label
        times = np.round(rt[timed[i]], 6)
        subject = subjects.values[subjects.codes[timed[i][0]]] or ""
        earlier = files_of_subject.setdefault(_COPY_MARK.sub("", subject), [])
        originals = (
            name for name, other in earlier[-COMPARED_FILES:] if _is_contained_in(times, other)
        )
        if original := next(originals, None):
            repeated[offsets[i] : offsets[i + 1]] = True
            dropped.append(
                Message(
                    "copy", "{file} (its trials are in {original})", file=label, original=original
                )
            )
            continue
        earlier.append((label, times))
        first = file_with_rts.setdefault(times.tobytes(), label)
        if first != label:
            kept.append(Message("pair", "{first} and {second}", first=first, second=label))
    warnings += _about_copies(dropped, kept)
    return repeated


def _about_copies(dropped: list[Message], kept: list[Message]) -> Iterator[Message]:
    if dropped:
        yield Message(
            "file_twice",
            "A file appears twice, and its duplicate was left out: {files:3}.",
            files=dropped,
        )
    if kept:
        yield Message(
            "file_under_two_subjects",
            "Identical trials appear twice, under different subjects: {files:3}. "
            "One is probably a duplicate; remove it.",
            files=kept,
        )


def _is_contained_in(part: Floats, whole: Floats) -> bool:
    """Whether the RTs of `part` all occur in `whole`, in the same order.

    `part` must be at least a third as long as `whole`, since a few RTs could agree by chance.
    """
    if 3 * len(part) < len(whole) or part[0] not in whole or part[-1] not in whole:
        return False
    wanted = part.tolist()
    found = 0
    for time in whole.tolist():
        if found < len(wanted) and time == wanted[found]:
            found += 1
    return found == len(wanted)
