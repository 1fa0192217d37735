"""Telling the trials that had no response from the other rows that lack an RT."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.ledger import Ledger, Reason
from ezdiffusion.data.values import Labels, fold, numbers, tally
from ezdiffusion.reading.guessing.events import marks_other_events
from ezdiffusion.reading.raw import RawFiles
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.scoring import ScoredRows
from ezdiffusion.reading.units import has_negative_times

# If this share of the responses follow an unscored row, those rows are screens between the trials.
SHARE_AFTER_SCREENS = 0.9
MOST_FOOTER_ROWS = 3
# The share of the time-outs that lack a column may exceed that of the responses by this much.
MOST_TIMEOUTS_LOST = 0.1
# A trial number tells trials apart if at most this share of successive responses have the same one.
MOST_SHARED_NUMBERS = 0.05


def timeout_rows(raw: RawFiles, rows: Rows, rt: Floats, scores: ScoredRows, ledger: Ledger) -> Ints:
    """The rows with no response that belong to a cell, and do not plainly hold something else."""
    found = ledger.reasons == Reason.NO_RESPONSE
    if not found.any():
        return np.flatnonzero(found)
    answered = ledger.answered
    is_no_go = np.zeros(len(rows), bool)
    if raw.guess.recipe.no_go:
        assert scores.stimulus is not None
        is_no_go = scores.stimulus == 0
        found &= scores.stimulus >= 0
    elif has_negative_times(rt):
        found &= ~(rt < 0)
    found &= ~ledger.unlabelled()
    # It is no surprise if a level of no-go trials never had a response.
    found &= is_no_go | ~_in_silent_level(ledger, ledger.groups.columns)
    found &= ~_in_silent_level(ledger, ["subject"])
    if raw.guess.event_columns:
        for column in raw.load(raw.guess.event_columns).frame:
            labels = Labels.of(column).rename(fold)
            found &= ~marks_other_events(column.name, labels, answered, is_no_go)
    if raw.guess.trial_number:
        trial_numbers = numbers(rows.frame[raw.guess.trial_number])[0]
        found[_without_own_number(found, answered, trial_numbers, ledger.subjects())] = False
    unscored = found & (scores.correct < 0)
    if _are_between_trials(unscored, answered) or _are_footers(unscored, answered, rows):
        found &= ~unscored
    return np.flatnonzero(found)


def _in_silent_level(ledger: Ledger, columns: Iterable[str]) -> Mask:
    """The rows of a subject, or of a level of a condition, that never had a response."""
    responses = tally(ledger.group[ledger.answered], ledger.groups.height)
    is_silent = np.zeros(ledger.groups.height, bool)
    for name in columns:
        level = Labels.of(ledger.groups[name]).codes
        is_silent |= np.bincount(level, responses)[level] == 0
    return np.asarray(is_silent[ledger.group])


def _without_own_number(
    found: Mask, answered: Mask, trial_numbers: Floats, subjects: Labels
) -> Ints:
    """Those of the rows whose trial number is missing, or is that of a row beside them."""
    responses = np.flatnonzero(answered)
    candidates = np.flatnonzero(found)
    of_responses = trial_numbers[responses[:100_000]]
    if len(responses) < 2 or np.isnan(of_responses).any():
        return np.zeros(0, np.int64)
    lacks_number = np.isnan(trial_numbers[candidates])
    if np.mean(np.diff(of_responses) == 0) <= MOST_SHARED_NUMBERS:
        following = np.searchsorted(responses, candidates)
        last = len(responses) - 1
        before = responses[(following - 1).clip(0, last)]
        after = responses[following.clip(0, last)]
        # Of several rows of one trial with no response, the last one stands for the trial.
        next_candidate = np.append(candidates[1:], after[-1:])
        for beside in (
            before,
            after,
            np.where(next_candidate == candidates + 1, next_candidate, after),
        ):
            same_subject = subjects.codes[beside] == subjects.codes[candidates]
            lacks_number |= same_subject & (trial_numbers[beside] == trial_numbers[candidates])
    return np.asarray(candidates[lacks_number])


def _are_between_trials(unscored: Mask, answered: Mask) -> bool:
    """Whether such a row comes before nearly every response, as a fixation screen does."""
    is_response = answered[unscored | answered]
    after_unscored = np.count_nonzero(is_response[1:] & ~is_response[:-1])
    return bool(after_unscored > SHARE_AFTER_SCREENS * np.count_nonzero(answered))


def _are_footers(unscored: Mask, answered: Mask, rows: Rows) -> bool:
    """Whether each file has only a few such rows, and none of them among its responses."""
    for start, stop in pairwise(rows.offsets()):
        positions = start + np.flatnonzero(unscored[start:stop])
        if len(positions) > MOST_FOOTER_ROWS:
            return False
        if any(answered[start:row].any() and answered[row:stop].any() for row in positions):
            return False
    return True
