"""The times within which a response could get into the data, and what became of the other trials."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ezdiffusion.base.arrays import Array, Floats, Mask


@dataclass(frozen=True, eq=False)
class Window:
    """The cut-offs and the deadline that every estimator must correct for, in seconds.

    Trials outside the window are either *censored* or *truncated*. Censored trials are counted,
    although their RTs are unknown. Truncated trials are gone, and their number is unknown too.

    Attributes:
        fastest: Faster responses were truncated.
        slowest: Slower responses were truncated.
        deadline: When a trial ended if there was no response. It is one number for all trials, or
            an array with an entry for each.
        counts_timeouts: Whether the trials that reached the deadline are censored. If not, they
            are truncated.
        go_no_go: Whether only the upper response is ever given. A decision for the lower one then
            looks just like a time-out.
        is_fenced: Whether screening dropped any RTs that were far slower than the rest of their cell.
            They are so few that only the mixed model, with its many trials, corrects for that.
    """

    fastest: float = 0.0
    slowest: float = math.inf
    deadline: float | Floats = math.inf
    counts_timeouts: bool = False
    go_no_go: bool = False
    is_fenced: bool = False

    @property
    def end(self) -> float | Floats:
        """The slowest RT that could be in the data, for all trials or for each."""
        return np.minimum(self.slowest, self.deadline)

    @property
    def is_open(self) -> bool:
        """Whether every RT could be in the data. Time-outs may still be counted."""
        return self.fastest == 0 and not np.isfinite(self.end).any()

    @property
    def needs_correction(self) -> bool:
        """Whether any trials are truncated or censored."""
        return self.counts_timeouts or not self.is_open

    def times_out(self, rt: Floats) -> Mask:
        """Which simulated trials get no response in time. An omission's RT is infinite."""
        return np.asarray((rt > self.deadline) | np.isinf(rt))

    def deadlines(self, trials: int) -> Floats:
        """The deadline of each of this many trials."""
        return np.broadcast_to(self.deadline, trials)

    def at(self, trials: Array | slice) -> "Window":
        """The window of some of the trials."""
        if isinstance(self.deadline, np.ndarray):
            return replace(self, deadline=self.deadline[trials])
        return self


OPEN = Window()
