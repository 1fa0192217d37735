"""Sorting the unscreened trials into responses, time-outs and dropped trials."""

from dataclasses import replace

import numpy as np

from ezdiffusion.base.arrays import Array, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.data import screening
from ezdiffusion.data.ledger import Reason
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.unscreened import Unscreened
from ezdiffusion.reading.counting import counted
from ezdiffusion.reading.deadlines import wording
from ezdiffusion.reading.deadlines.ending import find_ending
from ezdiffusion.reading.deadlines.pools import count_by_cell, only, with_stimuli_of_cells

# These messages depend on the cells, so they are made anew whenever the cells change.
NOTES = ("deadline", "logged_timeouts", "timeouts_lack_stimulus", "step_in_rts")
WARNINGS = ("go_no_go", "common_rt", "edge_before_deadline")


def unscreened_trials(trials: Trials) -> Unscreened:
    """The trials as they were before `observed` sorted them."""
    return trials.set_aside.with_responses(trials.sample, trials.ledger.trials_by_cell()[0])


def observed(trials: Trials, unscreened: Unscreened) -> Trials:
    """The trials with their sample and its window, and with the ledger and messages to match.

    `unscreened` must be in the cells of the trials' ledger. It is screened only the first time.
    """
    ending = find_ending(unscreened, trials.recipe)
    sample = replace(unscreened.sample, window=ending.window)
    is_late = ~ending.no_response & (sample.rt > ending.window.deadline)
    # If the deadline was only inferred, a later RT is screened first, and may be dropped as too slow.
    is_inferred = trials.recipe.deadline is None
    if unscreened.reasons is None:
        to_screen = ~ending.no_response if is_inferred else ~(ending.no_response | is_late)
        screened, heavy_tail = _screen(sample, to_screen, trials.recipe)
        unscreened = replace(unscreened, reasons=screened)
        trials = replace(trials, heavy_tail=heavy_tail)
    assert unscreened.reasons is not None

    of_kept_subject = unscreened.reasons != Reason.FAST_GUESSING_SUBJECT
    is_late &= unscreened.reasons == Reason.USED
    is_timeout = ending.no_response
    if ending.window.counts_timeouts:
        is_timeout = is_timeout | is_late
    reasons = unscreened.reasons.copy()
    reasons[of_kept_subject & (sample.rt > ending.window.end)] = Reason.TOO_SLOW
    reasons[is_timeout] = Reason.NO_RESPONSE
    is_used = reasons == Reason.USED
    set_aside = unscreened.filter(~is_used)
    ledger = replace(
        trials.ledger, reasons=trials.ledger.reasons.copy(), timeouts=unscreened.rows[is_timeout]
    )
    ledger.reasons[unscreened.rows] = reasons

    responses = only(sample, is_used)
    is_fenced = screening.has_fence(trials.recipe)
    responses = replace(responses, window=replace(responses.window, is_fenced=is_fenced))
    if ending.window.counts_timeouts:
        timeouts = _as_timeouts(sample.filter(is_timeout & of_kept_subject), responses)
        responses = replace(responses, timeouts=timeouts)
    n_late = int(np.count_nonzero(is_late))
    notes = [*ending.notes, *wording.about_deadline(responses, ending, trials.recipe, n_late)]
    sorted_out = replace(
        trials,
        sample=responses,
        set_aside=set_aside,
        ledger=ledger,
        notes=(*(x for x in trials.notes if x.code not in NOTES), *notes),
        warnings=(*(x for x in trials.warnings if x.code not in WARNINGS), *ending.warnings),
    )
    return counted(sorted_out)


def _screen(sample: Sample, to_screen: Mask, recipe: Recipe) -> tuple[Array, Message | None]:
    """Each trial's reason to be screened out, and any warning of a heavy tail of slow RTs."""
    reasons = np.zeros(len(sample.rt), np.int8)
    reasons[to_screen], heavy_tail = screening.examine(only(sample, to_screen), recipe)
    if recipe.max_fast_guesses is not None:
        # A subject who is left out loses the time-outs too.
        subject = sample.group_cells(["subject"])
        guessed = count_by_cell(sample, reasons == Reason.FAST_GUESSING_SUBJECT)
        is_left_out = np.bincount(subject, guessed)[subject] > 0
        reasons[np.repeat(is_left_out, sample.sizes)] = Reason.FAST_GUESSING_SUBJECT
    return reasons, heavy_tail


def _as_timeouts(trials: Sample, responses: Sample) -> Sample:
    """The trials in the form that `Sample.timeouts` has."""
    correct = np.zeros(len(trials.rt), bool)
    if trials.window.go_no_go:
        correct = np.asarray(trials.stimulus == 0)
    timeouts = replace(trials, rt=np.full(len(trials.rt), np.inf), correct=correct)
    return with_stimuli_of_cells(timeouts, responses)
