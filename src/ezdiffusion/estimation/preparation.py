"""Giving trials the columns and the cells that a `Spec` needs."""

import re
from dataclasses import replace

import numpy as np

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Command, Message, Setting
from ezdiffusion.data.codes import missing_codes
from ezdiffusion.data.congruency import Congruency
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import Labels, fold
from ezdiffusion.design.formulas import Formula, formulas_among
from ezdiffusion.design.matrices import Variable, as_variable
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.reading.columns import with_conditions, with_predictors
from ezdiffusion.reading.congruency import with_congruency
from ezdiffusion.reading.expressions.sql import quote

MOST_LEVELS = 12  # a numeric column with more values varies by trial, if the method allows
LEAST_CELL_SIZE = 5  # a numeric column that gives smaller cells, on average, is no condition
HIGHEST_CODE = 6  # whole numbers up to this are often just the names of levels
# A column with such a name is a factor, even if its levels are numbers.
FACTOR_NAMES = re.compile(r"(.*[ _.])?(cond(ition)?|group|type|category|instruction|task)")


def prepare(trials: Trials, spec: Spec, by_trial: bool | None = None) -> tuple[Trials, Spec]:
    """Add the formulas' columns to the trials, and give the `Spec` the trials' spelling of them.

    Each column becomes a condition, unless it is a number that varies from trial to trial.
    `by_trial` says whether to allow such a number. By default, only an exact likelihood does.
    """
    if by_trial is None:
        by_trial = spec.estimator.uses_each_trial and not spec.binned
    formulas = formulas_among(spec.rules)
    columns = list(dict.fromkeys(x for formula in formulas.values() for x in formula.columns))
    factors = {x for formula in formulas.values() for x in _factors(formula)}
    present = {fold(x) for x in trials.sample.conditions}
    predictors = [
        x
        for x in columns
        if fold(x) not in present and x not in factors and _is_predictor(trials, x, by_trial)
    ]
    conditions = [x for x in columns if x not in predictors]
    trials, names = with_conditions(trials, conditions)
    if predictors:
        trials = with_predictors(trials, predictors)
    trials = _for_model(trials, spec)
    spelling = dict(zip(conditions, names, strict=True))
    for column in columns:
        if column not in factors:
            _refuse_missing_codes(trials.sample, spelling.get(column, column))
    respelled = {name: _respelled(formula, spelling) for name, formula in formulas.items()}
    if trials.sample.window.go_no_go:
        _require_go_beside_no_go(trials.sample)
        for name in respelled:
            if spec.table[name].signed:
                respelled[name] = _for_each_stimulus(respelled[name], trials.sample)
    return trials, replace(spec, parameters={**spec.parameters, **respelled})


def _for_model(trials: Trials, spec: Spec) -> Trials:
    """A conflict model needs each cell's congruency, and has the correct response at the top."""
    if not spec.table.has_congruency:
        if trials.sample.congruency is None:
            return trials
        response_coded = trials.set_aside.sample.response_coded
        return replace(trials, sample=_recoded(trials.sample, None, response_coded))
    if trials.sample.window.go_no_go:
        raise InputError(
            "conflict_in_go_no_go",
            "A conflict model needs two responses, which a go/no-go task lacks.",
        )
    trials = with_congruency(trials, spec.congruency)
    congruency = trials.sample.congruency
    assert congruency is not None
    if len(set(congruency.codes.values())) < 2:
        raise InputError(
            "one_congruency",
            "A conflict model needs trials of two kinds, such as congruent and incongruent ones, but "
            "{name} is always '{level}'. Check {--congruency} and {--where}.",
            name=congruency.condition,
            level=next(iter(congruency.codes)),
        )
    return replace(trials, sample=_recoded(trials.sample, congruency, response_coded=False))


def _recoded(sample: Sample, congruency: Congruency | None, response_coded: bool) -> Sample:
    timeouts = sample.timeouts and _recoded(sample.timeouts, congruency, response_coded)
    return replace(sample, congruency=congruency, response_coded=response_coded, timeouts=timeouts)


def coded_numbers(sample: Sample, spec: Spec) -> list[Message]:
    """A warning for each predictor whose numbers may only be the names of its levels."""
    quantities = set()
    for formula in formulas_among(spec.rules).values():
        quantities |= set(formula.columns) - _factors(formula)
    warnings = []
    for name in sorted(quantities & set(sample.conditions)):
        levels = sample.cells[name].unique().sort().to_list()
        # With two levels, a slope and a factor give the same fit.
        if 2 < len(levels) <= HIGHEST_CODE and all(map(_may_be_code, levels)):
            warnings.append(
                Message(
                    "codes_as_quantity",
                    "{name} ({levels}) was taken as a quantity, with one slope. If these are codes "
                    "of levels, write C({name}).",
                    name=name,
                    levels=levels,
                )
            )
    return warnings


def _factors(formula: Formula) -> set[str]:
    """The columns whose numbers are only names of levels, by `C(x)` or by the column's name."""
    return {x for x in formula.columns if x in formula.factors or FACTOR_NAMES.fullmatch(fold(x))}


def _respelled(formula: Formula, spelling: dict[str, str]) -> Formula:
    """The formula with its columns named as the conditions are, and all its factors marked."""
    return Formula(
        terms=tuple(tuple(spelling.get(x, x) for x in term) for term in formula.terms),
        intercept=formula.intercept,
        factors=frozenset(spelling[x] for x in _factors(formula)),
    )


def _require_go_beside_no_go(sample: Sample) -> None:
    """Refuse conditions under which most no-go cells have no go cell to share parameters with."""
    no_go_trials, go_trials = sample.stimulus_counts.T
    pair = sample.shared_rts_cell
    has_go_cell = np.bincount(pair, go_trials)[pair] > 0
    if has_go_cell[no_go_trials > 0].mean() < 0.5:
        raise InputError(
            "no_go_alone",
            "Go and no-go trials are fitted together, but they never share a combination of "
            "{conditions}. Give {--by} without the column that names the stimulus.",
            conditions=sample.apart_from_stimulus(sample.conditions),
        )


def _for_each_stimulus(formula: Formula, sample: Sample) -> Formula:
    """The formula crossed with the stimulus, so that go and no-go each have their own drift."""
    stimulus = [name for name in sample.conditions if sample.tells_stimulus(name)]
    if not stimulus or set(stimulus) & set(formula.columns):
        return formula
    name = min(stimulus, key=lambda x: sample.cells[x].n_unique())
    own_terms = [(), *formula.terms] if formula.intercept else formula.terms
    terms = [*formula.terms, *((name, *term) for term in own_terms)]
    return replace(formula, terms=tuple(sorted(terms, key=len)), factors=formula.factors | {name})


def _may_be_code(level: str) -> bool:
    return level.isdecimal() and int(level) <= HIGHEST_CODE


def _refuse_missing_codes(sample: Sample, name: str) -> None:
    """Refuse a numeric predictor with a missing-value code, such as 999, which biases slopes."""
    if name in sample.predictors:
        values: Variable = sample.predictors[name]
    elif name in sample.conditions:
        values = as_variable(sample.cells[name], Formula())
    else:
        return
    if isinstance(values, Labels):
        return
    codes = [f"{code:g}" for code in missing_codes(values)]
    if codes:
        raise InputError(
            "missing_value_code",
            "{name} = {codes} lies far from the rest, and looks like a code for a missing value. "
            "Leave those rows out: {remedy}. If it is real, change the unit: write "
            "`{name} / 1000`, with the backticks, in the formula.",
            name=name,
            codes=codes,
            remedy=Setting(where=f"{quote(name)} NOT IN ({', '.join(codes)})"),
        )


def _is_predictor(trials: Trials, column: str, by_trial: bool) -> bool:
    """Whether a column holds too many different numbers to be a condition, and so varies by trial."""
    try:
        sample = with_predictors(trials, [column]).sample
    except InputError:
        # The column holds text or does not exist. Reading it as a condition raises any error.
        return False
    values = sample.predictors[column]
    combinations = len(np.unique(np.column_stack([sample.cell, values]), axis=0))
    if len(np.unique(values)) <= MOST_LEVELS or combinations <= len(sample):
        return False
    if not by_trial and combinations > len(values) / LEAST_CELL_SIZE:
        raise InputError(
            "varies_by_trial",
            "{column} varies from trial to trial, but this analysis works on whole cells. Bin it: "
            "{remedy}. Or use {fit} with an exact likelihood.",
            fit=Command("fit"),
            column=column,
            remedy=Setting(by=f"ROUND({quote(column)}) AS binned"),
        )
    return by_trial
