"""Completing a recipe from the files. The user's own options always win."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ezdiffusion.base.arrays import Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import listing
from ezdiffusion.base.shell import as_options
from ezdiffusion.data.values import combine, fold
from ezdiffusion.reading.cells import split_name
from ezdiffusion.reading.expressions.sql import compared_columns, names_in, quote
from ezdiffusion.reading.files import expressions
from ezdiffusion.reading.guessing import filters
from ezdiffusion.reading.guessing.measures import Measures, several
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import TRAITS, TRIAL_NUMBERS, matching
from ezdiffusion.reading.recipe import Recipe
from ezdiffusion.reading.sources import BIDS_ENTITY, Sources

MOST_LEVELS = 12
READ_WITH = "Read with:"


@dataclass(frozen=True)
class Guess:
    """A complete recipe, and what else the look at the files showed.

    Attributes:
        unit: The RT unit that the software writes.
        traits: Columns of which a person has one value.
        trial_number: The column that counts the trials, if there is one.
        groupings: Columns that could tell groups of people apart.
        has_runs: Whether a subject is expected to have several files.
        candidates: Columns that could be conditions, with their levels.
    """

    recipe: Recipe
    notes: list[str]
    warnings: list[str]
    unit: str | None
    traits: list[str]
    trial_number: str | None
    groupings: list[str]
    has_runs: bool
    candidates: dict[str, list[str]]
    columns: list[str]


def guess_reading(sources: Sources, given: Recipe) -> Guess:
    probe = Probe(sources, given.rt, given.missing or ())
    software = probe.software
    subject = [part for text in given.subject or () for part in _listed(text, probe)]
    by = [part for text in given.by or () for part in _listed(text, probe)]
    given = replace(given, subject=tuple(subject) or None, by=tuple(by) or None)
    _require_one_task(sources, given)
    _require_separate_roles(given)

    practice = list(filters.not_practice(probe))
    where = given.where
    if where is None:
        where = filters.joined([*practice, *filters.software_rules(probe)], "AND")
    rows = probe.true(where) if where else np.ones(len(probe), bool)
    if not rows.any():  # the full reading will find the rows, or say why there are none
        rows = ~rows
    # A response stays free, since some layouts keep the accuracy under that name.
    measures = Measures(probe, rows, _taken(replace(given, response=None)))
    rt = given.rt or measures.rt(scored=bool(given.correct or given.stimulus))
    timed = rows & (probe.numbers(rt) > 0)
    recipe = _scoring(replace(given, rt=rt), measures, timed)
    if given.timeout is None:
        recipe = replace(recipe, timeout=_timeout(recipe, measures, timed))
    if not given.subject:
        recipe = replace(recipe, subject=(_subject(probe, timed, _taken(recipe)),))
    practice += filters.practice_elsewhere(probe, timed, _subject_codes(probe, recipe))
    if given.where is None:
        conditions = [
            *practice,
            *filters.software_rules(probe, rt=rt, correct=recipe.correct),
            *filters.within_loops(probe, timed),
        ]
        recipe = replace(recipe, where=filters.joined(conditions, "AND"))
        timed &= probe.true(recipe.where) if recipe.where else True

    notes, warnings = [], []
    guessed = {name: x for name, x in recipe.settings().items() if name not in given.settings()}
    if guessed:
        kind = f"These look like {software.name} files. " if software.signature else ""
        notes.append(f"{kind}{READ_WITH} {Recipe(**guessed).as_options()}")
    unheeded = [] if given.where == "" else [*practice, *filters.software_rules(probe)]
    if unheeded := [x for x in unheeded if (timed & ~probe.true(x)).any()]:
        hint = Recipe(
            where=filters.joined([*filter(None, [recipe.where]), *unheeded], "AND")
        ).as_options()
        warnings.append(
            f"Some rows in use are marked as practice, repeats or bad. To leave them out: {hint}"
        )
    if not given.subject and recipe.subject == ("file",):
        notes.append(
            "No column names the subject, so each file is one subject. If not, add --subject."
        )
    candidates = _candidates(probe, recipe, timed)
    if candidates and not recipe.by:
        choices = listing(as_options(by=name) for name in candidates)
        notes.append(f"All conditions are pooled. To split them, add any of: {choices}.")
    traits = [x for x in matching(TRAITS, probe.columns) if fold(x) not in map(fold, subject)]
    outcomes = _taken(replace(recipe, by=None))
    groupings = [x for x in software.without_decoys(probe.columns) if fold(x) not in outcomes]
    return Guess(
        recipe=recipe,
        notes=notes,
        warnings=warnings,
        unit=software.unit,
        traits=traits,
        trial_number=next(iter(matching(TRIAL_NUMBERS, probe.columns)), None),
        groupings=[*groupings, *(x for x in ("folder", "sheet") if x in probe.facts)],
        has_runs="sub" in probe.facts,
        candidates=candidates,
        columns=probe.columns,
    )


def _taken(recipe: Recipe) -> frozenset[str]:
    """The columns that already have a role, and so are not guessed for another."""
    by = [split_name(text)[0] for text in recipe.by or ()]
    roles = [recipe.rt, recipe.correct, recipe.response, recipe.stimulus, *(recipe.subject or ())]
    return frozenset(fold(text) for text in [*roles, *by] if text)


def _require_separate_roles(given: Recipe) -> None:
    roles = [("--rt", given.rt), ("--correct", given.correct)]
    roles += [("--subject", text) for text in given.subject or ()]
    pairs = [
        *combinations(roles, 2),
        (("--response", given.response), ("--stimulus", given.stimulus)),
    ]
    for (first, column), (second, other) in pairs:
        if column and other and fold(column) == fold(other):
            raise InputError(f"{first} and {second} both name {column}. Give each its own column.")


def _subject_codes(probe: Probe, recipe: Recipe) -> Ints:
    """A number for each row of the probe, shared by the rows of one subject."""
    names = [name for text in recipe.subject or () for name in (text, *names_in(text))]
    labels = [probe.labels(name) for name in dict.fromkeys(names) if probe.has(name)]
    return combine(labels or [probe.labels("file")])[0]


def _listed(text: str, probe: Probe) -> list[str]:
    """`a,b` is two columns, unless it is one's name or part of an expression."""
    parts = [part.strip() for part in text.split(",")]
    known = {fold(name) for name in [*probe.columns, *probe.facts]}
    return parts if fold(text) not in known and all(fold(x) in known for x in parts) else [text]


def _require_one_task(sources: Sources, given: Recipe) -> None:
    entities = (BIDS_ENTITY.findall(x.name) for x in sources.paths if x.name.startswith("sub-"))
    tasks = sorted({value for found in entities for name, value in found if name == "task"})
    if len(tasks) > 1 and not any(
        {"task", "file"} & {*names_in(x.source)} for x in expressions(given)
    ):
        choices = [Recipe(where=f"task = '{task}'") for task in tasks]
        raise several("task", [Recipe(by=("task",)), *choices])


def _scoring(recipe: Recipe, measures: Measures, timed: Mask) -> Recipe:
    """Fill in `correct`, and the response and stimulus that the bias check needs."""
    rt, probe = str(recipe.rt), measures.probe
    if recipe.response and (recipe.stimulus or recipe.correct):
        return recipe
    compared = compared_columns(recipe.correct or "")
    named = (x for tier in probe.software.tiers("response", compared, rt) for x in tier)
    response = recipe.response or next(named, None) or measures.choice("response", rt, timed)
    others = _taken(replace(recipe, correct=None, response=None, by=None))
    if not recipe.response and response and fold(response) in others:
        response = None
    if response and recipe.stimulus and not recipe.correct:
        return replace(recipe, response=response)
    correct = recipe.correct or _accuracy(recipe, response, measures, timed)
    if correct is None:
        return replace(recipe, response=response)
    if response and fold(response) == fold(correct):
        response = None  # it is the accuracy under another name
    stimulus = recipe.stimulus or (None if response else measures.choice("stimulus", rt, timed))
    if not compared:
        others |= _columns_of(correct)
    if not recipe.stimulus and stimulus and fold(stimulus) in others:
        stimulus = None
    return replace(recipe, correct=correct, response=response, stimulus=stimulus)


def _columns_of(source: str) -> set[str]:
    return {fold(name) for name in (source, *names_in(source))}


def _accuracy(recipe: Recipe, response: str | None, measures: Measures, timed: Mask) -> str | None:
    found = measures.accuracies(str(recipe.rt), timed)
    found = [name for name in found if not (recipe.upper and name == response)]
    answers = {}
    if response and measures.probe.has(response) and found in ([], [response]):
        answers = measures.answers_to(response, timed)
    same = [name for name, keys in answers.items() if all(x == y for x, y in keys.items())]
    found += [f"{quote(str(response))} = {quote(name)}" for name in same]
    if len(found) == 1:
        return found[0]
    if response and recipe.upper:
        return None
    if found:
        if (
            not any(all(sheet.find(x) for sheet in measures.probe.sheets) for x in found)
            and not same
        ):
            return f"COALESCE({', '.join(map(quote, found))})"  # each file has its own name for it
        raise several("accuracy", [Recipe(correct=name) for name in found])
    options = [
        Recipe(response=response, stimulus=name).updated({"key_map": keys}).as_options()
        for name, keys in answers.items()
    ]
    raise InputError(
        f"No column of {measures.probe.sheets[0].label} says which responses were correct (one "
        "that is always 0, or holds other words, is passed over). Add "
        "--correct with a column or an expression, or --response and --stimulus."
        + "".join(f"\n  Perhaps: {option}" for option in options[:3])
        + ("" if options else f" The columns are {listing(measures.probe.columns, 25)}.")
    )


def _timeout(recipe: Recipe, measures: Measures, timed: Mask) -> str | None:
    probe = measures.probe
    rules = [rule for rule in probe.software.timeouts if probe.has(rule)]
    for name in names_in(recipe.correct or ""):
        if probe.software.status_codes and probe.has(name) and measures.is_status(name, timed):
            rules.append(f"{quote(name)} = 3")
    # A code that is also scored as correct is a response.
    scored = probe.true(recipe.correct) if rules and recipe.correct else ~timed
    rules = [rule for rule in rules if not (probe.true(rule) & scored & timed).any()]
    return filters.joined(rules, "OR")


def _subject(probe: Probe, timed: Mask, taken: frozenset[str]) -> str:
    free = [name for name in (*probe.columns, *probe.facts) if fold(name) not in taken]
    for tier in probe.software.tiers("subject", free):
        found: dict[bytes, str] = {}
        for name in tier:
            labels = probe.labels(name)
            ids = len(labels.values) - 1
            if ids == 1 or 0 < ids <= len(probe) / 3:  # or it numbers trials, not people
                codes = labels.codes[timed]
                found.setdefault((codes[1:] != codes[:-1]).tobytes(), name)
        if len(found) > 1:
            raise several("subject", [Recipe(subject=(name,)) for name in found.values()])
        if found:
            return next(iter(found.values()))
    return "sheet" if "sheet" in probe.facts and len(probe.sheets) > 1 else "file"


def _candidates(probe: Probe, recipe: Recipe, timed: Mask) -> dict[str, list[str]]:
    """Columns with a few levels that every trial has, and that are not outcomes or ids."""
    by = [split_name(text)[0] for text in recipe.by or ()]
    outcomes = [recipe.rt, recipe.response, *(recipe.subject or ()), *by]
    outcomes += [] if compared_columns(recipe.correct or "") else [recipe.correct]
    taken = {name for text in filter(None, outcomes) for name in _columns_of(text)}
    entities = [name for name in ("ses", "task", "sheet") if name in probe.facts]
    found = {}
    for name in [*probe.software.without_decoys(probe.columns), *entities]:
        if fold(name) not in taken and (levels := probe.levels(name, timed, MOST_LEVELS)):
            found[name] = levels
    return found
