"""The subject and the conditions of each row."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.data.congruency import NAME, WORDS, declared_codes
from ezdiffusion.data.values import NUMBER, Labels, combine, fold, level_key
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import quote
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.traits import with_traits_filled

# These labels can mark an empty cell, or name a level such as "no cue". They count as a level if at
# least LEAST_SHARE_OF_LEVEL of the trials have them.
MAYBE_LEVELS = ("none", "-")
LEAST_SHARE_OF_LEVEL = 0.1
# A label such as 1.10 may be the item that follows 1.9, and so differ from 1.1.
_NUMBERING = re.compile(r"[1-9]\d*[.,][1-9]\d*0")
_RENAMED = re.compile(r"(.+)\s+AS\s+(\w+)", re.IGNORECASE | re.DOTALL)


def split_name(condition: str) -> tuple[str, str]:
    """The source and the name of a `--by` option, which may end in `AS name`."""
    renamed = _RENAMED.fullmatch(condition)
    return (renamed[1], renamed[2]) if renamed else (condition, condition)


def congruency_condition(source: str, columns: Sequence[str]) -> str:
    """`--congruency` in the form of a `--by` option, which gives an expression a name."""
    known = set(map(fold, columns))
    if fold(source) in known or _RENAMED.fullmatch(source) or re.fullmatch(r"\w+", source):
        return source
    return f"{source} AS {'congruence' if NAME in known else NAME}"


def put_congruency_in_words(
    columns: dict[str, Labels], condition: str, congruency: str | None
) -> None:
    """If a condition is the expression of `--congruency`, name its levels by what they mean."""
    source, name = split_name(condition)
    if source == name or source != congruency:
        return
    codes = declared_codes(name, [level for level in columns[name].values if level is not None])
    if codes:
        columns[name] = columns[name].rename(lambda level: WORDS[codes[level]])


def group_rows(columns: dict[str, Labels]) -> tuple[Ints, pl.DataFrame]:
    """Each row's combination of labels, and a table of the combinations."""
    group, parts = combine(list(columns.values()))
    return group, pl.DataFrame(
        [part.series(name) for name, part in zip(columns, parts, strict=True)]
    )


def add_condition(
    columns: dict[str, Labels],
    condition: str,
    rows: Rows,
    timed: Mask,
    notes: list[Message],
    warnings: list[Message],
) -> None:
    """Add each row's level of a condition to `columns`, whose first entry is the subject."""
    source, name = split_name(condition)
    if name in columns:
        raise InputError(
            "condition_twice",
            "The condition {name} is already a column. Rename it: {renamed}.",
            name=name,
            renamed=Setting(by=f"{source} AS other"),
        )
    expression = Expression(source, Option("by"), timed, warnings)
    rows = with_traits_filled(rows, expression, columns["subject"], timed, notes)
    columns[name] = levels(Labels.of(expression.evaluate(rows)), name, rows, timed, warnings)


def subject_labels(rows: Rows, sources: Sequence[str], warnings: list[Message]) -> Labels:
    """Each row's subject. The parts of an id of several columns have a slash between them."""
    pieces = []
    for source in sources:
        labels = Labels.of(
            Expression(source, Option("subject"), None, warnings).evaluate(rows)
        ).without_missing()
        pieces.append(_fill_in(labels, rows) if source in rows.frame.columns else labels)
    if len(pieces) == 1:
        return pieces[0]
    codes, parts = combine(pieces)
    ids = pl.select(pl.concat_str([part.series() for part in parts], separator="/"))
    return Labels(codes, ids.to_series().to_list()).rename(str)


def about_spellings(subjects: Labels, rows: Rows, sources: Sequence[str]) -> list[Message]:
    """A warning if some ids differ only in case or spacing, which suggests a typing error."""
    spellings: dict[str, list[str]] = {}
    for name in filter(None, subjects.values):
        spellings.setdefault(fold(name), []).append(name)
    alike = [" and ".join(names) for names in spellings.values() if len(names) > 1]
    if not alike:
        return []
    lowered = [f"LOWER({quote(x) if x in rows.frame.columns else x})" for x in sources]
    warning = Message(
        "ids_alike",
        "These ids differ only in case or spacing, and are kept apart: {ids}. "
        "To merge them, use {lowered}.",
        ids=alike,
        lowered=Setting(subject=lowered),
    )
    return [warning]


def _fill_in(subjects: Labels, rows: Rows) -> Labels:
    """If a file names just one subject, give that id to all its rows.

    Some programs write the id on one row only.
    """
    missing_code = len(subjects.values) - 1
    if subjects.codes.max() == missing_code:
        for start, stop in pairwise(rows.offsets()):
            codes = subjects.codes[start:stop]
            named = codes[codes != missing_code]
            if len(named) and named.min() == named.max():
                codes[:] = named[0]
    return subjects


def levels(labels: Labels, name: str, rows: Rows, timed: Mask, warnings: list[Message]) -> Labels:
    """Merge the spellings of one level: `Easy` and `easy`; `2` and `2.0`; `0,5` and `0.5`."""
    labels = labels.rename(str)
    keys = {value: level_key(value) for value in labels.values if value is not None}
    if numbered := _numbered_levels(labels, keys, rows):
        warnings.append(_about_kept_apart(name, {value: keys[value] for value in numbered}))
        keys |= {value: value for value in numbered}
    # Counting takes a pass over the rows, so it is done only if it can change something.
    needs_counts = len(set(keys.values())) < len(keys) or set(keys.values()) & set(MAYBE_LEVELS)
    counts = labels.counts(timed) if needs_counts else {}
    spelling = _usual_spellings(keys, counts)
    if respelled := [x for x in counts if spelling[x] != x and not NUMBER.fullmatch(x)]:
        warnings.append(_about_merged(name, {value: spelling[value] for value in respelled}))
    least_count = LEAST_SHARE_OF_LEVEL * np.count_nonzero(timed)
    common = [
        word
        for word in MAYBE_LEVELS
        if sum(n for value, n in counts.items() if keys[value] == word) >= least_count
    ]
    return labels.rename(lambda value: spelling[value]).without_missing(keep=common)


def _usual_spellings(keys: dict[str, str], counts: dict[str, int]) -> dict[str, str]:
    """For each value, its level's commonest spelling. Numbers lose their trailing zeros."""
    chosen: dict[str, str] = {}
    for value in [*counts, *keys]:
        chosen.setdefault(keys[value], keys[value] if NUMBER.fullmatch(value) else value)
    return {value: chosen[key] for value, key in keys.items()}


def _about_kept_apart(name: str, pairs: dict[str, str]) -> Message:
    return Message(
        "levels_kept_apart",
        "In {name}, {pairs} are kept apart. If they are one level, use {merged}.",
        name=name,
        pairs=[
            Message("pair", "{first} and {second}", first=x, second=y) for x, y in pairs.items()
        ],
        merged=Setting(by=f"{quote(name)} + 0 AS level"),
    )


def _about_merged(name: str, pairs: dict[str, str]) -> Message:
    return Message(
        "spellings_merged",
        "In {name}, spellings were merged: {pairs}.",
        name=name,
        pairs=[Message("respelled", "'{old}' as '{new}'", old=x, new=y) for x, y in pairs.items()],
    )


def _numbered_levels(labels: Labels, keys: dict[str, str], rows: Rows) -> list[str]:
    """Labels such as 1.10 that occur in the same file as 1.1.

    No program writes one number in both ways, so these are taken to be different levels.
    """
    numbered = []
    for value, key in keys.items():
        if _NUMBERING.fullmatch(value) and key in keys:
            files = [
                np.searchsorted(rows.offsets(), np.flatnonzero(labels.among({x})), "right")
                for x in (value, key)
            ]
            if np.isin(files[0], files[1]).any():
                numbered.append(value)
    return numbered
