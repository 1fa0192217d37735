"""Choosing the columns on which a table is matched to the trials."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.data.values import NUMBER, Labels, combine, fold
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import TRIAL_NUMBERS, matching, subject_columns
from ezdiffusion.reading.joining.ids import match_ids

# These column names always mean the ids of people, as the usual subject columns do.
_PERSON_ID = re.compile(r"(prolific|worker)[ _.]?p?id|(vp|proband\w*?)[ _.]?(n|nr|code|id)?")
# These may name the ids of people, but also those of items, or a running number.
_ANY_ID = re.compile(
    r"id|code|nr|no|number|name|initials|person|user(name)?|file([ _.]?name)?"
    r"|(record|study|run)[ _.]?p?id"
)
LEAST_ITEMS = 3  # two values are more likely a condition


@dataclass(frozen=True)
class KeyColumn:
    """A column of the table, and what it is matched to.

    Attributes:
        in_table: Its name in the table.
        in_trials: The column or expression of the trials.
        labels: The value of `in_trials` in each row of the trials.
    """

    in_table: str
    in_trials: str
    labels: Labels

    def matches(self, table: pl.DataFrame) -> dict[str, str]:
        """The table's id for each of the trials' ids that has one."""
        ids = table[self.in_table].drop_nulls().unique().to_list()
        return match_ids(list(filter(None, self.labels.values)), ids, self.in_trials == "file")

    def rows(self, table: pl.DataFrame) -> dict[str, int]:
        """The table's row for each of the trials' ids that has one."""
        row_of = {name: row for row, name in enumerate(table[self.in_table])}
        return {ours: row_of[theirs] for ours, theirs in self.matches(table).items()}

    def matches_only_numbers(self, table: pl.DataFrame) -> bool:
        return all(map(NUMBER.fullmatch, self.matches(table).values()))


@dataclass(frozen=True)
class TrialIds:
    """The columns of the trials to which a table could be matched.

    Attributes:
        subjects: Each row's subject.
        subject_parts: The values of each column or expression that makes up the subject.
        shared: The values of the columns that the table has too, by their names there.
        probe: The first rows of all the other columns.
    """

    subjects: Labels
    subject_parts: dict[str, Labels]
    shared: dict[str, Labels]
    probe: Probe

    def varies_within_subjects(self, name: str) -> bool:
        labels = self.shared[name].without_missing()
        subjects, values = combine([self.subjects, labels])[1]
        known = ~subjects.missing() & ~values.missing()
        return bool(np.bincount(subjects.codes[known]).max(initial=0) > 1)

    def key(self, name: str) -> KeyColumn:
        return KeyColumn(name, name, self.shared[name])


def choose_key(table: pl.DataFrame, label: str, trials: TrialIds) -> list[KeyColumn]:
    """The columns on which to match the table to the trials.

    The key is the id of subjects or of items, plus any other shared column, such as the session,
    that is needed to tell one id's rows apart.
    """
    shared = sorted(trials.shared, key=lambda name: -table[name].n_unique())
    varying = [name for name in shared if trials.varies_within_subjects(name)]
    lists_items = bool(varying) and table[varying[0]].n_unique() > table.height / 2
    key = []
    if _subject_columns(table) or not lists_items:
        key = _subject_key(table, label, trials)
    if len(key) == 1:
        _require_no_items(table, label, key[0], trials)
    if not key and not shared:
        return [_unmatched_id(table, label, trials)]
    # Only a column that varies within subjects, such as the session, can tell a subject's rows
    # apart. Two rows with different ages are a mistake.
    others = varying if key else shared
    key = key or [trials.key(varying[0] if lists_items else shared[0])]
    for name in others:
        if _tells_rows_apart(table, [column.in_table for column in key], name):
            key.append(trials.key(name))
    return key


def _tells_rows_apart(table: pl.DataFrame, ids: list[str], name: str) -> bool:
    """Whether most ids have several rows that differ in the column `name`.

    If only a few ids do, their extra rows are probably a mistake.
    """
    if name in ids:
        return False
    levels = table.drop_nulls(ids).select(*ids, name).unique().group_by(ids).agg(pl.col(name).len())
    return (levels[name] > 1).sum() > levels.height / 2


def _unmatched_id(table: pl.DataFrame, label: str, trials: TrialIds) -> KeyColumn:
    """A column named like an id that matches no subject, so that the error can show its ids."""
    source, labels = list(trials.subject_parts.items())[-1]
    for name in matching(_ANY_ID, table.columns):
        column = KeyColumn(name, source, labels)
        if not column.matches(table):
            return column
    raise InputError(
        "no_shared_id",
        "Cannot join {table}: none of its columns ({columns:12}) holds the subjects' ids "
        "({ids:3}), or is a column of the trials. Give its id the name that the trials use, "
        "or check {--subject}.",
        table=label,
        columns=table.columns,
        ids=list(filter(None, trials.subjects.values)),
    )


def _require_no_items(table: pl.DataFrame, label: str, key: KeyColumn, trials: TrialIds) -> None:
    """Raise an error if a column such as ID may number items, and match subjects by accident."""
    if key.in_table in _subject_columns(table) or not key.matches_only_numbers(table):
        return
    probe = trials.probe
    subjects = probe.subjects(trials.subject_parts)
    listed = {x.name: set(Labels.of(x).meanings().counts()) for x in table}
    listed = {name: values for name, values in listed.items() if len(values) > table.height / 2}
    if len(key.matches(table)) == len(key.labels.counts()) == table.height:
        listed.pop(key.in_table, None)  # this column holds exactly the subjects' ids
    for in_trials in probe.columns:
        if TRIAL_NUMBERS.fullmatch(fold(in_trials)):
            continue
        found = set(probe.labels(in_trials).counts())
        for in_table, values in listed.items():
            if _are_same_items(values, found) and not probe.is_constant_within(in_trials, subjects):
                raise InputError(
                    "subjects_or_items",
                    "Cannot join {table}: its {id} matches the subjects, but its {in_table} "
                    "matches the trials' {in_trials}. If it lists items, rename {in_table} to "
                    "{in_trials}. If it lists subjects, rename {id} to participant.",
                    table=label,
                    id=key.in_table,
                    in_table=in_table,
                    in_trials=in_trials,
                )


def _are_same_items(in_table: set[str], in_trials: set[str]) -> bool:
    """Whether two sets of values name the same items.

    For words, half of the smaller set must be in the other. Numbers often overlap by accident, so
    sets of numbers must be equal.
    """
    common = in_table & in_trials
    if len(common) < LEAST_ITEMS:
        return False
    if all(map(NUMBER.fullmatch, common)):
        return in_table == in_trials
    return len(common) >= min(len(in_table), len(in_trials)) / 2


def _subject_columns(table: pl.DataFrame) -> list[str]:
    return [*subject_columns(table.columns), *matching(_PERSON_ID, table.columns)]


def _subject_key(table: pl.DataFrame, label: str, trials: TrialIds) -> list[KeyColumn]:
    """The columns that say which subject a row of the table is about. The list may be empty."""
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
    return [*same_name, _best_option(table, label, options)]


def _best_option(table: pl.DataFrame, label: str, options: list[KeyColumn]) -> KeyColumn:
    """Of several candidate columns, the one that holds the subjects' ids.

    A column that is named like a subject column is preferred to one that may only number the rows.
    """
    named = [x for x in options if x.in_table in _subject_columns(table)]
    if any(x.matches(table) for x in named):
        options = named
    elif named:
        options = [*named, *(x for x in options if not x.matches_only_numbers(table))]
    best = max(options, key=lambda option: len(option.matches(table)))
    best_rows = best.rows(table)
    for other in options:
        if other.in_trials == best.in_trials and _disagree(table, best_rows, other):
            raise InputError(
                "several_ids",
                "Cannot join {table}: both {first} and {second} match the trials' {source}, and "
                "they give a subject different rows. Rename the one that holds the ids to "
                "{source}, or remove the other.",
                table=label,
                first=best.in_table,
                second=other.in_table,
                source=best.in_trials,
            )
    return best


def _disagree(table: pl.DataFrame, rows: dict[str, int], other: KeyColumn) -> bool:
    return any(name in rows and rows[name] != row for name, row in other.rows(table).items())


def _may_hold_subjects(table: pl.DataFrame, column: KeyColumn, is_named_like_id: bool) -> bool:
    """Whether a column of the table may hold the subjects' ids.

    Numbers such as ages can match ids by accident, so a column of numbers must also be named like
    an id.
    """
    if column.in_table in _subject_columns(table):
        return True
    if column.matches_only_numbers(table):
        most_match = len(column.matches(table)) >= table[column.in_table].n_unique() / 2
        return is_named_like_id and most_match
    return True
