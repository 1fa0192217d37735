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
        if ends[0] in table.columns:
            folded = [
                show(value) + ("" if low is None else f" [{show(low)}, {show(high)}]")
                for value, low, high in table.select(name, *ends).iter_rows()
            ]
            table = table.with_columns(pl.Series(name, folded, pl.String))
            table = table.drop(*ends, f"{name}_se", strict=False)
    return table


def text(table: pl.DataFrame, most: int | None = None) -> str:
    """Aligned columns. Nothing is cut short, so no number loses a digit to a narrow window."""
    columns = []
    for column in table.head(most or table.height):
        cells = [show(column.name), *map(show, column)]
        width = max(map(len, cells))
        align = str.rjust if column.dtype.is_numeric() else str.ljust
        cells.insert(1, "-" * width)
        columns.append([align(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join(lines + _rest(table, most))


def html(table: pl.DataFrame, messages: Sequence[str], most: int) -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in table.columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(show(value))}</td>" for value in row) + "</tr>"
        for row in table.head(most).iter_rows()
    )
    below = "".join(f"<p>{escape(line)}</p>" for line in [*_rest(table, most), *messages])
    # The classes stop a notebook from reading $...$ in a label as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{below}</div>"
    )


def _rest(table: pl.DataFrame, most: int | None) -> list[str]:
    hidden = table.height - (most or table.height)
    return [f"... and {hidden:,} more rows in .table"] if hidden > 0 else []
