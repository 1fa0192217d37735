"""Giving each row of the trials its row of a table, and saying what did not match."""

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
from ezdiffusion.reading.joining.keys import KeyColumn, TrialIds, choose_key
from ezdiffusion.reading.joining.tables import Table
from ezdiffusion.reading.rows import Rows, load_rows


@dataclass(frozen=True)
class Join:
    """A table that has been matched to the trials.

    Attributes:
        table: The table.
        ids: Each trial row's id, as messages name it.
        unmatched: The trial rows that have no row in the table.
    """

    table: Table
    ids: Labels
    unmatched: Mask

    def about_unmatched(self, ledger: Ledger) -> Iterator[Message]:
        """Name the ids that the table lacks. Those of practice rows and the like do not matter."""
        if lacking := self.ids.counts(self.unmatched & ledger.answered):
            yield Message(
                "ids_not_in_table",
                "{table} has no row that clearly belongs to {ids:20}, so its columns are empty for "
                "those trials. Add the rows, or spell the ids alike.",
                table=self.table.label,
                ids=sorted(lacking, key=natural),
            )


def join_table(
    table: Table,
    sheets: Sequence[Sheet],
    subject: Sequence[str],
    notes: list[Message],
    warnings: list[Message],
) -> Join | None:
    """Add a table's columns to the sheets. A BIDS table that matches nothing is passed over."""
    if table.is_bids:
        subject = ["sub"]
    wanted = {*table.frame.columns, *subject, *(x for text in subject for x in names_in(text))}
    rows = load_rows(sheets, wanted)
    trials = TrialIds(
        subjects=subject_labels(rows, subject, []),
        subject_parts={source: subject_labels(rows, [source], []) for source in subject},
        shared={
            x: Labels.of(rows.frame[x]).rename(str) for x in table.frame.columns if x in rows.frame
        },
    )
    key = choose_key(table.frame, table.label, trials)
    ids, places = _match(table, key)
    is_matched = places < table.frame.height
    if not is_matched.any():
        if not table.is_bids:
            raise InputError(_no_match(table, key, ids))
        warnings.append(_no_match(table, key, ids))
        return None
    added = _add_columns(table, key, places, sheets, rows)
    notes += _about_match(table, key, places, added)
    warnings += _about_conflicts(table, key, places, trials, rows)
    warnings += _about_shared_rows(table, key, places, trials)
    return Join(table, ids, ~is_matched)


def _table_ids(table: Table, key: list[KeyColumn]) -> list[tuple[str, ...]]:
    """The parts of the id in each row of the table."""
    return table.frame.select(column.in_table for column in key).rows()


def _match(table: Table, key: list[KeyColumn]) -> tuple[Labels, Ints]:
    """Each trial row's id, and its row in the table; one past the last if it has none."""
    row_of: dict[tuple[str | None, ...], int] = {}
    twice = []
    for row, parts in enumerate(_table_ids(table, key)):
        if None in parts:
            continue
        if row_of.setdefault(parts, row) != row and not any(map(is_missing_label, parts)):
            twice.append("/".join(parts))
    if twice:
        raise InputError(
            "id_twice",
            "Cannot join {table}: the {columns} {ids} stands in more than one row. Keep one row "
            "for each.",
            table=table.label,
            columns="/".join(column.in_table for column in key),
            ids=list(dict.fromkeys(twice)),
        )
    codes, parts_of_ids = combine([column.labels for column in key])
    matches = [column.matches(table.frame) for column in key]
    names = []
    places = []
    for parts in zip(*(labels.series().to_list() for labels in parts_of_ids), strict=True):
        names.append(None if None in parts else "/".join(parts))
        in_table = tuple(found.get(part) for found, part in zip(matches, parts, strict=True))
        places.append(row_of.get(in_table, table.frame.height))
    return Labels(codes, names), gather(np.array(places, np.uint32), codes)


def _add_columns(
    table: Table, key: list[KeyColumn], places: Ints, sheets: Sequence[Sheet], rows: Rows
) -> list[str]:
    """Give the sheets the table's columns, and say under which names."""
    added = []
    for column in table.frame:
        name = column.name
        if any(name == part.in_table for part in key):
            continue
        if name in rows.frame:
            name = f"{table.name}.{name}"
        values = column.extend_constant(None, 1).cast(pl.Categorical).alias(name)
        for sheet, (start, stop) in zip(sheets, pairwise(rows.offsets()), strict=True):
            sheet.joined[fold(name)] = JoinedColumn(values, places[start:stop])
        added.append(name)
    return added


def _no_match(table: Table, key: list[KeyColumn], ids: Labels) -> Message:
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
    table: Table, key: list[KeyColumn], places: Ints, added: list[str]
) -> Iterator[Message]:
    yield Message(
        "table_joined",
        "Joined {table}, matching its {columns} to the trials' {sources}. It adds: {added:12}.",
        table=table.label,
        columns=[column.in_table for column in key],
        sources=[column.in_trials for column in key],
        added=added or ["nothing"],
    )
    pairs = [pair for column in key for pair in sorted(column.matches(table.frame).items())]
    respelled = [
        Message("respelled", "'{old}' as '{new}'", old=theirs, new=ours)
        for ours, theirs in pairs
        if theirs not in (ours, f"sub-{ours}")
    ]
    if respelled:
        yield Message(
            "ids_respelled",
            "In {table}, ids that are spelled otherwise were matched: {pairs:3}.",
            table=table.label,
            pairs=respelled,
        )
    has_trials = np.bincount(places, minlength=table.frame.height + 1) > 0
    ids = _table_ids(table, key)
    if unused := ["/".join(x) for i, x in enumerate(ids) if None not in x and not has_trials[i]]:
        yield Message(
            "ids_without_trials",
            "These ids of {table} match no trials: {ids:20}.",
            table=table.label,
            ids=unused,
        )


def _about_conflicts(
    table: Table, key: list[KeyColumn], places: Ints, trials: TrialIds, rows: Rows
) -> Iterator[Message]:
    """Warn of each column that both sides have, if they disagree in it."""
    for name, labels in trials.shared.items():
        if any(name == column.in_table for column in key):
            continue
        in_table = Labels.of(table.frame[name].extend_constant(None, 1)).meanings().at(places)
        in_trials = labels.meanings()
        differs = (in_trials.series() != in_table.series()).fill_null(False).to_numpy()
        if differs.any():
            first = int(differs.argmax())
            yield Message(
                "table_disagrees",
                "The trials and {table} disagree on {name}: {place} has '{ours}', and the table "
                "has '{theirs}'. {name} is the trials' own; the table's is {qualified}.",
                table=table.label,
                name=name,
                place=rows.place(first),
                ours=labels.values[labels.codes[first]],
                theirs=table.frame[name][int(places[first])],
                qualified=quote(f"{table.name}.{name}"),
            )


def _about_shared_rows(
    table: Table, key: list[KeyColumn], places: Ints, trials: TrialIds
) -> Iterator[Message]:
    """Warn if the table has only a part of the subjects' id, so that several get the same row."""
    lacking = set(trials.subject_parts) - {column.in_trials for column in key}
    if not 0 < len(lacking) < len(trials.subject_parts):
        return
    pairs = pl.DataFrame({"place": places, "subject": trials.subjects.codes}).unique()
    if pairs.filter(pl.col("place") < table.frame.height)["place"].is_duplicated().any():
        yield Message(
            "row_for_several_subjects",
            "Several subjects were given the same row of {table}, since it has no {lacking}. "
            "If they are different people, add that column to it.",
            table=table.label,
            lacking=sorted(lacking),
        )
