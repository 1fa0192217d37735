"""Deciding from a column's other values whether 1,250 or 1.250 means 1250 or 1.25.

RTs have a rule of their own in `units.py`, since their likely size is known.
"""

import polars as pl

from ezdiffusion.base.messages import Message
from ezdiffusion.data.values import Labels

_OTHER_MARK = {",": ".", ".": ","}


def without_thousands_marks(
    column: pl.Series, file: str, separator: str, warnings: list[Message]
) -> pl.Series:
    """The column without marks that plainly group thousands. Unclear ones bring a warning.

    `separator` is the character between the cells of its file, or "" if that is not a text file.
    """
    if column.dtype not in (pl.String, pl.Categorical):
        return column
    texts = column.unique().cast(pl.String).drop_nulls().str.strip_chars()
    numerals = texts.filter(texts.str.contains(r"^[-+]?[\d.,]*\d$")).str.strip_chars_start("-+")
    for mark, other in _OTHER_MARK.items():
        marked = numerals.filter(numerals.str.contains(mark, literal=True))
        grouped = rf"^[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d+)?$"
        # One value such as 0.512 or 1.25 shows that the mark is the decimal one.
        if marked.is_empty() or not marked.str.contains(grouped).all():
            continue
        example = marked.sort()[0]
        values = {"file": file, "column": column.name, "example": example}
        if _plainly_thousands(numerals, marked, other):
            warnings.append(
                Message(
                    "thousands_marks",
                    "{file}: in {column}, numbers such as {example} were read as {number}.",
                    number=example.replace(mark, ""),
                    **values,
                )
            )
            return _without_mark(column, mark, set(marked))
        if _may_be_thousands(numerals, mark, separator):
            warnings.append(
                Message(
                    "unclear_thousands",
                    "{file}: in {column}, the '{mark}' of {example} may mark decimals or "
                    "thousands. If thousands, save the column without it. If decimals, as is "
                    "assumed, write this value as {example}0 to say so.",
                    mark=mark,
                    **values,
                )
            )
    return column


def may_have_had_marks(parsed: pl.Series) -> bool:
    """Whether a column that was already parsed into numbers may have had thousands marks.

    Parsing turns 1.250 into 1.25, so the caller must then read the column again as text.
    """
    if not parsed.dtype.is_float():
        return parsed.dtype == pl.String
    fractions = parsed.filter(parsed != parsed.round()).abs()
    fits = fractions.is_between(1, 1000) & (fractions == fractions.round(3))
    return fits.all()


def _without_mark(column: pl.Series, mark: str, marked: set[str]) -> pl.Series:
    labels = Labels.of(column).rename(
        lambda text: text.replace(mark, "") if text.lstrip("-+") in marked else text
    )
    return labels.series(column.name)


def _plainly_thousands(numerals: pl.Series, marked: pl.Series, other: str) -> bool:
    has_two_marks = marked.str.contains("[.,].*[.,]").any()
    other_is_decimal = numerals.str.contains(rf"^\d*[{other}](\d\d?|\d{{4,}})$").any()
    # A program that writes 900 with no decimals would not write 1.25 as 1.250.
    ends_in_zero = _has_hundreds(numerals) and marked.str.ends_with("0").any()
    return has_two_marks or other_is_decimal or ends_in_zero


def _may_be_thousands(numerals: pl.Series, mark: str, separator: str) -> bool:
    """Files with semicolons usually have decimal commas, and other files decimal points."""
    has_whole_numbers = numerals.str.contains(r"^\d+$").any()
    if mark == ".":
        return separator == ";" and has_whole_numbers
    if separator == ";":
        return _has_hundreds(numerals)
    return separator == "," or has_whole_numbers


def _has_hundreds(numerals: pl.Series) -> bool:
    return numerals.str.contains(r"^[1-9]\d\d$").any()
