"""Sorting trials into *spans*, whose trials share their parameters and their window of RTs."""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.values import Labels, combine
from ezdiffusion.data.window import Window
from ezdiffusion.engine.censoring import DEADLINE, FASTEST, SLOWEST, WINDOW_TIMES


class Spans(NamedTuple):
    """The spans, in the order of their units. All but `of_trial` have an entry for each span.

    Attributes:
        of_trial: Each trial's span.
        position: The position of its unit.
        is_mirrored: Whether its trials are mirrored.
        deadline: The deadline of its trials.
    """

    of_trial: Ints
    position: Ints
    is_mirrored: Mask
    deadline: Floats


def find_spans(trials: Sample, position: Ints, mirrored: Mask, binned: bool) -> Spans:
    """The spans of `all_trials`, given the `position` of each trial's unit."""
    deadlines = np.atleast_1d(trials.window.deadline)
    which: Ints = np.zeros(len(position), np.uint8)
    if np.ndim(trials.window.deadline):
        deadlines, which = np.unique(_deadlines_that_matter(trials, binned), return_inverse=True)
    columns = [Labels.numbered(x) for x in (position, mirrored, which)]
    of_trial, (of_unit, of_mirroring, of_deadline) = combine(columns)
    return Spans(
        of_trial=of_trial.astype(np.int64),
        position=of_unit.codes,
        is_mirrored=of_mirroring.codes == 1,
        deadline=deadlines[of_deadline.codes],
    )


def _deadlines_that_matter(trials: Sample, binned: bool) -> Floats:
    """Each trial's deadline, but with one value for the responses of a cell where that will do.

    If time-outs are counted, a response's density does not depend on its deadline. One span can then
    hold all those responses, which is far faster if the deadline changes from trial to trial.
    """
    window = trials.window
    deadlines = window.deadlines(len(trials.rt))
    if binned or not window.counts_timeouts or np.isfinite(window.slowest):
        return deadlines
    latest = np.zeros(len(trials))
    np.maximum.at(latest, trials.cell, deadlines)
    return np.where(np.isinf(trials.rt), deadlines, latest[trials.cell])


def are_truncated(window: Window, deadline: Floats) -> Mask:
    """For each span, whether its late trials were deleted."""
    has_end = np.isfinite(np.minimum(window.slowest, deadline))
    return np.asarray(has_end & (not window.counts_timeouts))


def window_times(window: Window, deadline: Floats, timeouts: Ints) -> Floats:
    """Spans by the times at which `engine.censoring` needs the CDF. A time not needed is 0."""
    end = np.minimum(window.slowest, deadline)
    times = np.zeros((len(deadline), WINDOW_TIMES))
    times[:, FASTEST] = window.fastest
    if window.counts_timeouts:
        # Without time-outs or a cut-off before the deadline, the CDF at these two times cancels.
        is_needed = (timeouts > 0) | (end < deadline)
        times[:, DEADLINE] = np.where(is_needed, deadline, 0)
        times[:, SLOWEST] = np.where(is_needed, end, 0)
    else:
        times[:, SLOWEST] = np.where(np.isfinite(end), end, 0)
    return times
