"""The steps of reading, in order: open, join, guess, sift, find the deadline, screen and count."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.unscreened import Unscreened
from ezdiffusion.data.values import column_name, fold
from ezdiffusion.data.window import Window
from ezdiffusion.reading import concerns, files, shared_ids
from ezdiffusion.reading.cells import congruency_condition, split_name
from ezdiffusion.reading.columns import with_conditions, with_predictors
from ezdiffusion.reading.congruency import with_congruency
from ezdiffusion.reading.counting import about_pooling
from ezdiffusion.reading.deadlines.observing import observed
from ezdiffusion.reading.expressions.sql import names_in
from ezdiffusion.reading.guessing import roles
from ezdiffusion.reading.guessing.guess import guess_reading
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.joining.join import Join, join_table
from ezdiffusion.reading.joining.tables import bids_table, named_tables, open_table, table_paths
from ezdiffusion.reading.opening import open_sources
from ezdiffusion.reading.raw import RawFiles
from ezdiffusion.reading.rows import Rows
from ezdiffusion.reading.sifting import Sifted, sift
from ezdiffusion.reading.sources import Sources, find_sources


def read_trials(
    source: Any, given: Recipe, within: Sequence[str] = (), split_plainly: bool = False
) -> Trials:
    """Read and screen.

    Args:
        source: Paths, patterns, folders or frames.
        given: The user's options.
        within: Columns that the user has declared to vary within subjects. They are added to `by`.
        split_plainly: If no condition is named, split by the obvious condition columns.
    """
    tables = table_paths(given)
    sources = find_sources(source, tables)
    notes = list(sources.notes)
    warnings: list[Message] = []
    raw, joins = _open(sources, _with_within(given, within), notes, warnings)
    if split_plainly and not (raw.guess.recipe.by or given.split_by):
        raw = replace(raw, guess=raw.guess.split_by(raw.guess.plain_conditions))
    if given.congruency:
        condition = congruency_condition(given.congruency, raw.guess.columns)
        present = raw.guess.recipe.by or ()
        wanted = _with_within(raw.guess.recipe, [condition]).by or ()
        raw = replace(raw, guess=raw.guess.split_by(list(wanted[len(present) :])))
    if raw.guess.candidates:
        notes.append(about_pooling(raw.guess.candidates))

    rows = _load(raw)
    sifted = sift(raw, rows, notes, warnings)
    ledger = sifted.ledger
    declared = [*within, *(given.split_by or ())]
    warnings += shared_ids.check_ids(raw, rows, sifted.rt, ledger, declared, bool(given.subject))
    for join in joins:
        warnings += join.about_unmatched(ledger)
    # These objects are as large as the data, so each is deleted after its last use to save memory.
    del rows, joins
    unscreened = _unscreened(sifted, raw.guess.recipe)
    del sifted
    # `observed` fills in the table, and sorts the trials into the sample and those set aside.
    trials = Trials(
        table=pl.DataFrame(),
        notes=tuple(notes),
        warnings=tuple(warnings),
        inputs=tuple(dict.fromkeys((*sources.paths, *tables))),
        recipe=replace(raw.guess.recipe, split_by=None, require=None),
        sample=unscreened.sample,
        set_aside=unscreened,
        candidates=raw.guess.candidates,
        columns=raw.guess.columns,
        heavy_tail=None,
        ledger=ledger,
        raw=raw,
    )
    trials = observed(trials, unscreened)
    del unscreened
    about_accuracy = concerns.about_accuracy(trials.sample, trials.recipe)
    trials = replace(trials, warnings=(*trials.warnings, *about_accuracy))
    trials, _cell_names = with_conditions(trials, given.split_by or ())
    if given.congruency:
        with_congruency(trials)  # this refuses unclear levels now, and not in the first fit
    return with_predictors(trials, list(given.require or ()))


def _with_within(given: Recipe, within: Sequence[str]) -> Recipe:
    """Add to `by` those of the columns that the recipe does not split by yet."""
    by = list(given.by or ())
    for name in map(column_name, within):
        present = [*by, *(given.split_by or ())]
        if fold(name) not in {fold(x) for text in present for x in (text, split_name(text)[1])}:
            by.append(name)
    return replace(given, by=tuple(by) or None)


def _open(
    sources: Sources, given: Recipe, notes: list[Message], warnings: list[Message]
) -> tuple[RawFiles, list[Join]]:
    """Take everything into memory, join the tables, and complete the recipe."""
    opened = open_sources(sources)
    probe = Probe(opened, given.rt, given.missing or ())
    roles.require_one_task(sources, given)
    joins = []
    for table in named_tables(given, notes, warnings):
        subject = roles.subject_for_joining(probe, given)
        joins.append(join_table(table, opened.sheets, probe, subject, notes, warnings))
    if participants := bids_table(given, sources, notes):
        try:
            table = open_table(str(participants), notes, warnings)
            joins.append(join_table(table, opened.sheets, probe, ["sub"], notes, warnings))
        except InputError as error:
            # The user did not ask for this table, so a fault in it must not stop the reading.
            warnings.append(
                Message(
                    "bids_table_skipped",
                    "{fault} The trials were read without this table. To leave it out with no "
                    "warning, add {off}.",
                    fault=error.message,
                    off=Setting(join=""),
                )
            )
    guess = guess_reading(probe, given)
    notes += guess.notes
    warnings += [*guess.warnings, *opened.warnings]
    return RawFiles(opened, guess), joins


def _load(raw: RawFiles) -> Rows:
    """Parse the columns that the recipe names, and those needed to check ids and repeats."""
    guess = raw.guess
    rt, *others = (expression.source for expression in files.expressions(guess.recipe))
    wanted = {name for text in (rt, *others) for name in (text, *names_in(text))}
    # A column is parsed straight into numbers only if no option needs its spelling.
    measured = set() if rt in others else {rt}
    if guess.trial_number and guess.trial_number not in wanted:
        wanted.add(guess.trial_number)
        measured.add(guess.trial_number)
    return raw.load({*wanted, *guess.traits, *guess.kinds_of_people}, measured)


def _unscreened(sifted: Sifted, recipe: Recipe) -> Unscreened:
    """The responses and the time-outs, sorted by cell."""
    ledger = sifted.ledger
    is_trial = ledger.used
    is_trial[ledger.timeouts] = True
    order, offsets, cells = ledger.trials_by_cell(is_trial)
    scores = sifted.scores
    sample = Sample(
        cells=cells,
        offsets=offsets,
        rt=sifted.rt[order],
        correct=(scores.correct == 1)[order],
        stimulus=None if scores.stimulus is None else scores.stimulus[order],
        responses=scores.responses,
        response_coded=scores.response_coded,
        window=Window(deadline=sifted.deadline, go_no_go=bool(recipe.no_go)).at(order),
    )
    keys = scores.response.counts(ledger.labelled_responses) if scores.response else {}
    return Unscreened(sample, order, has_one_key=len(keys) == 1)
