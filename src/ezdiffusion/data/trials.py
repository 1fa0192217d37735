"""Trials ready to fit, and the account of every row that was read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Message
from ezdiffusion.base.result import Result
from ezdiffusion.data.ledger import Ledger, Reason
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.data.unscreened import Unscreened


class RawData(Protocol):
    """Every column of the files, in memory. The layer that reads files knows how to parse them."""

    def subject_table(self, trials: "Trials") -> pl.DataFrame:
        """One row for each subject, with the columns of which each has a single value."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Trials(Result):
    """What `read` returns: screened trials, and every column of their files.

    It never reads the files again, and can be pickled. `len(trials)` counts the responses in use.

    Attributes:
        table: For each cell, `subject`, the conditions, `n_trials`, `n_no_response`, and a count
            for each other reason for which trials were dropped, such as `n_too_slow`.
        recipe: The complete reading, with whatever was guessed. It gives these very trials again.
        sample: The trials as arrays, with their time-outs and their deadline.
        candidates: Columns that could be conditions, with their levels.
        columns: Every column of the files and of the joined tables.
        heavy_tail: The warning that EZ gives if screening found many very slow RTs, or None.
        ledger: Each row's cell and its reason to be dropped, from which `accounting` is made.
        set_aside: The time-outs, and the responses that are too fast or too slow. The deadline is
            worked out from them again when the cells are split.
        raw: The files' contents, from which formulas, groups and covariates get their columns.

    Examples:
        >>> trials = ezd.read("examples/study", by="condition")
        >>> trials.table.columns[:3]
        ['subject', 'condition', 'n_trials']
    """

    notes: tuple[Message, ...] = ()
    warnings: tuple[Message, ...] = ()
    recipe: Recipe
    sample: Sample
    candidates: dict[str, list[str]]
    columns: list[str]
    heavy_tail: Message | None
    ledger: Ledger
    set_aside: Unscreened
    raw: RawData

    def __len__(self) -> int:
        return len(self.sample.rt)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The responses in use.

        Returns:
            One row for each: `subject`, the conditions, `rt` in seconds and `correct`.

        Examples:
            >>> ezd.read("examples/study", by="condition").frame.columns
            ['subject', 'condition', 'rt', 'correct']
        """
        sample = self.sample
        return beside(sample.cells[sample.cell], {"rt": sample.rt, "correct": sample.correct})

    @cached_property
    def subjects(self) -> pl.DataFrame:
        """The subjects and their traits, from the files and from joined tables.

        Returns:
            One row for each subject: `subject`, then every column of which no subject has more
            than one value. A column that holds only numbers is numeric.

        Examples:
            >>> ezd.read("examples/study").subjects.row(0, named=True)
            {'subject': 'sim01', 'group': 'younger', 'age': 27}
        """
        return self.raw.subject_table(self)

    @cached_property
    def accounting(self) -> pl.DataFrame:
        """What became of the rows that were read.

        Returns:
            `subject`, the conditions, `reason` ("used", "too slow" and so on) and the number of
            `rows`, which sums to the rows read.

        Examples:
            >>> ezd.read("examples/study").accounting.columns
            ['subject', 'reason', 'rows']
        """
        counts = self.ledger.counts()
        group, reason = np.nonzero(counts)
        words = [Reason(code).words for code in reason.tolist()]
        return beside(self.ledger.groups[group], {"reason": words, "rows": counts[group, reason]})

    @cached_property
    def dropped(self) -> pl.DataFrame:
        """The rows that are not in use as responses.

        Time-outs are among them, even where the fits count them.

        Returns:
            One row for each: `subject`, the conditions, its file as `source`, its `row` number
            there, and the `reason`.

        Examples:
            >>> ezd.read("examples/study", max_rt=1).dropped.columns
            ['subject', 'source', 'row', 'reason']
        """
        return self.ledger.dropped()


def require_trials(trials: object) -> None:
    require_working_polars()
    if not isinstance(trials, Trials):
        raise InputError(
            "not_trials",
            "This takes the result of ezd.read, not a {kind}. "
            'Call ezd.read(data, rt="...", correct="...") first.',
            kind=type(trials).__name__,
        )
