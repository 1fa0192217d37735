"""The trials as the files give them, before screening and before any deadline is applied."""

from dataclasses import dataclass, replace

import numpy as np

from ezdiffusion.base.arrays import Array, Ints, Mask
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.data.sample import Sample


@dataclass(frozen=True, eq=False)
class Unscreened:
    """Trials of every kind, sorted by cell, and the row that each came from.

    Attributes:
        sample: A trial with no response has an infinite RT here, and the accuracy that its file
            gives it. The window has only the deadline that the user gave, and `go_no_go`.
        rows: Each trial's row in the ledger.
        reasons: Each trial's `Reason` to be screened out; 0 keeps it. None until it is screened.
        has_one_key: Whether the files' column of responses holds just one response.
        lacks_timeouts: Whether so many time-outs were dropped that the rest must not be counted.
    """

    sample: Sample
    rows: Ints
    reasons: Array | None = None
    has_one_key: bool = False
    lacks_timeouts: bool = False

    def filter(self, keep: Mask) -> "Unscreened":
        return replace(
            self,
            sample=self.sample.filter(keep),
            rows=self.rows[keep],
            reasons=None if self.reasons is None else self.reasons[keep],
        )

    def with_responses(self, sample: Sample, rows: Ints) -> "Unscreened":
        """These trials, which were set aside, together with the responses in use and their rows."""
        assert self.reasons is not None
        window = self.sample.window
        if np.ndim(window.deadline):
            window = replace(window, deadline=sample.window.deadline)
        # `all_trials` puts any second sample at the ends of the first one's cells.
        together = replace(sample, window=window, timeouts=self.sample).all_trials
        places = np.repeat(sample.offsets[1:], self.sample.sizes)
        return replace(
            self,
            sample=together,
            rows=np.insert(rows, places, self.rows),
            reasons=np.insert(np.zeros(len(rows), np.int8), places, self.reasons),
        )

    def in_cells_of(self, ledger: Ledger) -> "Unscreened":
        """The same trials in a new ledger's cells, apart from those that belong to none."""
        assert self.reasons is not None
        is_trial = np.zeros(len(ledger.reasons), bool)
        is_trial[self.rows] = True
        trial_of_row = np.zeros(len(is_trial), self.rows.dtype)
        trial_of_row[self.rows] = np.arange(len(self.rows))
        rows, offsets, cells = ledger.trials_by_cell(is_trial)
        order = trial_of_row[rows]
        sample = self.sample.take(order, offsets, cells)
        return replace(self, sample=sample, rows=rows, reasons=self.reasons[order])
