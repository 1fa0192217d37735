"""Guessing which column plays which role. No column is given two roles."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from ezdiffusion.base.arrays import Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.values import fold
from ezdiffusion.reading.cells import split_name
from ezdiffusion.reading.expressions.sql import compared_columns, names_in, quote
from ezdiffusion.reading.files import expressions
from ezdiffusion.reading.guessing import filters
from ezdiffusion.reading.guessing.measures import Measures, several
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.sources import BIDS_ENTITY, Sources


def taken(recipe: Recipe) -> frozenset[str]:
    """The columns that already have a role, and so are not guessed for another."""
    by = [split_name(text)[0] for text in recipe.by or ()]
    roles = [recipe.rt, recipe.correct, recipe.response, recipe.stimulus, *(recipe.subject or ())]
    return frozenset(fold(text) for text in [*roles, *by] if text)


def require_separate_roles(given: Recipe) -> None:
    roles = [("rt", given.rt), ("correct", given.correct)]
    roles += [("subject", text) for text in given.subject or ()]
    pairs = [*combinations(roles, 2), (("response", given.response), ("stimulus", given.stimulus))]
    for (first, column), (second, other) in pairs:
        if column and other and fold(column) == fold(other):
            raise InputError(
                "column_in_two_roles",
                "{first} and {second} both name {column}. Give each its own column.",
                first=Option(first),
                second=Option(second),
                column=column,
            )


def listed(texts: tuple[str, ...] | None, probe: Probe) -> tuple[str, ...] | None:
    """Split `a,b` into two columns, unless it is a single column's name or an expression."""
    known = {fold(name) for name in [*probe.columns, *probe.facts, *probe.joined]}
    columns = []
    for text in texts or ():
        parts = [part.strip() for part in text.split(",")]
        is_list = fold(text) not in known and all(fold(part) in known for part in parts)
        columns += parts if is_list else [text]
    return tuple(dict.fromkeys(columns)) or None


def require_one_task(sources: Sources, given: Recipe) -> None:
    entities = (BIDS_ENTITY.findall(x.name) for x in sources.paths if x.name.startswith("sub-"))
    tasks = sorted({value for found in entities for name, value in found if name == "task"})
    if len(tasks) > 1 and not any(
        {"task", "file"} & {*names_in(x.source)} for x in expressions(given)
    ):
        choices = [Recipe(where=f"task = '{task}'") for task in tasks]
        raise several("task", [Recipe(by=("task",)), *choices])


def with_scoring(recipe: Recipe, measures: Measures, timed: Mask) -> Recipe:
    """Fill in `correct`, and the response and stimulus that the bias check needs."""
    rt = str(recipe.rt)
    probe = measures.probe
    if recipe.response and (recipe.stimulus or recipe.correct):
        return recipe
    compared = compared_columns(recipe.correct or "")
    named = (x for tier in probe.software.tiers("response", compared, rt) for x in tier)
    response = recipe.response or next(named, None) or measures.choice("response", rt, timed)
    others = taken(replace(recipe, correct=None, response=None, by=None))
    if not recipe.response and response and fold(response) in others:
        response = None
    if recipe.no_go:
        return _with_go_no_go_columns(recipe, response, measures, timed)
    if response and recipe.stimulus and not recipe.correct:
        return replace(recipe, response=response)
    correct = recipe.correct or _accuracy(recipe, response, measures, timed)
    if correct is None:
        return replace(recipe, response=response)
    if response and fold(response) == fold(correct):
        response = None  # this column holds the accuracy, not which response was given
    stimulus = recipe.stimulus or (None if response else measures.choice("stimulus", rt, timed))
    if not compared:
        others |= columns_of(correct)
    if not recipe.stimulus and stimulus and fold(stimulus) in others:
        stimulus = None
    return replace(recipe, correct=correct, response=response, stimulus=stimulus)


def _with_go_no_go_columns(
    recipe: Recipe, response: str | None, measures: Measures, timed: Mask
) -> Recipe:
    """A go/no-go task needs neither accuracy nor response, but both help to tell what a row is."""
    found = measures.accuracies(str(recipe.rt), timed)
    correct = recipe.correct or next((name for name in found if name != response), None)
    return replace(recipe, correct=correct, response=response)


def columns_of(source: str) -> set[str]:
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
            # The files have different names for the accuracy column.
            return f"COALESCE({', '.join(map(quote, found))})"
        raise several("accuracy", [Recipe(correct=name) for name in found])
    choices = [
        Setting(Recipe(response=response, stimulus=name).updated({"key_map": keys}).settings())
        for name, keys in answers.items()
    ]
    raise _no_accuracy(measures.probe, choices[:3])


def _no_accuracy(probe: Probe, choices: list[Setting]) -> InputError:
    hint = Message("columns", " The columns are {columns:25}.", columns=probe.columns)
    if choices:
        lines = [Message("perhaps", "Perhaps: {choice}", choice=choice) for choice in choices]
        hint = Message("suggestions", "{lines:lines}", lines=lines)
    return InputError(
        "no_accuracy_column",
        "No column of {file} says which responses were correct (one that is always 0, or holds "
        "other words, is passed over). Add {--correct} with a column or an expression, or "
        "{--response} and {--stimulus}; for a go/no-go task, add {no_go}.{hint}",
        no_go=Option("no_go"),
        file=probe.sheets[0].label,
        hint=hint,
        choices=choices,
    )


def timeout(recipe: Recipe, measures: Measures, timed: Mask) -> str | None:
    probe = measures.probe
    rules = [rule for rule in probe.software.timeouts if probe.has(rule)]
    for name in names_in(recipe.correct or ""):
        if probe.software.status_codes and probe.has(name) and measures.is_status(name, timed):
            rules.append(f"{quote(name)} = 3")
    # A rule that matches a trial scored as correct cannot be marking time-outs.
    # That does not hold in a go/no-go task, where withholding can be correct.
    is_scored = rules and recipe.correct and not recipe.no_go
    scored = probe.true(str(recipe.correct)) if is_scored else ~timed
    rules = [rule for rule in rules if not (probe.true(rule) & scored & timed).any()]
    return filters.combined(rules, "OR")


def subject(probe: Probe, timed: Mask, taken: frozenset[str]) -> str:
    """The column of ids, or else the sheet or the file."""
    free = [name for name in (*probe.columns, *probe.facts) if fold(name) not in taken]
    for tier in probe.software.tiers("subject", free):
        found: dict[bytes, str] = {}
        for name in tier:
            labels = probe.labels(name)
            ids = len(labels.values) - 1
            # A column with more distinct values than this numbers the trials, not the people.
            if ids == 1 or 0 < ids <= len(probe) / 3:
                codes = labels.codes[timed]
                found.setdefault((codes[1:] != codes[:-1]).tobytes(), name)
        if len(found) > 1:
            raise several("subject", [Recipe(subject=(name,)) for name in found.values()])
        if found:
            return next(iter(found.values()))
    return "sheet" if "sheet" in probe.facts and len(probe.sheets) > 1 else "file"


def subject_for_joining(probe: Probe, given: Recipe) -> list[str]:
    """The columns that identify the subject, before any joined table has added its columns."""
    if own := [text for text in listed(given.subject, probe) or () if probe.has(text)]:
        return own
    rows = np.ones(len(probe), bool)
    # Instructions and the like may lack an id, so only rows with some RT are looked at.
    for rt in [given.rt] if given.rt else next(probe.software.tiers("rt", probe.columns), [])[:1]:
        if probe.has(rt) and (probe.numbers(rt) > 0).any():
            rows = probe.numbers(rt) > 0
    return [subject(probe, rows, taken(replace(given, subject=None)))]
