"""`read`: from files or frames to screened trials."""

import warnings as python_warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import DataWarning, InputError
from ezdiffusion.base.messages import count, listing
from ezdiffusion.base.shell import as_options
from ezdiffusion.data import repeats, screening
from ezdiffusion.data.ledger import Ledger, Reason
from ezdiffusion.data.sample import Sample, beside, sort_by_cell
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import fold, gather, numbers
from ezdiffusion.reading import concerns, files, shared_ids, units
from ezdiffusion.reading.cells import label_rows
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import names_in
from ezdiffusion.reading.guessing.guess import Guess, guess_reading
from ezdiffusion.reading.recipe import Recipe, load_recipe
from ezdiffusion.reading.rows import Rows, load_rows
from ezdiffusion.reading.scoring import Scores, score
from ezdiffusion.reading.sources import Sources, find_sources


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
    where: str | None = None,
    timeout: str | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    rt_unit: Literal["s", "ms"] | None = None,
    min_rt: float | None = None,
    max_rt: float | None = None,
    screen: bool | None = None,
    max_fast_guesses: float | None = None,
    fast_guess_rt: float | None = None,
    recipe: Recipe | str | Path | None = None,
) -> Trials:
    """Read trials from paths, globs, folders, or pandas or polars frames.

    The keywords are those of `Recipe`, and override a `recipe` or its file. Whatever is left
    unset is worked out from the files, where they allow only one sensible reading.
    """
    options = {name: x for name, x in locals().items() if name not in ("source", "recipe")}
    stored = recipe if isinstance(recipe, Recipe) else load_recipe(recipe) if recipe else Recipe()
    trials = read_sources(find_sources(source), stored.updated(options))
    for warning in trials.warnings:
        python_warnings.warn(warning, DataWarning, stacklevel=2)
    return trials


def read_sources(
    sources: Sources, given: Recipe, predictors: Sequence[str] = (), within: Sequence[str] = ()
) -> Trials:
    """`within` are the columns that the user has declared to vary within subjects."""
    guess = guess_reading(sources, given)
    recipe, notes, warnings = guess.recipe, [*sources.notes, *guess.notes], list(guess.warnings)
    rows = _load(sources, guess, predictors)
    warnings += rows.warnings
    rt, scores, ledger = _sift(rows, guess, notes, warnings)
    traits = [name for name in guess.traits if fold(name) not in map(fold, within)]
    question = shared_ids.by_trait(rows, traits, ledger, recipe)
    if not (question or guess.has_runs):
        question = shared_ids.by_restart(
            rows, rt, ledger, recipe, within, lambda: _columns(sources, guess.groupings, recipe)
        )
    if question and not given.subject:
        raise InputError(question)
    if question:
        warnings.append(question)
    trial_numbers = numbers(rows.frame[guess.trial_number])[0] if guess.trial_number else None
    values = {x: Expression(x, "the formula", ledger.used).numbers(rows) for x in predictors}
    for name, column in values.items():
        lacking = ledger.drop(np.isnan(column), Reason.NO_SUBJECT_OR_CONDITION)
        warnings += concerns.about_rows(rows, lacking, f"with no {name}")
    rows = Rows(pl.DataFrame(), rows.parts)  # the text is large, and no longer needed

    listed = _listed_groups(ledger)
    cell_of = np.where(listed, np.cumsum(listed) - 1, listed.sum())
    cell = gather(cell_of.astype(np.min_scalar_type(listed.sum())), ledger.group)
    cell[~ledger.used] = listed.sum()
    order, offsets = sort_by_cell(cell, int(listed.sum()))
    order = order[: offsets[-1]]
    sample = Sample(
        ledger.groups.filter(listed), offsets, rt, scores.correct == 1, scores.stimulus,
        scores.responses, scores.response_coded, values,
    ).take(order, offsets)  # fmt: skip
    del rt, cell
    if not recipe.rt_unit:
        units.require_one_unit(sample)
    repeated = repeats.repeated_trials(
        sample, None if trial_numbers is None else trial_numbers[order]
    )
    if repeated.any() and recipe.where != "":
        names = sample.cells["subject"].gather(np.unique(sample.cell[repeated]))
        warnings.append(
            f"Trials of subject {listing(names.unique(maintain_order=True))} appear twice, and "
            f"{count(int(repeated.sum()), 'duplicate')} were left out. To keep every row, add "
            f"{as_options(where='')}."
        )
        ledger.reasons[order[repeated]] = Reason.REPEATED_ROW
        sample, order = sample.filter(~repeated), order[~repeated]
    if (reasons := screening.screen(sample, recipe)).any():
        ledger.reasons[order[reasons > 0]] = reasons[reasons > 0]
        sample = sample.filter(reasons == 0)
    del order

    counts = ledger.counts()
    notes.append(_tally(counts, sample, recipe))
    if not len(sample.rt):
        raise InputError(
            f"No trials are left. {' '.join([*notes[-2:], *warnings])} Check the options."
        )
    warnings += concerns.about_accuracy(sample, recipe)
    warnings += concerns.about_subjects(rows, ledger, guess.has_runs)
    dropped = {f"n_{x.name.lower()}": counts[listed, x] for x in Reason if x >= Reason.NO_RESPONSE}
    shown = {name: n for name, n in dropped.items() if n.any() or name == "n_no_response"}
    return Trials(
        table=beside(sample.cells, {"n_trials": sample.sizes, **shown}),
        notes=tuple(notes),
        warnings=tuple(dict.fromkeys(warnings)),
        inputs=sources.paths,
        recipe=recipe,
        sample=sample,
        candidates=guess.candidates,
        columns=guess.columns,
        _ledger=ledger,
        _counts=counts,
        _reread=partial(read_sources, sources, within=within),
    )


def _load(sources: Sources, guess: Guess, predictors: Sequence[str]) -> Rows:
    recipe = guess.recipe
    texts = [expression.source for expression in files.expressions(recipe)]
    counters = [guess.trial_number] if guess.trial_number else []
    wanted = {name for x in (*texts, *predictors) for name in (x, *names_in(x))}
    measured = {str(recipe.rt), *predictors} - {*texts[1:]} | {*counters} - wanted
    return load_rows(sources, {*wanted, *guess.traits, *counters}, measured, recipe.missing or ())


def _columns(sources: Sources, names: list[str], recipe: Recipe) -> pl.DataFrame:
    frame = load_rows(sources, names, (), recipe.missing or ()).frame
    return pl.DataFrame([frame[name] for name in names if name in frame.columns])


def _sift(
    rows: Rows, guess: Guess, notes: list[str], warnings: list[str]
) -> tuple[Floats, Scores, Ledger]:
    """RTs in seconds and scores for all rows, and a ledger of those that are not trials."""
    recipe = guess.recipe
    foreign = files.without_trials(rows, recipe, warnings)
    chosen = np.ones(len(rows), np.int8)
    if recipe.where:
        chosen = Expression(recipe.where, "--where", ~foreign, warnings).truths(rows)
    wanted = ~foreign & (chosen == 1)
    if not wanted.any():
        raise InputError(
            f"{as_options(where=recipe.where)} keeps no row. {''.join(x + ' ' for x in warnings)}"
            "It sees the "
            "values as the file writes them, milliseconds too, and an empty cell passes no test."
        )
    waited = np.zeros(len(rows), bool)
    if recipe.timeout:
        waited = Expression(recipe.timeout, "--timeout", wanted).truths(rows) == 1
    rt = Expression(str(recipe.rt), "--rt", wanted & ~waited, warnings).numbers(rows)
    undecided = ~foreign & (chosen < 0) & (rt > 0)
    warnings += concerns.about_rows(
        rows,
        undecided,
        "on which --where meets an empty cell",
        "To keep them, add: OR column IS NULL.",
    )
    rt = np.require(rt, requirements="W")
    rt[~wanted | waited] = np.nan
    if not (timed := rt > 0).any():
        raise InputError(f"{recipe.rt} has no positive number in the rows used. Check --rt.")
    notes.append(units.to_seconds(rt, rows, recipe.rt_unit, guess.unit, warnings))
    scores = score(rows, recipe, timed, warnings)

    ledger = Ledger(
        rows.parts, np.zeros(len(rows), np.int8), *label_rows(rows, recipe, timed, warnings)
    )
    gaps = ledger.groups.select(pl.any_horizontal(pl.all().is_null())).to_series().to_numpy()
    unlabelled = gather(gaps, ledger.group)
    ledger.drop(foreign, Reason.FILE_WITHOUT_TRIALS)
    ledger.drop(~wanted, Reason.EXCLUDED_BY_FILTER)
    ledger.drop(files.copies(rows, rt, ledger, warnings), Reason.COPY_OF_ANOTHER_FILE)
    if (blank := np.isnan(rt) & (scores.correct < 0) & ~waited).any():
        ledger.drop(blank & (unlabelled | rows.empty()), Reason.EMPTY_ROW)
    ledger.drop(~timed | scores.unanswered, Reason.NO_RESPONSE)
    lost = ledger.drop(unlabelled, Reason.NO_SUBJECT_OR_CONDITION)
    warnings += concerns.about_rows(rows, lost, "with no subject or no condition")
    if ledger.used.any() and lost.sum() > 0.8 * timed.sum():
        raise InputError(
            f"{warnings[-1]} If they are meant to be empty, leave them out with --where."
        )
    ledger.drop(
        scores.stray & (scores.correct >= 0 if recipe.correct else True), Reason.OTHER_RESPONSE
    )
    lost = ledger.drop(scores.correct < 0, Reason.NO_ACCURACY)
    warnings += concerns.about_rows(
        rows,
        lost,
        "with no accuracy",
        'If an empty cell means an error, use --correct "column IS NOT NULL".',
    )
    warnings += concerns.about_responses(rt, scores, ledger, recipe)
    return rt, scores, ledger


def _listed_groups(ledger: Ledger) -> Any:
    """The groups that are cells. One stray row without an RT, such as a footer, makes none."""
    counts = ledger.counts()
    timed = counts[:, Reason.USED] + counts[:, Reason.NO_ACCURACY :].sum(axis=1)
    labelled = ledger.groups.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    return labelled.to_numpy() & ((timed > 0) | (counts[:, Reason.NO_RESPONSE] > 1))


def _tally(counts: Ints, sample: Sample, recipe: Recipe) -> str:
    totals = counts.sum(axis=0)
    subjects = count(sample.cells["subject"].n_unique(), "subject")
    text = f"Using {count(int(totals[0]), 'trial')} of {count(int(totals.sum()), 'row')}"
    text += f" ({subjects}, {count(len(sample), 'cell')})."
    if dropped := [f"{totals[x]:,} {x.words}" for x in Reason if x and totals[x]]:
        text += f" Dropped: {listing(dropped, len(Reason))} (`inspect` has them by cell)."
    if totals[Reason.TOO_FAST :].any():
        text += " " + screening.describe(recipe)
    return text
