"""Tables that arrive with types: pandas and polars frames, Parquet and SPSS."""

import io
from typing import Any

import polars as pl

from ezdiffusion.base.extras import missing_extra
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.formats.sizes import check_table


def is_frame(source: object) -> bool:
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or (
        hasattr(source, "iloc") and hasattr(source, "columns")
    )


def from_frame(frame: Any) -> Sheet:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        table = frame.collect() if isinstance(frame, pl.LazyFrame) else frame.clone()
        return Sheet.of_columns(table.columns, table.to_series)
    in_index = any(name not in (None, *frame.columns) for name in frame.index.names)
    copy = frame.reset_index(allow_duplicates=True) if in_index else frame.copy(deep=False)
    return Sheet.of_columns(list(map(str, copy.columns)), lambda i: _from_pandas(copy.iloc[:, i]))


def _from_pandas(column: Any) -> pl.Series:
    """Through numpy, since polars' own conversion needs pyarrow and refuses mixed columns."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "biuf" and not hasattr(column.dtype, "na_value"):
        return pl.Series(column.to_numpy(), nan_to_null=True)
    codes, values = column.factorize()
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in values)
    return pl.Series([*map(str, whole), None], dtype=pl.String).gather(codes)


def read_parquet(data: bytes) -> list[Sheet]:
    table = pl.scan_parquet(data)
    check_table(table.select(pl.len()).collect().item(), len(table.collect_schema()))
    return [from_frame(table)]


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
    return [from_frame(pl.DataFrame(columns))]
