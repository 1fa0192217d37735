"""Opening the tables to join."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.data.recipe import JoinedFrame, Recipe
from ezdiffusion.data.values import Labels
from ezdiffusion.reading.formats import unzipped
from ezdiffusion.reading.formats.frames import from_frame
from ezdiffusion.reading.opening import about_damage, open_path
from ezdiffusion.reading.rows import load_rows
from ezdiffusion.reading.sources import Sources, require_path


@dataclass(frozen=True)
class Table:
    """A table of subjects or of items.

    Attributes:
        frame: Its cells, as text.
        label: What messages call it.
        name: What comes before the name of a column that the trials have too.
        is_bids: Whether it is a participants.tsv that was found, and not asked for.
    """

    frame: pl.DataFrame
    label: str
    name: str
    is_bids: bool


def table_paths(recipe: Recipe) -> list[Path]:
    """The files among a recipe's `join`, which must exist."""
    paths = [
        Path(x).expanduser() for x in recipe.join or () if x and not isinstance(x, JoinedFrame)
    ]
    for path in paths:
        require_path(path)
        if path.is_dir():
            raise InputError(
                "table_is_folder", "{--join} takes a file, and {path} is a folder.", path=path
            )
    return paths


def open_tables(
    recipe: Recipe, sources: Sources, notes: list[Message], warnings: list[Message]
) -> list[Table]:
    """The tables that the user named, and then that of a BIDS data set."""
    tables = [_open(x, False, notes, warnings) for x in recipe.join or () if x]
    named = table_paths(recipe)
    found = [x for x in sources.participants if not any(map(x.samefile, named))]
    if "" in (recipe.join or ()) or not found:  # an empty name turns the BIDS table off
        return tables
    if len(sources.participants) == 1:
        return [*tables, _open(str(found[0]), True, notes, warnings)]
    notes.append(
        Message(
            "several_bids_tables",
            "The files belong to several BIDS data sets, so {tables} were not joined. Put their "
            "rows into one table, and add {--join}.",
            tables=found,
        )
    )
    return tables


def _open(source: str, is_bids: bool, notes: list[Message], warnings: list[Message]) -> Table:
    path = Path(source).expanduser()
    if isinstance(source, JoinedFrame):
        sheets = [from_frame(source.frame)]
        sheets[0].label = "the joined data frame"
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
    names = dict.fromkeys(sheets[0].columns)
    cells = load_rows(sheets[:1], names).frame
    columns = [Labels.of(cells[name]).rename(lambda x: x or None).series(name) for name in names]
    frame = pl.DataFrame(columns).filter(pl.any_horizontal(pl.all().is_not_null()))
    return Table(frame, sheets[0].label, unzipped(path).stem, is_bids)
