"""The record of whether each row that was read is used as a trial, and if not, why."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Ints, Mask
from ezdiffusion.data.sample import beside, sort_by_cell
from ezdiffusion.data.values import Labels, gather, tally


@dataclass(frozen=True)
class Part:
    """One sheet's share of the rows.

    Attributes:
        label: What messages call the sheet.
        first_row: The number that a spreadsheet would show beside its first row of data.
        height: Its number of rows.
        found: Those of the loaded columns that it has.
        columns: All its columns.
        separator: The character between its cells, if it is a text file.
    """

    label: str
    first_row: int
    height: int
    found: frozenset[str]
    columns: list[str]
    separator: str = ""


def part_offsets(parts: Sequence[Part]) -> Ints:
    """Where each part's rows begin, and where the last part's end."""
    return np.cumsum([0, *(part.height for part in parts)])


def part_of_rows(parts: Sequence[Part]) -> Ints:
    """The number of each row's part."""
    return np.repeat(np.arange(len(parts)), [part.height for part in parts])


def locate(parts: Sequence[Part], positions: Ints) -> tuple[Ints, Ints]:
    """The part of each position, and its row number within that part."""
    offsets = part_offsets(parts)
    index = np.searchsorted(offsets, positions, "right") - 1
    return index, positions - offsets[index] + np.array([part.first_row for part in parts])[index]


class Reason(IntEnum):
    """Why a row is dropped. The reasons are tried in this order, and the first that fits counts."""

    USED = 0
    FILE_WITHOUT_TRIALS = 1
    EXCLUDED_BY_FILTER = 2
    COPY_OF_ANOTHER_FILE = 3
    EMPTY_ROW = 4
    NO_RESPONSE = 5
    REPEATED_ROW = 6
    NO_SUBJECT_OR_CONDITION = 7
    NO_ACCURACY = 8
    OTHER_RESPONSE = 9
    FAST_GUESSING_SUBJECT = 10
    TOO_FAST = 11
    TOO_SLOW = 12

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass
class Ledger:
    """One reason for each row.

    Attributes:
        parts: The sheets that the rows came from.
        reasons: Each row's `Reason`.
        group: Each row's combination of subject and conditions, as a row of `groups`.
        groups: The combinations, in which a label may be empty.
        timeouts: The rows that are trials with no response. Other rows may lack a response too.
    """

    parts: list[Part]
    reasons: Array
    group: Ints
    groups: pl.DataFrame
    timeouts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def used(self) -> Mask:
        return np.asarray(self.reasons == 0)

    @property
    def answered(self) -> Mask:
        """The rows that pass the filter and have a response, even if they were dropped later."""
        return np.asarray((self.reasons == 0) | (self.reasons > Reason.NO_RESPONSE))

    @property
    def labelled_responses(self) -> Mask:
        """The `answered` rows that are not repeats, and that have a subject and every condition."""
        return np.asarray(self.used | (self.reasons > Reason.NO_SUBJECT_OR_CONDITION))

    def subjects(self) -> Labels:
        """Each row's subject."""
        of_group = Labels.of(self.groups["subject"]).rename(str)
        return Labels(gather(of_group.codes, self.group), of_group.values)

    def unlabelled(self) -> Mask:
        """The rows that lack a subject or a condition."""
        return gather(~self._has_every_label(), self.group)

    def _has_every_label(self) -> Mask:
        return self.groups.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()

    def are_cells(self, counts: Ints) -> Mask:
        """Which groups count as cells: those that have all their labels, and some trials.

        A group whose only row has no RT is probably a footer or the like, so it does not count
        unless that row is known to be a time-out.
        """
        timed = counts[:, Reason.USED] + counts[:, Reason.NO_ACCURACY :].sum(axis=1)
        has_trials = (timed > 0) | (counts[:, Reason.NO_RESPONSE] > 1)
        has_trials[self.group[self.timeouts]] = True
        return np.asarray(self._has_every_label() & has_trials)

    def trials_by_cell(self, rows: Mask | None = None) -> tuple[Ints, Ints, pl.DataFrame]:
        """Some rows in the order of a `Sample`, with that sample's offsets and cells.

        By default they are the rows in use.
        """
        is_cell = self.are_cells(self.counts())
        cells = self.groups.filter(is_cell)
        # The other rows go into one more cell at the end, which is then cut off.
        cell_of_group = np.where(is_cell, np.cumsum(is_cell) - 1, cells.height)
        cell = gather(cell_of_group.astype(np.min_scalar_type(cells.height)), self.group)
        cell[~(self.used if rows is None else rows)] = cells.height
        order, offsets = sort_by_cell(cell, cells.height)
        return order[: offsets[-1]].astype(np.min_scalar_type(len(cell))), offsets, cells

    def drop(self, rows: Mask, reason: Reason) -> Mask:
        """Drop those of `rows` that are still in use, and say which they were."""
        rows = rows & self.used
        self.reasons[rows] = reason
        return rows

    def counts(self) -> Ints:
        """The number of rows for each group (first axis) and each reason (second axis)."""
        size = self.groups.height * len(Reason)
        # Each row gets the number of its place in the table of groups by reasons, read row by row.
        # Counting those numbers fills the table in one pass.
        keys = self.group.astype(np.min_scalar_type(size))
        keys *= len(Reason)
        keys += self.reasons.view(np.uint8)
        return tally(keys, size).reshape(-1, len(Reason))

    def dropped(self) -> pl.DataFrame:
        """Each row that is not in use, with its place and its reason."""
        positions = np.flatnonzero(self.reasons)
        part, row = locate(self.parts, positions)
        columns = {
            "source": pl.Series([x.label for x in self.parts]).gather(part),
            "row": row,
            "reason": pl.Series([x.words for x in Reason]).gather(self.reasons[positions]),
        }
        return beside(self.groups[self.group[positions]], columns)
