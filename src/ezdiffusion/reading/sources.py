"""Finding the files that the user means."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ezdiffusion.base.errors import InputError, nearest
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Message
from ezdiffusion.data.recipe import is_frame
from ezdiffusion.data.values import natural
from ezdiffusion.reading.formats import EXTENSIONS, unzipped
from ezdiffusion.reading.formats.frames import from_frame
from ezdiffusion.reading.formats.sheet import Sheet

MAX_FILES = 200_000
BIDS_TRIALS = re.compile(r"sub-[^_]+_.*(events|beh)\.tsv(\.gz)?")
BIDS_PARTICIPANTS = "participants.tsv"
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


@dataclass(frozen=True)
class Sources:
    """Everything that one analysis reads.

    Attributes:
        items: The sources of trials.
        notes: Messages about files that were skipped.
        participants: The participants.tsv of each BIDS data set that the files belong to.
    """

    items: list[Source]
    notes: list[Message]
    participants: list[Path]

    @property
    def paths(self) -> tuple[Path, ...]:
        files = [item.origin for item in self.items if isinstance(item.origin, Path)]
        return (*files, *self.participants)


def find_sources(source: Any, tables: Sequence[Path] = ()) -> Sources:
    """Find the data in paths, patterns, folders and frames, given alone or in a list.

    `tables` are the files to be joined, which are not read as trials.
    """
    require_working_polars()
    given = _as_list(source)
    notes: list[Message] = []
    files = _files([item for item in given if not is_frame(item)], tables, notes)
    participants = _bids_participants(files)
    for table in participants:
        files = {path: x for path, x in files.items() if not _is_among(path, [table])}
    names = _distinct_names(list(files))
    items = [Source(path, name, files[path]) for path, name in zip(files, names, strict=True)]
    for number, frame in enumerate(filter(is_frame, given), 1):
        sheet = from_frame(frame)
        sheet.facts = {"file": str(number)}
        items.append(Source(sheet, str(number)))
    if not items:
        raise InputError("no_data", "No data were given. Name a file or a folder.")
    return Sources(items, notes, participants)


def require_path(path: Path) -> None:
    if not path.exists():
        neighbours = os.listdir(path.parent) if path.parent.is_dir() else []
        raise InputError(
            "no_such_file",
            "There is no file or folder {path}. {hint}",
            path=path,
            hint=nearest(path.name, sorted(neighbours)) if neighbours else "Check the path.",
        )


def _as_list(source: Any) -> list[Any]:
    is_one = isinstance(source, str | os.PathLike | dict) or is_frame(source)
    given = list(source) if isinstance(source, Iterable) and not is_one else [source]
    if not all(isinstance(item, str | os.PathLike) or is_frame(item) for item in given):
        raise InputError(
            "not_a_source",
            "Cannot read a {kind}. Give paths, or a pandas or polars DataFrame.",
            kind=type(source).__name__,
        )
    return given


def _files(given: list[Any], tables: Sequence[Path], notes: list[Message]) -> dict[Path, bool]:
    """Each file once, and whether the user named it."""
    files: dict[Path, bool] = {}
    real_paths = set()
    twice = []
    for item in given:
        for path, named in _expand(Path(str(item)).expanduser(), tables, notes):
            real = os.path.realpath(path)
            if real in real_paths:
                twice.append(path)
            else:
                real_paths.add(real)
                files[path] = named
            if len(files) > MAX_FILES:
                raise InputError(
                    "too_many_files",
                    "There are over {most:,} files. Name a smaller folder.",
                    most=MAX_FILES,
                )
    if twice:
        notes.append(Message("given_twice", "Given twice, and read once: {files}.", files=twice))
    return files


def _is_among(path: Path, tables: Collection[Path]) -> bool:
    return any(path.exists() and path.samefile(table) for table in tables)


def _expand(
    path: Path, tables: Sequence[Path], notes: list[Message]
) -> Iterator[tuple[Path, bool]]:
    matches = [path] if path.exists() else list(map(Path, glob.glob(str(path), recursive=True)))
    if not matches:
        require_path(path)
    for match in sorted(matches, key=lambda match: natural(str(match))):
        if match.is_dir():
            yield from ((file, False) for file in _in_folder(match, tables, notes))
        elif not _is_among(match, tables):
            yield match, True


def _in_folder(folder: Path, tables: Sequence[Path], notes: list[Message]) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        files += (Path(parent, name) for name in names if not name.startswith((".", "~$")))
        if len(files) > 10 * MAX_FILES:
            raise InputError(
                "too_many_files",
                "{folder} holds too many files. Name a smaller folder.",
                folder=folder,
            )
    files = [file for file in files if not _is_among(file, tables)]
    readable = [file for file in files if unzipped(file).suffix.lower() in EXTENSIONS]
    bids = [file for file in readable if BIDS_TRIALS.fullmatch(file.name)]
    raw = [file for file in bids if "derivatives" not in file.relative_to(folder).parts]
    chosen = raw or bids or readable
    if not chosen:
        raise InputError(
            "no_data_files",
            "{folder} holds no data files. Files are read if they end in {endings:20}; "
            "name any other file by itself.",
            folder=folder,
            endings=sorted(EXTENSIONS),
        )
    participants = _bids_participants(chosen)
    if others := [x for x in sorted(set(files) - set(chosen)) if not _is_among(x, participants)]:
        notes.append(
            Message(
                "files_passed_over",
                "Passed over {n:other file(s)} in {folder}: {files:3}.",
                n=len(others),
                folder=folder,
                files=[file.name for file in others],
            )
        )
    return sorted(chosen, key=lambda file: natural(str(file)))


def _bids_participants(files: Iterable[Path]) -> list[Path]:
    """BIDS keeps its table of participants beside the folders that are named sub-01 and so on."""
    roots = set()
    for file in files:
        if BIDS_TRIALS.fullmatch(file.name):
            subject = file.name.partition("_")[0]
            path = file if subject in file.parts else file.resolve()
            roots.add(next((x.parent for x in path.parents if x.name == subject), file.parent))
    tables = [root / BIDS_PARTICIPANTS for root in sorted(roots)]
    return list({table.resolve(): table for table in tables if table.is_file()}.values())


def _distinct_names(paths: list[Path]) -> list[str]:
    """File names without extension, and with their folder where two folders share a name."""
    stems = [unzipped(path).with_suffix("") for path in paths]
    shared = Counter(stem.name for stem in set(stems))
    if max(shared.values(), default=1) == 1:
        return [stem.name for stem in stems]
    root = os.path.commonpath([stem.absolute() for stem in stems])
    return [stem.absolute().relative_to(root).as_posix() for stem in stems]
