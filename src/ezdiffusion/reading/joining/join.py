"""Matching each trial to its row in a table, and reporting what did not match."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.data.values import Labels, combine, fold, gather, is_missing_label, natural
from ezdiffusion.reading.cells import subject_labels
from ezdiffusion.reading.expressions.sql import names_in, quote
from ezdiffusion.reading.formats.sheet import JoinedColumn, Sheet
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.joining.ids import loosely_spelled
from ezdiffusion.reading.joining.keys import KeyColumn, TrialIds, choose_key
from ezdiffusion.reading.joining.tables import JoinedTable
from ezdiffusion.reading.rows import Rows, load_rows
from ezdiffusion.reading.thousands import without_thousands_marks


@dataclass(frozen=True)
class Join:
    """A table that has been matched to the trials.

    Attributes:
        table: The table.
        ids: Each trial row's id, as messages name it.
        unmatched: The trial rows that have no row in the table.
    """

    table: JoinedTable
    ids: Labels
    unmatched: Mask

    def about_unmatched(self, ledger: Ledger) -> Iterator[Message]:
        """Warn of ids that the table lacks, ignoring rows that are filtered out or unanswered."""
        if lacking := self.ids.counts(self.unmatched & ledger.answered):
            yield Message(
                "ids_not_in_table",
                "{table} has no row that clearly belongs to {ids:20}, so its columns are empty for "
                "those trials. Add the rows, or spell the ids alike.",
                table=self.table.label,
                ids=sorted(lacking, key=natural),
            )


def join_table(
    table: JoinedTable,
    sheets: Sequence[Sheet],
    probe: Probe,
    subject: Sequence[str],
    notes: list[Message],
    warnings: list[Message],
) -> Join:
    """Add a table's columns to the sheets. After an error, the sheets are as they were."""
    wanted = {*table.frame.columns, *subject, *(x for text in subject for x in names_in(text))}
    rows = load_rows(sheets, wanted)
    trials = TrialIds(
        subjects=subject_labels(rows, subject, []),
        subject_parts={source: subject_labels(rows, [source], []) for source in subject},
        shared={
            x: Labels.of(rows.frame[x]).rename(str) for x in table.frame.columns if x in rows.frame
        },
        probe=probe,
    )
    key = choose_key(table.frame, table.label, trials)
    _require_distinct_ids(table, key, trials)
    ids, table_rows = _match(table, key)
    is_matched = table_rows < table.frame.height
    if not is_matched.any():
        raise InputError(_no_match(table, key, ids))
    names = _added_names(table, key, sheets, rows)
    _add_columns(table, names, table_rows, sheets, rows, warnings)
    notes += _about_match(table, key, table_rows, list(names.values()))
    warnings += _about_conflicts(table, names, table_rows, trials, rows)
    warnings += _about_shared_rows(table, key, table_rows, trials)
    return Join(table, ids, ~is_matched)


def _table_ids(table: JoinedTable, key: list[KeyColumn]) -> list[tuple[str, ...]]:
    """The parts of the id in each row of the table."""
    return table.frame.select(column.in_table for column in key).rows()


def _require_distinct_ids(table: JoinedTable, key: list[KeyColumn], trials: TrialIds) -> None:
    """Raise an error if an id has two rows in the table.

    The subject ids 02 and 2 count as the same id, unless the trials have both.
    """
    is_subject = [column.in_trials in trials.subject_parts for column in key]
    matched = [set(column.matches(table.frame).values()) for column in key]
    alike: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for parts in _table_ids(table, key):
        if None not in parts and not any(map(is_missing_label, parts)):
            loose = (loosely_spelled(x) if is_subject[i] else x for i, x in enumerate(parts))
            alike.setdefault(tuple(loose), []).append(parts)
    twice = []
    for ids in alike.values():
        all_in_trials = all(x in matched[i] for parts in ids for i, x in enumerate(parts))
        if len(set(ids)) < len(ids) or (len(ids) > 1 and not all_in_trials):
            twice.append(" or ".join(dict.fromkeys("/".join(parts) for parts in ids)))
    if twice:
        raise InputError(
            "id_twice",
            "Cannot join {table}: the {columns} {ids} stands in more than one row. Keep one row "
            "for each.",
            table=table.label,
            columns="/".join(column.in_table for column in key),
            ids=twice,
        )


def _match(table: JoinedTable, key: list[KeyColumn]) -> tuple[Labels, Ints]:
    """Each trial row's id, and its row in the table; one past the last if it has none."""
    row_of: dict[tuple[str | None, ...], int] = {}
    for row, parts in enumerate(_table_ids(table, key)):
        if None not in parts:
            row_of.setdefault(parts, row)
    codes, parts_of_ids = combine([column.labels for column in key])
    matches = [column.matches(table.frame) for column in key]
    names = []
    table_rows = []
    for parts in zip(*(labels.series().to_list() for labels in parts_of_ids), strict=True):
        names.append(None if None in parts else "/".join(parts))
        in_table = tuple(found.get(part) for found, part in zip(matches, parts, strict=True))
        table_rows.append(row_of.get(in_table, table.frame.height))
    return Labels(codes, names), gather(np.array(table_rows, np.uint32), codes)


def _added_names(
    table: JoinedTable, key: list[KeyColumn], sheets: Sequence[Sheet], rows: Rows
) -> dict[str, str]:
    """For each column to add, its name among the trials' columns."""
    names: dict[str, str] = {}
    for name in table.frame.columns:
        if any(name == part.in_table for part in key):
            continue
        new = f"{table.name}.{name}" if name in rows.frame else name
        is_taken = fold(new) in sheets[0].joined or fold(new) in map(fold, names.values())
        if is_taken or any(sheet.find(new) for sheet in sheets):
            raise InputError(
                "joined_name_taken",
                "Cannot join {table}: its {name} would be called {new}, and that name is taken. "
                "Rename the column or the file.",
                table=table.label,
                name=name,
                new=new,
            )
        names[name] = new
    return names


def _add_columns(
    table: JoinedTable,
    names: dict[str, str],
    table_rows: Ints,
    sheets: Sequence[Sheet],
    rows: Rows,
    warnings: list[Message],
) -> None:
    for name, new in names.items():
        column = without_thousands_marks(table.frame[name], table.label, table.separator, warnings)
        values = column.extend_constant(None, 1).cast(pl.Categorical).alias(new)
        for sheet, (start, stop) in zip(sheets, pairwise(rows.offsets()), strict=True):
            sheet.joined[fold(new)] = JoinedColumn(values, table_rows[start:stop], table.label)


def _no_match(table: JoinedTable, key: list[KeyColumn], ids: Labels) -> Message:
    return Message(
        "no_id_matches",
        "Cannot join {table}: none of its {columns} ({in_table:3}) clearly matches the trials' "
        "{sources} ({in_trials:3}). Spell the ids alike, or check {--subject}.",
        table=table.label,
        columns="/".join(column.in_table for column in key),
        in_table=["/".join(parts) for parts in _table_ids(table, key) if None not in parts],
        sources="/".join(column.in_trials for column in key),
        in_trials=list(filter(None, ids.values)),
    )


def _about_match(
    table: JoinedTable, key: list[KeyColumn], table_rows: Ints, added: list[str]
) -> Iterator[Message]:
    yield Message(
        "table_joined",
        "Matched the {columns} of {table} to the trials' {sources}. It adds: {added:12}.",
        table=table.label,
        columns=[column.in_table for column in key],
        sources=[column.in_trials for column in key],
        added=added or ["nothing"],
    )
    pairs = [pair for column in key for pair in sorted(column.matches(table.frame).items())]
    respelled = [
        Message("respelled", "'{old}' as '{new}'", old=table_id, new=trial_id)
        for trial_id, table_id in pairs
        if table_id not in (trial_id, f"sub-{trial_id}")
    ]
    if respelled:
        yield Message(
            "ids_respelled",
            "In {table}, ids that are spelled otherwise were matched: {pairs:3}.",
            table=table.label,
            pairs=respelled,
        )
    has_trials = np.bincount(table_rows, minlength=table.frame.height + 1) > 0
    ids = _table_ids(table, key)
    if unused := ["/".join(x) for i, x in enumerate(ids) if None not in x and not has_trials[i]]:
        yield Message(
            "ids_without_trials",
            "These ids of {table} match no trials: {ids:20}.",
            table=table.label,
            ids=unused,
        )


def _about_conflicts(
    table: JoinedTable, names: dict[str, str], table_rows: Ints, trials: TrialIds, rows: Rows
) -> Iterator[Message]:
    """Warn of each column that both the table and the trials have, if their values differ."""
    for name, labels in trials.shared.items():
        if name not in names:
            continue
        in_table = Labels.of(table.frame[name].extend_constant(None, 1)).meanings().at(table_rows)
        in_trials = labels.meanings()
        differs = (in_trials.series() != in_table.series()).fill_null(False).to_numpy()
        if differs.any():
            first = int(differs.argmax())
            earlier_table = rows.table_of(name)
            subject = trials.subjects.values[trials.subjects.codes[first]]
            yield Message(
                "table_disagrees",
                "Two sources disagree on {name}: for subject {subject}, {place} has '{ours}', and "
                "{table} has '{theirs}'. {name} is the former; the latter is {qualified}.",
                table=table.label,
                name=name,
                subject=subject,
                place=earlier_table or rows.place(first),
                ours=labels.values[labels.codes[first]],
                theirs=table.frame[name][int(table_rows[first])],
                qualified=quote(names[name]),
            )


def _about_shared_rows(
    table: JoinedTable, key: list[KeyColumn], table_rows: Ints, trials: TrialIds
) -> Iterator[Message]:
    """Warn if the table has only a part of the subjects' id, so that several get the same row."""
    lacking = set(trials.subject_parts) - {column.in_trials for column in key}
    if not 0 < len(lacking) < len(trials.subject_parts):
        return
    pairs = pl.DataFrame({"place": table_rows, "subject": trials.subjects.codes}).unique()
    if pairs.filter(pl.col("place") < table.frame.height)["place"].is_duplicated().any():
        yield Message(
            "row_for_several_subjects",
            "Several subjects were given the same row of {table}, since it has no {lacking}. "
            "If they are different people, add that column to it.",
            table=table.label,
            lacking=sorted(lacking),
        )
