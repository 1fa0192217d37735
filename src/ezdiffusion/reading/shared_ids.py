"""Ids that cover several people, as when each group's numbering starts again at 1."""

import re
from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.messages import listing
from ezdiffusion.base.shell import as_options
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.data.values import Labels, combine, fold
from ezdiffusion.reading.guessing.software import PLAINLY_CONDITIONS
from ezdiffusion.reading.recipe import Recipe
from ezdiffusion.reading.rows import Rows

# The same people come back for each of these.
OCCASIONS = re.compile(
    r"(.*[ _.])?(ses(sion)?|run|block|day|time(point)?|wave|visit|phase|part|task|pre|post)"
    r"([ _.]?(n|nr|no|num|number|id|\d+))?"
)
LEAST_STRETCH = 10  # trials in a row; anything shorter is no person's whole session
MOST_GROUPS = 12


def by_trait(rows: Rows, traits: list[str], ledger: Ledger, recipe: Recipe) -> str | None:
    """Say so if an id has two values of something that a person has one of."""
    for trait in traits:
        labels = Labels.of(rows.frame[trait]).meanings()
        known = ledger.used & ~labels.missing()
        pair, (whose, _) = combine([_subjects(ledger, known), labels.at(known)])
        names = [name for name, n in whose.counts().items() if n > 1]
        # A condition changes back and forth; people come one after another.
        stretches = 1 + np.count_nonzero(pair[1:] != pair[:-1])
        if names and stretches <= 2 * len(whose.codes):
            return _question(names, trait, recipe)
    return None


def by_restart(
    rows: Rows,
    rt: Floats,
    ledger: Ledger,
    recipe: Recipe,
    within: Collection[str],
    other_columns: Callable[[], pl.DataFrame],
) -> str | None:
    """Say so if ids come round again, each time with another value of some column.

    `within` are the columns that the user has declared to vary within subjects. The
    `other_columns` are asked for only if ids do come round again.
    """
    used = ledger.used
    subjects = _subjects(ledger, used)
    starts = _stretch_starts(subjects, rows, used)
    if len(subjects.codes) < LEAST_STRETCH * len(starts):
        return None
    returning = subjects.at(starts).counts()
    names = [name for name, stretches in returning.items() if stretches > 1]
    if len(names) < 2 or len(names) < len(returning) / 4:
        return None

    suspects = []
    for column in other_columns():
        levels = Labels.of(column.filter(used)).meanings()
        if not _tells_stretches_apart(levels, subjects, starts):
            continue
        name = fold(column.name)
        is_occasion = any(OCCASIONS.fullmatch(x) for x in (name, str(levels.values[0])))
        if is_occasion or name in map(fold, within):
            return None
        if not PLAINLY_CONDITIONS.fullmatch(name) or _look_unrelated(rt[used], subjects, starts):
            suspects.append(column.name)
    return _question(names, suspects[0], recipe) if suspects else None


def _question(names: list[str], column: str, recipe: Recipe) -> str:
    ids = recipe.subject or ()
    return (
        f"One id seems to cover several people: {listing(names)} each have more than one "
        f"{column}. If so, use {as_options(subject=(column, *ids))}; if not, "
        f"{as_options(subject=ids)}."
    )


def _subjects(ledger: Ledger, rows: Mask) -> Labels:
    return Labels.of(ledger.groups["subject"]).rename(str).at(ledger.group[rows])


def _stretch_starts(subjects: Labels, rows: Rows, used: Mask) -> Ints:
    """Where among the used rows a new id or a new file begins."""
    begins = np.ones(len(subjects.codes) + 1, bool)
    begins[1:-1] = subjects.codes[1:] != subjects.codes[:-1]
    if len(rows.parts) > 1:
        begins[np.searchsorted(np.flatnonzero(used), rows.offsets())] = True
    return np.flatnonzero(begins[:-1])


def _tells_stretches_apart(levels: Labels, subjects: Labels, starts: Ints) -> bool:
    """Whether a column has one value in each stretch, and another whenever an id returns."""
    if not 2 <= len(levels.counts()) <= MOST_GROUPS:
        return False
    lowest = np.minimum.reduceat(levels.codes, starts)
    highest = np.maximum.reduceat(levels.codes, starts)
    pairs = combine([subjects.at(starts), levels.at(starts)])[0]
    most_return_changed = pairs.max() + 1 >= 1.2 * len(subjects.counts())
    return bool((lowest == highest).all() and most_return_changed)


def _look_unrelated(rt: Floats, subjects: Labels, starts: Ints) -> bool:
    """Whether people clearly differ in speed, yet an id's first stretch says little of its last."""
    logs = np.log(rt)
    sizes = np.diff(starts, append=len(rt))
    means = np.add.reduceat(logs, starts) / sizes
    noise = np.mean((np.add.reduceat(logs**2, starts) / sizes - means**2) / sizes)
    stretches = pl.DataFrame({"subject": subjects.codes[starts], "mean": means})
    returning = stretches.filter(pl.col("subject").is_duplicated()).group_by("subject")
    pairs = returning.agg(first=pl.first("mean"), last=pl.last("mean"))
    covariance = np.cov(pairs["first"], pairs["last"])
    variance = np.sqrt(covariance[0, 0] * covariance[1, 1])
    # The same people's speeds correlate about .8 over conditions.
    return bool(variance > 3 * noise and covariance[0, 1] < 0.4 * (variance - noise))
