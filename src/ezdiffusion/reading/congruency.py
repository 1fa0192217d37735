"""Finding the congruency of a conflict task, and keeping its levels in different cells."""

from dataclasses import replace

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.data.congruency import NAME, WORDS, Congruency, declared_codes, recognised
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.reading.cells import congruency_condition
from ezdiffusion.reading.columns import with_conditions


def evident_columns(trials: Trials) -> list[str]:
    """The columns that may be the congruency. A condition is preferred to any other column."""
    if trials.recipe.congruency is not None:
        return [trials.recipe.congruency] if trials.recipe.congruency else []
    sample = trials.sample
    within = [name for name in sample.conditions if varies_within(sample.cells, name)]
    found = recognised({name: _levels(sample, name) for name in within})
    others = {x: y for x, y in trials.candidates.items() if x not in sample.conditions}
    return [x.condition for x in found or recognised(others)]


def with_congruency(trials: Trials, source: str | None = None) -> Trials:
    """The trials split by congruency, with each cell's code in their sample.

    `source` is a column or an expression. By default it is the recipe's, or else the evident one.
    """
    source = source or _only_one(evident_columns(trials))
    trials, (name,) = with_conditions(trials, [congruency_condition(source, trials.columns)])
    levels = _levels(trials.sample, name)
    codes = declared_codes(name, levels)
    if codes is None:
        raise InputError(
            "unclear_congruency",
            "{given} has the values {levels}, which do not say which trials are congruent. Give "
            "{--congruency} 1 for congruent trials, −1 for incongruent and 0 for neutral ones, as "
            "in {example}.",
            given=Setting(congruency=source),
            levels=levels,
            example=Setting(congruency="CASE WHEN flanker = target THEN 1 ELSE -1 END"),
        )
    return replace(trials, sample=replace(trials.sample, congruency=Congruency(name, codes)))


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


def _only_one(columns: list[str]) -> str:
    if NAME in columns:
        return NAME
    if len(columns) == 1:
        return columns[0]
    if columns:
        raise InputError(
            "several_congruencies",
            "Several columns could be the congruency. Choose one of: {choices}.",
            choices=[Setting(congruency=name) for name in columns],
        )
    raise InputError(
        "no_congruency",
        "A conflict model must know which trials are congruent, and no column says so in words. "
        "Give {--congruency} a column or an expression with 1 for congruent trials, −1 for "
        "incongruent and 0 for neutral ones.",
    )
