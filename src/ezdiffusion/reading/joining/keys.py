"""Choosing the columns on which a table is matched to the trials."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.data.values import NUMBER, Labels, combine, fold
from ezdiffusion.reading.guessing.software import known, matching
from ezdiffusion.reading.joining.ids import match_ids

# These may name the ids of people, but also those of items.
_ANY_ID = re.compile(
    r"id|code|nr|no|number|name|initials|person|user(name)?|file([ _.]?name)?"
    r"|(prolific|worker|record|study|run)[ _.]?p?id|(vp|proband\w*?)[ _.]?(n|nr|code|id)?"
)


@dataclass(frozen=True)
class KeyColumn:
    """A column of the table, and what it is matched to.

    Attributes:
        in_table: Its name in the table.
        in_trials: The column or expression of the trials.
        labels: The value of that in each row of the trials.
    """

    in_table: str
    in_trials: str
    labels: Labels

    def matches(self, table: pl.DataFrame) -> dict[str, str]:
        """The table's id for each of the trials' ids that has one."""
        ids = table[self.in_table].drop_nulls().unique().to_list()
        return match_ids(list(filter(None, self.labels.values)), ids, self.in_trials == "file")


@dataclass(frozen=True)
class TrialIds:
    """What the trials offer to match a table on.

    Attributes:
        subjects: Each row's subject.
        subject_parts: The values of each column or expression that makes up the subject.
        shared: The values of the columns that the table has too, by their names there.
    """

    subjects: Labels
    subject_parts: dict[str, Labels]
    shared: dict[str, Labels]

    def varies_within_subjects(self, name: str) -> bool:
        labels = self.shared[name].without_missing()
        subjects, values = combine([self.subjects, labels])[1]
        known = ~subjects.missing() & ~values.missing()
        return bool(np.bincount(subjects.codes[known]).max(initial=0) > 1)

    def key(self, name: str) -> KeyColumn:
        return KeyColumn(name, name, self.shared[name])


def choose_key(table: pl.DataFrame, label: str, trials: TrialIds) -> list[KeyColumn]:
    """The id of subjects or of items, with any other shared column that its rows differ in."""
    shared = sorted(trials.shared, key=lambda name: -table[name].n_unique())
    varying = [name for name in shared if trials.varies_within_subjects(name)]
    lists_items = bool(varying) and table[varying[0]].n_unique() > table.height / 2
    key = []
    if _subject_columns(table) or not lists_items:
        key = _subject_key(table, trials)
    # A subject may have a row for each session, but not one for each of two ages.
    others = varying if key else shared
    if not key and not shared:
        raise InputError(
            "no_shared_id",
            "Cannot join {table}: none of its columns ({columns:12}) holds the subjects' ids "
            "({ids:3}), or is a column of the trials. Give its id the name that the trials use, "
            "or check {--subject}.",
            table=label,
            columns=table.columns,
            ids=list(filter(None, trials.subjects.values)),
        )
    key = key or [trials.key(varying[0] if lists_items else shared[0])]
    for name in others:
        names = [column.in_table for column in key]
        with_id = table.drop_nulls(names)
        if name not in names and with_id.n_unique([*names, name]) > with_id.n_unique(names):
            key.append(trials.key(name))
    return key


def _subject_columns(table: pl.DataFrame) -> list[str]:
    """The columns whose names, such as participant_id, can only mean people."""
    return matching(known()[-1].subject[0], table.columns)


def _subject_key(table: pl.DataFrame, trials: TrialIds) -> list[KeyColumn]:
    """The columns that say which subject a row of the table is about; none if it has no such."""
    spelling = {fold(name): name for name in table.columns}
    same_name = [
        KeyColumn(spelling[fold(source)], source, labels)
        for source, labels in trials.subject_parts.items()
        if fold(source) in spelling
    ]
    lacking = [source for source in trials.subject_parts if fold(source) not in spelling]
    if not lacking:
        return same_name
    named_like_id = [*_subject_columns(table), *matching(_ANY_ID, table.columns)]
    free = [name for name in table.columns if name not in (x.in_table for x in same_name)]
    for name in named_like_id:
        is_shared = name in free and name in trials.shared
        if (
            is_shared
            and not trials.varies_within_subjects(name)
            and trials.key(name).matches(table)
        ):
            return [*same_name, trials.key(name)]
    options = [KeyColumn(x, y, trials.subject_parts[y]) for x in free for y in reversed(lacking)]
    options = [x for x in options if _may_hold_subjects(table, x, x.in_table in named_like_id)]
    if not options:
        return same_name
    return [*same_name, max(options, key=lambda option: len(option.matches(table)))]


def _may_hold_subjects(table: pl.DataFrame, column: KeyColumn, is_named_like_id: bool) -> bool:
    """Numbers match by accident, as ages do ids, so they also need a name that says what they are."""
    if column.in_table in _subject_columns(table):
        return True
    matched = column.matches(table).values()
    if all(map(NUMBER.fullmatch, matched)):
        return is_named_like_id and len(matched) >= table[column.in_table].n_unique() / 2
    return True
