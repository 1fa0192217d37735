"""Judging each file as a whole: whether it holds trials, and whether another holds the same."""

import re
from itertools import pairwise

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import listing
from ezdiffusion.base.shell import option_name
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.reading.cells import split_name
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.recipe import Recipe
from ezdiffusion.reading.rows import Rows, no_column

COPY_TRIALS = 10  # fewer RTs could agree by chance
COMPARED_FILES = 40  # of one subject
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
    """The rows of files that repeat all, or a good part, of another's trials for the same subject."""
    repeated, offsets = np.zeros(len(rows), bool), rows.offsets()
    if len(rows.parts) == 1:
        return repeated
    timed = [np.flatnonzero(rt[start:stop] > 0) + start for start, stop in pairwise(offsets)]
    whole: dict[bytes, str] = {}
    theirs: dict[str, list[tuple[str, Floats]]] = {}
    dropped, kept = [], []
    # The fullest file comes first, and of equals the one with the plainest name.
    for i in sorted(range(len(timed)), key=lambda i: (-len(timed[i]), len(rows.parts[i].label))):
        if len(timed[i]) < COPY_TRIALS:
            break
        label, times = rows.parts[i].label, np.round(rt[timed[i]], 6)
        subject = _COPY_MARK.sub("", ledger.groups["subject"][int(ledger.group[timed[i][0]])] or "")
        earlier = theirs.setdefault(subject, [])
        if same := next(
            (name for name, other in earlier[-COMPARED_FILES:] if _within(times, other)), None
        ):
            repeated[offsets[i] : offsets[i + 1]] = True
            dropped.append(f"{label} (its trials are in {same})")
            continue
        earlier.append((label, times))
        if (first := whole.setdefault(times.tobytes(), label)) != label:
            kept.append(f"{first} and {label}")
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


def _within(part: Floats, whole: Floats) -> bool:
    """Whether some RTs all occur among others, in the same order; too many to do so by chance."""
    if 3 * len(part) < len(whole) or part[0] not in whole or part[-1] not in whole:
        return False
    rest = iter(whole.tolist())
    return all(time in rest for time in part.tolist())
