"""Separating the trials from the other rows, before the RTs are screened for outliers."""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.data.ledger import Ledger, Reason
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.values import Labels
from ezdiffusion.reading import cells, concerns, files, go_no_go, units
from ezdiffusion.reading.deadlines.given import deadline_of_rows, may_infer
from ezdiffusion.reading.deadlines.non_trials import timeout_rows
from ezdiffusion.reading.deadlines.piles import unscored_at_end
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import quote
from ezdiffusion.reading.raw import RawFiles
from ezdiffusion.reading.repeated_rows import repeated_rows, repeated_timeouts
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.scoring import ScoredRows, score
from ezdiffusion.reading.traits import possible_traits, with_traits_filled
from ezdiffusion.reading.undecided import Undecided, by_cause


class Sifted(NamedTuple):
    """Every row's RT in seconds and its scores, and the ledger of why rows were left out.

    A time-out has an infinite RT. The deadline is the user's, for all rows or for each.
    """

    rt: Floats
    deadline: float | Floats
    scores: ScoredRows
    ledger: Ledger


class _Choice(NamedTuple):
    """What the user's options say of each row.

    Attributes:
        in_other_file: The rows of files that hold no trials.
        wanted: The rows that are in a file of trials and pass the filter.
        undecided: The rows for which the filter is neither true nor false, grouped by cause.
        timed_out: The rows that are marked as having no response, whatever their RT.
    """

    in_other_file: Mask
    wanted: Mask
    undecided: list[Undecided]
    timed_out: Mask


def sift(raw: RawFiles, rows: Rows, notes: list[Message], warnings: list[Message]) -> Sifted:
    recipe = raw.guess.recipe
    in_other_file = files.without_trials(rows, recipe, warnings)
    subjects = cells.subject_labels(rows, recipe.subject or (), warnings)
    choice = _choose(rows, recipe, subjects, in_other_file, notes, warnings)
    rt = _response_times(rows, recipe, choice, warnings)
    timed = rt > 0
    notes.append(units.to_seconds(rt, rows, recipe.rt_unit, raw.guess.unit, warnings))
    if recipe.no_go:
        scores = go_no_go.score(rows, recipe, choice.wanted, timed, warnings)
    else:
        scores = score(rows, recipe, timed, warnings)

    warnings += cells.about_spellings(subjects, rows, recipe.subject or ())
    columns = {"subject": subjects}
    for condition in recipe.by or ():
        cells.add_condition(columns, condition, rows, timed, notes, warnings)
        cells.put_congruency_in_words(columns, condition, recipe.congruency)
    if recipe.no_go:
        assert scores.stimulus is not None
        columns = go_no_go.with_stimulus_condition(
            columns, rows, recipe.no_go, scores.stimulus, choice.wanted, notes
        )
    group, groups = cells.group_rows(columns)
    ledger = Ledger(rows.parts, np.zeros(len(rows), np.int8), group, groups)

    ledger.drop(choice.in_other_file, Reason.FILE_WITHOUT_TRIALS)
    ledger.drop(~choice.wanted, Reason.EXCLUDED_BY_FILTER)
    ledger.drop(files.copies(rows, rt, subjects, warnings), Reason.COPY_OF_ANOTHER_FILE)
    if recipe.no_go:
        go_no_go.require_labels_when_withheld(rows, ledger, scores, timed)
    blank = np.isnan(rt) & (scores.correct < 0) & ~choice.timed_out
    if blank.any():
        ledger.drop(blank & (ledger.unlabelled() | rows.empty()), Reason.EMPTY_ROW)
    ledger.drop(~timed | scores.unanswered, Reason.NO_RESPONSE)
    if may_infer(recipe):
        _drop_unscored_timeouts(ledger, rt, scores, notes)
    ledger.timeouts = timeout_rows(raw, rows, rt, scores, ledger)
    if recipe.where != "":  # an empty filter asks for every row
        repeated = repeated_rows(raw.sheets, rows, raw.guess, rt, subjects, ledger.used, warnings)
        ledger.drop(repeated, Reason.REPEATED_ROW)
        _drop_repeated_timeouts(ledger, raw, rows)
    _drop_incomplete(ledger, rows, recipe, scores, timed, warnings)
    warnings += concerns.about_responses(rt, scores, ledger, recipe)
    rt[ledger.timeouts] = np.inf
    deadline = deadline_of_rows(rows, recipe, ledger, warnings)
    return Sifted(rt, deadline, scores, ledger)


def _choose(
    rows: Rows,
    recipe: Recipe,
    subjects: Labels,
    in_other_file: Mask,
    notes: list[Message],
    warnings: list[Message],
) -> _Choice:
    passes = np.ones(len(rows), np.int8)
    undecided = []
    if recipe.where:
        where = Expression(recipe.where, Option("where"), ~in_other_file, warnings)
        filled = rows
        if possible_traits(rows, where, subjects):
            filled = with_traits_filled(rows, where, subjects, _have_rt(rows, recipe), notes)
        passes = where.truths(filled)
        undecided = by_cause(filled, where, ~in_other_file & (passes < 0))
    wanted = ~in_other_file & (passes == 1)
    if not wanted.any():
        raise InputError(
            "filter_keeps_nothing",
            "{where} keeps no row. {hints:sentences}",
            where=Setting(where=recipe.where),
            hints=[
                *warnings,
                Message(
                    "how_filters_work",
                    "It sees the values as the file writes them, milliseconds too, and an empty "
                    "cell passes no test.",
                ),
            ],
        )
    timed_out = np.zeros(len(rows), bool)
    if recipe.timeout:
        timed_out = Expression(recipe.timeout, Option("timeout"), wanted).truths(rows) == 1
    return _Choice(in_other_file, wanted, undecided, timed_out)


def _have_rt(rows: Rows, recipe: Recipe) -> Mask:
    """The rows with a positive RT, before filtering. Text in place of an RT is no error here."""
    no_row = np.zeros(len(rows), bool)
    return Expression(str(recipe.rt), Option("rt"), needed=no_row).numbers(rows) > 0


def _response_times(rows: Rows, recipe: Recipe, choice: _Choice, warnings: list[Message]) -> Floats:
    """The RTs as the files write them, and NaN in the rows that cannot be trials."""
    needed = choice.wanted & ~choice.timed_out
    rt = Expression(str(recipe.rt), Option("rt"), needed, warnings).numbers(rows)
    for cause in choice.undecided:
        warnings += concerns.about_rows(rows, cause.rows & (rt > 0), cause.problem, cause.remedy)
    rt = np.require(rt, requirements="W")
    rt[~needed] = np.nan
    if not (rt > 0).any():
        raise InputError(
            "no_positive_rt",
            "{rt} has no positive number in the rows used. Check {--rt}.",
            rt=recipe.rt,
        )
    return rt


def _drop_unscored_timeouts(
    ledger: Ledger, rt: Floats, scores: ScoredRows, notes: list[Message]
) -> None:
    """Some programs give a time-out the deadline as its RT, and no accuracy."""
    found = ledger.drop(unscored_at_end(rt, scores.correct < 0, ledger), Reason.NO_RESPONSE)
    if found.any():
        notes.append(
            Message(
                "unscored_timeouts",
                "The slowest RTs have no accuracy, so {n:trial(s)} were read as having no response.",
                n=int(np.count_nonzero(found)),
            )
        )


def _drop_repeated_timeouts(ledger: Ledger, raw: RawFiles, rows: Rows) -> None:
    copies = repeated_timeouts(raw.sheets, rows, raw.guess, ledger)
    ledger.reasons[ledger.timeouts[copies]] = Reason.REPEATED_ROW
    ledger.timeouts = ledger.timeouts[~copies]


def _drop_incomplete(
    ledger: Ledger,
    rows: Rows,
    recipe: Recipe,
    scores: ScoredRows,
    timed: Mask,
    warnings: list[Message],
) -> None:
    """Drop the rows that have a response, but lack a label or an accuracy, or used a third key."""
    lost = ledger.drop(ledger.unlabelled(), Reason.NO_SUBJECT_OR_CONDITION)
    problem = Message("no_label", "with no subject or no condition")
    warnings += concerns.about_unlabelled(rows, lost, timed, ledger, problem)
    stray = scores.stray & (scores.correct >= 0) if recipe.correct else scores.stray
    ledger.drop(stray, Reason.OTHER_RESPONSE)
    remedy = None
    if recipe.correct in rows.frame.columns:
        remedy = Message(
            "empty_means_error",
            "If an empty cell means an error, use {example}.",
            example=Setting(correct=f"{quote(recipe.correct)} IS TRUE"),
        )
    unscored = ledger.drop(scores.correct < 0, Reason.NO_ACCURACY)
    problem = Message("no_accuracy", "with no accuracy")
    warnings += concerns.about_rows(rows, unscored, problem, remedy)
