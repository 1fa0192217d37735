"""Finding the files that the user means, and opening them."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ezdiffusion.base.errors import InputError, nearest
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import count, listing
from ezdiffusion.data.values import natural
from ezdiffusion.reading.formats import EXTENSIONS, open_file, unzipped
from ezdiffusion.reading.formats.delimited import Layout
from ezdiffusion.reading.formats.frames import from_frame, is_frame
from ezdiffusion.reading.formats.sheet import Sheet

MAX_FILES = 200_000
BIDS_TRIALS = re.compile(r"sub-[^_]+_.*(events|beh)\.tsv(\.gz)?")
BIDS_ENTITY = re.compile(r"(?:^|_)(sub|ses|task|acq|run)-([A-Za-z0-9]+)")


@dataclass(frozen=True)
class Source:
    """A file or a frame.

    Attributes:
        origin: A path, or the sheet of a frame.
        name: Its name among the others, for the column `file`.
        named: Whether the user named it. A folder may also hold files that are not data.
    """

    origin: Path | Sheet
    name: str
    named: bool = True


@dataclass
class Sources:
    """Everything that one analysis reads."""

    items: list[Source]
    notes: list[str] = field(default_factory=list)
    _layouts: dict[bytes, Layout] = field(default_factory=dict)
    _peeked: dict[int, list[Sheet]] = field(default_factory=dict)

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(item.origin for item in self.items if isinstance(item.origin, Path))

    def peek(self, index: int) -> list[Sheet]:
        """Open a source, and keep it for the `open` to come."""
        self._peeked[index] = self.open(index)
        return self._peeked[index]

    def open(self, index: int) -> list[Sheet]:
        source = self.items[index]
        if isinstance(source.origin, Sheet):
            return [source.origin]
        if index in self._peeked:
            return self._peeked.pop(index)
        path = source.origin
        sheets = open_file(path, self._layouts)
        facts = {"file": source.name, "folder": path.absolute().parent.name}
        if path.name.startswith("sub-"):
            facts |= dict(BIDS_ENTITY.findall(path.name))
        for sheet in sheets:
            sheet.label = f"{path}, sheet {sheet.title}" if len(sheets) > 1 else str(path)
            sheet.facts = facts | ({"sheet": sheet.title} if len(sheets) > 1 else {})
        return sheets


def find_sources(source: Any) -> Sources:
    """Paths, globs, folders and frames, alone or in a list."""
    require_working_polars()
    given = [source] if isinstance(source, str | os.PathLike) or is_frame(source) else source
    given = list(given) if isinstance(given, Iterable) and not isinstance(given, dict) else [None]
    if not all(isinstance(item, str | os.PathLike) or is_frame(item) for item in given):
        raise InputError(
            f"Cannot read a {type(source).__name__}. Give paths, or a pandas or polars DataFrame."
        )
    frames: list[Source] = []
    files: dict[str, tuple[Path, bool]] = {}
    notes: list[str] = []
    twice = []
    for item in given:
        if is_frame(item):
            frames.append(Source(sheet := from_frame(item), str(len(frames) + 1)))
            sheet.facts = {"file": frames[-1].name}
            continue
        for path, named in _expand(Path(str(item)).expanduser(), notes):
            if (real := os.path.realpath(path)) in files:
                twice.append(path)
            files.setdefault(real, (path, named))
            if len(files) > MAX_FILES:
                raise InputError(f"There are over {MAX_FILES:,} files. Name a smaller folder.")
    if not files and not frames:
        raise InputError("No data were given. Name a file or a folder.")
    if twice:
        notes.append(f"Given twice, and read once: {listing(twice)}.")
    names = _distinct_names([path for path, _ in files.values()])
    found = zip(files.values(), names, strict=True)
    return Sources([*(Source(path, name, named) for (path, named), name in found), *frames], notes)


def _expand(path: Path, notes: list[str]) -> Iterator[tuple[Path, bool]]:
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))
    if not (found := sorted(matches, key=lambda match: natural(str(match)))):
        beside = os.listdir(path.parent) if path.parent.is_dir() else []
        hint = nearest(path.name, sorted(beside)) if beside else "Check the path."
        raise InputError(f"There is no file or folder {path}. {hint}")
    for match in found:
        if match.is_dir():
            yield from ((file, False) for file in _in_folder(match, notes))
        else:
            yield match, True


def _in_folder(folder: Path, notes: list[str]) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        files += (Path(parent, name) for name in names if not name.startswith((".", "~$")))
        if len(files) > 10 * MAX_FILES:
            raise InputError(f"{folder} holds too many files. Name a smaller folder.")
    readable = [file for file in files if unzipped(file).suffix.lower() in EXTENSIONS]
    bids = [file for file in readable if BIDS_TRIALS.fullmatch(file.name)]
    raw = [file for file in bids if "derivatives" not in file.relative_to(folder).parts]
    if not (chosen := raw or bids or readable):
        raise InputError(
            f"{folder} holds no data files. Files are read if they end in "
            f"{listing(sorted(EXTENSIONS), 20)}; name any other file by itself."
        )
    if others := sorted(set(files) - set(chosen)):
        passed = listing((file.name for file in others), 3)
        notes.append(f"Passed over {count(len(others), 'other file')} in {folder}: {passed}.")
    return sorted(chosen, key=lambda file: natural(str(file)))


def _distinct_names(paths: list[Path]) -> list[str]:
    """File names without extension, and with their folder where two folders share a name."""
    stems = [unzipped(path).with_suffix("") for path in paths]
    shared = Counter(stem.name for stem in set(stems))
    if max(shared.values(), default=1) == 1:
        return [stem.name for stem in stems]
    root = os.path.commonpath([stem.absolute() for stem in stems])
    return [stem.absolute().relative_to(root).as_posix() for stem in stems]
