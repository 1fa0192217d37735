"""`read`: from files or frames to screened trials."""

import warnings as python_warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ezdiffusion.base.errors import DataWarning
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.trials import Trials
from ezdiffusion.reading.recipe import load_recipe
from ezdiffusion.reading.steps import read_trials


def read(
    source: Any,
    *,
    rt: str | None = None,
    correct: str | None = None,
    response: str | None = None,
    stimulus: str | None = None,
    upper: str | None = None,
    key_map: Mapping[Any, Any] | str | None = None,
    subject: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    join: Any = None,
    where: str | None = None,
    timeout: str | None = None,
    deadline: float | str | None = None,
    no_go: str | None = None,
    congruency: str | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    rt_unit: Literal["s", "ms"] | None = None,
    min_rt: float | None = None,
    max_rt: float | None = None,
    screen: bool | None = None,
    max_fast_guesses: float | None = None,
    fast_guess_rt: float | None = None,
    split_by: str | Sequence[str] | None = None,
    require: str | Sequence[str] | None = None,
    recipe: Recipe | str | Path | None = None,
) -> Trials:
    """Read trials into memory, and screen them.

    Whatever is left unset is worked out from the files, if only one choice makes sense. An option
    that takes a column also takes an SQL expression over columns.

    Args:
        source: A path, a pattern, a folder, a pandas or polars frame, or a list of these.
        rt: The column of response times.
        correct: The column that says whether the response was correct.
        response: The column that says which response was given.
        stimulus: The column that says which response was called for. With `response`, it stands
            in for `correct`.
        upper: The response at the upper boundary, for models with a starting point.
        key_map: The stimulus that each key stands for, as in `{"f": "left", "j": "right"}`.
        subject: The column or columns that make the id. "file" is the file's name.
        by: The conditions to estimate separately. Each cell is screened by itself.
        join: A table of subjects or of items, as a path or a frame, or a list of them. It is
            matched on the id that it shares with the trials. A BIDS participants.tsv is joined
            automatically, unless this is "".
        where: The rows to use, as in "block > 1". It replaces any guessed filter, and "" keeps
            every row.
        timeout: The rows that had no response in spite of an RT, as in "status = 3".
        deadline: When a trial ended if there was no response: seconds, or a column in seconds or
            milliseconds. By default it is taken from the slowest RTs, if there are time-outs or
            the RTs end abruptly. "none" says that there was no deadline.
        no_go: In a go/no-go task, the trials on which withholding is right, as in "letter = 'X'".
            By default they are recognised by levels that say go and no-go, unless this is "".
        congruency: In a conflict task: 1 for congruent trials, 0 for neutral and −1 for incongruent
            ones, or a column with such words. It becomes a condition. By default it is recognised by
            those words, unless this is "".
        missing: Your own codes for an empty cell, such as 999.
        rt_unit: The unit of the RTs in the files.
        min_rt: Drop RTs below this many seconds, in place of the default 0.1.
        max_rt: Drop RTs above this many seconds, in place of the default cut-off for slow
            outliers, which is computed for each cell.
        screen: False turns off both default cut-offs, and the search for a deadline.
        max_fast_guesses: Leave out subjects with more fast guesses than this number or, if it is
            below 1, this share of their trials.
        fast_guess_rt: A fast guess is an RT below this many seconds (default 0.25).
        split_by: Conditions that split the cells only after screening, as a formula does.
        require: Columns of numbers. After screening, trials that have none in them are dropped.
        recipe: A `Recipe`, or the path of its file. The other keywords override it.

    Returns:
        The trials. Their `table` has `subject`, the conditions, `n_trials`, `n_no_response`, and a
        count for each other reason for which trials were dropped.

    Raises:
        InputError: If a file cannot be read, an option does not suit the files, or the files
            can be interpreted in several ways. The message then lists the choices.

    Warns:
        DataWarning: For each of the result's `warnings`.

    Examples:
        >>> trials = ezd.read("examples/study", by="condition", where="age < 70")
        >>> trials.recipe.subject, trials.sample.conditions
        (('subject',), ['condition'])
    """
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe) if recipe else Recipe()
    options = {
        "rt": rt,
        "correct": correct,
        "response": response,
        "stimulus": stimulus,
        "upper": upper,
        "key_map": key_map,
        "subject": subject,
        "by": by,
        "join": join,
        "where": where,
        "timeout": timeout,
        "deadline": deadline,
        "no_go": no_go,
        "congruency": congruency,
        "missing": missing,
        "rt_unit": rt_unit,
        "min_rt": min_rt,
        "max_rt": max_rt,
        "screen": screen,
        "max_fast_guesses": max_fast_guesses,
        "fast_guess_rt": fast_guess_rt,
        "split_by": split_by,
        "require": require,
    }
    trials = read_trials(source, recipe.updated(options))
    for warning in trials.warnings:
        python_warnings.warn(warning, DataWarning, stacklevel=2)
    return trials
