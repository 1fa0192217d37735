"""Which responses were correct, and which of the two responses each trial called for."""

import re
from dataclasses import dataclass

import numpy as np

from ezdiffusion.base.arrays import Array, Mask
from ezdiffusion.base.errors import InputError, nearest
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.values import Labels, meaning, natural
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.rows import Rows

# If more than this share of the responses match neither stimulus, they are not slips of the finger:
# the responses and the stimuli probably have different names.
MOST_STRAY_RESPONSES = 0.2
NO_RESPONSE = re.compile(r"timed?[ _-]?out|too[ _-]?(slow|late)|no[ _-]?(resp(onse)?|answer|key)")


@dataclass(frozen=True)
class ScoredRows:
    """The accuracy, the stimulus and the response of each row.

    `correct` and `stimulus` are 1 or 0, or −1 where unknown; see `Sample`.

    Attributes:
        unanswered: Rows whose response is empty although their RT may not be.
        stray: Rows whose response is neither of the two.
    """

    correct: Array
    stimulus: Array | None
    responses: tuple[str, str]
    response_coded: bool
    response: Labels | None
    unanswered: Mask
    stray: Mask


def score(rows: Rows, recipe: Recipe, timed: Mask, warnings: list[Message]) -> ScoredRows:
    """Score every row. Invalid values are an error only in the `timed` rows, which have an RT."""
    keys = {_key(key): stimulus for key, stimulus in recipe.keys().items()}
    response = responses(rows, recipe, keys)
    stimulus = _choices(rows, recipe.stimulus, Option("stimulus"), keys)
    response_coded = bool(recipe.upper or not recipe.correct)
    pair = _response_pair(response, stimulus, recipe, timed)
    if response_coded and pair is None:
        raise InputError(
            "upper_without_response",
            "{--upper} needs to know which of two responses was given. Add {--response}, or a "
            "{--stimulus} with two values.",
        )
    response_side = _side(response, pair)
    stimulus_side = _side(stimulus, pair)
    stray = np.zeros(len(rows), bool)
    if recipe.correct:
        correct = Expression(recipe.correct, Option("correct"), timed, warnings).truths(rows)
        stimulus_side = _stimulus_side(stimulus_side, response_side, correct, timed)
        if stimulus_side is not None and response_coded:
            stray = stimulus_side < 0
        elif stimulus_side is not None and _repeats_accuracy(stimulus_side[timed], correct[timed]):
            stimulus_side = None
    else:
        assert response_side is not None and response is not None and pair is not None
        stray = (response_side < 0) & ~response.missing()
        if stray[timed].sum() > MOST_STRAY_RESPONSES * timed.sum():
            raise _mismatch(response, pair, timed)
        if stimulus_side is None:  # the upper response then counts as the correct one
            stimulus_side = np.ones_like(response_side)
        correct = _agreement(response_side, stimulus_side)
    return ScoredRows(
        correct=correct,
        stimulus=stimulus_side,
        responses=pair or ("lower", "upper"),
        response_coded=response_coded,
        response=response,
        unanswered=empty_responses(rows, recipe, response) & (correct != 1),
        stray=stray,
    )


def _agreement(first: Array, second: Array) -> Array:
    """1 where two columns of 1 and 0 agree, 0 where they differ, and −1 where either is unknown."""
    return np.where((first < 0) | (second < 0), -1, first == second).astype(np.int8)


def _stimulus_side(
    in_file: Array | None, response_side: Array | None, correct: Array, timed: Mask
) -> Array | None:
    """The side that each trial called for: as the file has it, or else as the accuracy implies."""
    is_complete = in_file is not None and (in_file[timed] >= 0).all()
    if is_complete or response_side is None:
        return in_file
    # The stimulus was the upper one (1) after a correct upper response (1 and 1) and after a wrong
    # lower response (0 and 0), that is, exactly where the side and the accuracy are equal.
    return _agreement(response_side, correct)


def empty_responses(rows: Rows, recipe: Recipe, response: Labels | None) -> Mask:
    """The rows with an empty response, apart from those of files without that column."""
    if response is None:
        return np.zeros(len(rows), bool)
    unanswered: Mask = response.missing()
    for part, start in zip(rows.parts, rows.offsets(), strict=False):
        if recipe.response in rows.frame.columns and recipe.response not in part.found:
            unanswered[start : start + part.height] = False
    return unanswered


def _repeats_accuracy(stimulus: Array, correct: Array) -> bool:
    """Whether the supposed stimulus merely repeats the accuracy, or its opposite.

    Such a stimulus is not used: resampling trials within each stimulus would then never vary the
    number of errors.
    """
    known = (stimulus >= 0) & (correct >= 0)
    agree = stimulus[known] == correct[known]
    has_errors = not correct[known].all()
    return bool(has_errors and (agree.all() or not agree.any()))


def responses(rows: Rows, recipe: Recipe, keys: dict[str, str]) -> Labels | None:
    """Each row's response. A word such as "timeout" counts as an empty cell."""
    labels = _choices(rows, recipe.response, Option("response"), keys)
    if labels is None:
        return None
    return labels.rename(lambda word: None if NO_RESPONSE.fullmatch(word) else word)


def _choices(rows: Rows, source: str | None, option: Option, keys: dict[str, str]) -> Labels | None:
    if not source:
        return None
    labels = Labels.of(Expression(source, option).evaluate(rows))
    return labels.rename(lambda text: keys.get(_key(text), text)).meanings()


def _key(text: str) -> str:
    return meaning(text) or text.strip()


def _response_pair(
    response: Labels | None, stimulus: Labels | None, recipe: Recipe, timed: Mask
) -> tuple[str, str] | None:
    """The lower and the upper response."""
    stimuli = list(stimulus.counts(timed)) if stimulus else []
    given = list(response.counts(timed)) if response else []
    upper = _key(recipe.upper or "")
    if not recipe.correct and len(stimuli) > 2:
        raise InputError(
            "too_many_stimuli",
            "The stimulus {column} has {n} values ({found}), but the model is for two choices. "
            "Keep two with {--where}, or name the two with {--key-map}.",
            column=recipe.stimulus,
            n=len(stimuli),
            found=stimuli,
        )
    if len(stimuli) == 2 and not (recipe.correct and upper and upper not in stimuli):
        names = stimuli
    else:
        names = list(dict.fromkeys(given if recipe.correct else stimuli + given))[:2]
    if not names:
        return None
    if len(names) == 1:
        names.append(upper if upper and upper not in names else "other")
    if upper and upper not in names:
        raise InputError(
            "upper_not_a_response",
            "'{upper}' in {--upper} is not a response. {hint}",
            upper=recipe.upper,
            hint=nearest(upper, names),
            choices=names,
        )
    lower, higher = sorted(names, key=lambda name: (name == upper, natural(name)))
    return lower, higher


def _side(labels: Labels | None, pair: tuple[str, str] | None) -> Array | None:
    """0 for the lower response, 1 for the upper one, and −1 for anything else."""
    if labels is None or pair is None:
        return None
    return labels.convert(lambda name: pair.index(name) if name in pair else -1, -1, np.int8)


def _mismatch(response: Labels, pair: tuple[str, str], timed: Mask) -> InputError:
    return InputError(
        "responses_are_not_stimuli",
        "The responses ({responses}) are not the two stimuli ({stimuli}). Say which key stands for "
        "which, as in {example}. If there are more than two choices, the model does not apply.",
        responses=list(response.counts(timed)),
        stimuli=pair,
        example=Setting(key_map=f"KEY={pair[0]},KEY={pair[1]}"),
    )
