"""Giving trials the columns and the cells that a `Spec` needs."""

import re
from dataclasses import replace

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import listing
from ezdiffusion.base.shell import as_options
from ezdiffusion.data.codes import missing_codes
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import NUMBER, Labels, fold
from ezdiffusion.design.formulas import Formula
from ezdiffusion.design.matrices import as_column
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.reading.columns import with_conditions, with_predictors
from ezdiffusion.reading.expressions.sql import quote

MOST_LEVELS = 12  # a number with more values than this varies by trial, if the method allows
FACTOR_NAMES = re.compile(r"(.*[ _.])?(cond(ition)?|group|type|category|instruction|task)")


def prepare(trials: Trials, spec: Spec, by_trial: bool | None = None) -> tuple[Trials, Spec]:
    """Fetch the columns of formulas. Numbers may vary `by_trial`; by default, in likelihoods."""
    formulas = {name: x for name, x in spec.rules.items() if isinstance(x, Formula)}
    columns = list(dict.fromkeys(x for formula in formulas.values() for x in formula.columns))
    factors = {x for formula in formulas.values() for x in formula.factors}
    factors |= {x for x in columns if FACTOR_NAMES.fullmatch(fold(x))}
    present = {fold(x) for x in trials.sample.conditions}
    if by_trial is None:
        by_trial = spec.estimator.uses_each_trial and not spec.binned
    varying = [
        x
        for x in columns
        if fold(x) not in present and x not in factors and _is_measure(trials, x, by_trial)
    ]
    trials, names = with_conditions(trials, (x for x in columns if x not in varying))
    if varying:
        trials = with_predictors(trials, varying)
    spelled = dict(zip((x for x in columns if x not in varying), names, strict=True))
    for column in columns:
        if column not in factors:
            _refuse_missing_codes(trials.sample, spelled.get(column, column))

    def renamed(formula: Formula) -> Formula:
        terms = tuple(tuple(spelled.get(x, x) for x in term) for term in formula.terms)
        own = {
            x for x in formula.columns if x in formula.factors or FACTOR_NAMES.fullmatch(fold(x))
        }
        return Formula(terms, formula.intercept, frozenset(spelled[x] for x in own))

    return trials, replace(
        spec, parameters={**spec.parameters, **{k: renamed(x) for k, x in formulas.items()}}
    )


def _refuse_missing_codes(sample: Sample, name: str) -> None:
    """A code such as 999 would decide the slope of a quantity by itself."""
    if name in sample.predictors:
        values: Labels | Floats = sample.predictors[name]
    elif name in sample.conditions:
        values = as_column(sample.cells[name], Formula())
    else:
        return
    if isinstance(values, Labels):
        return
    if codes := [f"{code:g}" for code in missing_codes(values)]:
        without = as_options(where=f"{quote(name)} NOT IN ({', '.join(codes)})")
        raise InputError(
            f"{name} = {listing(codes)} lies far from the rest, and looks like a code for a missing "
            f"value. Leave those rows out: {without}. If it is "
            f"real, change the unit: write `{name} / 1000`, with the backticks, in the formula."
        )


def _is_measure(trials: Trials, column: str, by_trial: bool) -> bool:
    """Whether a column holds too many different numbers to be a condition."""
    try:
        sample = with_predictors(trials, [column]).sample
    except InputError:
        return False  # it is text, or is missing, which reading it as a condition will say
    values = sample.predictors[column]
    combinations = len(np.unique(np.column_stack([sample.cell, values]), axis=0))
    if len(np.unique(values)) <= MOST_LEVELS or combinations <= len(sample):
        return False
    if not by_trial and combinations > len(values) / 5:
        raise InputError(
            f"{column} varies from trial to trial, but this method works on summaries of cells. "
            f"Use an exact likelihood, or bin it: {as_options(by=f'ROUND({quote(column)}) AS binned')}."
        )
    return by_trial


def coded_numbers(sample: Sample, spec: Spec) -> list[str]:
    """A warning for each predictor whose numbers may only be the names of its levels."""
    formulas = [x for x in spec.rules.values() if isinstance(x, Formula)]
    warnings = []
    for name in sorted(
        {
            x
            for f in formulas
            for x in f.columns
            if x not in f.factors and not FACTOR_NAMES.fullmatch(fold(x))
        }
        & {*sample.conditions}
    ):
        levels = sample.cells[name].unique().sort()
        if 2 < len(levels) <= 6 and all(
            NUMBER.fullmatch(x) and x.isdigit() and int(x) < 7 for x in levels
        ):
            warnings.append(
                f"{name} ({listing(levels)}) was taken as a quantity, with one slope. "
                f"If these are codes of levels, write C({name})."
            )
    return warnings
