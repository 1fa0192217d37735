"""Writing files: whole or not at all, and never over an input.

Every format is made in memory and stored by `write_file`. The libraries' own file writing does not
report a full disk reliably: some hide the cause, and some leave half a file and say nothing.
"""

import io
import os
import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.failures import cannot_write
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Setting
from ezdiffusion.base.spreadsheets import protected

FIGURES = (".png", ".svg", ".pdf")
EXCEL_ROWS = 1_048_575


def as_csv(table: pl.DataFrame, separator: str = ",") -> str:
    """A table as delimited text, in which no label or heading is a formula to a spreadsheet."""
    require_working_polars()
    labels = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    # Null is written as nothing, where empty text would be written as "".
    written = table.with_columns(protected(labels).replace("", None))
    headings = pl.DataFrame({"name": table.columns}, {"name": pl.String})
    written.columns = headings.select(protected(pl.col("name")))["name"].to_list()
    return written.write_csv(separator=separator)


def _as_workbook(table: pl.DataFrame) -> bytes:
    import xlsxwriter

    if table.height > EXCEL_ROWS:
        raise InputError(
            "too_many_rows_for_excel",
            "Excel holds {most:,} rows at most. Write .csv or .parquet.",
            most=EXCEL_ROWS,
        )
    options = {
        "in_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
    }
    memory = io.BytesIO()
    with xlsxwriter.Workbook(memory, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(row=1, col=0)
        for row, values in enumerate([table.columns, *table.iter_rows()]):
            for column, value in enumerate(values):
                # write() makes "{=...}" a formula whatever the options say.
                write = sheet.write_string if isinstance(value, str) else sheet.write
                write(row, column, value)
        sheet.autofit()
    return memory.getvalue()


def _as_parquet(table: pl.DataFrame) -> bytes:
    require_working_polars()
    memory = io.BytesIO()
    table.write_parquet(memory)
    return memory.getvalue()


WRITERS: dict[str, Callable[[pl.DataFrame], bytes]] = {
    ".csv": lambda table: as_csv(table).encode(),
    ".tsv": lambda table: as_csv(table, "\t").encode(),
    ".xlsx": _as_workbook,
    ".parquet": _as_parquet,
    ".json": lambda table: table.write_json().encode(),
}


def check_target(
    path: Path, kinds: Collection[str], *, force: bool, inputs: Iterable[Path] = ()
) -> None:
    """Refuse a path that cannot or must not be written."""
    try:
        exists = path.exists()
    except OSError as error:
        raise cannot_write(path, error) from error
    if exists and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(
            "output_is_input",
            "{path} is one of the inputs, and is never overwritten. Name a new file.",
            path=path,
        )
    if path.is_dir() or path.suffix.lower() not in kinds:
        raise InputError(
            "unknown_output_format",
            "Cannot write {path}. Name a file that ends in {choices}.",
            path=path,
            choices=list(kinds),
        )
    if not path.parent.is_dir():
        raise InputError(
            "no_output_folder",
            "Cannot write {path}: there is no folder {folder}. Create it first.",
            path=path,
            folder=path.parent,
        )
    if exists and not force:
        raise InputError(
            "output_exists",
            "{path} already exists. Name a new file, or add {force} to replace it.",
            path=path,
            force=Setting(force=True),
        )


def write_file(path: Path, content: bytes) -> None:
    """Write a scratch file, which becomes `path` only once it is complete."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        with scratch.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # a network disk may not say that it is full until now
        os.replace(scratch, path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_table(
    table: pl.DataFrame, path: Path, *, force: bool, inputs: Iterable[Path] = ()
) -> None:
    """Write a table in the format that the extension of `path` names."""
    check_target(path, WRITERS, force=force, inputs=inputs)
    write_file(path, WRITERS[path.suffix.lower()](table))
