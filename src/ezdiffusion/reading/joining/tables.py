"""Opening the tables to join."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.data.recipe import JoinedFrame, Recipe
from ezdiffusion.data.values import Labels, fold
from ezdiffusion.reading.formats import unzipped
from ezdiffusion.reading.formats.frames import from_frame
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.opening import about_damage, open_path
from ezdiffusion.reading.rows import load_rows
from ezdiffusion.reading.sources import Sources, require_path


@dataclass(frozen=True)
class JoinedTable:
    """A table of subjects or of items.

    Attributes:
        frame: Its cells, as text.
        label: What messages call it.
        name: The prefix for any of its columns whose name the trials already use.
        separator: The character between its cells, if it is a text file.
    """

    frame: pl.DataFrame
    label: str
    name: str
    separator: str


def table_paths(recipe: Recipe) -> list[Path]:
    """The files among a recipe's `join`, which must exist."""
    paths = [Path(x).expanduser() for x in recipe.join or () if x and isinstance(x, str)]
    for path in paths:
        require_path(path)
        if path.is_dir():
            raise InputError(
                "table_is_folder", "{--join} takes a file, and {path} is a folder.", path=path
            )
    return paths


def named_tables(
    recipe: Recipe, notes: list[Message], warnings: list[Message]
) -> list[JoinedTable]:
    """The tables that the user named. Files of one name are told apart by their folders."""
    sources = [x for x in recipe.join or () if x]
    tables = [open_table(source, notes, warnings) for source in sources]
    names = [fold(table.name) for table in tables]
    for i, source in enumerate(sources):
        if names.count(names[i]) > 1 and isinstance(source, str):
            folder = Path(source).expanduser().resolve().parent.name
            tables[i] = replace(tables[i], name=f"{folder}.{tables[i].name}")
    return tables


def bids_table(recipe: Recipe, sources: Sources, notes: list[Message]) -> Path | None:
    """The participants.tsv to join automatically, if there is just one."""
    named = table_paths(recipe)
    found = [x for x in sources.participants if not any(map(x.samefile, named))]
    if "" in (recipe.join or ()) or not found:  # an empty name turns the BIDS table off
        return None
    if len(sources.participants) == 1:
        return found[0]
    notes.append(
        Message(
            "several_bids_tables",
            "The files belong to several BIDS data sets, so {tables} were not joined. Put their "
            "rows into one table, and add {--join}.",
            tables=found,
        )
    )
    return None


def open_table(
    source: str | JoinedFrame, notes: list[Message], warnings: list[Message]
) -> JoinedTable:
    path = Path(str(source)).expanduser()
    if isinstance(source, JoinedFrame):
        sheets = [from_frame(source.frame)]
        sheets[0].label = f"the data frame {path.stem}"
    else:
        sheets = open_path(path, path.stem, {})
    warnings += about_damage(sheets)
    sheets = [sheet for sheet in sheets if sheet.has_rows()]
    if not sheets:
        raise InputError("empty_table", "Cannot join {table}: it has no rows.", table=str(source))
    if len(sheets) > 1:
        notes.append(
            Message("first_sheet", "Only the first sheet of {table} was joined.", table=path)
        )
    sheet = sheets[0]
    return JoinedTable(_cells(sheet, notes), sheet.label, unzipped(path).stem, sheet.separator)


def _cells(sheet: Sheet, notes: list[Message]) -> pl.DataFrame:
    """The filled rows as text. Different columns of one name become score.1, score.2 and so on."""
    positions = [f"column_{i}" for i in range(1, len(sheet.columns) + 1)]
    cells = load_rows([replace(sheet, names=positions)], positions).frame
    by_name: dict[str, list[pl.Series]] = {}
    for name, position in zip(sheet.columns, positions, strict=True):
        column = Labels.of(cells[position]).rename(lambda x: x or None).series(name)
        by_name.setdefault(fold(name), []).append(column)
    columns = []
    for copies in by_name.values():
        first, *others = [x for x in copies if x.null_count() < len(x)] or copies
        if all(first.equals(other) for other in others):
            columns.append(first)
            continue
        numbered = [x.alias(f"{x.name}.{i}") for i, x in enumerate(copies, 1)]
        if any(fold(x.name) in by_name for x in numbered):
            raise InputError(
                "column_twice",
                "Cannot join {table}: it has several columns named {name}. Rename them.",
                table=sheet.label,
                name=first.name,
            )
        columns += numbered
        notes.append(
            Message(
                "columns_numbered",
                "{table} has several columns named {name}. From left to right, they are {names}.",
                table=sheet.label,
                name=first.name,
                names=[x.name for x in numbered],
            )
        )
    return pl.DataFrame(columns).filter(pl.any_horizontal(pl.all().is_not_null()))
