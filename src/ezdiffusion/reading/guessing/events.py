"""Finding the columns that tell trials from other events, such as fixation and feedback."""

import re

import numpy as np

from ezdiffusion.base.arrays import Mask
from ezdiffusion.data.values import Labels, fold
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import PLAINLY_CONDITIONS, matching

OTHER_EVENTS = re.compile(
    r"(.*[ _.-])?(fix|fixation|fixcross|cross|instr|instructions?|feedback|welcome|debrief(ing)?"
    r"|goodbye|break|rest|pause|iti|isi|cue|prime|mask|baseline)([ _.-].*|\d+|screen|cross)?"
)


def event_columns(probe: Probe, timed: Mask) -> list[str]:
    """The columns that mark some of the rows without an RT as being no trials."""
    if timed.all():
        return []
    names = [*probe.columns_holding(OTHER_EVENTS), *matching(PLAINLY_CONDITIONS, probe.columns)]
    no_row = np.zeros(len(probe), bool)
    return [
        name
        for name in dict.fromkeys(names)
        if marks_other_events(name, probe.labels(name), timed, no_row).any()
    ]


def marks_other_events(name: str, labels: Labels, answered: Mask, is_no_go: Mask) -> Mask:
    """The rows whose value in a column, which no response has, shows that they are no trials.

    That is a word such as "fixation". In a column of conditions it is any value or an empty cell,
    except on a no-go trial.
    """
    of_responses = labels.counts(answered)
    others = [value for value in labels.values if value and value not in of_responses]
    marked = labels.among([value for value in others if OTHER_EVENTS.fullmatch(value)])
    is_filled = sum(of_responses.values()) == np.count_nonzero(answered)
    if PLAINLY_CONDITIONS.fullmatch(fold(name)) and is_filled:
        marked |= ~labels.among(of_responses) & ~is_no_go
    return marked
