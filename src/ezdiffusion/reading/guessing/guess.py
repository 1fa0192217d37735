"""Completing a recipe from the files. An option that the user gave is never changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ezdiffusion.base.arrays import Mask
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.congruency import recognised
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.values import fold
from ezdiffusion.reading.cells import split_name
from ezdiffusion.reading.deadlines.given import may_infer
from ezdiffusion.reading.expressions.sql import compared_columns, names_in, quote, tested_for_gaps
from ezdiffusion.reading.guessing import events, filters, people, roles
from ezdiffusion.reading.guessing.deadline import deadline_column
from ezdiffusion.reading.guessing.filters import PracticeLevel
from ezdiffusion.reading.guessing.measures import Measures
from ezdiffusion.reading.guessing.no_go import no_go_trials
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import (
    OCCASIONS,
    PLAINLY_CONDITIONS,
    TRAITS,
    TRIAL_NUMBERS,
    matching,
)

MOST_LEVELS = 12


@dataclass(frozen=True)
class Guess:
    """A complete recipe, and the other facts that were learned from the files' first rows.

    Attributes:
        recipe: The user's options, with the guessed ones.
        notes: What was guessed.
        warnings: Rows in use that may be practice.
        unit: The RT unit that the software writes.
        traits: Columns that are named like a trait of a person, such as age or group.
        kinds_of_people: Other columns whose name or values suggest kinds of people (patient, HC).
        groupings: All columns that could tell groups of people apart.
        groups: Columns that plainly hold groups of people.
        trial_number: The column that counts the trials, if there is one.
        occasions: Columns, such as session, in each level of which the trial number may restart.
        event_columns: Columns that mark some rows as no trials, such as those of fixation.
        has_runs: Whether a subject is expected to have several files.
        candidates: Columns that could be conditions, with their levels.
        plain_conditions: The conditions that a report uses if the user has named none.
        columns: Every column of the files and of the joined tables.
    """

    recipe: Recipe
    notes: list[Message]
    warnings: list[Message]
    unit: str | None
    traits: list[str]
    kinds_of_people: list[str]
    groupings: list[str]
    groups: list[str]
    trial_number: str | None
    occasions: list[str]
    event_columns: list[str]
    has_runs: bool
    candidates: dict[str, list[str]]
    plain_conditions: list[str]
    columns: list[str]

    def split_by(self, names: list[str]) -> "Guess":
        """The same reading, with some more conditions."""
        return replace(
            self,
            recipe=replace(self.recipe, by=(*(self.recipe.by or ()), *names) or None),
            candidates={x: y for x, y in self.candidates.items() if x not in names},
        )


def guess_reading(probe: Probe, given: Recipe) -> Guess:
    given = replace(
        given, subject=roles.listed(given.subject, probe), by=roles.listed(given.by, probe)
    )
    roles.require_separate_roles(given)
    recipe, timed, warnings = _complete(probe, given)
    by_subject = probe.subjects(recipe.subject or ())
    outcomes = roles.taken(replace(recipe, by=None))
    free = [x for x in probe.software.without_decoys(probe.columns) if fold(x) not in outcomes]
    ids = {fold(name) for name in given.subject or ()}
    candidates = _candidates(probe, replace(recipe, by=None), timed)
    groups = people.groups(probe, by_subject)
    occasions = matching(f"{OCCASIONS.pattern}|{PLAINLY_CONDITIONS.pattern}", free)
    conditions = {x for text in recipe.by or () for x in roles.columns_of(split_name(text)[0])}
    return Guess(
        recipe=recipe,
        notes=list(_notes(probe, given, recipe)),
        warnings=warnings,
        unit=probe.software.unit,
        traits=[name for name in people.traits(probe) if fold(name) not in ids],
        kinds_of_people=people.kinds_of_people(probe, candidates),
        groupings=[*free, *(x for x in ("folder", "sheet") if x in probe.facts)],
        groups=groups,
        trial_number=next(iter(matching(TRIAL_NUMBERS, probe.columns)), None),
        occasions=[name for name in occasions if len(probe.labels(name).values) <= 100],
        event_columns=events.event_columns(probe, timed),
        has_runs="sub" in probe.facts,
        candidates={x: y for x, y in candidates.items() if fold(x) not in conditions},
        plain_conditions=_plain_conditions(probe, recipe, candidates, groups),
        columns=[*probe.columns, *probe.joined],
    )


def _complete(probe: Probe, given: Recipe) -> tuple[Recipe, Mask, list[Message]]:
    """The whole recipe, the probe's rows that are trials under it, and practice warnings."""
    by = [split_name(text)[0] for text in given.by or ()]
    practice = list(filters.not_practice(probe, by))
    rows = _rows_to_guess_from(probe, given, practice)
    # The response's column may still be chosen as the accuracy, since HDDM and others keep the
    # accuracy in a column named response.
    measures = Measures(probe, rows, roles.taken(replace(given, response=None)))
    rt = given.rt or measures.rt(scored=bool(given.correct or given.stimulus or given.no_go))
    timed = rows & (probe.numbers(rt) > 0)
    no_go = no_go_trials(probe, rows, rt) if given.no_go is None else given.no_go
    recipe = roles.with_scoring(replace(given, rt=rt, no_go=no_go), measures, timed)
    if given.timeout is None:
        recipe = replace(recipe, timeout=roles.timeout(recipe, measures, timed))
    if not given.subject:
        recipe = replace(recipe, subject=(roles.subject(probe, timed, roles.taken(recipe)),))
    subjects = probe.subjects(recipe.subject or ())
    real_practice, kept = filters.doubtful_practice(probe, by, timed, subjects)
    practice += [level.where for level in real_practice]
    if given.where is None:
        conditions = [
            *practice,
            *filters.software_rules(probe, rt=rt, correct=recipe.correct),
            *filters.within_loops(probe, timed),
        ]
        recipe = replace(recipe, where=filters.combined(conditions, "AND"))
        if recipe.where:
            timed &= probe.true(recipe.where)
    if given.deadline is None and may_infer(recipe):
        in_use = probe.true(recipe.where) if recipe.where else rows
        recipe = replace(recipe, deadline=deadline_column(probe, in_use, rt))
    if given.where == "":  # an empty filter asks for every row
        return recipe, timed, []
    return recipe, timed, list(_about_practice(probe, recipe, timed, practice, kept))


def _rows_to_guess_from(probe: Probe, given: Recipe, practice: list[str]) -> Mask:
    where = given.where
    if where is None:
        where = filters.combined([*practice, *filters.software_rules(probe)], "AND")
    everything = np.ones(len(probe), bool)
    rows = probe.true(where) if where else everything
    # The user's filter may keep none of these first rows, or only the few on which a subject's
    # trait is written. The guess is then made without it. The filter is still applied when the
    # files are read in full.
    if (
        given.where
        and np.count_nonzero(rows) < len(probe) / 10
        and _tests_sparse(probe, given.where)
    ):
        return _rows_to_guess_from(probe, replace(given, where=None), practice)
    return rows if rows.any() else everything


def _tests_sparse(probe: Probe, where: str) -> bool:
    """Whether a filter needs the value of a column that is nearly always empty."""
    asks_for_gaps = tested_for_gaps(where)
    names = [x for x in names_in(where) if x not in asks_for_gaps or TRAITS.fullmatch(fold(x))]
    return any(probe.has(quote(x)) and probe.labels(x).missing().mean() > 0.9 for x in names)


def _about_practice(
    probe: Probe, recipe: Recipe, timed: Mask, practice: list[str], kept: list[PracticeLevel]
) -> Iterator[Message]:
    def lets_in(condition: str) -> bool:
        return bool((timed & ~probe.true(condition)).any())

    def filter_with(conditions: list[str]) -> Setting:
        return Setting(where=filters.combined([*filter(None, [recipe.where]), *conditions], "AND"))

    if not_applied := list(filter(lets_in, [*practice, *filters.software_rules(probe)])):
        yield Message(
            "marked_rows_in_use",
            "Some rows in use are marked as practice, repeats or bad. To leave them out: {where}",
            where=filter_with(not_applied),
        )
    for level in kept:
        if lets_in(level.where):
            yield Message(
                "practice_kept",
                "The level {values} of {column} was kept, as it does not look like a short practice "
                "at the start of a session. To leave it out: {where}",
                values=level.values,
                column=level.column,
                where=filter_with([level.where]),
            )


def _notes(probe: Probe, given: Recipe, recipe: Recipe) -> Iterator[Message]:
    guessed = Setting({x: y for x, y in recipe.settings().items() if x not in given.settings()})
    if guessed and probe.software.signature:
        yield Message(
            "read_with",
            "These look like {software} files. Read with: {guessed}",
            software=probe.software.name,
            guessed=guessed,
        )
    elif guessed:
        yield Message("read_with", "Read with: {guessed}", guessed=guessed)
    if not given.subject and recipe.subject == ("file",):
        yield Message(
            "subject_is_file",
            "No column names the subject, so each file is one subject. If not, add {--subject}.",
        )


def _candidates(probe: Probe, recipe: Recipe, timed: Mask) -> dict[str, list[str]]:
    """Columns with a few levels that every trial has, and that are not outcomes or ids."""
    outcomes = [recipe.rt, recipe.response, *(recipe.subject or ())]
    if not compared_columns(recipe.correct or ""):
        outcomes.append(recipe.correct)
    outcomes.append(recipe.no_go)  # its two kinds of trial are always kept apart
    taken = {name for text in filter(None, outcomes) for name in roles.columns_of(text)}
    entities = [name for name in ("ses", "task", "sheet") if name in probe.facts]
    found = {}
    for name in [*probe.software.without_decoys(probe.columns), *entities, *probe.joined]:
        levels = [] if fold(name) in taken else probe.levels(name, timed, MOST_LEVELS)
        if levels:
            found[name] = levels
    return found


def _plain_conditions(
    probe: Probe, recipe: Recipe, candidates: dict[str, list[str]], groups: list[str]
) -> list[str]:
    """The default conditions of a report, including one column of groups if there is one.

    They are the candidates that are named like conditions, or else the only candidate.
    """
    own = [x for x in candidates if x != recipe.stimulus and x not in probe.joined]
    if recipe.congruency:  # its columns would only repeat it
        own = [x for x in own if fold(x) not in roles.columns_of(recipe.congruency)]
    named = matching(PLAINLY_CONDITIONS, own)
    chosen = []
    if 0 < len(named) <= 2:
        chosen = named
    elif len(own) == 1:
        chosen = own
    elif not named:
        chosen = matching(PLAINLY_CONDITIONS, [x for x in candidates if x in probe.joined])[:2]
    congruencies = [x.condition for x in recognised({name: candidates[name] for name in own})]
    if len(congruencies) == 1 and congruencies[0] not in chosen and recipe.congruency is None:
        chosen = [*chosen, *congruencies]
    if any(name in groups for name in chosen):
        return chosen
    return [*chosen, *groups[:1]]
