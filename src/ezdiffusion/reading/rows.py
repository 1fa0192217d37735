"""The wanted columns of every source as one table, which knows where each row came from."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Ints, Mask
from ezdiffusion.base.errors import InputError, nearest
from ezdiffusion.base.messages import listing
from ezdiffusion.base.parallel import spread
from ezdiffusion.data.values import MISSING, as_text, fold
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.sources import Sources


@dataclass(frozen=True)
class Part:
    """One sheet's share of the rows."""

    label: str
    first_row: int
    height: int
    found: frozenset[str]  # the wanted columns that it has
    columns: list[str]


@dataclass(frozen=True)
class Rows:
    """The rows of `parts`, end to end."""

    frame: pl.DataFrame
    parts: list[Part]
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(part.height for part in self.parts)

    def offsets(self) -> Ints:
        """Where each part's rows begin, and where the last part's end."""
        return np.cumsum([0, *(part.height for part in self.parts)])

    def place(self, index: int) -> str:
        """A row as a message names it."""
        parts, rows = locate(self.parts, np.array([index]))
        return f"{self.parts[parts[0]].label}, row {rows[0]}"

    def empty(self) -> Mask:
        """The rows with nothing in any column that was read from the file itself."""
        own = pl.exclude("file", "folder", "sheet", "sub")
        return self.frame.select(pl.all_horizontal(own.is_null())).to_series().to_numpy()

    def column(self, name: str, option: str) -> pl.Series:
        if name not in self.frame.columns:
            raise no_column(name, option, self.parts[0].label, self.parts[0].columns)
        return self.frame[name]


def no_column(name: str, option: str, label: str, columns: Iterable[str]) -> InputError:
    return InputError(
        f"{label} has no column '{name}', which {option} needs. {nearest(name, columns)}"
    )


def locate(parts: Sequence[Part], positions: Ints) -> tuple[Ints, Ints]:
    """The part of each position, and its row number within that part."""
    offsets = np.cumsum([0, *(part.height for part in parts)])
    index = np.searchsorted(offsets, positions, "right") - 1
    return index, positions - offsets[index] + np.array([part.first_row for part in parts])[index]


def load_rows(
    sources: Sources, wanted: Collection[str], measured: Collection[str], missing: Collection[str]
) -> Rows:
    """Read the `wanted` columns; the `measured` ones are expected to hold numbers."""

    def load(index: int) -> tuple[list[tuple[Part, pl.DataFrame]], list[str]]:
        source = sources.items[index]
        try:
            sheets = sources.open(index)
        except InputError as error:
            # A folder may hold an aborted session's empty file. Damage is another matter.
            if source.named or "it is empty" not in str(error):
                raise
            return [], [f"{source.origin} is empty, and was skipped."]
        tables = [_load_sheet(sheet, wanted, measured) for sheet in sheets]
        return tables, [f"{x.label}: {warning}." for x in sheets for warning in x.warnings]

    loaded = list(spread(load, range(len(sources.items)), None, "Reading"))
    rows = _stack([table for tables, _ in loaded for table in tables], missing)
    return replace(rows, warnings=[warning for _, warnings in loaded for warning in warnings])


def _load_sheet(
    sheet: Sheet, wanted: Collection[str], measured: Collection[str]
) -> tuple[Part, pl.DataFrame]:
    found = {column: at for column in wanted if (at := sheet.find(column))}
    positions = sorted({i for at in found.values() for i in at}) or [0][: len(sheet.names)]
    plain = {str(i) for column in measured for i in found.get(column, ())}
    # Numbers and labels take a fraction of the memory of text, so convert while parsing.
    text = pl.selectors.string()
    numeric = text & pl.selectors.by_name(plain)
    number = numeric.cast(pl.Float64, strict=False)
    query = sheet.load(positions).with_columns(
        number.name.suffix(" number"),
        pl.when(number.is_null()).then(numeric).cast(pl.Categorical).name.keep(),
        (text - numeric).cast(pl.Categorical),
    )
    table = sheet.collect(query)
    for name in plain:
        if (values := table.get_column(f"{name} number", default=None)) is not None:
            table = table.with_columns(_with_words(values, table[name]).alias(name))
    columns = [_only(sheet, column, at, table) for column, at in found.items()]
    for column in set(wanted) - found.keys():
        if fact := sheet.facts.get(fold(column)):
            only = pl.Series(column, [fact], pl.Categorical)
            columns.append(only.new_from_index(0, table.height))
    frame = pl.DataFrame(columns)
    return Part(
        sheet.label, sheet.first_row, table.height, frozenset(frame.columns), sheet.columns
    ), frame


def _with_words(numbers: pl.Series, words: pl.Series) -> pl.Series:
    """A column whose cells were each read as a number or left as a word."""
    if all(fold(word) in MISSING for word in words.drop_nulls().unique().head(100)):
        return numbers
    return words.cast(pl.String).fill_null(as_text(numbers))


def _only(sheet: Sheet, name: str, positions: list[int], table: pl.DataFrame) -> pl.Series:
    """The column of that name. Several may share it if they agree or all but one are empty."""
    copies = [table[str(i)] for i in positions]
    first, *others = [copy for copy in copies if copy.null_count() < len(copy)] or copies
    if any(not as_text(first).equals(as_text(other)) for other in others):
        raise InputError(
            f"{sheet.label} has {len(positions)} different columns named '{name}'. "
            f"Name one by its position instead: {listing(f'column_{i + 1}' for i in positions)}."
        )
    return first.alias(name)


def _stack(tables: list[tuple[Part, pl.DataFrame]], missing: Collection[str]) -> Rows:
    """Join sheets whose columns, and their types, may differ."""
    columns = []
    for name in dict.fromkeys(name for _, frame in tables for name in frame.columns):
        pieces = [frame.get_column(name, default=None) for _, frame in tables]
        kinds = {piece.dtype for piece in pieces if piece is not None}
        kind = kinds.pop() if len(kinds) == 1 else pl.String()
        column = pl.concat(
            pl.Series(dtype=kind).extend_constant(None, part.height)
            if piece is None
            else (piece if piece.dtype == kind else as_text(piece))
            for piece, (part, _) in zip(pieces, tables, strict=True)
        )
        columns.append(blank(column.rechunk() if len(tables) > 1 else column, missing).alias(name))
    return Rows(pl.DataFrame(columns), [part for part, _ in tables])


def blank(column: pl.Series, missing: Collection[str]) -> pl.Series:
    """Empty the cells that hold one of the user's own codes for a missing value."""
    if not missing:
        return column
    text = as_text(column)
    words = text.str.strip_chars().str.to_lowercase().str.replace(r"[.,]0+$", "")
    return text.set(words.is_in([fold(word) for word in missing]).fill_null(False), None)
