"""Reading every source into memory once. No later step opens these files again."""

from dataclasses import dataclass
from pathlib import Path

from ezdiffusion.base.messages import Message
from ezdiffusion.base.parallel import map_on_threads
from ezdiffusion.reading.formats import open_file
from ezdiffusion.reading.formats.delimited import Layout
from ezdiffusion.reading.formats.sheet import EmptyFileError, Sheet
from ezdiffusion.reading.sources import BIDS_ENTITY, Source, Sources


@dataclass(frozen=True)
class OpenFiles:
    """The contents of some sources.

    Attributes:
        by_source: The sheets of each source.
        warnings: Files that were skipped, and files that were read in spite of damage.
        first_empty: The error of the first empty file, to raise if there is no other data.
    """

    by_source: list[list[Sheet]]
    warnings: list[Message]
    first_empty: EmptyFileError | None

    @property
    def sheets(self) -> list[Sheet]:
        return [sheet for sheets in self.by_source for sheet in sheets]


def open_sources(sources: Sources) -> OpenFiles:
    layouts: dict[bytes, Layout] = {}

    def attempt(source: Source) -> list[Sheet] | EmptyFileError:
        if isinstance(source.origin, Sheet):
            return [source.origin]
        try:
            return open_path(source.origin, source.name, layouts)
        except EmptyFileError as error:
            if source.named:
                raise
            return error  # a folder may hold the empty file of a session that was broken off

    by_source = []
    warnings = []
    first_empty = None
    opened = map_on_threads(attempt, sources.items, None, "Opening")
    for source, sheets in zip(sources.items, opened, strict=True):
        if isinstance(sheets, EmptyFileError):
            first_empty = first_empty or sheets
            warnings.append(
                Message("empty_file", "{file} is empty, and was skipped.", file=source.origin)
            )
        else:
            by_source.append(sheets)
            warnings += about_damage(sheets)
    if first_empty and not by_source:
        raise first_empty
    return OpenFiles(by_source, warnings, first_empty)


def open_path(path: Path, name: str, layouts: dict[bytes, Layout]) -> list[Sheet]:
    """A file's sheets, each with its label and with the columns that the path gives it."""
    sheets = open_file(path, layouts)
    facts = {"file": name, "folder": path.absolute().parent.name}
    if path.name.startswith("sub-"):
        facts |= dict(BIDS_ENTITY.findall(path.name))
    for sheet in sheets:
        sheet.label = str(path)
        sheet.facts = facts
        if len(sheets) > 1:
            sheet.label = f"{path}, sheet {sheet.title}"
            sheet.facts = facts | {"sheet": sheet.title}
    return sheets


def about_damage(sheets: list[Sheet]) -> list[Message]:
    return [
        Message("file_damaged", "{file}: {damage}.", file=sheet.label, damage=damage)
        for sheet in sheets
        for damage in sheet.warnings
    ]
