"""Ids that cover several people, as when each group's numbering starts again at 1."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.values import Labels, combine, fold
from ezdiffusion.reading.guessing.people import speaks_of_people
from ezdiffusion.reading.guessing.software import OCCASIONS, PLAINLY_CONDITIONS
from ezdiffusion.reading.raw import RawFiles
from ezdiffusion.reading.rows import Rows

# A stretch is a series of consecutive trials with one id in one file. If the stretches average
# fewer trials than this, they are too short to be different people's sessions.
LEAST_STRETCH = 10
MOST_GROUPS = 12
# Different groups are often tested on different days, so a column of days or dates does not show
# that the same people came back.
_CALENDAR = re.compile(r"(.*[ _.])?(day|date)([ _.]?(n|nr|no|num|number|id))?")


def check_ids(
    raw: RawFiles, rows: Rows, rt: Floats, ledger: Ledger, within: Collection[str], is_given: bool
) -> list[Message]:
    """Raise an error that asks the user to decide, if an id seems to cover several people.

    `within` are the columns that the user has declared to vary within subjects. `is_given` says
    that the user named the subject column. Then there is no error, only a warning if an id has two
    values of a trait such as age.
    """
    guess = raw.guess
    within = {fold(name) for name in within}
    traits = guess.traits if is_given else [*guess.traits, *guess.kinds_of_people]
    question = _by_trait(rows, [x for x in traits if fold(x) not in within], ledger, guess.recipe)
    if is_given:
        return [question] if question else []
    if not (question or guess.has_runs):
        question = _by_restart(raw, rows, rt, ledger, within)
    if question:
        raise InputError(question)
    return []


def _by_trait(rows: Rows, traits: list[str], ledger: Ledger, recipe: Recipe) -> Message | None:
    """A question for the user if an id has two values of a trait, such as age or sex."""
    for trait in traits:
        labels = Labels.of(rows.frame[trait]).meanings()
        known = ledger.used & ~labels.missing()
        pair, (subject_of_pair, _) = combine([ledger.subjects().at(known), labels.at(known)])
        names = [name for name, n in subject_of_pair.counts().items() if n > 1]
        # A condition alternates many times within an id. If two people share the id, the value
        # changes only where the second person begins.
        stretches = 1 + np.count_nonzero(pair[1:] != pair[:-1])
        if names and stretches <= 2 * len(subject_of_pair.codes):
            return _question(names, trait, recipe)
    return None


def _by_restart(
    raw: RawFiles, rows: Rows, rt: Floats, ledger: Ledger, within: Collection[str]
) -> Message | None:
    """A question for the user if ids recur, each time with another value of some column."""
    used = ledger.used
    subjects = ledger.subjects().at(used)
    starts = _stretch_starts(subjects, rows, used)
    if len(subjects.codes) < LEAST_STRETCH * len(starts):
        return None
    returning = subjects.at(starts).counts()
    names = [name for name, stretches in returning.items() if stretches > 1]
    if len(names) < 2 or len(names) < len(returning) / 4:
        return None

    frame = raw.load(raw.guess.groupings).frame
    changing = {}
    for name in raw.guess.groupings:
        if name in frame.columns:
            levels = Labels.of(frame[name].filter(used)).meanings()
            if _tells_stretches_apart(levels, subjects, starts):
                changing[name] = levels.at(starts)
    if not changing:
        return None
    suspect = _suspected_group_column(changing, within, _look_unrelated(rt[used], subjects, starts))
    return _question(names, suspect, raw.guess.recipe) if suspect else None


def _suspected_group_column(
    changing: dict[str, Labels], within: Collection[str], unrelated: bool
) -> str | None:
    """Of the columns that change when an id returns, the one that may hold groups of people.

    `changing` has their values in each stretch. `unrelated` is whether the speeds under one id
    look like those of different people.
    """
    declared = [name for name in changing if fold(name) in within]
    occasions = [
        name
        for name, levels in changing.items()
        if any(OCCASIONS.fullmatch(x) for x in (fold(name), str(levels.values[0])))
    ]
    others = {name: x for name, x in changing.items() if name not in (*declared, *occasions)}
    for name, levels in others.items():
        if speaks_of_people(name, levels.counts()):
            return name
    if declared:
        return None
    for name, levels in others.items():
        if occasions and _CALENDAR.fullmatch(fold(name)):
            continue
        is_explained = any(_explains(x, changing[x], levels) for x in occasions)
        if unrelated or not (is_explained or PLAINLY_CONDITIONS.fullmatch(fold(name))):
            return name
    return None


def _explains(name: str, occasion: Labels, levels: Labels) -> bool:
    """Whether an occasion shows that the same people came back for the levels of another column."""
    if not _CALENDAR.fullmatch(fold(name)):
        return True
    # Different groups may be tested on different days. So a day counts only if several of the
    # levels occur on one day, as when their order is counterbalanced.
    return bool(combine([occasion, levels])[0].max() + 1 > len(occasion.counts()))


def _question(names: list[str], column: str, recipe: Recipe) -> Message:
    ids = recipe.subject or ()
    different = Setting(subject=(column, *ids))
    same = Setting(subject=ids)
    return Message(
        "shared_ids",
        "One id seems to cover several people: {subjects} each have more than one {column}. "
        "If so, use {different}; if not, {same}.",
        subjects=names,
        column=column,
        different=different,
        same=same,
        choices=[different, same],
    )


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
    """Whether mean RTs differ between ids, but an id's first and last stretch hardly correlate."""
    logs = np.log(rt)
    sizes = np.diff(starts, append=len(rt))
    means = np.add.reduceat(logs, starts) / sizes
    noise = np.mean((np.add.reduceat(logs**2, starts) / sizes - means**2) / sizes)
    stretches = pl.DataFrame({"subject": subjects.codes[starts], "mean": means})
    returning = stretches.filter(pl.col("subject").is_duplicated()).group_by("subject")
    pairs = returning.agg(first=pl.first("mean"), last=pl.last("mean"))
    covariance = np.cov(pairs["first"], pairs["last"])
    variance = np.sqrt(covariance[0, 0] * covariance[1, 1])
    # The mean RTs of the same people correlate about .8 between conditions. Here the correlation,
    # corrected for sampling noise, must be below .4.
    return bool(variance > 3 * noise and covariance[0, 1] < 0.4 * (variance - noise))
