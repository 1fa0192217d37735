"""One table of a file, whatever the file's format."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.data.values import column_name, fold


@dataclass
class Sheet:
    """Column names, and a way to get columns without parsing the rest.

    Attributes:
        names: The header as written; empty text where there is none.
        load: Columns by position, as a frame whose columns are named by position.
        first_row: The number that a spreadsheet would show beside the first row of data.
        title: Its name within a workbook of several.
        label: What messages call it.
        facts: Values that its path gives to every row, such as `file`.
        warnings: Damage that reading it got past.
    """

    names: list[str]
    load: Callable[[list[int]], pl.LazyFrame]
    first_row: int = 1
    title: str = ""
    label: str = "the data frame"
    facts: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of_columns(
        cls, names: list[str], column: Callable[[int], pl.Series], first_row: int = 1
    ) -> "Sheet":
        def load(positions: list[int]) -> pl.LazyFrame:
            return pl.LazyFrame([column(i).alias(str(i)) for i in positions])

        return cls(names, load, first_row)

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Run a query on `load`'s columns."""
        try:
            return query.collect()
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"Cannot read {self.label}: {cause}. Save it again.") from error

    def has_rows(self) -> bool:
        return bool(self.names) and not self.collect(self.load([0]).head(1)).is_empty()

    @cached_property
    def columns(self) -> list[str]:
        """The names that options can use."""
        names = [column_name(name.strip()) for name in self.names]
        return [name or f"column_{i}" for i, name in enumerate(names, 1)]

    @cached_property
    def _folded(self) -> list[str]:
        return [fold(name) for name in self.columns]

    def find(self, name: str) -> list[int]:
        """Where a column is: by its exact name, by any case of it, or as `column_3`."""
        if name in self.columns:
            return [i for i, column in enumerate(self.columns) if column == name]
        if (word := fold(name)) in self._folded:
            return [i for i, column in enumerate(self._folded) if column == word]
        numbered = re.fullmatch(r"column_([1-9]\d{0,5})", word)
        return [int(numbered[1]) - 1] if numbered and int(numbered[1]) <= len(self.names) else []
