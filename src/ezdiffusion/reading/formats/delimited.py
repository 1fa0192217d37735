"""Delimited text. Its rows are checked first, since polars' parser does not report all damage."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.spreadsheets import may_be_protected, restored
from ezdiffusion.data.values import NUMBER
from ezdiffusion.reading.formats.header import SEARCHED_ROWS, find_header
from ezdiffusion.reading.formats.sheet import Sheet, UnparsedText, empty_file

SEPARATORS = "\t;|, "  # in order of preference: commas and spaces also occur within cells
MAX_COLUMNS = 20_000
# The layout is judged from the start of a file. A row with line breaks in its cells has many lines.
SAMPLE_BYTES = 1024**2
SAMPLE_LINES = 20 * SEARCHED_ROWS
QUOTE, NEWLINE = b'"\n'


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    skipped_rows: int  # the header and what stands above it
    preamble: bytes  # those rows' bytes


def read_delimited(data: bytes, layouts: dict[bytes, Layout]) -> Sheet:
    """Read UTF-8 text. `layouts` remembers headers, so that each is analysed only once."""
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    first_line = data[: data.find(b"\n") + 1]
    layout = layouts.get(first_line) or _layout(data)
    if layout.preamble == first_line:
        layouts[first_line] = layout
    # The header is replaced by the columns' positions (0, 1, 2, ...). This new first line counts
    # as row `skipped_rows` of the file.
    separator = layout.separator.encode()
    width = len(layout.names)
    text = _positions(width, separator) + memoryview(data)[len(layout.preamble) :]
    if header := layout.preamble[:-1].rpartition(b"\n")[2]:
        # Files that were pasted end to end repeat the header. Each repeat becomes an empty row.
        text = text.replace(b"\n" + header + b"\n", b"\n\n")
    if separator == b" " or not _well_quoted(text, separator):
        text = _requote(text, layout.separator, layout.skipped_rows)
        separator = b"\t"
    rows, widths = _uneven_rows(text, separator, width)
    widest = int(widths.max(initial=width))
    if widest > MAX_COLUMNS:
        raise InputError(
            "too_many_columns",
            "it has over {most:,} columns. Save one row for each trial",
            most=MAX_COLUMNS,
        )
    if widest > width:
        text = _positions(widest, separator) + text.partition(b"\n")[2]
    short = rows[(widths > 1) & (widths < _named_width(layout.names))] + layout.skipped_rows
    warnings = []
    if len(short) == 1 and text[text.rfind(b"\n") :].count(separator) in range(1, width - 1):
        text = text[: text.rfind(b"\n") + 1]
        warnings.append(
            Message(
                "file_cut_off", "it is cut off in row {row}, which was left out", row=int(short[0])
            )
        )
    elif len(short):
        warnings.append(
            Message(
                "short_rows",
                "row {rows} has too few cells; the last were read as empty",
                rows=short.tolist(),
            )
        )
    body = UnparsedText(text, separator.decode(), may_be_protected(text))
    sheet = Sheet(layout.names, body, layout.skipped_rows + 1, layout.separator, warnings=warnings)
    if widest > width:
        _require_empty_beyond_header(sheet, widest, layout.separator)
    return sheet


def _require_empty_beyond_header(sheet: Sheet, widest: int, separator: str) -> None:
    beyond = sheet.load(list(range(len(sheet.names), widest)))
    filled = pl.any_horizontal(pl.all().str.strip_chars() != "").arg_true()
    overfull = beyond.select(filled).collect().to_series()
    if len(overfull):
        raise InputError(
            "too_many_cells",
            "row {row} has more cells than the {columns} columns. "
            "Put quotes around any cell that holds a '{separator}'",
            row=overfull[0] + sheet.first_row,
            columns=len(sheet.names),
            separator=separator,
        )


@cache
def _positions(width: int, separator: bytes) -> bytes:
    return separator.join(b"%d" % i for i in range(width)) + b"\n"


def _named_width(names: list[str]) -> int:
    return max((i for i, name in enumerate(names, 1) if name.strip()), default=len(names))


def _records(text: str, separator: str, strict: bool = False) -> Any:
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text.replace("\t", " "))
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _layout(data: bytes) -> Layout:
    sample = data if len(data) < SAMPLE_BYTES else data[: data.rfind(b"\n", 0, SAMPLE_BYTES) + 1]
    lines = sample.splitlines(keepends=True)[:SAMPLE_LINES]
    text = b"".join(lines).decode()
    declared = re.match(r'(?i)"?sep=(.)', text)
    # A leading # marks a comment or a header, and must not be counted as a cell.
    text = re.sub(r"(?m)^#+ ?", "", text)
    options = [_sample_rows(text, mark) for mark in (declared[1] if declared else SEPARATORS)]
    separator, rows, ends = max(options, key=lambda option: _regularity(*option[:2]))
    if not any(cell.strip() for row in rows for cell in row):
        raise empty_file()
    width = _usual_width(rows)
    header = find_header(rows)
    if header is None:
        names = [""] * width
        skipped = next(i for i, row in enumerate(rows) if len(row) == width)
    else:
        names = rows[header]
        skipped = header + 1
        below = [row for row in rows[skipped:] if row]
        counted = [row[0] for row in below if len(row) == len(names) + 1 and row[-1]]
        if separator != "," and len(set(filter(NUMBER.fullmatch, counted))) == len(below) > 1:
            names = ["", *names]  # R writes row numbers with no name above them
    preamble = b"".join(line.rstrip(b"\n") + b"\n" for line in lines[: ends[skipped]])
    if may_be_protected(preamble):
        names = pl.DataFrame({"name": names}).select(restored(pl.col("name")))["name"].to_list()
    return Layout(separator, names, skipped, preamble)


def _sample_rows(text: str, separator: str) -> tuple[str, list[list[str]], list[int]]:
    """The separator, the first rows as it splits them, and how many lines precede each row."""
    records = _records(text, separator)
    rows = []
    ends = [0]
    try:
        for row in islice(records, SEARCHED_ROWS):
            rows.append(row)
            ends.append(records.line_num)
    except csv.Error:
        pass  # an unclosed quote is reported later, with its row, when the whole file is read
    return separator, rows, ends


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if row)
    return max(widths, key=lambda width: widths[width] * width, default=1)


def _regularity(separator: str, rows: list[list[str]]) -> float:
    """A score that is higher the more rows a separator splits, and the more evenly it does so."""
    width = _usual_width(rows)
    filled = [row for row in rows if row]
    if width == 1:
        return 0
    split = sum(len(row) > 1 for row in filled) / len(filled)
    even = sum(len(row) == width for row in filled) / len(filled)
    # If most rows still hold a separator that comes earlier in SEPARATORS, this one is probably
    # just a character within the cells.
    rivals = SEPARATORS[: SEPARATORS.find(separator)] if separator in " ," else ""
    rivals = rivals.replace(",", "") if any(len(row) == width for row in filled[:1]) else rivals
    rows_with_rival = sum(any(mark in cell for mark in rivals for cell in row) for row in filled)
    score = split + even
    if rows_with_rival > len(filled) / 2:
        score *= 0.9
    if separator == " ":
        score *= 0.5
    return score


def _well_quoted(body: bytes, separator: bytes) -> bool:
    """Whether every quote opens a cell, closes one, or is doubled within one."""
    if QUOTE not in body:
        return True
    letters = np.frombuffer(b"\n" + body + b"\n", np.uint8)
    quotes = np.flatnonzero(letters == QUOTE)
    outside = np.concatenate([letters[quotes[::2] - 1], letters[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and not outside.tobytes().strip(b'"\n' + separator)


def _requote(body: bytes, separator: str, first_row: int) -> bytes:
    """Rewrite loosely quoted or space-aligned text as strict tab-separated text."""
    mark = re.escape(separator)
    text = body.decode()
    if separator != " ":
        text = re.sub(rf'(?m)" +(?={mark}|$)', '"', text)
    clean = io.StringIO()
    writer = csv.writer(clean, delimiter="\t", lineterminator="\n")
    row = first_row
    try:
        for record in _records(text, separator, strict=True):
            writer.writerow(record)
            row += 1
    except csv.Error:
        raise InputError(
            "unclosed_quote",
            'row {row} has a quote (") that is not closed at the end of its cell. Remove it',
            row=row,
        ) from None
    rewritten = clean.getvalue().encode()
    # A missing final line end stays missing, since it is the sign of a file that was cut off.
    return rewritten if body.endswith(b"\n") else rewritten[:-1]


def _uneven_rows(text: bytes, separator: bytes, width: int) -> tuple[Ints, Ints]:
    """The rows of well-quoted text that do not have `width` cells, and how many each has."""
    ignored = bytes(set(range(256)) - {QUOTE, NEWLINE, *separator})
    skeleton = text.translate(None, ignored)  # only the quotes, separators and line ends
    if not text.endswith(b"\n"):
        skeleton += b"\n"
    if QUOTE in skeleton:
        marks = np.frombuffer(skeleton, np.uint8)
        quotes = marks == QUOTE
        skeleton = marks[~(np.logical_xor.accumulate(quotes) | quotes)].tobytes()
    marks = np.frombuffer(skeleton, np.uint8)
    if skeleton.count(b"\n") * width == len(marks) and (marks[width - 1 :: width] == NEWLINE).all():
        return np.zeros(0, int), np.zeros(0, int)
    widths = np.diff(np.flatnonzero(marks == NEWLINE), prepend=-1)
    rows = np.flatnonzero(widths != width)
    return rows, widths[rows]
