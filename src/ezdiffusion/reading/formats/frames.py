"""Tables that arrive with types: pandas and polars frames, Parquet and SPSS."""

import io
from typing import Any

import numpy as np
import polars as pl

from ezdiffusion.base.extras import missing_extra
from ezdiffusion.data.values import as_text
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.formats.sizes import check_table


def from_frame(frame: Any) -> Sheet:
    """A copy of a user's frame, which later changes to that frame do not reach."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        table = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        return Sheet.of_columns(table.columns, [_detached(column) for column in table])
    if any(name not in (None, *frame.columns) for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_from_pandas(frame.iloc[:, i]) for i in range(len(frame.columns))]
    return Sheet.of_columns(list(map(str, frame.columns)), columns)


def from_own_table(table: pl.DataFrame) -> Sheet:
    """A table that was just read from a file, and so needs no copy."""
    return Sheet.of_columns(table.columns, table.get_columns())


def _detached(column: pl.Series) -> pl.Series:
    """A column that shares no memory with the user's data.

    Polars does not copy numbers that come from a NumPy array, or Python objects.
    """
    if column.dtype == pl.Object:
        return as_text(column)
    if column.dtype.is_numeric():
        return column.gather(np.arange(len(column), dtype=np.uint32))
    return column


def _from_pandas(column: Any) -> pl.Series:
    """Convert a column through NumPy, since polars would need pyarrow and refuse mixed types."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "biuf" and not hasattr(column.dtype, "na_value"):
        return pl.Series(column.to_numpy(copy=True), nan_to_null=True)
    try:
        codes, values = column.factorize()
    except TypeError:  # its cells hold lists or the like
        codes, values = column.map(str, na_action="ignore").factorize()
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in values)
    return pl.Series([*map(str, whole), None], dtype=pl.String).gather(codes)


def read_parquet(data: bytes) -> list[Sheet]:
    table = pl.scan_parquet(data)
    check_table(table.select(pl.len()).collect().item(), len(table.collect_schema()))
    return [from_own_table(table.collect())]


def read_spss(data: bytes) -> list[Sheet]:
    """A labelled value is read as its label; `x.code` keeps the number behind the label."""
    try:
        import pyreadstat
    except ImportError:
        raise missing_extra("spss", "SPSS files need an extra.") from None

    _, meta = pyreadstat.read_sav(io.BytesIO(data), output_format="dict", metadataonly=True)
    check_table(meta.number_rows or 0, meta.number_columns or 0)
    values, meta = pyreadstat.read_sav(io.BytesIO(data), output_format="dict")
    columns = {name: pl.Series(list(x), strict=False) for name, x in values.items()}
    for name, labels in meta.variable_value_labels.items():
        columns[f"{name}.code"] = codes = columns[name]
        if any(code in labels for code in codes.unique()):
            texts = [labels.get(x, f"{x:.17g}" if isinstance(x, float) else x) for x in codes]
            columns[name] = pl.Series(texts, dtype=pl.String)
    return [from_own_table(pl.DataFrame(columns))]
