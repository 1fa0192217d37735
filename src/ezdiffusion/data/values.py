"""What the text in a cell means: missing, a number, true or false, or a label."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats, Ints, Mask

# A block of this many numbers fits in the processor's cache.
BLOCK = 2**16
MISSING = frozenset(
    {"", ".", "-", "[]", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "none", "null", "#null!"}
    | {"undefined", "#nv", "#n/d", "#n/b", "end of file"}
)
# Spreadsheets write TRUE and FALSE in their user's language.
BOOLEANS = {
    **dict.fromkeys(("true", "wahr", "vrai", "waar", "verdadero", "verdadeiro", "vero"), 1),
    **dict.fromkeys(("sant", "sand", "sann", "tosi", "prawda", "pravda", "igaz", "истина"), 1),
    **dict.fromkeys(("false", "falsch", "faux", "onwaar", "falso", "falskt", "falsk"), 0),
    **dict.fromkeys(("usann", "epätosi", "fałsz", "nepravda", "hamis", "ложь"), 0),
    "doğru": 1,
    "yanliş": 0,
    "yanlış": 0,
}
TRUTHS = {
    **BOOLEANS,
    **dict.fromkeys(("1", "correct", "yes", "y", "t", "richtig", "ja", "oui", "sí", "si"), 1),
    **dict.fromkeys(("0", "incorrect", "error", "wrong", "no", "n", "f", "nein", "nee", "non"), 0),
}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_LIST_OF_ONE = re.compile(r"\[u?['\"]?([^,'\"\]]+)['\"]?\]")  # how PsychoPy stores a key press


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """Text in lower case, with single spaces and one Unicode form, for comparing names."""
    return " ".join(normalize("NFKC", text).casefold().split())


def level_key(value: str) -> str:
    """A text that is the same for all spellings of one level."""
    if NUMBER.fullmatch(value):
        return re.sub(r"(\.\d*[1-9])0+$|\.0*$", r"\1", value.replace(",", "."))
    if fold(value) in BOOLEANS:
        return f"boolean {BOOLEANS[fold(value)]}"
    # Short labels keep their case, since `Aa` and `AA` may well be two conditions.
    return fold(value).rstrip(".") if len(value) > 2 else value


def column_name(name: str) -> str:
    """A column's name as we use it. Polars would take `*` or `^a$` for a pattern of names."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return f"[{name}]" if is_pattern else name


def is_missing_label(text: str) -> bool:
    """A lower-case `none` names a condition; Python's `None` is an empty cell."""
    return fold(text) in MISSING and text != "none"


def meaning(text: str) -> str | None:
    """One spelling for all the ways to write a value: `F` and `f`; `1`, `1.0` and `TRUE`."""
    word = fold(text)
    if listed := _LIST_OF_ONE.fullmatch(word):
        word = listed[1]
    if word in MISSING:
        return None
    if NUMBER.fullmatch(word):
        return f"{float(word.replace(',', '.')):.15g}"
    return str(BOOLEANS.get(word, word))


def numbers(column: pl.Series) -> tuple[Floats, Mask]:
    """A column's numbers (NaN where there is none), and where it holds text instead."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        values = column.cast(pl.Float64).to_numpy()
        return values, np.isinf(values)
    column = column.cast(pl.String)
    values = column.cast(pl.Float64, strict=False).to_numpy()
    text = np.isinf(values)
    unread = np.flatnonzero(np.isnan(values) & column.is_not_null().to_numpy())
    if unread.size:
        words = column.gather(unread).str.strip_chars().str.to_lowercase()
        plain = (
            words.str.strip_chars("[]")
            .str.replace("−", "-")
            .str.replace(r"^(\d{1,3})[\s'’](\d{3}(?:[.,]\d+)?)$", "${1}${2}")  # 1 234,5
            .str.replace(r"^(\d{1,3})(?:,(\d{3}\.\d+)|\.(\d{3},\d+))$", "${1}${2}${3}")  # 1,234.5
            .str.replace(",", ".")
        )
        values = values.copy()
        values[unread] = plain.cast(pl.Float64, strict=False).to_numpy()
        text[unread] = ~np.isfinite(values[unread]) & ~words.is_in(list(MISSING)).to_numpy()
    return values, text


def natural(label: str) -> tuple[Any, ...]:
    """A sort key that puts 2 before 10, and s2 before s10."""
    if NUMBER.fullmatch(label):
        return (0, float(label.replace(",", ".")), label)
    parts = re.split(r"([0-9]{1,18})", label.casefold())
    return (1, [int(part) if i % 2 else part for i, part in enumerate(parts)], label)


def as_text(column: pl.Series) -> pl.Series:
    """A typed column as it would be written in a text file; 7.0 is the id 7."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration, pl.Binary):
        return pl.Series([None if x is None else str(x) for x in column.to_list()], dtype=pl.String)
    return column.cast(pl.String)


def gather(values: Array, codes: Ints) -> Array:
    """`values[codes]` in blocks, which is several times faster for codes of 8 or 16 bits."""
    gathered = np.empty(len(codes), values.dtype)
    for start in range(0, len(codes), BLOCK):
        gathered[start : start + BLOCK] = values.take(codes[start : start + BLOCK])
    return gathered


def tally(codes: Ints, size: int) -> Ints:
    """`np.bincount` in blocks, so that it does not copy all the codes to 64 bits at once."""
    counts = np.zeros(size, np.int64)
    step = max(4 * BLOCK, size)
    for start in range(0, len(codes), step):
        counts += np.bincount(codes[start : start + step], minlength=size)
    return counts


@dataclass(frozen=True)
class Labels:
    """A column stored like a factor in R: row `i` has the value `values[codes[i]]`."""

    codes: Ints
    values: list[str | None]

    @classmethod
    def of(cls, column: pl.Series) -> "Labels":
        if not (column.dtype.is_numeric() or column.dtype == pl.Categorical):
            column = as_text(column).cast(pl.Categorical)
        distinct = column.drop_nulls().unique()
        kind = np.min_scalar_type(len(distinct))
        if column.dtype == pl.Categorical:
            physical = distinct.to_physical().to_numpy()
            position = np.full(int(physical.max(initial=0)) + 2, len(distinct), kind)
            position[physical] = np.arange(len(distinct))
            codes = np.concatenate(
                [
                    gather(position, chunk.fill_null(len(position) - 1).to_numpy())
                    for chunk in column.to_physical().get_chunks()
                ]
            )
        else:
            positions = pl.Series(np.arange(len(distinct), dtype=kind))
            codes = column.replace_strict(distinct, positions, default=len(distinct)).to_numpy()
        values = [None if x is None else normalize("NFC", x.strip()) for x in as_text(distinct)]
        return cls(codes, [*values, None])

    @classmethod
    def numbered(cls, codes: Array) -> "Labels":
        """Whole numbers from 0 up as labels with no names, so that they can be combined."""
        return cls(codes, [None] * (int(codes.max(initial=0)) + 1))

    def seldom_changes(self) -> bool:
        """Whether the value holds for long stretches of rows, as a group's or a block's does."""
        return bool(np.mean(np.diff(self.codes) != 0) < 0.1)

    def rename(self, name: Callable[[str], str | None]) -> "Labels":
        """Rename each value, merging equal names. They come sorted, with None last."""
        names = [None if value is None else name(value) for value in self.values]
        order: list[str | None] = [*sorted({x for x in names if x is not None}, key=natural), None]
        position = {value: i for i, value in enumerate(order)}
        lookup = np.array([position[x] for x in names], np.min_scalar_type(len(order)))
        unchanged = (lookup == np.arange(len(lookup))).all()
        return Labels(self.codes if unchanged else gather(lookup, self.codes), order)

    def without_missing(self, keep: Collection[str] = ()) -> "Labels":
        """These labels with None for words such as NA, unless the word is among `keep`."""
        keep = {*keep, *self._signs()}
        return self.rename(lambda x: None if is_missing_label(x) and fold(x) not in keep else x)

    def meanings(self) -> "Labels":
        """These labels with one spelling for each value, as `meaning` gives it."""
        signs = self._signs()
        return self.rename(lambda x: x if x in signs else meaning(x))

    def _signs(self) -> set[str]:
        """A dash usually marks an empty cell, but it means minus if the column also holds "+"."""
        return {"-"} if "+" in self.values else set()

    def convert(self, value: Callable[[str], Any], empty: Any, dtype: Any = None) -> Array:
        """A function of each row's value; `empty` where there is none."""
        values = np.array([empty if x is None else value(x) for x in self.values], dtype)
        return gather(values, self.codes)

    def among(self, values: Collection[str]) -> Mask:
        return gather(np.array([x in values for x in self.values], bool), self.codes)

    def missing(self) -> Mask:
        return gather(np.array([x is None for x in self.values], bool), self.codes)

    def counts(self, rows: Mask | None = None) -> dict[str, int]:
        """How often each value occurs, commonest first."""
        found = tally(self.codes if rows is None else self.codes[rows], len(self.values)).tolist()
        pairs = [(x, n) for x, n in zip(self.values, found, strict=True) if x is not None and n]
        return dict(sorted(pairs, key=lambda pair: (-pair[1], pair[0])))

    def at(self, rows: Array) -> "Labels":
        return Labels(self.codes[rows], self.values)

    def series(self, name: str = "") -> pl.Series:
        return pl.Series(name, self.values, pl.String).gather(self.codes)


def combine(columns: list[Labels]) -> tuple[Ints, list[Labels]]:
    """Number the combinations of values that occur, in order; also give each one's values."""
    widths = [len(column.values) for column in columns]
    size = math.prod(widths)
    if size > 2**62:  # too many for one key, so take them in two steps
        codes, parts = combine(columns[:-1])
        codes, (first, last) = combine([Labels.numbered(codes), columns[-1]])
        return codes, [*(part.at(first.codes) for part in parts), last]
    # Each combination gets one number, with a column's code as each digit: with 10 values in the
    # second column, the codes 3 and 7 give 37. That is far faster than comparing rows.
    keys = columns[0].codes.astype(np.min_scalar_type(size))
    for column, width in zip(columns[1:], widths[1:], strict=True):
        keys *= width
        keys += column.codes.astype(keys.dtype, copy=False)
    if size > len(keys):
        present, codes = np.unique(keys, return_inverse=True)
    else:
        seen = tally(keys, size) > 0
        present = np.flatnonzero(seen)
        codes = gather((np.cumsum(seen) - 1).astype(np.min_scalar_type(len(present))), keys)
    places = np.unravel_index(present.astype(np.int64), widths)
    return codes, [Labels(at, x.values) for at, x in zip(places, columns, strict=True)]
