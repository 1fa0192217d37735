"""Deciding when the trials ended, and whether those that had no response are counted."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.unscreened import Unscreened
from ezdiffusion.data.window import Window
from ezdiffusion.reading import concerns, units
from ezdiffusion.reading.deadlines.edges import (
    about_early_edge,
    edges,
    has_unexplained_edge,
    own_edges,
)
from ezdiffusion.reading.deadlines.frames import PILE_WIDTH
from ezdiffusion.reading.deadlines.given import may_infer, require_responses_in_time
from ezdiffusion.reading.deadlines.piles import find_piles, from_deadline
from ezdiffusion.reading.deadlines.pools import UNKNOWN, only, with_stimuli_of_cells
from ezdiffusion.reading.deadlines.slowest import from_slowest_rts
from ezdiffusion.reading.deadlines.steps import about_step, earliest_step

STIMULUS_UNKNOWN = Message(
    "timeouts_lack_stimulus",
    "The stimuli of the time-outs are not known, so they are not counted. {--stimulus} gives them.",
)


class Ending(NamedTuple):
    """How the unscreened trials ended.

    Attributes:
        window: Their cut-offs and their deadline.
        no_response: The trials that had no response, even if their file gives them an RT.
        n_timeouts: How many of them are taken as time-outs.
        has_edge: Whether the RTs end abruptly, with too few time-outs to account for it.
        notes: Notes on time-outs that were logged as responses or lack a stimulus, and on a step.
        warnings: Signs of a go/no-go task, or of a code among the RTs.
    """

    window: Window
    no_response: Mask
    n_timeouts: int
    has_edge: bool
    notes: list[Message]
    warnings: list[Message]


def find_ending(unscreened: Unscreened, recipe: Recipe) -> Ending:
    """Find the trials with no response, settle the deadline, and decide whether time-outs count."""
    sample = unscreened.sample
    no_response = np.isinf(sample.rt)
    responses = only(sample, ~no_response)
    if not recipe.rt_unit:
        units.require_one_unit(responses)
    window = replace(
        sample.window,
        fastest=recipe.min_rt or 0.0,
        slowest=recipe.max_rt or math.inf,
        counts_timeouts=sample.window.go_no_go,
    )
    if not (may_infer(recipe) and len(responses.rt)):
        warnings = concerns.about_withheld(sample, no_response, unscreened.has_one_key)
        warnings += concerns.about_one_common_rt(responses)
        return Ending(window, no_response, 0, False, [], warnings)

    notes = []
    piles = find_piles(from_deadline(responses), sample.sizes - responses.sizes)
    if np.isfinite(piles.starts).any():
        is_piled = piles.holds(from_deadline(sample))
        notes.append(_about_piles(sample.rt[is_piled]))
        no_response |= is_piled
        responses = sample.filter(~no_response)
    require_responses_in_time(responses, recipe)
    n_timeouts = sample.sizes - responses.sizes
    warnings = concerns.about_withheld(sample, no_response, unscreened.has_one_key)
    warnings += concerns.about_one_common_rt(responses)

    # In a go/no-go task the trials with no response are data, so they are always counted.
    may_have_edge = not (window.go_no_go or unscreened.lacks_timeouts)
    has_edge = may_have_edge and has_unexplained_edge(responses, n_timeouts)
    if recipe.deadline is None:
        deadlines = edges(responses) if has_edge else np.full(len(sample), math.inf)
        if n_timeouts.any() or unscreened.lacks_timeouts:
            deadlines = _shortened(deadlines, responses, n_timeouts, piles.starts, notes)
        elif may_have_edge and not has_edge:
            deadlines = own_edges(responses)
            has_edge = bool(np.isfinite(deadlines).any())
        window = replace(window, deadline=_of_trials(deadlines, sample))
    elif not isinstance(window.deadline, np.ndarray) and recipe.max_rt is None:
        warnings += about_early_edge(responses, window.deadline)
    if _are_countable(n_timeouts, window, unscreened) and not has_edge:
        if _lack_stimulus(sample, no_response, responses):
            notes.append(STIMULUS_UNKNOWN)
        else:
            window = replace(window, counts_timeouts=True)
    return Ending(window, no_response, int(n_timeouts.sum()), has_edge, notes, warnings)


def _shortened(
    deadlines: Floats,
    responses: Sample,
    n_timeouts: Ints,
    pile_starts: Floats,
    notes: list[Message],
) -> Floats:
    """Shorten each cell's deadline to its slowest RTs, and to any time at which RTs suddenly thin out.

    The second is not done in go/no-go, since the slower responses would then count as withheld.
    """
    deadlines = np.minimum(deadlines, from_slowest_rts(responses, n_timeouts, pile_starts))
    step = math.inf if responses.window.go_no_go else earliest_step(responses, deadlines)
    if step < math.inf:
        notes.append(about_step(step))
    return np.minimum(deadlines, step)


def _are_countable(n_timeouts: Ints, window: Window, unscreened: Unscreened) -> bool:
    """Whether the time-outs stand for all the trials that were slower than the responses."""
    longest = np.max(window.deadline, where=np.isfinite(window.deadline), initial=0)
    return bool(n_timeouts.any() and window.slowest > longest and not unscreened.lacks_timeouts)


def _lack_stimulus(sample: Sample, no_response: Mask, responses: Sample) -> bool:
    """Whether the fits must know the stimuli of the time-outs, and some are not known."""
    if not sample.response_coded or sample.stimulus is None:
        return False
    timeouts = with_stimuli_of_cells(sample.filter(no_response), responses)
    return bool(np.any(timeouts.stimulus == UNKNOWN))


def _of_trials(of_cells: Floats, sample: Sample) -> float | Floats:
    """The cells' deadlines as one number, or else as one for each trial."""
    if (of_cells == of_cells[0]).all():
        return float(of_cells[0])
    return np.repeat(of_cells, sample.sizes)


def _about_piles(rt: Floats) -> Message:
    low, middle, high = np.quantile(rt, [0.02, 0.5, 0.98]).round(3).tolist()
    times = Message("about_time", "about {seconds:g} s", seconds=middle)
    if high - low > PILE_WIDTH:
        times = Message("between_times", "{low:g} to {high:g} s", low=low, high=high)
    return Message(
        "logged_timeouts",
        "RTs pile up at the very end of their range ({times}), so {n:trial(s)} there were read as "
        "having no response. If they are real responses, use {none}.",
        times=times,
        n=len(rt),
        none=Setting(deadline="none"),
    )
