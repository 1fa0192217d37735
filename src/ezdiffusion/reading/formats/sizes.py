"""The limit on a file's size, checked before a packed file can fill the memory."""

import gzip
import io
import zipfile
from pathlib import Path

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message

MAX_BYTES = 2 * 1024**3
CELL_BYTES = 8  # the size of one number in memory
BLOCK_BYTES = 1024**2
MOST_UNMEASURED_BYTES = 256 * 1024**2
USUAL_PACKING = 12  # few data files unpack to more than so many times their size


def _require_within_limit(size: int, state: str = "") -> None:
    if size > MAX_BYTES:
        raise InputError(
            "file_too_large",
            "it is over {gigabytes} GB{state}. Split it into several files",
            gigabytes=MAX_BYTES // 1024**3,
            state=state,
        )


def read_plain(path: Path) -> bytes:
    size = path.stat().st_size
    _require_within_limit(size)
    with path.open("rb") as file:
        data = file.read() if size else file.read(MAX_BYTES + 1)  # a pipe gives no size
    _require_within_limit(len(data))
    return data


def read_gzip(path: Path) -> bytes:
    """Unpack a gzip file. An unusually large one is first unpacked only to measure its size.

    The size that gzip records cannot be trusted: it covers only the last part of a file that has
    several, and it starts again from 0 at 4 GB.
    """
    packed_size = path.stat().st_size
    _require_within_limit(packed_size)
    ordinary = min(USUAL_PACKING * packed_size + 16 * BLOCK_BYTES, MOST_UNMEASURED_BYTES)
    with gzip.open(path) as file:
        data = file.read(ordinary)
        size = len(data)
        while block := file.read(BLOCK_BYTES):
            size += len(block)
            _require_within_limit(size, " when unpacked")
        if size > len(data):
            file.seek(0)
            data = file.read(size)
    return data


def check_archive(data: bytes) -> None:
    """Refuse an xlsx or ods file that is too large unpacked. As a zip, it lists its sizes."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        _require_within_limit(size, " when unpacked")


def check_table(rows: int, columns: int) -> None:
    """Refuse a table that is too large, from the shape that a Parquet or SPSS file states."""
    state = Message(
        "unpacked_shape",
        " when unpacked, with {rows:,} rows of {columns:,} columns",
        rows=rows,
        columns=columns,
    )
    _require_within_limit(rows * columns * CELL_BYTES, state)
