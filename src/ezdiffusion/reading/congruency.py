"""Finding the congruency of a conflict task, and keeping its levels in different cells."""

from dataclasses import replace

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.congruency import (
    WORDS,
    Congruency,
    declared_codes,
    is_named_congruency,
    recognised,
)
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import NUMBER, column_name, fold
from ezdiffusion.reading.cells import congruency_condition
from ezdiffusion.reading.columns import with_conditions
from ezdiffusion.reading.expressions.sql import quote, text_literal


def evident_columns(trials: Trials) -> list[str]:
    """The columns that may be the congruency: one that is named so, or a condition, or any other."""
    if trials.recipe.congruency is not None:
        return [trials.recipe.congruency] if trials.recipe.congruency else []
    levels = _possible_columns(trials)
    found = [x.condition for x in recognised(levels)]
    named = [name for name in found if is_named_congruency(name)]
    return named or [name for name in found if name in trials.sample.conditions] or found


def about_unclear_column(trials: Trials) -> list[Message]:
    """What to do if a column is named congruency, but its levels do not say what they mean."""
    if trials.recipe.congruency is not None:
        return []
    levels = _possible_columns(trials)
    return [_unclear(x, x, y) for x, y in levels.items() if is_named_congruency(x) and len(y) <= 3]


def _possible_columns(trials: Trials) -> dict[str, list[str]]:
    sample = trials.sample
    within = [name for name in sample.conditions if varies_within(sample.cells, name)]
    others = {x: y for x, y in trials.candidates.items() if x not in sample.conditions}
    return {name: _levels(sample, name) for name in within} | others


def with_congruency(trials: Trials, source: str | None = None) -> Trials:
    """The trials split by congruency, with each cell's code in their sample.

    `source` is a column or an expression. By default it is the recipe's, or else the evident one.
    """
    if source is not None:
        trials = replace(trials, recipe=replace(trials.recipe, congruency=column_name(source)))
    source = _only_one(trials)
    trials, (name,) = with_conditions(trials, [congruency_condition(source, trials.columns)])
    levels = _levels(trials.sample, name)
    codes = declared_codes(name, levels)
    if codes is None:
        raise InputError(_unclear(source, name, levels))
    return replace(trials, sample=replace(trials.sample, congruency=Congruency(name, codes)))


def _unclear(source: str, name: str, levels: list[str]) -> Message:
    column = quote(name) if fold(source) == fold(name) else f"({source})"
    first, *others = (x if NUMBER.fullmatch(x) else text_literal(x) for x in sorted(levels)[::-1])
    example = f"{column} = {first}"
    if len(others) > 1:
        example = f"CASE {column} WHEN {first} THEN 1 WHEN {others[0]} THEN -1 ELSE 0 END"
    return Message(
        "unclear_congruency",
        "{source} has the values {levels}, which do not say which trials are congruent. If it is "
        "{first}{and_incongruent}, give {example}.",
        source=source,
        levels=levels,
        first=first,
        and_incongruent=f", with {others[0]} for incongruent ones" if len(others) > 1 else "",
        example=Setting(congruency=example),
    )


def of_cells(trials: Trials, source: str | None) -> Congruency:
    """The congruency of trials that are split by it already."""
    congruency = with_congruency(trials, source).sample.congruency
    assert congruency is not None
    if congruency.condition not in trials.sample.conditions:
        raise InputError(
            "not_split",
            "The trials were not split by {name}. Read them with {remedy}.",
            name=congruency.condition,
            remedy=Setting(by=congruency.condition),
        )
    return congruency


def describe(congruency: Congruency) -> Message:
    meanings = [
        Message("level_means", "'{level}' {word}", level=level, word=WORDS[code])
        for level, code in congruency.codes.items()
        if level != WORDS[code]
    ]
    shared = Message(
        "congruency",
        "Each subject's parameters are shared over the levels of {name}",
        name=congruency.condition,
    )
    if not meanings:
        return Message("congruency", "{shared}.", shared=shared)
    return Message("congruency", "{shared} ({meanings:20}).", shared=shared, meanings=meanings)


def _levels(sample: Sample, condition: str) -> list[str]:
    return sample.cells[condition].unique(maintain_order=True).to_list()


def _only_one(trials: Trials) -> str:
    columns = evident_columns(trials)
    if len(columns) == 1:
        return columns[0]
    if columns:
        raise InputError(
            "several_congruencies",
            "Several columns could be the congruency. Choose one of: {choices}.",
            choices=[Setting(congruency=name) for name in columns],
        )
    if unclear := about_unclear_column(trials):
        raise InputError(unclear[0])
    raise InputError(
        "no_congruency",
        "A conflict model must know which trials are congruent, and no column says so in words. "
        "Give {--congruency} a column or an expression with 1 for congruent trials, −1 for "
        "incongruent and 0 for neutral ones.",
    )
