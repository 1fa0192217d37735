"""Files of records whose keys differ: JSON, JSON Lines and E-Prime logs."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.reading.formats.sheet import Sheet

Record = dict[str, Any]
EPRIME_START = "*** Header Start ***"
_BETWEEN_VALUES = re.compile(r"[\s,]*")


def _sheet(records: list[Record]) -> Sheet:
    names = list(dict.fromkeys(name for record in records for name in record))
    columns = []
    for name in names:
        values = (record.get(name) for record in records)
        columns.append(pl.Series([None if x is None else str(x) for x in values], dtype=pl.String))
    return Sheet.of_columns(names, columns)


def read_json(text: str) -> Sheet:
    """Any number of JSON values, one after another."""
    decoder = json.JSONDecoder()
    records: list[Record] = []
    position = 0
    try:
        while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
            value, position = decoder.raw_decode(text, gap.end())
            records += _unnest(value)
    except json.JSONDecodeError as error:
        raise InputError(
            "invalid_json",
            "line {line} is not valid JSON ({cause}). Mend it, or export it again",
            line=error.lineno,
            cause=error.msg,
        ) from None
    return _sheet(records)


def _unnest(value: Any) -> Iterator[Record]:
    """Records from a list of them, an object around such a list, or an object of columns."""
    if isinstance(value, list):
        for item in value:
            yield from _unnest(item)
    elif isinstance(value, dict):
        fields = dict(_flatten(value))
        lists = {name: x for name, x in fields.items() if isinstance(x, list) and x}
        nested = [name for name, x in lists.items() if isinstance(x[0], dict)]
        # A jsPsych trial may hold a list too, such as the pages of its instructions.
        if nested and "trial_type" not in fields:
            shared = {name: x for name, x in fields.items() if name not in nested}
            for name in nested:
                yield from ({**shared, "list": name, **row} for row in _unnest(lists[name]))
        elif len(lists) == len(fields) and len({len(x) for x in lists.values()}) == 1:
            rows = zip(*lists.values(), strict=True)
            yield from (dict(zip(lists, row, strict=True)) for row in rows)
        else:
            yield fields


def _flatten(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def read_eprime_log(text: str) -> Sheet:
    """One row for each innermost frame, with the attributes of the frames around it.

    A frame is logged when it ends, so it follows the frames within it. As in E-DataAid, if an inner
    frame has another value under the same name, the outer attribute gets its level's name added:
    `Procedure[Block]`.
    """
    header: Record = {}
    level_names: list[str] = []
    rows: list[Record] = []
    waiting: list[tuple[int, int]] = []  # level and first row of frames not yet enclosed
    frame: Record | None = header
    level = 0
    for line in text.splitlines():
        name, colon, value = (part.strip() for part in line.partition(":"))
        if name == "*** LogFrame Start ***":
            frame = {}
        elif name == "*** LogFrame End ***" and frame is not None:
            first = len(rows)
            while waiting and waiting[-1][0] > level:
                first = waiting.pop()[1]
            outer = level_names[level - 1] if 0 < level <= len(level_names) else level
            for row in rows[first:]:
                row.update(
                    {f"{k}[{outer}]" if row.get(k, x) != x else k: x for k, x in frame.items()}
                )
            if first == len(rows):
                rows.append(frame)
            waiting.append((level, first))
            frame = None
        elif name == "*** Header End ***":
            frame = None
        elif name == "LevelName":
            level_names.append(value)
        elif name == "Level" and frame is None and value.isdigit():
            level = int(value)
        elif colon and frame is not None:
            frame[name] = value
    sheet = _sheet([header | row for row in rows])
    if frame is not None or level != 1:
        sheet.warnings.append(
            Message(
                "log_cut_off", "the log ends before its session does; a last trial may be missing"
            )
        )
    return sheet
