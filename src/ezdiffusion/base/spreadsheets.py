"""Keeping a label such as `=1+1` from becoming a formula when a spreadsheet opens a CSV file.

Such a label is written with an apostrophe before it, which reading takes off again. A label that
already looks like that gets one more, so that `=x` and `'=x` stay two labels.
"""

import re

import polars as pl

_FORMULA = r"^'*\s*[=@+-]"
_SIGN_OR_NUMBER = r"^'*\s*[+-](([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?)?\s*$"
# A cell that was protected holds an apostrophe, and then a sign or some kind of space.
_PROTECTED_CELL = re.compile(rb"'[=@+\-\s\xc2\xe1-\xe3]")


def _needs_apostrophe(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_SIGN_OR_NUMBER)


def protected(text: pl.Expr) -> pl.Expr:
    """Text as it is written to a CSV file."""
    return pl.when(~_needs_apostrophe(text)).then(text).otherwise("'" + text)


def restored(text: pl.Expr) -> pl.Expr:
    """Text as it was before `protected`."""
    return pl.when(_needs_apostrophe(text)).then(text.str.strip_prefix("'")).otherwise(text)


def may_be_protected(data: bytes) -> bool:
    """Whether a file may need `restored`. This test is quick, and is false for nearly all files."""
    return b"'" in data and _PROTECTED_CELL.search(data) is not None
