"""Why each row that was read is not a trial."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Ints, Mask
from ezdiffusion.data.sample import beside
from ezdiffusion.data.values import tally
from ezdiffusion.reading.rows import Part, locate


class Reason(IntEnum):
    """In the order in which they are applied. A row has only the first that fits."""

    USED = 0
    FILE_WITHOUT_TRIALS = 1
    EXCLUDED_BY_FILTER = 2
    COPY_OF_ANOTHER_FILE = 3
    EMPTY_ROW = 4
    NO_RESPONSE = 5
    NO_SUBJECT_OR_CONDITION = 6
    NO_ACCURACY = 7
    OTHER_RESPONSE = 8
    REPEATED_ROW = 9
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
        group: Each row's combination of subject and conditions, as a row of `groups`.
    """

    parts: list[Part]
    reasons: Array
    group: Ints
    groups: pl.DataFrame

    @property
    def used(self) -> Mask:
        return np.asarray(self.reasons == 0)

    def drop(self, rows: Mask, reason: Reason) -> Mask:
        """Drop those of `rows` that are still in use, and say which they were."""
        rows = rows & self.used
        self.reasons[rows] = reason
        return rows

    def counts(self) -> Ints:
        """Rows by group and reason."""
        size = self.groups.height * len(Reason)
        keys = self.group.astype(np.min_scalar_type(size))
        keys *= len(Reason)
        keys += self.reasons.view(np.uint8)
        return tally(keys, size).reshape(-1, len(Reason))

    def dropped(self) -> pl.DataFrame:
        positions = np.flatnonzero(self.reasons)
        part, row = locate(self.parts, positions)
        columns = {
            "source": pl.Series([x.label for x in self.parts]).gather(part),
            "row": row,
            "reason": pl.Series([x.words for x in Reason]).gather(self.reasons[positions]),
        }
        return beside(self.groups[self.group[positions]], columns)
