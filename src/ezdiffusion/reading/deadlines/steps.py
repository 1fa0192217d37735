"""Noticing that only some trials had an earlier deadline, which leaves a step in the RTs' density."""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import Sample
from ezdiffusion.reading.deadlines.frames import FRAME
from ezdiffusion.reading.deadlines.pools import trials_of

# A step is sought at these quantiles of the RTs, between stretches that are this share of their
# interquartile range.
QUANTILES = 1 - np.geomspace(0.5, 0.002, 150)
STRETCH = 0.3
SHORTEST_STRETCH = 0.05  # in seconds; a shorter one would feel the rounding of RTs to frames
# The RTs must thin out by this factor more than they do on either side, and by so many standard errors.
LEAST_STEP = 1.3
STEP_ERRORS = 3.5


def earliest_step(responses: Sample, deadlines: Floats) -> float:
    """A time just before the RTs first thin out suddenly, or infinity if they never do.

    Their ends at the cells' `deadlines` do not count.
    """
    trials = trials_of(responses, np.arange(len(responses)))
    rt = responses.rt[trials]
    deadline = deadlines[np.searchsorted(responses.offsets, trials, "right") - 1]
    width = max(STRETCH * np.ptp(np.quantile(rt, [0.25, 0.75])), SHORTEST_STRETCH)
    # Each RT is spread over the step to which it may have been rounded.
    rounding = np.diff(np.unique(rt)).min(initial=width)
    rt = rt + rounding * np.resize(np.linspace(-0.45, 0.45, 11), len(rt))
    times = np.quantile(rt, QUANTILES)
    # RTs are counted in four stretches around each time: two before it and two after it.
    # The counts start at 1, so that an empty stretch causes no division by zero.
    edges = times[:, None] + width * np.array([-2, -1, 0, 1, 2])
    counts = np.ones((len(times), 4))
    # A trial counts only at the times whose stretches all end before its deadline. Deadlines are
    # rounded down for this, so that there are few different ones.
    ends = np.floor(deadline / SHORTEST_STRETCH) * SHORTEST_STRETCH
    for end in np.unique(ends):
        below = np.searchsorted(np.sort(rt[ends == end]), edges)
        counts += np.diff(below) * (edges[:, -1:] <= end)
    earlier, before, after, later = counts.T
    # A smooth tail never falls faster at one time than both before and after it.
    usual_fall = np.maximum(np.maximum(earlier / before, after / later), 1)
    step = np.log(before / after / usual_fall)
    # With earlier / before as the usual fall, step = 2 log(before) − log(earlier) − log(after).
    # The log of a count n has variance 1 / n, and with no step, after = before / usual_fall.
    error = np.sqrt(1 / earlier + 4 / before + usual_fall / before)
    is_plain = step - STEP_ERRORS * error > math.log(LEAST_STEP)
    if not is_plain.any():
        return math.inf
    is_first = is_plain & (times < times[is_plain].min() + width)
    # A deadline that is taken too early costs a few RTs, but one that is too late biases the fits.
    return round(float(times[np.where(is_first, step, 0).argmax()]) - FRAME, 2)


def about_step(time: float) -> Message:
    return Message(
        "step_in_rts",
        "The RTs thin out suddenly just after {time:g} s, as if only some trials had a deadline there. "
        "Which they were is unknown, so all are treated as having it. To keep the slower RTs, give "
        "{--deadline} a column.",
        time=time,
    )
