"""Trials ready to fit, and the account of every row that was read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.result import Result
from ezdiffusion.data.ledger import Ledger, Reason
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.reading.guessing.guess import READ_WITH
from ezdiffusion.reading.recipe import Recipe


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Trials(Result):
    """What `read` returns. Its table counts the trials used and dropped in each cell.

    Attributes:
        recipe: The complete reading, with whatever was guessed.
        sample: The trials as arrays.
        candidates: Columns that could be conditions, with their levels.
        columns: Every column of the files.
    """

    recipe: Recipe
    sample: Sample
    candidates: dict[str, list[str]]
    columns: list[str]
    _ledger: Ledger
    _counts: Ints
    _reread: Callable[[Recipe, Sequence[str]], "Trials"]

    def __len__(self) -> int:
        return len(self.sample.rt)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """One row for each trial in use: subject, conditions, `rt` in seconds and `correct`."""
        sample = self.sample
        return beside(sample.cells[sample.cell], {"rt": sample.rt, "correct": sample.correct})

    @cached_property
    def accounting(self) -> pl.DataFrame:
        """The number of rows by subject, condition and reason. It sums to the rows read."""
        group, reason = np.nonzero(self._counts)
        words = [Reason(code).words for code in reason.tolist()]
        return beside(
            self._ledger.groups[group], {"reason": words, "rows": self._counts[group, reason]}
        )

    @cached_property
    def dropped(self) -> pl.DataFrame:
        """Each row that is not in use, with its file, its row number and the reason."""
        return self._ledger.dropped()

    def extended(self, conditions: Sequence[str] = (), predictors: Sequence[str] = ()) -> "Trials":
        """Read the same files again, split by more conditions or with numeric columns kept."""
        by = [*(self.recipe.by or ()), *conditions]
        again = self._reread(
            self.recipe.updated({"by": by}), [*self.sample.predictors, *predictors]
        )
        if len(again._ledger.reasons) != len(self._ledger.reasons):
            raise InputError("The files have changed since they were read. Read them again.")
        guessed = tuple(note for note in self.notes if READ_WITH in note)
        return replace(again, notes=guessed + again.notes)


def require_trials(trials: object) -> None:
    require_working_polars()
    if not isinstance(trials, Trials):
        raise InputError(
            f"This takes the result of ezd.read, not a {type(trials).__name__}. "
            'Call ezd.read(data, rt="...", correct="...") first.'
        )
