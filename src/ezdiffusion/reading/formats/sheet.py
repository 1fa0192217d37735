"""One table of a file, whatever the file's format."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import polars as pl

from ezdiffusion.base.arrays import Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.spreadsheets import restored
from ezdiffusion.data.values import column_name, fold


class EmptyFileError(InputError):
    """A file with nothing in it. In a folder it is skipped, where other damage is an error."""


def empty_file() -> EmptyFileError:
    return EmptyFileError("empty_file", "it is empty. Check that the experiment saved its data")


@dataclass(frozen=True)
class UnparsedText:
    """Delimited text whose header holds the positions of the columns.

    Most columns of most files are never used, so each is parsed only when it is asked for.
    """

    text: bytes = field(repr=False)
    separator: str
    has_apostrophes: bool

    def lazy(self) -> pl.LazyFrame:
        table = pl.scan_csv(self.text, separator=self.separator, infer_schema=False)
        return table.select(restored(pl.all())) if self.has_apostrophes else table


class JoinedColumn(NamedTuple):
    """A column that a joined table adds to a sheet.

    Attributes:
        values: The column, as it is in the joined table.
        places: For each row of the sheet, the position of its value in `values`.
        table: What messages call the joined table.
    """

    values: pl.Series
    places: Ints
    table: str


@dataclass
class Sheet:
    """A table in memory. Its file is never read again.

    Attributes:
        names: The header as written; empty text where there is none.
        body: The cells, in columns that are named by their positions.
        first_row: The number that a spreadsheet would show beside the first row of data.
        separator: The character between its cells, if it is a text file.
        title: Its name within a workbook of several.
        label: What messages call it.
        facts: Values that its path gives to every row, such as `file`.
        joined: The columns that joined tables give to its rows, by their folded names.
        warnings: Messages about damage that did not stop it from being read.
    """

    names: list[str]
    body: UnparsedText | pl.DataFrame
    first_row: int = 1
    separator: str = ""
    title: str = ""
    label: str = "the data frame"
    facts: dict[str, str] = field(default_factory=dict)
    joined: dict[str, JoinedColumn] = field(default_factory=dict)
    warnings: list[Message] = field(default_factory=list)

    @classmethod
    def of_columns(cls, names: list[str], columns: list[pl.Series]) -> "Sheet":
        return cls(names, pl.DataFrame([x.alias(str(i)) for i, x in enumerate(columns)]))

    def load(self, positions: list[int]) -> pl.LazyFrame:
        """Some columns, named by their positions."""
        return self.body.lazy().select(map(str, positions))

    def added_column(self, name: str, height: int) -> pl.Series | None:
        """The first rows of a column from the path or a joined table; None for any other name."""
        if fact := self.facts.get(fold(name)):
            return pl.Series(name, [fact], pl.Categorical).new_from_index(0, height)
        if joined := self.joined.get(fold(name)):
            return joined.values.gather(joined.places[:height]).alias(name)
        return None

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Run a query on `load`'s columns."""
        try:
            return query.collect()
        except pl.exceptions.PolarsError as error:
            raise InputError(
                "unreadable_sheet",
                "Cannot read {file}: {cause}. Save it again.",
                file=self.label,
                cause=str(error).splitlines()[0],
            ) from error

    def has_rows(self) -> bool:
        return bool(self.names) and not self.collect(self.load([0]).head(1)).is_empty()

    @cached_property
    def columns(self) -> list[str]:
        """The names that options can use."""
        return _usable_names(tuple(self.names))

    @cached_property
    def _folded(self) -> list[str]:
        return _folded_names(tuple(self.columns))

    def find(self, name: str) -> list[int]:
        """Where a column is: by its exact name, by any case of it, or as `column_3`."""
        if name in self.columns:
            return [i for i, column in enumerate(self.columns) if column == name]
        word = fold(name)
        if word in self._folded:
            return [i for i, column in enumerate(self._folded) if column == word]
        numbered = re.fullmatch(r"column_([1-9]\d{0,5})", word)
        return [int(numbered[1]) - 1] if numbered and int(numbered[1]) <= len(self.names) else []


# The files of a study usually have one header, so they share these two lists.
@lru_cache(maxsize=16)
def _usable_names(header: tuple[str, ...]) -> list[str]:
    names = [column_name(name.strip()) for name in header]
    return [name or f"column_{i}" for i, name in enumerate(names, 1)]


@lru_cache(maxsize=16)
def _folded_names(names: tuple[str, ...]) -> list[str]:
    return [fold(name) for name in names]
