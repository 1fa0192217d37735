"""The steps of reading, in their order: open, join, guess, sift, screen and count."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ezdiffusion.base.arrays import Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data import screening
from ezdiffusion.data.ledger import Ledger
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import column_name, fold
from ezdiffusion.reading import concerns, files, shared_ids, units
from ezdiffusion.reading.cells import split_name
from ezdiffusion.reading.columns import with_conditions, with_predictors
from ezdiffusion.reading.counting import about_pooling, counted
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
    sample, order = _sample(sifted)
    del sifted
    sample, heavy_tail = _screen(sample, order, ledger, raw.guess.recipe)
    del order
    if len(sample.rt):
        warnings += concerns.about_accuracy(sample, raw.guess.recipe)
    trials = Trials(
        table=pl.DataFrame(),  # `counted` fills it in
        notes=tuple(notes),
        warnings=tuple(warnings),
        inputs=tuple(dict.fromkeys((*sources.paths, *tables))),
        recipe=replace(raw.guess.recipe, split_by=None, require=None),
        sample=sample,
        candidates=raw.guess.candidates,
        columns=raw.guess.columns,
        heavy_tail=heavy_tail,
        ledger=ledger,
        raw=raw,
    )
    trials, _cell_names = with_conditions(counted(trials), given.split_by or ())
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


def _sample(sifted: Sifted) -> tuple[Sample, Ints]:
    """The trials sorted by cell, and the row that each came from."""
    order, offsets, cells = sifted.ledger.trials_by_cell()
    scores = sifted.scores
    sample = Sample(
        cells=cells,
        offsets=offsets,
        rt=sifted.rt[order],
        correct=(scores.correct == 1)[order],
        stimulus=None if scores.stimulus is None else scores.stimulus[order],
        responses=scores.responses,
        response_coded=scores.response_coded,
    )
    return sample, order


def _screen(
    sample: Sample, order: Ints, ledger: Ledger, recipe: Recipe
) -> tuple[Sample, Message | None]:
    """The trials that pass screening, and any warning of a heavy tail of slow RTs.

    The dropped trials are recorded in the ledger.
    """
    if not recipe.rt_unit:
        units.require_one_unit(sample)
    reasons, heavy_tail = screening.examine(sample, recipe)
    dropped = reasons > 0
    if dropped.any():
        ledger.reasons[order[dropped]] = reasons[dropped]
        sample = sample.filter(~dropped)
    return sample, heavy_tail
