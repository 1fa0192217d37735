"""The deadline that the user gave, as a number or as a column."""

import math

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.units import in_seconds_by_size

# One value of a column of deadlines is refused by itself if this many responses have it, and all
# of them are late.
ENOUGH_RESPONSES = 20


def may_infer(recipe: Recipe) -> bool:
    """Whether the options allow time-outs to be looked for, and a deadline to be applied."""
    if recipe.deadline == math.inf:
        return False
    return recipe.screen is not False or recipe.deadline is not None or bool(recipe.no_go)


def deadline_of_rows(
    rows: Rows, recipe: Recipe, ledger: Ledger, warnings: list[Message]
) -> float | Floats:
    """The deadline in seconds: one number if all trials share it, or else one for each row."""
    if not isinstance(recipe.deadline, str):
        return recipe.deadline or math.inf
    timed_out = np.zeros(len(rows), bool)
    timed_out[ledger.timeouts] = True
    is_trial = ledger.used | timed_out
    values = Expression(recipe.deadline, Option("deadline"), is_trial, warnings).numbers(rows)
    unusable = (is_trial & (values <= 0)) | (timed_out & np.isnan(values))
    if unusable.any():
        raise InputError(
            "no_deadline_in_row",
            "{place}: {column} gives this trial no deadline above 0. Correct it, or check "
            "{--deadline}. A trial that had no deadline needs a response and an empty cell.",
            place=rows.place(int(unusable.argmax())),
            column=recipe.deadline,
        )
    seconds = in_seconds_by_size(values, size=values)
    seconds[np.isnan(seconds)] = math.inf
    first = seconds[is_trial.argmax()]
    return seconds if (is_trial & (seconds != first)).any() else float(first)


def require_responses_in_time(responses: Sample, recipe: Recipe) -> None:
    """Refuse a deadline that the responses cannot have been given under."""
    is_late = responses.rt > responses.window.deadline
    if not is_late.any():
        return
    deadlines = responses.window.deadlines(len(is_late))
    values, n_late = np.unique(deadlines[is_late], return_counts=True)
    all_late = (n_late >= ENOUGH_RESPONSES) & ~np.isin(values, deadlines[~is_late])
    if is_late.all() or all_late.any():
        deadline = values[all_late.argmax()]
        raise InputError(
            "deadline_under_rts",
            "The deadline of {deadline:g} s is under the fastest RT, {fastest:g} s. Check {given}: "
            "it must count from the same moment as the RTs.",
            deadline=float(deadline),
            fastest=float(responses.rt[deadlines == deadline].min()),
            given=Setting(deadline=recipe.deadline),
        )
    if is_late.mean() > 0.5:
        raise InputError(
            "most_past_deadline",
            "Most responses ({share:.0%}) are past the deadline; their median RT is {median:g} s. "
            "Check {given}: it must count from the same moment as the RTs.",
            share=float(is_late.mean()),
            median=float(np.median(responses.rt)),
            given=Setting(deadline=recipe.deadline),
        )
