"""Recognising a go/no-go task by a column whose two levels say go and no-go."""

import re

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.reading.deadlines.frames import PILE_WIDTH
from ezdiffusion.reading.expressions.sql import quote, text_literal
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.units import LEAST_MILLISECONDS, PER_SECOND

NO_GO = re.compile(r"no[ _./-]?go")
_HOLDS_NO_GO = re.compile(rf".*{NO_GO.pattern}.*")
# At least this share of the no-go trials must lack a response. It is under a half, since some tasks
# are made to draw false alarms. Their share must also be over twice that of the go trials.
LEAST_WITHHELD = 0.3


def no_go_trials(probe: Probe, rows: Mask, rt: str) -> str | None:
    """An SQL test for the no-go trials, if those of the `rows` that are named so are withheld."""
    responses = {
        name for tier in probe.software.tiers("response", probe.columns, rt) for name in tier
    }
    found = {}
    for name in probe.columns_holding(_HOLDS_NO_GO):
        rts = probe.numbers(rt)
        levels = None if name in responses else _go_and_no_go(probe, name, rows, rts > 0)
        if levels is None:
            continue
        on_go, on_no_go = (
            _share_withheld(rts[rows & probe.labels(name).among({x})]) for x in levels
        )
        if on_no_go > max(LEAST_WITHHELD, 2 * on_go):
            found[f"{quote(name)} = {text_literal(levels[1])}"] = on_no_go - on_go
    # Of several such columns, take the one that predicts withholding least well. One that predicts
    # it better probably records what the subject did, not what was shown.
    return min(found, key=found.__getitem__, default=None)


def _go_and_no_go(probe: Probe, name: str, rows: Mask, timed: Mask) -> tuple[str, str] | None:
    """A column's two levels, if they differ only in saying go and no-go.

    It may have other values on rows that never have an RT, such as those of fixation.
    """
    labels = probe.labels(name)
    no_go = [value for value in labels.counts(rows) if NO_GO.search(value)]
    go = [value for value in labels.counts(rows & timed) if value not in no_go]
    if len(no_go) == len(go) == 1 and NO_GO.sub("go", no_go[0]) == go[0]:
        return go[0], no_go[0]
    return None


def _share_withheld(rt: Floats) -> float:
    """The share of trials that have no RT, or one at the very end of the range."""
    timed = rt[rt > 0]
    if not len(timed):
        return 1
    # A few stray RTs may lie past the deadline.
    end = np.quantile(timed, 0.95, method="higher")
    width = PILE_WIDTH * PER_SECOND["ms" if end >= LEAST_MILLISECONDS else "s"]
    return float(1 - np.count_nonzero(timed < end - width) / len(rt))
