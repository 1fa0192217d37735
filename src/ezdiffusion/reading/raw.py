"""The files of a study in memory, from which more columns can be parsed at any time."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from ezdiffusion.data.sample import varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import Labels, fold, numbers
from ezdiffusion.reading.formats.sheet import Sheet
from ezdiffusion.reading.guessing.guess import Guess
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.opening import OpenFiles
from ezdiffusion.reading.rows import Rows, load_rows
from ezdiffusion.reading.traits import filled_if_trait, one_value_each

# Codes such as 007, or very long ids, stay text: as numbers they would lose digits.
_CODE = re.compile(r"0\d+|\d{16,}")


@dataclass(frozen=True, repr=False)
class RawFiles:
    """What `Trials.raw` holds: the sheets, and what was guessed about them."""

    files: OpenFiles
    guess: Guess

    @property
    def sheets(self) -> list[Sheet]:
        return self.files.sheets

    def load(self, wanted: Collection[str], measured: Collection[str] = ()) -> Rows:
        """Parse the `wanted` columns; the `measured` ones are expected to hold numbers."""
        return load_rows(self.sheets, wanted, measured, self.guess.recipe.missing or ())

    def subject_table(self, trials: Trials) -> pl.DataFrame:
        """One row for each subject, with the columns that are constant within subjects."""
        cells = trials.sample.cells
        groups = [name for name in trials.sample.conditions if not varies_within(cells, name)]
        table = cells.select("subject", *groups).unique(maintain_order=True)
        names = [
            x for x in self._possible_traits(trials) if fold(x) not in map(fold, cells.columns)
        ]
        rows = self.load(names)
        subjects = trials.ledger.subjects()
        position = {name: i for i, name in enumerate(subjects.values)}
        listed = np.array([position[name] for name in table["subject"]])
        is_listed = subjects.among(set(table["subject"]))
        for name in names:
            rows = rows.with_column(rows.without_thousands_marks(name, []))
            column = filled_if_trait(rows, name, subjects, trials.ledger.answered, [])
            labels = Labels.of(column).without_missing()
            is_filled = ~labels.missing() & is_listed
            value_of = one_value_each(
                labels, subjects, np.flatnonzero(is_filled | trials.ledger.used)
            )
            if value_of is not None and is_filled.any():
                table = table.with_columns(Labels(value_of[listed], labels.values).series(name))
        return table.with_columns(map(_as_numbers_if_possible, table.drop("subject")))

    def _possible_traits(self, trials: Trials) -> list[str]:
        """The columns that may be constant within subjects, such as age.

        They are judged by the first rows of a few files, so that most columns need no parsing.
        """
        recipe = trials.recipe
        probe = Probe(self.files, recipe.rt, recipe.missing or ())
        subjects = probe.subjects(recipe.subject or ())
        roles = [recipe.rt, recipe.correct, recipe.response, recipe.stimulus]
        if len(recipe.subject or ()) == 1:
            roles += recipe.subject or ()
        taken = {fold(name) for name in roles if name}
        return [
            name
            for name in trials.columns
            if fold(name) not in taken
            and all(len(sheet.find(name)) < 2 for sheet in self.sheets)
            and probe.is_constant_within(name, subjects)
        ]


def raw_files(trials: Trials) -> RawFiles:
    assert isinstance(trials.raw, RawFiles)
    return trials.raw


def _as_numbers_if_possible(column: pl.Series) -> pl.Series:
    values, is_text = numbers(column)
    if is_text.any() or any(map(_CODE.fullmatch, column.drop_nulls())):
        return column
    if np.count_nonzero(np.isnan(values)) > column.null_count():
        return column  # it holds a word such as "none"
    as_numbers = pl.Series(column.name, values, nan_to_null=True)
    is_whole = (as_numbers == as_numbers.round()).all() and (as_numbers.abs() < 1e15).all()
    return as_numbers.cast(pl.Int64) if is_whole else as_numbers
