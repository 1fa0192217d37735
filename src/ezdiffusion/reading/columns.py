"""Putting more of the trials' columns to use, after they have been read and screened.

Nothing here screens again, so rival models of one `Trials` see the same trials. The only rows
that go are those with no value in the new column, and the recipe records the step.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.ledger import Ledger, Reason
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import Labels, column_name, fold, gather
from ezdiffusion.reading import cells, concerns, files
from ezdiffusion.reading.cells import split_name
from ezdiffusion.reading.counting import counted
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import names_in
from ezdiffusion.reading.raw import raw_files
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.thousands import may_have_had_marks
from ezdiffusion.reading.traits import with_traits_filled


def with_conditions(trials: Trials, names: Iterable[str]) -> tuple[Trials, list[str]]:
    """Trials whose cells are split by these columns too, and each one's name among the cells."""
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
    """If not split at all: split by the columns that plainly are conditions or groups."""
    if trials.sample.conditions:
        return trials
    return with_conditions(trials, raw_files(trials).guess.plain_conditions)[0]


def with_plain_groups(trials: Trials) -> Trials:
    """Split by the column that plainly holds groups of people, whatever else they are split by."""
    groups = raw_files(trials).guess.groups
    if any(fold(name) in map(fold, trials.sample.conditions) for name in groups):
        return trials
    return with_conditions(trials, groups[:1])[0]


def with_predictors(trials: Trials, names: list[str]) -> Trials:
    """Trials that carry these columns' numbers, in `sample.predictors`."""
    for name in names:
        if name not in trials.sample.predictors:
            trials = _with_predictor(trials, name)
    return trials


def subject_values(trials: Trials, name: str) -> dict[str, str]:
    """Each subject's one value of a column."""
    shown = trials.warnings
    trials, (name,) = with_conditions(trials, [name])
    # Only the values are returned, so a doubt about them would reach nobody as a warning.
    for warning in trials.warnings:
        if warning.code == "unclear_thousands" and warning not in shown:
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
    group, groups = cells.group_rows(columns)
    ledger = Ledger(before.parts, before.reasons.copy(), group, groups)
    lost = _drop_lacking(ledger, columns[name].missing())
    problem = Message("no_value", "with no {name}", name=name)
    warnings += concerns.about_unlabelled(rows, lost, answered, ledger, problem)
    split = replace(
        trials,
        recipe=replace(trials.recipe, split_by=(*(trials.recipe.split_by or ()), condition)),
        sample=_rearranged(trials, ledger, {}),
        candidates={x: y for x, y in trials.candidates.items() if fold(x) != fold(source)},
        ledger=ledger,
        notes=tuple(notes),
        warnings=(*trials.warnings, *warnings),
    )
    return counted(split)


def _with_predictor(trials: Trials, name: str) -> Trials:
    rows = _load_predictor(trials, name)
    ledger = replace(trials.ledger, reasons=trials.ledger.reasons.copy())
    notes = list(trials.notes)
    warnings: list[Message] = []
    expression = Expression(name, "the formula", ledger.used, warnings)
    rows = with_traits_filled(rows, expression, ledger.subjects(), ledger.answered, notes)
    values = expression.numbers(rows)
    recipe = trials.recipe
    if np.isnan(values[ledger.used]).any():
        lost = _drop_lacking(ledger, np.isnan(values))
        if rows.is_joined(name):
            warnings += concerns.about_gaps_in_table(rows, lost, name, ledger)
        else:
            problem = Message("no_value", "with no {name}", name=name)
            warnings += concerns.about_rows(rows, lost, problem)
        recipe = replace(recipe, require=(*(recipe.require or ()), name))
    extended = replace(
        trials,
        recipe=recipe,
        sample=_rearranged(trials, ledger, {name: values}),
        ledger=ledger,
        notes=tuple(notes),
        warnings=(*trials.warnings, *warnings),
    )
    return counted(extended)


def _load_predictor(trials: Trials, name: str) -> Rows:
    """Parse a predictor straight into numbers, unless its spelling may show thousands marks."""
    wanted = {name, *names_in(name)}
    rows = raw_files(trials).load(wanted, measured={name})
    if name in rows.frame.columns and not may_have_had_marks(rows.frame[name]):
        return rows
    return raw_files(trials).load(wanted)


def _parts_with(ledger: Ledger, rows: Mask) -> list[int]:
    """The positions of the sheets that hold any of these rows."""
    ends = np.cumsum([part.height for part in ledger.parts])
    return [i for i, own in enumerate(np.split(rows, ends[:-1])) if own.any()]


def _drop_lacking(ledger: Ledger, lacking: Mask) -> Mask:
    """Drop rows that lack a value. That reason comes before screening's, so it replaces them."""
    lost = lacking & (ledger.used | (ledger.reasons > Reason.NO_SUBJECT_OR_CONDITION))
    ledger.reasons[lost] = Reason.NO_SUBJECT_OR_CONDITION
    return np.asarray(lost)


def _rearranged(trials: Trials, ledger: Ledger, predictors: dict[str, Floats]) -> Sample:
    """The trials that a new ledger keeps, in its cells. `predictors` have a value for every row."""
    old_rows = trials.ledger.trials_by_cell()[0]
    trial_of_row = np.zeros(len(ledger.reasons), np.min_scalar_type(len(old_rows)))
    trial_of_row[old_rows] = np.arange(len(old_rows))
    new_rows, offsets, new_cells = ledger.trials_by_cell()
    sample = trials.sample.take(trial_of_row[new_rows], offsets, new_cells)
    added = {name: values[new_rows] for name, values in predictors.items()}
    return replace(sample, predictors={**sample.predictors, **added})
