"""What every analysis returns: a tidy table, and what a reader of it must know."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Message
from ezdiffusion.base.output import write_table

_UNGUARDED = ("messages", "save", "to_pandas")  # these need no polars, or check it themselves


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """A table of unrounded numbers, with notes on how they were made.

    Attributes:
        table: The numbers, as a polars DataFrame.
        notes: Facts about the analysis, in sentences.
        warnings: What may make the numbers wrong, in sentences.
        inputs: The files that were read, which `save` never overwrites.
    """

    table: pl.DataFrame
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    inputs: tuple[Path, ...] = ()

    if not TYPE_CHECKING:  # mypy would take every misspelt attribute to exist

        def __getattribute__(self, name: str) -> Any:
            """Whatever a result computes needs polars. What it stores can be read anywhere."""
            if not (name.startswith("_") or name in _UNGUARDED or name in self.__dict__):
                require_working_polars()
            return super().__getattribute__(name)

    def to_pandas(self) -> Any:
        """The table as a pandas DataFrame."""
        import pandas as pd

        # Through numpy, since polars' own conversion needs pyarrow.
        return pd.DataFrame({column.name: column.to_numpy() for column in self.table})

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write the table as csv, tsv, xlsx, parquet or json, by the extension of `path`."""
        write_table(self.table, Path(path), force=force, inputs=self.inputs)

    def brief(self) -> pl.DataFrame:
        """The columns worth showing on a screen."""
        return self.table

    def messages(self) -> list[str]:
        """Notes, then warnings, as they are printed."""
        warnings = [Message("warning", "Warning: {warning}", warning=x) for x in self.warnings]
        return [*self.notes, *warnings]

    def __repr__(self) -> str:
        return "\n".join([views.text(self.brief(), most=40), *self.messages()])

    def _repr_html_(self) -> str:
        return views.html(self.brief(), self.messages(), most=40)
