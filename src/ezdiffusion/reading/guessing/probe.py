"""A look at the first rows of a few files, for guessing how to read them all."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Option
from ezdiffusion.data.ledger import Part
from ezdiffusion.data.values import Labels, as_text, combine, fold, meaning, natural
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import names_in
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.guessing.software import recognise
from ezdiffusion.reading.opening import OpenFiles
from ezdiffusion.reading.rows import Rows, blank, joined_names

FILES = 12
ROWS = 60_000


class Probe:
    """The sheets of up to a dozen files, evenly spaced among all the files.

    Attributes:
        columns: The files' own columns.
        facts: The columns that come from their paths.
        software: The program that wrote them, or else the generic one.
    """

    def __init__(self, files: OpenFiles, rt: str | None, missing: tuple[str, ...]) -> None:
        chosen = np.unique(np.linspace(0, len(files.by_source) - 1, FILES).astype(int)).tolist()
        sheets = [sheet for i in chosen for sheet in files.by_source[i] if sheet.has_rows()]
        if not sheets:
            raise files.first_empty or InputError(
                "no_rows",
                "No rows of data in {files:3}: it is empty, or has only a header. "
                "Check that the experiment saved its data.",
                files=[sheet.label for sheet in files.sheets] or ["the workbook"],
            )
        self.missing = missing
        self.sheets = [sheet for sheet in sheets if _has_rt(sheet, rt)] or sheets
        spellings = {name: None for sheet in self.sheets for name in sheet.columns}
        first = {fold(name): name for name in reversed(spellings)}
        own = set(self.sheets[0].columns)
        self.columns = [name for name in spellings if name in own or first[fold(name)] == name]
        self.facts = {name: None for sheet in self.sheets for name in sheet.facts}
        # A blank heading is named column_N. Such names are left out here, or the file would be
        # taken for one that has no header.
        named = [x for x in self.columns if not x.startswith("column_")]
        self.software = recognise(named or self.columns)
        self._labels: dict[str, Labels] = {}

    @property
    def joined(self) -> dict[str, str]:
        """The columns that joined tables add, with each one's table."""
        return joined_names(self.sheets)

    def has(self, source: str) -> bool:
        """Whether the sheets have this column, or every column of this expression."""
        return self._has(source) or all(map(self._has, names_in(source)))

    def labels(self, name: str) -> Labels:
        """A column's values, with one spelling for each (`1`, `1.0` and `TRUE` are all `1`)."""
        if name not in self._labels:
            blanks = {meaning(word) for word in self.missing}
            labels = Labels.of(self._text(name)).meanings()
            self._labels[name] = labels.rename(lambda x: None if x in blanks else x)
        return self._labels[name]

    def levels(self, name: str, rows: Mask, most: int) -> list[str]:
        """A column's values, if there are from 2 to `most` and nearly all of `rows` have one."""
        text = self._text(name).filter(rows)
        if text.null_count() > 0.1 * len(text) or not 2 <= text.n_unique() <= most + 1:
            return []
        counts = Labels.of(text).without_missing().counts()
        usable = 2 <= len(counts) <= most and sorted(counts.values())[-2] >= 10
        return sorted(counts, key=natural) if usable else []

    def columns_holding(self, word: re.Pattern[str]) -> list[str]:
        """The columns of the first sheet in which a cell is `word`, in any letter case."""
        is_word = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
        holds = is_word.cast(pl.String).str.contains(rf"(?i)^\s*({word.pattern})\s*$").any()
        found = self._first_rows[0].select(holds)
        return [self.sheets[0].columns[int(x.name)] for x in found if x.item()]

    def subjects(self, sources: Iterable[str]) -> Ints:
        """Each row's subject, as a number. The ids 007 and 07 are different subjects."""
        names = dict.fromkeys(name for text in sources for name in (text, *names_in(text)))
        labels = [Labels.of(self._text(x)).without_missing() for x in names if self._has(x)]
        return combine(labels or [self.labels("file")])[0]

    def is_constant_within(self, name: str, subjects: Ints) -> bool:
        """Whether no subject has two values of a column."""
        labels = self.labels(name)
        known = ~labels.missing()
        pairs = pl.DataFrame({"subject": subjects[known], "value": labels.codes[known]}).unique()
        return not pairs["subject"].is_duplicated().any()

    def numbers(self, source: str) -> Floats:
        """The numbers of a column or expression, with NaN where a row has none."""
        return Expression(source, Option("rt"), np.zeros(len(self), bool)).numbers(
            self._rows(source)
        )

    def true(self, source: str) -> Mask:
        condition = Expression(source, Option("where"), np.zeros(len(self), bool))
        return np.asarray(condition.truths(self._rows(source)) == 1)

    def __len__(self) -> int:
        return sum(table.height for table in self._first_rows)

    @cached_property
    def _first_rows(self) -> list[pl.DataFrame]:
        rows = ROWS // len(self.sheets) + 1
        return [x.collect(x.load(list(range(len(x.names)))).head(rows)) for x in self.sheets]

    def _text(self, name: str) -> pl.Series:
        pieces = []
        for sheet, table in zip(self.sheets, self._first_rows, strict=True):
            found = sheet.find(name)
            column = table[str(found[0])] if found else sheet.added_column(name, table.height)
            if column is None:
                column = pl.Series(dtype=pl.String).extend_constant(None, table.height)
            pieces.append(as_text(column))
        return pl.concat(pieces).alias(name)

    def _rows(self, source: str) -> Rows:
        names = [name for name in dict.fromkeys([source, *names_in(source)]) if self._has(name)]
        frame = pl.DataFrame([blank(self._text(name), self.missing) for name in names])
        part = Part(self.sheets[0].label, 0, len(self), frozenset(), self.columns)
        return Rows(frame, [part], self.joined)

    def _has(self, name: str) -> bool:
        is_added = fold(name) in self.facts or fold(name) in self.sheets[0].joined
        return is_added or any(sheet.find(name) for sheet in self.sheets)


def _has_rt(sheet: Sheet, rt: str | None) -> bool:
    if rt:
        return any(sheet.find(name) for name in (rt, *names_in(rt)))
    return any(recognise(sheet.columns).tiers("rt", sheet.columns))
