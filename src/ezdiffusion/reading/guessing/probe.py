"""A look at the first rows of a few files, for guessing how to read them all."""

import re
from functools import cached_property

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import listing
from ezdiffusion.data.values import Labels, as_text, fold, meaning, natural
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import names_in
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.guessing.software import recognise
from ezdiffusion.reading.rows import Part, Rows, blank
from ezdiffusion.reading.sources import Sources

FILES = 12
ROWS = 60_000


class Probe:
    """Up to a dozen sheets, taken evenly from the sources."""

    def __init__(self, sources: Sources, rt: str | None, missing: tuple[str, ...]) -> None:
        sheets: list[Sheet] = []
        failure = None
        for index in np.unique(np.linspace(0, len(sources.items) - 1, FILES).astype(int)).tolist():
            try:
                sheets += sources.peek(index)
            except InputError as error:  # the full reading decides whether it may be skipped
                failure = failure or error
        if not (sheets := [sheet for sheet in sheets if sheet.has_rows()]):
            where = listing(sources.paths, 3) or "the data frame"
            raise failure or InputError(
                f"No rows of data in {where}: it is empty, or has only a header. "
                "Check that the experiment saved its data."
            )
        self.missing = missing
        self.sheets = [sheet for sheet in sheets if _has_rt(sheet, rt)] or sheets
        spellings = {name: None for sheet in self.sheets for name in sheet.columns}
        first = {fold(name): name for name in reversed(spellings)}
        own = set(self.sheets[0].columns)
        self.columns = [name for name in spellings if name in own or first[fold(name)] == name]
        self.facts = {name: None for sheet in self.sheets for name in sheet.facts}
        # A blank name in a header is not the sign of a file that has none.
        named = [x for x in self.columns if not x.startswith("column_")]
        self.software = recognise(named or self.columns)
        self._labels: dict[str, Labels] = {}

    def has(self, source: str) -> bool:
        """Whether the sheets have this column, or every column of this expression."""
        return self._has(source) or all(map(self._has, names_in(source)))

    def labels(self, name: str) -> Labels:
        """A column's values by their meaning."""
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
        found = self._tops[0].select(holds)
        return [self.sheets[0].columns[int(x.name)] for x in found if x.item()]

    def numbers(self, source: str) -> Floats:
        """NaN where there is no number."""
        return Expression(source, "--rt", np.zeros(len(self), bool)).numbers(self._rows(source))

    def true(self, source: str) -> Mask:
        condition = Expression(source, "--where", np.zeros(len(self), bool))
        return np.asarray(condition.truths(self._rows(source)) == 1)

    def __len__(self) -> int:
        return sum(top.height for top in self._tops)

    @cached_property
    def _tops(self) -> list[pl.DataFrame]:
        rows = ROWS // len(self.sheets) + 1
        return [x.collect(x.load(list(range(len(x.names)))).head(rows)) for x in self.sheets]

    def _text(self, name: str) -> pl.Series:
        pieces = []
        for sheet, top in zip(self.sheets, self._tops, strict=True):
            found, fact = (
                sheet.find(name),
                pl.Series([sheet.facts.get(fold(name))], dtype=pl.String),
            )
            pieces.append(
                as_text(top[str(found[0])]) if found else fact.new_from_index(0, len(top))
            )
        return pl.concat(pieces).alias(name)

    def _rows(self, source: str) -> Rows:
        names = [name for name in dict.fromkeys([source, *names_in(source)]) if self._has(name)]
        frame = pl.DataFrame([blank(self._text(name), self.missing) for name in names])
        return Rows(frame, [Part(self.sheets[0].label, 0, len(self), frozenset(), self.columns)])

    def _has(self, name: str) -> bool:
        return fold(name) in self.facts or any(sheet.find(name) for sheet in self.sheets)


def _has_rt(sheet: Sheet, rt: str | None) -> bool:
    if rt:
        return any(sheet.find(name) for name in (rt, *names_in(rt)))
    return any(recognise(sheet.columns).tiers("rt", sheet.columns))
