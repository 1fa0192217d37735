"""Adding conditions and predictors to trials that have already been read and screened.

Nothing here screens again, so models that are compared on one `Trials` see the same trials. Only
rows with no value in the new column are dropped, and the recipe records the step. The deadline is
worked out again, since it may differ between the levels of a new condition.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.ledger import Ledger, Reason, part_offsets
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import Labels, column_name, fold, gather
from ezdiffusion.reading import cells, concerns, files
from ezdiffusion.reading.cells import split_name
from ezdiffusion.reading.deadlines.non_trials import MOST_TIMEOUTS_LOST
from ezdiffusion.reading.deadlines.observing import observed, unscreened_trials
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import names_in
from ezdiffusion.reading.raw import raw_files
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.thousands import may_have_had_marks
from ezdiffusion.reading.traits import with_traits_filled


def with_conditions(trials: Trials, names: Iterable[str]) -> tuple[Trials, list[str]]:
    """The trials split by these columns too, and the name of each column in `sample.cells`."""
    cell_names = []
    for condition in map(column_name, names):
        known = {fold(name): name for name in trials.sample.conditions}
        for text in (*(trials.recipe.by or ()), *(trials.recipe.split_by or ())):
            known.setdefault(fold(text), split_name(text)[1])
        if fold(condition) not in known:
            trials = _split(trials, condition)
        cell_names.append(known.get(fold(condition), split_name(condition)[1]))
    return trials, cell_names


def with_plain_conditions(trials: Trials) -> Trials:
    """Split trials that have no conditions yet by the obvious condition or group columns."""
    # Ask the recipe, since the sample of a go/no-go task always has a condition for its stimulus.
    recipe = trials.recipe
    named = {*(recipe.by or ()), *(recipe.split_by or ())}
    if recipe.congruency:
        named.discard(cells.congruency_condition(recipe.congruency, trials.columns))
    if named:
        return trials
    return with_conditions(trials, raw_files(trials).guess.plain_conditions)[0]


def with_plain_groups(trials: Trials) -> Trials:
    """Also split the trials by the column that obviously holds groups of people, if any does."""
    groups = raw_files(trials).guess.groups
    if any(fold(name) in map(fold, trials.sample.conditions) for name in groups):
        return trials
    return with_conditions(trials, groups[:1])[0]


def with_deadlines_by(trials: Trials, names: list[str]) -> Trials:
    """Split the trials by each of the columns whose levels turn out to have different deadlines."""
    for name in names:
        with suppress(InputError):  # whatever tests the column will say what is wrong with it
            split, _ = with_conditions(trials, [name])
            if _deadlines(split) != _deadlines(trials):
                trials = split
    return trials


def _deadlines(trials: Trials) -> list[float]:
    return list(np.unique(trials.sample.window.deadline))


def with_predictors(trials: Trials, names: list[str]) -> Trials:
    """Trials that carry these columns' numbers, in `sample.predictors`."""
    for name in names:
        if name not in trials.sample.predictors:
            trials = _with_predictor(trials, name)
    return trials


def subject_values(trials: Trials, name: str) -> dict[str, str]:
    """Each subject's one value of a column."""
    earlier_warnings = trials.warnings
    trials, (name,) = with_conditions(trials, [name])
    # The caller gets only the values and would never see this warning, so it becomes an error.
    for warning in trials.warnings:
        if warning.code == "unclear_thousands" and warning not in earlier_warnings:
            raise InputError(warning)
    pairs = trials.sample.cells.select("subject", name).unique(maintain_order=True)
    several = pairs.filter(pl.col("subject").is_duplicated())["subject"]
    if len(several):
        raise InputError(
            "not_a_trait",
            "Subject {subjects} has more than one {name}. If it is a condition, use {within}; "
            "if ids repeat across groups, add {subject}.",
            subjects=several.unique(maintain_order=True).to_list(),
            name=name,
            within=Setting(within=name),
            subject=Setting(subject=name),
        )
    return dict(pairs.iter_rows())


def _split(trials: Trials, condition: str) -> Trials:
    source, name = split_name(condition)
    rows = raw_files(trials).load({source, *names_in(source)})
    before = trials.ledger
    answered = before.answered
    files.require_columns(rows, _parts_with(before, answered), Recipe(by=(condition,)))
    columns = {}
    for column in before.groups:
        labels = Labels.of(column).rename(str)
        columns[column.name] = Labels(gather(labels.codes, before.group), labels.values)
    notes = list(trials.notes)
    warnings: list[Message] = []
    cells.add_condition(columns, condition, rows, answered, notes, warnings)
    cells.put_congruency_in_words(columns, condition, trials.recipe.congruency)
    group, groups = cells.group_rows(columns)
    ledger = replace(before, reasons=before.reasons.copy(), group=group, groups=groups)
    lacking = columns[name].missing()
    lost = _drop_lacking(ledger, lacking)
    problem = Message("no_value", "with no {name}", name=name)
    warnings += concerns.about_unlabelled(rows, lost, answered, ledger, problem)
    warnings += _about_lost_timeouts(trials, lacking, rows, name)
    split = replace(
        trials,
        recipe=replace(trials.recipe, split_by=(*(trials.recipe.split_by or ()), condition)),
        candidates={x: y for x, y in trials.candidates.items() if fold(x) != fold(source)},
        ledger=ledger,
        notes=tuple(notes),
        warnings=(*trials.warnings, *warnings),
    )
    unscreened = unscreened_trials(trials).in_cells_of(ledger)
    if _loses_timeouts(trials, lacking):
        unscreened = replace(unscreened, lacks_timeouts=True)
    return observed(split, unscreened)


def _with_predictor(trials: Trials, name: str) -> Trials:
    rows = _load_predictor(trials, name)
    ledger = replace(trials.ledger, reasons=trials.ledger.reasons.copy())
    notes = list(trials.notes)
    warnings: list[Message] = []
    expression = Expression(name, "the formula", ledger.used, warnings)
    rows = with_traits_filled(rows, expression, ledger.subjects(), ledger.answered, notes)
    values = expression.numbers(rows)
    lacking = np.isnan(values)
    about_lost = _about_lost_timeouts(trials, lacking, rows, name)
    recipe = trials.recipe
    if about_lost or lacking[ledger.used].any():
        lost = _drop_lacking(ledger, lacking)
        if rows.is_joined(name):
            warnings += concerns.about_gaps_in_table(rows, lost, name, ledger)
        else:
            problem = Message("no_value", "with no {name}", name=name)
            warnings += concerns.about_rows(rows, lost, problem)
        recipe = replace(recipe, require=(*(recipe.require or ()), name))
    extended = replace(
        trials,
        recipe=recipe,
        ledger=ledger,
        notes=tuple(notes),
        warnings=(*trials.warnings, *warnings, *about_lost),
    )
    unscreened = unscreened_trials(trials)
    predictors = {**unscreened.sample.predictors, name: values[unscreened.rows]}
    unscreened = replace(
        unscreened,
        sample=replace(unscreened.sample, predictors=predictors),
        lacks_timeouts=unscreened.lacks_timeouts or _loses_timeouts(trials, lacking),
    )
    if name in (recipe.require or ()):
        unscreened = unscreened.filter(~lacking[unscreened.rows]).in_cells_of(ledger)
    return observed(extended, unscreened)


def _loses_timeouts(trials: Trials, lacking: Mask) -> bool:
    """Whether time-outs lack a column so much more often than responses that their number is off."""
    ledger = trials.ledger
    if not trials.sample.n_timeouts.any():
        return False
    return bool(lacking[ledger.timeouts].mean() > lacking[ledger.used].mean() + MOST_TIMEOUTS_LOST)


def _about_lost_timeouts(trials: Trials, lacking: Mask, rows: Rows, name: str) -> list[Message]:
    """A warning if some of the time-outs that were counted lack a column."""
    lost = trials.ledger.timeouts[lacking[trials.ledger.timeouts]]
    if trials.sample.timeouts is None or not len(lost):
        return []
    warning = Message(
        "timeouts_left_out",
        "Left out {n:trial(s)} with no response and no {name}; the first is {place}.",
        n=len(lost),
        name=name,
        place=rows.place(int(lost.min())),
    )
    if trials.sample.window.go_no_go and _loses_timeouts(trials, lacking):
        raise InputError(
            "withheld_trials_left_out",
            "{warning} A go/no-go task cannot be fitted without them. Fill the cells in.",
            warning=warning,
        )
    return [warning]


def _load_predictor(trials: Trials, name: str) -> Rows:
    """Parse a predictor straight into numbers, unless its spelling may show thousands marks."""
    wanted = {name, *names_in(name)}
    rows = raw_files(trials).load(wanted, measured={name})
    if name in rows.frame.columns and not may_have_had_marks(rows.frame[name]):
        return rows
    return raw_files(trials).load(wanted)


def _parts_with(ledger: Ledger, rows: Mask) -> list[int]:
    """The positions of the sheets that hold any of these rows."""
    offsets = part_offsets(ledger.parts)
    return [i for i, in_sheet in enumerate(np.split(rows, offsets[1:-1])) if in_sheet.any()]


def _drop_lacking(ledger: Ledger, lacking: Mask) -> Mask:
    """Drop the rows that lack a value, and return which they were.

    The ledger records only the first `Reason` that fits a row. So this reason replaces any later
    one, such as "too slow".
    """
    lost = lacking & ledger.labelled_responses
    ledger.reasons[lost] = Reason.NO_SUBJECT_OR_CONDITION
    ledger.timeouts = ledger.timeouts[~lacking[ledger.timeouts]]
    return np.asarray(lost)
