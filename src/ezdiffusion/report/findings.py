"""The report's findings in sentences. Every number in them is also in one of its tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from ezdiffusion.analysis.comparison import Comparison
from ezdiffusion.analysis.conflict import account
from ezdiffusion.analysis.factors import effects_by_name
from ezdiffusion.analysis.remarks import what_each_found
from ezdiffusion.analysis.statistics import F_TEST
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES
from ezdiffusion.analysis.verdicts import DEPENDS, EFFECT, NO_EVIDENCE
from ezdiffusion.base.messages import for_command_line
from ezdiffusion.base.views import show
from ezdiffusion.models.parameters import Parameter, label_with_meaning
from ezdiffusion.report.analysis import Analysis
from ezdiffusion.report.wording import effect_name, series


def findings(analysis: Analysis) -> list[str]:
    """What the tests found, or else the mean of each parameter."""
    leading = for_command_line([*analysis.choice.notes(), *account(analysis.fit)])
    if analysis.tests is None:
        untested = "No effects were tested; the section on group tests says why."
        return [*leading, *_means(analysis), untested]
    return [*leading, *_effects(analysis, analysis.tests)]


def _means(analysis: Analysis) -> Iterator[str]:
    means = analysis.tables["means"]
    said = analysis.tables["conflict"]["measure"].to_list() if "conflict" in analysis.tables else []
    for name in analysis.fit.estimates.tested:
        if name in said:
            continue
        parameter = label_with_meaning(analysis.fit.spec.table[name])
        low = show(means[name].min())
        high = show(means[name].max())
        if low == high:
            yield f"Mean {parameter} is {low}."
        else:
            yield f"Mean {parameter} runs from {low} to {high} over the conditions."


def _effects(analysis: Analysis, tests: Comparison) -> Iterator[str]:
    """For each effect, a sentence per significant parameter, and one for the other parameters."""
    table = analysis.fit.spec.table
    parameters = {x.name: _as_tested(x, analysis) for x in (*table, *table.derived.values())}
    factors_of = effects_by_name(tests.levels, analysis.options["covariate"])
    parameter_tests = tests.table.filter(~pl.col("parameter").is_in(OBSERVED_MEASURES))
    for (effect,), rows in parameter_tests.group_by("effect", maintain_order=True):
        factors = factors_of[effect]
        for row in rows.filter(verdict=EFFECT).iter_rows(named=True):
            parameter = label_with_meaning(parameters[row["parameter"]])
            claim = _claim(row, factors, tests.levels)
            yield f"{parameter[0].upper()}{parameter[1:]} {claim}: {_evidence(row)}."
        for row in rows.filter(verdict=DEPENDS).iter_rows(named=True):
            yield (
                f"An effect of {effect_name(factors)} on {parameters[row['parameter']].label} "
                f"depends on the model: {what_each_found(row)}."
            )
        unclear = rows.filter(verdict=NO_EVIDENCE)["parameter"]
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
    if row["effect_size_kind"] == "r":
        covariate, *condition = factors
        direction = "rises" if row["statistic"] > 0 else "falls"
        if condition:
            first, second = levels[condition[0]]
            return f"for “{second}” minus “{first}” {direction} with {covariate}"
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
    statistic += f" = {show(row['statistic'])}"
    adjusted = f"adjusted p = {show(row['p_adjusted'])}"
    size = f"{row['effect_size_kind']} = {show(row['effect_size'])}"
    if row.get("p_ez") is None:
        return f"{statistic}, {adjusted}, {size}"
    return (
        f"{adjusted} (mixed model: {statistic}, p = {show(row['p_mixed'])}, {size}; "
        f"EZ: p = {show(row['p_ez'])})"
    )
