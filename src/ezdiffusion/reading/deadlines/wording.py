"""The note that says which deadline is used, and what the fits do about it."""

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.reading.deadlines.ending import Ending

MOST_LEVELS = 6  # more deadlines than this are given as a range


def about_deadline(sample: Sample, ending: Ending, recipe: Recipe, n_late: int) -> list[Message]:
    """`sample` has the responses in use, and `n_late` counts those that were past the deadline."""
    if not len(sample.rt) or np.isinf(sample.window.deadline).all():
        return []
    times = _times(sample)
    if recipe.deadline is not None:
        sentences = [Message("deadline_given", "The deadline is {times}.", times=times)]
    elif ending.has_edge:
        sentences = [
            Message(
                "deadline_at_edge",
                "The RTs end abruptly at {times}, as if slower trials had been deleted, so that is "
                "taken as the deadline.",
                times=times,
            )
        ]
    else:
        sentences = [
            Message(
                "deadline_inferred", "By the slowest RTs, the deadline is {times}.", times=times
            )
        ]
    sentences.append(_treatment(sample, ending))
    if n_late and sample.window.counts_timeouts:
        sentences.append(
            Message("late_counted", "That includes {n:response(s)} past the deadline.", n=n_late)
        )
    elif n_late:
        sentences.append(
            Message("late_dropped", "Too slow for the deadline: {n:response(s)}.", n=n_late)
        )
    if recipe.deadline is None:
        sentences.append(
            Message(
                "deadline_remedy",
                "If that is wrong, give {--deadline}, or {none} if there was none.",
                none=Setting(deadline="none"),
            )
        )
    return [Message("deadline", "{sentences:sentences}", sentences=sentences)]


def _treatment(sample: Sample, ending: Ending) -> Message:
    window = sample.window
    if window.go_no_go:
        return Message("withheld", "A trial with no response by then counts as withheld.")
    if window.counts_timeouts:
        return Message(
            "censored",
            "The fits count {n:time-out(s)} as having no response by then.",
            n=int(sample.n_timeouts.sum()),
        )
    n = ending.n_timeouts
    if n and window.slowest <= np.max(window.deadline):
        return Message(
            "timeouts_past_cutoff",
            "Time-outs are past {--max-rt} too, so the fits correct for the cut-off and do not "
            "count them.",
        )
    if n and ending.has_edge:
        return Message(
            "too_few_timeouts",
            "The files have only {n:time-out(s)}, far too few for so abrupt an end. So the fits "
            "do not count them, and correct for the missing slow trials.",
            n=n,
        )
    return Message("truncated", "The fits correct for the missing slow trials.")


def _times(sample: Sample) -> Message:
    """The deadline in words: one time, one for each level of a condition, or their range."""
    deadlines = sample.window.deadline
    if not isinstance(deadlines, np.ndarray):
        return _seconds(deadlines)
    filled = np.flatnonzero(sample.sizes)
    shortest = np.minimum.reduceat(deadlines, sample.offsets[filled])
    longest = np.maximum.reduceat(deadlines, sample.offsets[filled])
    if (shortest != longest).any():
        return _range(deadlines, "trial")
    for name in [*sample.conditions, "subject"]:
        levels = pl.DataFrame({"level": sample.cells[name].gather(filled), "deadline": longest})
        levels = levels.unique(maintain_order=True)
        if levels["level"].is_duplicated().any():
            continue
        if levels.height > MOST_LEVELS:
            return _range(longest, name)
        times = [
            Message(
                "level_deadline",
                "{time} for {name} {level}",
                time=_seconds(x),
                name=name,
                level=level,
            )
            for level, x in levels.iter_rows()
        ]
        return Message("deadlines_by_level", "{times}", times=times)
    return _range(longest, "cell")


def _seconds(deadline: float) -> Message:
    if np.isinf(deadline):
        return Message("no_limit", "no limit")
    return Message("seconds", "{seconds:g} s", seconds=round(deadline, 3))


def _range(deadlines: Floats, name: str) -> Message:
    return Message(
        "deadline_range",
        "between {shortest} and {longest}, by {name}",
        shortest=_seconds(float(deadlines.min())),
        longest=_seconds(float(deadlines.max())),
        name=name,
    )
