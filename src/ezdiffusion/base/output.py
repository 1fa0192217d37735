"""Writing files: whole or not at all, and never over an input."""

import os
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from ezdiffusion.base.errors import InputError, listing
from ezdiffusion.base.spreadsheets import protected

FIGURES = (".png", ".svg", ".pdf")
EXCEL_ROWS = 1_048_575


def as_csv(table: pl.DataFrame, separator: str = ",") -> str:
    """A table as delimited text, in which no label or heading is a formula to a spreadsheet."""
    labels = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    # Null is written as nothing, where empty text would be written as "".
    written = table.with_columns(protected(labels).replace("", None))
    headings = pl.DataFrame({"name": table.columns}, {"name": pl.String})
    written.columns = headings.select(protected(pl.col("name")))["name"].to_list()
    return written.write_csv(separator=separator)


def _write_workbook(table: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    if table.height > EXCEL_ROWS:
        raise InputError(f"Excel holds {EXCEL_ROWS:,} rows at most. Write .csv or .parquet.")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row, values in enumerate([table.columns, *table.iter_rows()]):
            for column, value in enumerate(values):
                # write() makes "{=...}" a formula whatever the options say.
                write = sheet.write_string if isinstance(value, str) else sheet.write
                write(row, column, value)
        sheet.autofit()


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".csv": lambda table, path: path.write_bytes(as_csv(table).encode()),
    ".tsv": lambda table, path: path.write_bytes(as_csv(table, "\t").encode()),
    ".xlsx": _write_workbook,
    ".parquet": pl.DataFrame.write_parquet,
    ".json": pl.DataFrame.write_json,
}


def check_target(
    path: Path, kinds: Collection[str], *, force: bool, inputs: Iterable[Path] = ()
) -> None:
    """Refuse a path that cannot or must not be written."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is one of the inputs, and is never overwritten. Name a new file.")
    if path.is_dir() or path.suffix.lower() not in kinds:
        raise InputError(f"Cannot write {path}. Name a file that ends in {listing(kinds)}.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Name a new file, or add --force to replace it.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once it is completely written."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        scratch.touch()
        yield scratch
        os.replace(scratch, path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Close it if another program has it open, or choose another place."
        ) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_table(
    table: pl.DataFrame, path: Path, *, force: bool, inputs: Iterable[Path] = ()
) -> None:
    check_target(path, WRITERS, force=force, inputs=inputs)
    with replacing(path) as scratch:
        WRITERS[path.suffix.lower()](table, scratch)
