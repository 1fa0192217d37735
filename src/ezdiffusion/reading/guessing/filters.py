"""Guessing which rows are trials."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Ints, Mask
from ezdiffusion.data.values import NUMBER, TRUTHS, Labels, fold
from ezdiffusion.reading.expressions.sql import literal, quote
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import (
    EXCLUSION_MARKS,
    GROUPS,
    JUST_PRACTICE,
    NOT_A_TRIAL,
    PARTS_OF_A_SESSION,
    PLAINLY_CONDITIONS,
    PRACTICE,
    generic,
    matching,
)

MOST_PRACTICE = 0.45  # practice must be less than this share of a subject's trials
# In a column of conditions, practice must also be clearly shorter than a typical other level,
# unless it is a very small share of the trials.
MOST_PRACTICE_BESIDE_LEVELS = 0.75
SMALL_SHARE = 0.125


class PracticeLevel(NamedTuple):
    """Values that may mark practice, and the SQL filter that leaves their rows out."""

    column: str
    values: list[str]
    where: str


def combined(conditions: list[str], word: str) -> str | None:
    """Several SQL tests as one, with AND or OR between them."""
    if len(conditions) > 1:
        conditions = [f"({x})" if " OR " in x or " AND " in x else x for x in conditions]
    return f" {word} ".join(conditions) or None


def not_practice(probe: Probe, by: Collection[str]) -> Iterator[str]:
    """SQL tests that leave out the rows which are clearly named as practice or instructions.

    `by` are the columns that the user has named as conditions.
    """
    software = probe.software
    for name in _phase_columns(probe):
        values = list(probe.labels(name).counts())
        marked = NOT_A_TRIAL if software.signature else PRACTICE
        others = sorted(value for value in values if marked.search(value))
        if len(others) == len(values):
            continue
        if _is_condition(name, by):
            others = [value for value in others if not PRACTICE.search(value)]
        if others:
            yield _other_than(name, others)
    for name in _mark_columns(probe):
        if not (PRACTICE.search(name) and _is_condition(name, by)):
            yield _not_marked(name)
    # If the files have no loop columns, a practice routine is recognised by its RT column's name.
    timings = next(software.tiers("rt", probe.columns), [])
    loops = matching(software.loops, probe.columns) or timings
    practice = [name for name in loops if PRACTICE.search(name)]
    if len(practice) < len(loops):
        yield from (f"{quote(name)} IS NULL" for name in practice)


def doubtful_practice(
    probe: Probe, by: Collection[str], timed: Mask, subjects: Ints
) -> tuple[list[PracticeLevel], list[PracticeLevel]]:
    """Levels named like practice that could be a real condition or group.

    The first list has the levels that look like real practice. The second has the levels that do
    not, but only those in a column of conditions.
    """
    practice = []
    kept = []
    for level in _practice_levels(probe, by):
        labels = probe.labels(level.column).at(timed)
        marked = labels.among(level.values)
        is_condition = _is_condition(level.column, by)
        if not marked.any():
            # None of the level's rows has an RT, so it cannot be a real condition.
            if level.column in _phase_columns(probe):
                practice.append(level)
        elif _opens_sessions(marked, subjects[timed]) and (
            not is_condition or _is_minor_level(labels, marked, subjects[timed])
        ):
            practice.append(level)
        elif is_condition and not marked.all():
            kept.append(level)
    return practice, kept


def _practice_levels(probe: Probe, by: Collection[str]) -> Iterator[PracticeLevel]:
    phases = _phase_columns(probe)
    with_the_word = probe.columns_holding(JUST_PRACTICE)
    for name in probe.columns:
        if name in phases and not _is_condition(name, by):
            continue  # `not_practice` has dealt with this column
        if name in phases or PARTS_OF_A_SESSION.fullmatch(fold(name)) or _is_condition(name, ()):
            values = sorted(filter(PRACTICE.search, probe.labels(name).counts()))
        elif name in with_the_word:
            values = sorted(filter(JUST_PRACTICE.fullmatch, probe.labels(name).counts()))
        else:
            continue
        if values and (len(values) < len(probe.labels(name).counts()) or name not in phases):
            yield PracticeLevel(name, values, _other_than(name, values))
    for name in _mark_columns(probe):
        if PRACTICE.search(name) and _is_condition(name, by):
            values = [value for value in probe.labels(name).counts() if TRUTHS[value]]
            yield PracticeLevel(name, values, _not_marked(name))


def _opens_sessions(marked: Mask, subjects: Ints) -> bool:
    """Whether the marked rows usually come first, and are the smaller part of a subject's rows."""
    first_rows = np.unique(subjects, return_index=True)[1]
    share = np.bincount(subjects, marked) / np.bincount(subjects).clip(1)
    comes_first = np.count_nonzero(marked[first_rows]) > np.count_nonzero(share) / 2
    return bool(comes_first and np.median(share[share > 0]) < MOST_PRACTICE)


def _is_minor_level(labels: Labels, marked: Mask, subjects: Ints) -> bool:
    """Whether the marked rows are too few to be a level like the others."""
    practised = np.isin(subjects, subjects[marked])
    others = practised & ~marked
    if all(map(NUMBER.fullmatch, labels.counts(others))):
        return True  # the other levels are numbered blocks, and practice may be a block long
    cells = np.column_stack([subjects[others], labels.codes[others]])
    level_size = np.median(np.unique(cells, axis=0, return_counts=True)[1])
    practice_size = np.median(np.unique(subjects[marked], return_counts=True)[1])
    is_smaller = practice_size <= MOST_PRACTICE_BESIDE_LEVELS * level_size
    return bool(is_smaller or marked[practised].mean() <= SMALL_SHARE)


def _is_condition(name: str, by: Collection[str]) -> bool:
    word = fold(name)
    return word in map(fold, by) or any(x.fullmatch(word) for x in (PLAINLY_CONDITIONS, GROUPS))


def _phase_columns(probe: Probe) -> list[str]:
    return matching(f"{probe.software.phases}|{generic().phases}", probe.columns)


def _mark_columns(probe: Probe) -> Iterator[str]:
    """Columns such as `outlier` that are true on some rows, and false or empty on the others."""
    for name in matching(EXCLUSION_MARKS, probe.columns):
        marks = {TRUTHS.get(value) for value in probe.labels(name).counts()}
        if 1 in marks and None not in marks and (0 in marks or probe.labels(name).missing().any()):
            yield name


def _not_marked(name: str) -> str:
    return f"{quote(name)} IS NULL OR NOT {quote(name)}"


def _other_than(name: str, values: list[str]) -> str:
    return f"{quote(name)} IS NULL OR {quote(name)} NOT IN ({', '.join(map(literal, values))})"


def software_rules(probe: Probe, **columns: str | None) -> Iterator[str]:
    """The software's `keep` tests from `software.toml`, if the files have the columns they use."""
    named = {role: quote(x) for role, x in columns.items() if x and x in probe.columns}
    for rule in probe.software.keep:
        if all(role in named for role in ("rt", "correct") if f"{{{role}}}" in rule):
            condition = rule.format(**named)
            if probe.has(condition):
                yield condition


def within_loops(probe: Probe, timed: Mask) -> Iterator[str]:
    """An SQL test that keeps the rows of the innermost loops in which the RT is recorded."""
    loops = [x for x in matching(probe.software.loops, probe.columns) if not PRACTICE.search(x)]
    running = {name: ~probe.labels(name).missing() for name in loops}
    chosen = []
    uncovered = timed.copy()
    for name in sorted(running, key=lambda x: np.count_nonzero(running[x])):
        if np.count_nonzero(uncovered & running[name]) > 0.3 * np.count_nonzero(running[name]):
            chosen.append(f"{quote(name)} IS NOT NULL")
            uncovered &= ~running[name]
    if not uncovered.any() and (condition := combined(chosen, "OR")):
        yield condition
