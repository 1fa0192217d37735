"""The wanted columns of every source as one table, which knows where each row came from."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Ints, Mask
from ezdiffusion.base.errors import InputError, nearest
from ezdiffusion.base.messages import Message, Option
from ezdiffusion.base.parallel import map_on_threads
from ezdiffusion.data.ledger import Part, locate, part_offsets
from ezdiffusion.data.values import MISSING, as_text, fold
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.thousands import without_thousands_marks


@dataclass(frozen=True)
class Rows:
    """The rows of `parts`, end to end.

    Attributes:
        frame: The columns that were loaded.
        parts: The sheets that the rows came from.
        joined: The columns that only joined tables have, loaded or not, with each one's table.
    """

    frame: pl.DataFrame
    parts: list[Part]
    joined: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return sum(part.height for part in self.parts)

    def offsets(self) -> Ints:
        """Where each part's rows begin, and where the last part's end."""
        return part_offsets(self.parts)

    def place(self, index: int) -> str:
        """The file and row number of a row, for use in a message."""
        parts, rows = locate(self.parts, np.array([index]))
        return f"{self.parts[parts[0]].label}, row {rows[0]}"

    def empty(self) -> Mask:
        """The rows with nothing in any column that was read from the file itself."""
        from_file = pl.exclude(
            "file", "folder", "sheet", "sub", *filter(self.is_joined, self.frame.columns)
        )
        return self.frame.select(pl.all_horizontal(from_file.is_null())).to_series().to_numpy()

    def is_joined(self, name: str) -> bool:
        return self.table_of(name) is not None

    def table_of(self, name: str) -> str | None:
        """The label of the joined table that a column comes from, if it comes from one."""
        return next((table for x, table in self.joined.items() if fold(x) == fold(name)), None)

    def without_thousands_marks(self, name: str, warnings: list[Message]) -> pl.Series:
        """A column in which 1,250 has become 1250, if the mark clearly separates thousands."""
        if self.is_joined(name):  # its marks were handled when its table was joined
            return self.frame[name]
        part = next((x for x in self.parts if name in x.found), self.parts[0])
        files = part.label if len(self.parts) == 1 else f"{part.label} and the other files"
        return without_thousands_marks(self.frame[name], files, part.separator, warnings)

    def column(self, name: str, option: Option | str) -> pl.Series:
        if name not in self.frame.columns:
            first = self.parts[0]
            raise no_column(name, option, first.label, [*first.columns, *self.joined])
        return self.frame[name]

    def with_column(self, column: pl.Series) -> "Rows":
        return replace(self, frame=self.frame.with_columns(column))


def no_column(name: str, option: Option | str, label: str, columns: Iterable[str]) -> InputError:
    if option == Option("by"):  # the user may have named it in a formula, or as a factor
        return InputError(
            "no_column",
            "{file} has no column '{name}' to split the trials by. {hint}",
            file=label,
            name=name,
            hint=nearest(name, columns),
        )
    return InputError(
        "no_column",
        "{file} has no column '{name}', which {option} needs. {hint}",
        file=label,
        name=name,
        option=option,
        hint=nearest(name, columns),
    )


def joined_names(sheets: Sequence[Sheet]) -> dict[str, str]:
    """The columns that joined tables add, with each one's table. Every sheet has the same ones."""
    tables = {x.values.name: x.table for x in sheets[0].joined.values()} if sheets else {}
    return {name: x for name, x in tables.items() if not any(sheet.find(name) for sheet in sheets)}


def load_rows(
    sheets: Sequence[Sheet],
    wanted: Collection[str],
    measured: Collection[str] = (),
    missing: Collection[str] = (),
) -> Rows:
    """Parse the `wanted` columns; the `measured` ones are expected to hold numbers."""
    tables = list(
        map_on_threads(lambda x: _load_sheet(x, wanted, measured), sheets, None, "Reading")
    )
    return Rows(_stack(tables, missing), [part for part, _ in tables], joined_names(sheets))


def _load_sheet(
    sheet: Sheet, wanted: Collection[str], measured: Collection[str]
) -> tuple[Part, pl.DataFrame]:
    found = {column: at for column in wanted if (at := sheet.find(column))}
    positions = sorted({i for at in found.values() for i in at})
    if sheet.names and not positions:
        positions = [0]  # some column is needed to count the rows
    measured_positions = {str(i) for column in measured for i in found.get(column, ())}
    # Numbers and labels take a fraction of the memory of text, so convert while parsing.
    text = pl.selectors.string()
    numeric = text & pl.selectors.by_name(measured_positions)
    number = numeric.cast(pl.Float64, strict=False)
    query = sheet.load(positions).with_columns(
        number.name.suffix(" number"),
        pl.when(number.is_null()).then(numeric).cast(pl.Categorical).name.keep(),
        (text - numeric).cast(pl.Categorical),
    )
    table = sheet.collect(query)
    for name in measured_positions:
        if f"{name} number" in table.columns:
            table = table.with_columns(
                _merge_numbers_and_words(table[f"{name} number"], table[name]).alias(name)
            )
    columns = [_single_column(sheet, column, at, table) for column, at in found.items()]
    for column in set(wanted) - found.keys():
        added = sheet.added_column(column, table.height)
        if added is not None:
            columns.append(added)
    frame = pl.DataFrame(columns)
    loaded = frozenset(frame.columns)
    part = Part(sheet.label, sheet.first_row, table.height, loaded, sheet.columns, sheet.separator)
    return part, frame


def _merge_numbers_and_words(numbers: pl.Series, words: pl.Series) -> pl.Series:
    """The numbers alone if the words only mark empty cells; otherwise both, as text."""
    if all(fold(word) in MISSING for word in words.drop_nulls().unique().head(100)):
        return numbers
    return words.cast(pl.String).fill_null(as_text(numbers))


def _single_column(sheet: Sheet, name: str, positions: list[int], table: pl.DataFrame) -> pl.Series:
    """The one column of that name.

    Several columns may have the name, provided that those which are not empty agree.
    """
    copies = [table[str(i)] for i in positions]
    first, *others = [copy for copy in copies if copy.null_count() < len(copy)] or copies
    if any(not as_text(first).equals(as_text(other)) for other in others):
        raise InputError(
            "ambiguous_column",
            "{file} has {n} different columns named '{name}'. "
            "Name one by its position instead: {choices}.",
            file=sheet.label,
            n=len(positions),
            name=name,
            choices=[f"column_{i + 1}" for i in positions],
        )
    return first.alias(name)


def _stack(tables: list[tuple[Part, pl.DataFrame]], missing: Collection[str]) -> pl.DataFrame:
    """Put sheets end to end whose columns, and their types, may differ."""
    columns = []
    for name in dict.fromkeys(name for _, frame in tables for name in frame.columns):
        pieces = [frame.get_column(name, default=None) for _, frame in tables]
        kinds = {piece.dtype for piece in pieces if piece is not None}
        kind = kinds.pop() if len(kinds) == 1 else pl.String()
        same_type = []
        for piece, (part, _) in zip(pieces, tables, strict=True):
            if piece is None:
                same_type.append(pl.Series(dtype=kind).extend_constant(None, part.height))
            else:
                same_type.append(piece if piece.dtype == kind else as_text(piece))
        column = pl.concat(same_type)
        columns.append(blank(column.rechunk() if len(tables) > 1 else column, missing).alias(name))
    return pl.DataFrame(columns)


def blank(column: pl.Series, missing: Collection[str]) -> pl.Series:
    """Empty the cells that hold one of the user's own codes for a missing value."""
    if not missing:
        return column
    text = as_text(column)
    words = text.str.strip_chars().str.to_lowercase().str.replace(r"[.,]0+$", "")
    return text.set(words.is_in([fold(word) for word in missing]).fill_null(False), None)
