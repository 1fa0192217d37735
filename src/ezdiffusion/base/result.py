"""What every analysis returns: a tidy table, and what a reader of it must know."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import as_warning
from ezdiffusion.base.output import write_table

MOST_ROWS_SHOWN = 40


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """A table of unrounded numbers, with notes on how they were made.

    Attributes:
        table: The numbers, as a polars DataFrame.
        notes: Facts about the analysis. Each is a `Message`, which is a sentence with a code.
        warnings: What may make the numbers wrong. Each is a `Message` too.
        inputs: The files that were read, which `save` never overwrites.

    Examples:
        >>> result = ezd.ez(0.802, 0.112, 0.723)
        >>> round(result.table["drift"][0], 3)
        0.1
    """

    table: pl.DataFrame
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    inputs: tuple[Path, ...] = ()

    def to_pandas(self) -> Any:
        """The table as a pandas DataFrame.

        Returns:
            A DataFrame with the rows and columns of `table`.

        Raises:
            ImportError: If pandas is not installed.

        Examples:
            >>> frame = ezd.ez(0.802, 0.112, 0.723).to_pandas()
            >>> frame["boundary"].round(2).tolist()
            [0.14]
        """
        import pandas as pd

        # The columns go through NumPy, since polars' own conversion needs pyarrow.
        return pd.DataFrame({column.name: column.to_numpy() for column in self.table})

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write the table to a file, with its numbers unrounded.

        Args:
            path: The file. Its extension gives the format: .csv, .tsv, .xlsx, .parquet or .json.
            force: Whether to replace a file that exists. One of the `inputs` is never replaced.

        Raises:
            InputError: If the file exists, has another extension, or cannot be written. Any file
                that was there before is left as it was.

        Examples:
            >>> ezd.ez(0.802, 0.112, 0.723).save("estimates.xlsx", force=True)
        """
        write_table(self.table, Path(path), force=force, inputs=self.inputs)

    def brief(self) -> pl.DataFrame:
        """The table as it is shown on a screen.

        Returns:
            The main columns of `table`. An estimate may be joined with its interval, as text.

        Examples:
            >>> ezd.ez(0.802, 0.112, 0.723, trials=200).brief()["boundary"][0][:7]
            '0.140 ['
        """
        return self.table

    def messages(self) -> list[str]:
        """Everything that is printed below the table.

        Returns:
            The notes, and then the warnings, each of which begins with "Warning:".

        Examples:
            >>> trials = ezd.read("examples/study", by="condition")
            >>> trials.messages()[0] == trials.notes[0]
            True
        """
        return [*self.notes, *map(as_warning, self.warnings)]

    def __repr__(self) -> str:
        require_working_polars()
        return "\n".join([views.text(self.brief(), most=MOST_ROWS_SHOWN), *self.messages()])

    def _repr_html_(self) -> str:
        require_working_polars()
        return views.html(self.brief(), self.messages(), most=MOST_ROWS_SHOWN)
