"""The report's prose. Every number in it is taken from one of the report's tables."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from ezdiffusion.analysis.comparison import ALPHA
from ezdiffusion.analysis.layout import OBSERVED
from ezdiffusion.base.messages import listing
from ezdiffusion.base.views import show
from ezdiffusion.estimation.ez.checks import SPEED
from ezdiffusion.estimation.references import EZ_2007, RATCLIFF_2002
from ezdiffusion.models.parameters import Parameter, Table
from ezdiffusion.report.analysis import Analysis

POOR_AGREEMENT = 0.7


def findings(analysis: Analysis) -> Iterator[str]:
    table = analysis.fit.spec.table
    if analysis.tests is None:
        means = analysis.tables["means"]
        for name in analysis.fit.estimates.tested:
            low, high = show(means[name].min()), show(means[name].max())
            span = f"is {low}" if low == high else f"runs from {low} to {high} over the conditions"
            yield f"Mean {_with_meaning(table[name])} {span}."
        yield "No effects were tested; the section on group tests says why."
        return
    rows = analysis.tables["tests"].filter(~pl.col("parameter").is_in(OBSERVED))
    for (effect,), tests in rows.group_by("effect", maintain_order=True):
        for row in tests.filter(pl.col("p_adjusted") < ALPHA).iter_rows(named=True):
            yield _finding(row, table, analysis.tests.levels)
        if names := [
            table[x].label for x in tests.filter(pl.col("p_adjusted") >= ALPHA)["parameter"]
        ]:
            yield f"There is no clear effect of {_effect(effect)} on {_series(names, 'or')}."


def _with_meaning(parameter: Parameter) -> str:
    return f"{parameter.label} ({parameter.meaning})" if parameter.meaning else parameter.label


def _series(words: list[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _effect(effect: str) -> str:
    return effect.replace(":", " × ")


def _finding(row: dict[str, Any], table: Table, levels: dict[str, list[str]]) -> str:
    name = _with_meaning(table[row["parameter"]])
    name = name[0].upper() + name[1:]
    df = ", ".join(show(row[x]) for x in ("df", "df_error") if row[x] is not None)
    evidence = (
        f"{'F' if row['test'] == 'F' else 't'}({df}) = {show(row['statistic'])}, adjusted p = "
        f"{show(row['p_adjusted'])}"
    )
    evidence += f", {row['effect_size_kind']} = {show(row['effect_size'])}"
    if row["test"] == "Pearson":
        what = f"{name}{' difference' * bool(row['contrast'])}"
        return (
            f"{what} {'rises' if row['statistic'] > 0 else 'falls'} with "
            f"{row['effect'].split(':')[0]}: {evidence}."
        )
    if row["difference"] is not None:
        first, second = levels[row["effect"]]
        sides = f"for {row['effect']} “{second}” than “{first}”"
        return (
            f"{name} is {'higher' if row['difference'] > 0 else 'lower'} {sides}, by "
            f"{show(abs(row['difference']))}: {evidence}."
        )
    return (
        f"{name} {'shows an interaction of' if ':' in row['effect'] else 'differs by'} "
        f"{_effect(row['effect'])}: {evidence}."
    )


def threats(analysis: Analysis) -> Iterator[str]:
    tables = analysis.tables
    parameters = analysis.fit.spec.table
    has_variability = any(
        parameters[x].role == "variability" for x in analysis.fit.estimates.estimated
    )
    cells = dict(tables["totals"].rows())["cells"]
    yield from analysis.fit.trials.warnings
    if "confirmation" in tables:
        for row in tables["confirmation"].filter(~pl.col("agree")).iter_rows(named=True):
            yield (
                f"The {row['other_method']} method disagrees on whether "
                f"{_effect(row['effect'])} affects "
                f"{parameters[row['parameter']].label}: adjusted p = {show(row['p_adjusted_other'])} "
                f"against {show(row['p_adjusted'])}."
            )
    for name, r in (
        tables["agreement"].filter(pl.col("r") < POOR_AGREEMENT)["parameter", "r"].rows()
    ):
        label = analysis.ez.spec.table[name].label
        yield f"EZ and the regularized full model agree poorly on {label} (r = {show(r)})."
    for name, tested, _, failed, advice in (
        tables["check_summary"].filter(pl.col("fail_bonferroni") > 0).rows()
    ):
        if name != SPEED or not has_variability:
            yield f"The check of {name} fails in {failed} of {tested} cells. {advice}"
    for flag, n, meaning in tables["flags"].rows():
        yield f"Flagged “{flag}” in {n} of {cells} cells{': ' * bool(meaning)}{meaning}."
    if analysis.tests:
        if names := tables["left_out"]["subject"].to_list():
            yield f"Some subjects are not in the tests, such as {listing(names[:5])}."
        if names := analysis.tests.incomplete:
            yield f"Some subjects lack a cell that is averaged over, such as {listing(names[:5])}."
        rows = tables["tests"].filter(~pl.col("parameter").is_in(OBSERVED), pl.col("p") < ALPHA)
        fragile = rows.filter(pl.col("p_unflagged").fill_null(1) >= ALPHA)
        if effects := [
            f"{_effect(x)} on {parameters[y].label}"
            for x, y in fragile["effect", "parameter"].rows()
        ]:
            yield f"These effects rest on subjects with flagged cells: {'; '.join(effects)}."


def methods(analysis: Analysis) -> str:
    fit, tests = analysis.fit, analysis.tests
    totals, settings = (dict(analysis.tables[x].rows()) for x in ("totals", "settings"))
    dropped = [
        f"{n} {what.removeprefix('dropped: ')}"
        for what, n in totals.items()
        if what.startswith("dropped")
    ]
    closed = not fit.spec.estimator.uses_each_trial
    how = (
        ""
        if closed
        else " by quantile maximum proportions"
        if fit.spec.binned
        else " by maximum likelihood"
    )
    how = " by weighted least squares" if closed and fit.spec.parameters else how
    description = fit.spec.estimator.citation(fit.spec.model).description
    cells = _series(["subject", *fit.sample.conditions], "and")
    parts = [
        f"We analysed {totals['trials used']} trials from {totals['subjects']} "
        f"subject{'s' * (totals['subjects'] > 1)}.",
        settings["screening"],
        f"Of {totals['rows read']} rows in the raw data, we left out: {', '.join(dropped)}."
        if dropped
        else "No row was left out.",
        f"For each {cells} we estimated {description}{how}, with within-trial noise s "
        f"= {settings['scale']}, in ezdiffusion {settings['ezdiffusion']}.",
        settings.get("model", ""),
        f"RT means and variances were those of {'all' if fit.spec.pool_errors else 'correct'} "
        "responses, and perfect accuracy was counted as half an error."
        if closed
        else "",
        "We applied the three checks of Wagenmakers et al. (2007) with Bonferroni's "
        "correction, and compared EZ with a penalised fit of the full model (Ratcliff & "
        "Tuerlinckx, 2002).",
    ]
    if tests:
        words = {
            "F": "analysis of variance with the Greenhouse-Geisser correction",
            "Pearson": "Pearson's correlation",
        }
        kinds = [
            words.get(x, f"{x}-tests") for x in tests.table["test"].unique(maintain_order=True)
        ]
        parts.append(
            f"Effects were tested in {tests.table['n_subjects'][0]} subjects by "
            f"{' and '.join(kinds)}, at α = {settings['alpha']} with Holm's correction over "
            "the parameters."
        )
    return " ".join(filter(None, parts))


def references(analysis: Analysis) -> list[str]:
    spec = analysis.fit.spec
    cited = {*spec.estimator.citation(spec.model).references, EZ_2007, RATCLIFF_2002}
    return sorted(cited, key=str.casefold)
