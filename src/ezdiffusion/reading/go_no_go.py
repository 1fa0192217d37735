"""Scoring a go/no-go task, and keeping its two stimuli in different cells."""

import numpy as np

from ezdiffusion.base.arrays import Array, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.values import Labels, fold
from ezdiffusion.reading import cells
from ezdiffusion.reading.deadlines.non_trials import MOST_TIMEOUTS_LOST
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.scoring import ScoredRows, empty_responses, responses

RESPONSES = ("no-go", "go")


def score(
    rows: Rows, recipe: Recipe, wanted: Mask, timed: Mask, warnings: list[Message]
) -> ScoredRows:
    """Score every row as if it had a response, which is correct on a go trial."""
    is_no_go = Expression(str(recipe.no_go), Option("no_go"), timed, warnings).truths(rows)
    stimulus = np.where(is_no_go < 0, -1, 1 - is_no_go).astype(np.int8)
    for side, trials in enumerate(RESPONSES):
        if not (stimulus[wanted] == side).any():
            raise InputError(
                "no_go_one_stimulus",
                "With {given} there are no {trials} trials. It must be true on the trials on which "
                "withholding is right, and false on the others.",
                given=Setting(no_go=recipe.no_go),
                trials=trials,
            )
    response = responses(rows, recipe, keys={})
    return ScoredRows(
        correct=stimulus,
        stimulus=stimulus,
        responses=RESPONSES,
        response_coded=True,
        response=response,
        unanswered=empty_responses(rows, recipe, response),
        stray=np.zeros(len(rows), bool),
    )


def require_labels_when_withheld(
    rows: Rows, ledger: Ledger, scores: ScoredRows, timed: Mask
) -> None:
    """Refuse conditions that no-go trials lack much more often if the response was withheld."""
    is_no_go = ledger.used & (scores.stimulus == 0)
    unlabelled = ledger.unlabelled()
    lost = is_no_go & ~timed & unlabelled
    if not lost.any():
        return
    share_of_responses = np.count_nonzero(ledger.used & timed & unlabelled) / timed.sum()
    if lost.sum() / (is_no_go & ~timed).sum() > share_of_responses + MOST_TIMEOUTS_LOST:
        raise InputError(
            "withheld_trials_left_out",
            "Of the no-go trials with no response, {n:,} have no subject or no condition; the first "
            "is {place}. A go/no-go task cannot be fitted without them. Fill the cells in, or leave "
            "out rows that are no trials with {--where}.",
            n=int(lost.sum()),
            place=rows.place(int(lost.argmax())),
        )


def with_stimulus_condition(
    columns: dict[str, Labels],
    rows: Rows,
    no_go: str,
    stimulus: Array,
    wanted: Mask,
    notes: list[Message],
) -> dict[str, Labels]:
    """The subject and the conditions, with one added if none of them tells go from no-go."""
    is_trial = wanted & (stimulus >= 0)
    conditions = {name: x for name, x in columns.items() if name != "subject"}
    name = next((name for name, x in conditions.items() if _tells(x, stimulus, is_trial)), None)
    if name is None:
        name, levels = _new_condition(columns, rows, no_go, stimulus, is_trial)
        columns = {"subject": columns["subject"], name: levels, **conditions}
    notes.append(
        Message(
            "go_no_go",
            "This was read as a go/no-go task, in which withholding is right where {no_go}. The "
            "cells keep the two kinds of trial apart by '{name}', and the upper boundary is go. "
            "If it is no such task, use {off}.",
            no_go=no_go,
            name=name,
            off=Setting(no_go=""),
        )
    )
    return columns


def _new_condition(
    columns: dict[str, Labels], rows: Rows, no_go: str, stimulus: Array, is_trial: Mask
) -> tuple[str, Labels]:
    """The expression's own column if it has just two levels, or else the levels go and no-go."""
    taken = set(map(fold, columns))
    names = Expression(no_go, Option("no_go")).columns(rows)
    if len(names) == 1 and fold(names[0]) not in taken:
        levels = cells.levels(Labels.of(rows.frame[names[0]]), names[0], rows, is_trial, [])
        n_trials = list(levels.counts(is_trial).values())
        is_complete = len(n_trials) == 2 and sum(n_trials) == np.count_nonzero(is_trial)
        if is_complete and _tells(levels, stimulus, is_trial):
            return names[0], levels
    codes = np.where(stimulus < 0, len(RESPONSES), stimulus)  # an unknown one gets the empty label
    levels = Labels(codes.astype(np.uint8), [*RESPONSES, None]).rename(str)
    return "go_no_go" if "stimulus" in taken else "stimulus", levels


def _tells(levels: Labels, stimulus: Array, is_trial: Mask) -> bool:
    no_go, go = (set(levels.counts(is_trial & (stimulus == side))) for side in (0, 1))
    return bool(no_go and go and no_go.isdisjoint(go))
