"""The report's findings in sentences. Every number in them is also in one of its tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from ezdiffusion.analysis.comparison import ALPHA, Comparison
from ezdiffusion.analysis.statistics import F_TEST, PEARSON
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES
from ezdiffusion.base.views import show
from ezdiffusion.models.parameters import Parameter, label_with_meaning
from ezdiffusion.report.analysis import Analysis
from ezdiffusion.report.wording import effect_name, possible_effects, series


def findings(analysis: Analysis) -> list[str]:
    """What the tests found, or else the mean of each parameter."""
    if analysis.tests is None:
        return [*_means(analysis), "No effects were tested; the section on group tests says why."]
    return list(_effects(analysis, analysis.tests))


def _means(analysis: Analysis) -> Iterator[str]:
    means = analysis.tables["means"]
    for name in analysis.fit.estimates.tested:
        parameter = label_with_meaning(analysis.fit.spec.table[name])
        low = show(means[name].min())
        high = show(means[name].max())
        if low == high:
            yield f"Mean {parameter} is {low}."
        else:
            yield f"Mean {parameter} runs from {low} to {high} over the conditions."


def _effects(analysis: Analysis, tests: Comparison) -> Iterator[str]:
    """For each effect, a sentence per significant parameter, and one for the other parameters."""
    parameters = {x.name: _as_tested(x, analysis) for x in analysis.fit.spec.table}
    factors_of = possible_effects(tests, analysis.options["covariate"])
    parameter_tests = tests.table.filter(~pl.col("parameter").is_in(OBSERVED_MEASURES))
    for (effect,), rows in parameter_tests.group_by("effect", maintain_order=True):
        factors = factors_of[effect]
        for row in rows.filter(pl.col("p_adjusted") < ALPHA).iter_rows(named=True):
            parameter = label_with_meaning(parameters[row["parameter"]])
            claim = _claim(row, factors, tests.levels)
            yield f"{parameter[0].upper()}{parameter[1:]} {claim}: {_evidence(row)}."
        unclear = rows.filter(pl.col("p_adjusted") >= ALPHA)["parameter"]
        if not unclear.is_empty():
            labels = series([parameters[name].label for name in unclear], "or")
            yield f"There is no clear effect of {effect_name(factors)} on {labels}."


def _as_tested(parameter: Parameter, analysis: Analysis) -> Parameter:
    """Tests take a drift toward the correct response, though the table may give it toward another."""
    if parameter.signed and analysis.fit.estimates.toward_upper:
        return replace(parameter, label=f"{parameter.label} toward the correct response")
    return parameter


def _claim(row: dict[str, Any], factors: tuple[str, ...], levels: dict[str, list[str]]) -> str:
    """What a significant test says of its parameter, such as "rises with age"."""
    if row["test"] == PEARSON:
        covariate, *_ = factors
        direction = "rises" if row["statistic"] > 0 else "falls"
        if row["contrast"]:
            return f"difference {direction} with {covariate}"
        return f"{direction} with {covariate}"
    if len(factors) > 1:
        return f"shows an interaction of {effect_name(factors)}"
    (factor,) = factors
    if row["difference"] is None:
        return f"differs by {factor}"
    first, second = levels[factor]
    direction = "higher" if row["difference"] > 0 else "lower"
    size = show(abs(row["difference"]))
    return f"is {direction} for {factor} “{second}” than “{first}”, by {size}"


def _evidence(row: dict[str, Any]) -> str:
    """A test's statistic, adjusted p value and effect size, written as in a paper."""
    if row["test"] == F_TEST:
        statistic = f"F({show(row['df'])}, {show(row['df_error'])})"
    else:
        statistic = f"t({show(row['df'])})"
    return (
        f"{statistic} = {show(row['statistic'])}, adjusted p = {show(row['p_adjusted'])}, "
        f"{row['effect_size_kind']} = {show(row['effect_size'])}"
    )
