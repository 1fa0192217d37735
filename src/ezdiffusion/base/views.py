"""Tables as people read them. All rounding happens here."""

import math
from collections.abc import Sequence
from html import escape

import polars as pl


def show(value: object) -> str:
    """One value, with at least three significant digits."""
    if value is None:
        return ""
    if not isinstance(value, float):
        return "".join(letter if letter.isprintable() else " " for letter in str(value))
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    if not 1e-4 <= abs(value) < 1e5:
        return f"{value:.2e}"
    if value.is_integer():
        return f"{value:.0f}"
    exponent = math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:.{max(2 - exponent, 1)}f}"


def with_intervals(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Fold `x`, `x_lower` and `x_upper` into one column of '0.25 [0.21, 0.29]'."""
    for name in names:
        ends = [f"{name}_lower", f"{name}_upper"]
        if f"{name}_lower" in table.columns:
            folded = [_with_interval(*row) for row in table.select(name, *ends).iter_rows()]
            table = table.with_columns(pl.Series(name, folded, pl.String))
            table = table.drop(*ends, f"{name}_se", strict=False)
    return table


def _with_interval(value: float | None, lower: float | None, upper: float | None) -> str:
    if lower is None:
        return show(value)
    return f"{show(value)} [{show(lower)}, {show(upper)}]"


def text(table: pl.DataFrame, most: int | None = None) -> str:
    """Aligned columns. Nothing is cut short, so no number loses a digit to a narrow window."""
    columns = []
    for column in table.head(most or table.height):
        heading = show(column.name)
        cells = [show(value) for value in column]
        width = max(map(len, [heading, *cells]))
        align = str.rjust if column.dtype.is_numeric() else str.ljust
        columns.append([align(cell, width) for cell in [heading, "-" * width, *cells]])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join(lines + _note_of_hidden_rows(table, most))


def html(table: pl.DataFrame, messages: Sequence[str], most: int) -> str:
    """The first `most` rows of a table for a notebook, with the messages below them."""
    head = "".join(f"<th>{escape(name)}</th>" for name in table.columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(show(value))}</td>" for value in row) + "</tr>"
        for row in table.head(most).iter_rows()
    )
    below = "".join(
        f"<p>{escape(line)}</p>" for line in [*_note_of_hidden_rows(table, most), *messages]
    )
    # The classes stop a notebook from reading $...$ in a label as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{below}</div>"
    )


def _note_of_hidden_rows(table: pl.DataFrame, most: int | None) -> list[str]:
    hidden = table.height - (most or table.height)
    return [f"... and {hidden:,} more rows in .table"] if hidden > 0 else []
