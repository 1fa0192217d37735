"""Reading a file into tables, with the reader that suits its extension and its content."""

from collections.abc import Callable
from pathlib import Path

from charset_normalizer import from_bytes

from ezdiffusion.base.errors import InputError
from ezdiffusion.reading.formats import frames, records, sizes
from ezdiffusion.reading.formats.delimited import Layout, read_delimited
from ezdiffusion.reading.formats.sheet import Sheet, empty_file


def _read_workbook(data: bytes) -> list[Sheet]:
    from ezdiffusion.reading.formats.workbook import read_workbook

    return read_workbook(data)


BINARY: dict[str, Callable[[bytes], list[Sheet]]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys((".sav", ".zsav"), frames.read_spss),
    ".parquet": frames.read_parquet,
}
JSON = (".json", ".jsonl", ".ndjson")
EXTENSIONS = {*BINARY, *JSON, ".csv", ".tsv", ".tab", ".txt", ".dat", ".iqdat"}


def unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def open_file(path: Path, layouts: dict[bytes, Layout]) -> list[Sheet]:
    """The tables in a file. An error names the file."""
    kind = unzipped(path).suffix.lower()
    try:
        if kind in BINARY:
            return BINARY[kind](_bytes(path))
        data = _text(_bytes(path)).encode()
        opening = data[:200].decode(errors="ignore").lstrip()
        if opening.startswith(records.EPRIME_START):
            return [records.read_eprime_log(data.decode())]
        if kind in JSON or opening.startswith(('[{"', '{"')):
            return [records.read_json(data.decode())]
        return [read_delimited(data, layouts)]
    except InputError as error:
        raise type(error)(
            "unreadable_file", "Cannot read {file}: {cause}.", file=path, cause=error.message
        ) from None
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise InputError(
            "damaged_file",
            "Cannot read {file} as {kind}: {cause}. "
            "Check that it opens in the program that made it, and save it again.",
            file=path,
            kind=kind or "text",
            cause=(str(error).splitlines() or [type(error).__name__])[0],
        ) from error


def _bytes(path: Path) -> bytes:
    data = sizes.read_plain(path) if path == unzipped(path) else sizes.read_gzip(path)
    if not data:
        raise empty_file()
    return data


def _text(data: bytes) -> str:
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    text = str(match)
    if match is None or "\0" in text:
        raise InputError(
            "not_text", "it is damaged, or is not a text file. Save it again as CSV (UTF-8)"
        )
    return text.removeprefix("\ufeff")
