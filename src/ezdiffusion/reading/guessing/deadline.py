"""Recognising a column that gives each trial's deadline."""

import re

import numpy as np

from ezdiffusion.base.arrays import Mask
from ezdiffusion.reading.deadlines.frames import PILE_WIDTH
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import matching
from ezdiffusion.reading.units import in_seconds_by_size

DEADLINES = re.compile(r"((resp(onse)?|rt)[ _.]?)?deadline([ _.]?(s|sec|ms))?")
# Some RTs must reach this share of their deadline, both where it is short and where it is long.
# Otherwise the column may count from another moment than the RTs, or hold codes such as 1 and 2.
NEAR = 0.95


def deadline_column(probe: Probe, rows: Mask, rt: str) -> str | None:
    """A column that is named so, that varies, and that the RTs of `rows` reach but do not pass."""
    rts = probe.numbers(rt)
    timed = rows & (rts > 0)
    for name in matching(DEADLINES, probe.columns):
        given = probe.numbers(name)
        if not timed.any() or not (given[rows] > 0).all() or np.ptp(given[rows]) == 0:
            continue
        deadlines = in_seconds_by_size(given[timed], size=given[timed])
        seconds = in_seconds_by_size(rts[timed], size=np.median(rts[timed]))
        is_short = deadlines < deadlines.mean()
        is_near = seconds > NEAR * deadlines
        is_reached = is_near[is_short].any() and is_near[~is_short].any()
        if is_reached and (seconds <= deadlines + PILE_WIDTH).all():
            return name
    return None
