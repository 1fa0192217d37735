"""The report's prose. Every number in it is taken from one of the report's tables."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from ezdiffusion.analysis.comparison import ALPHA
from ezdiffusion.analysis.layout import OBSERVED
from ezdiffusion.base.messages import listing
from ezdiffusion.base.views import show
from ezdiffusion.estimation.ez.checks import SPEED
from ezdiffusion.plots.style import name_of
from ezdiffusion.report.analysis import Analysis

MEANINGS = {
    "drift": "how fast evidence comes in",
    "boundary": "caution",
    "nondecision": "encoding and responding",
    "start": "bias toward a response",
}
POOR_AGREEMENT = 0.7
EZ_2007 = (
    "Wagenmakers, E.-J., van der Maas, H. L. J., & Grasman, R. P. P. P. (2007). An EZ-diffusion "
    "model for response time and accuracy. Psychonomic Bulletin & Review, 14, 3–22."
)
RATCLIFF = (
    "Ratcliff, R., & Tuerlinckx, F. (2002). Estimating parameters of the diffusion model: "
    "Approaches to dealing with contaminant reaction times and parameter variability. Psychonomic "
    "Bulletin & Review, 9, 438–481."
)
POWER_2017 = (
    "van Ravenzwaaij, D., Donkin, C., & Vandekerckhove, J. (2017). The EZ diffusion model "
    "provides a powerful test of simple empirical effects. Psychonomic Bulletin & Review, 24, "
    "547–556."
)
EZ2 = (
    "Grasman, R. P. P. P., Wagenmakers, E.-J., & van der Maas, H. L. J. (2009). On the mean and "
    "variance of response times under the diffusion model with an application to parameter "
    "estimation. Journal of Mathematical Psychology, 53, 55–68."
)
METHODS = {
    "ez": (
        "the EZ-diffusion model (Wagenmakers et al., 2007), a powerful test of simple effects "
        "(van Ravenzwaaij et al., 2017)"
    ),
    "ez2": "the EZ-diffusion model with a biased starting point (Grasman et al., 2009)",
    "simple": "the diffusion model without across-trial variability (Ratcliff & Tuerlinckx, 2002)",
    "full": "the full diffusion model (Ratcliff & Tuerlinckx, 2002)",
    "regularized": "the full diffusion model (Ratcliff & Tuerlinckx, 2002) with weak normal penalties",
}


def findings(analysis: Analysis) -> Iterator[str]:
    if analysis.tests is None:
        means = analysis.tables["means"]
        for name in (x for x in MEANINGS if x in means.columns):
            low, high = show(means[name].min()), show(means[name].max())
            span = f"is {low}" if low == high else f"runs from {low} to {high} over the conditions"
            yield f"Mean {name_of(name)} ({MEANINGS[name]}) {span}."
        yield "No effects were tested; the section on group tests says why."
        return
    rows = analysis.tables["tests"].filter(~pl.col("parameter").is_in(OBSERVED))
    for (effect,), tests in rows.group_by("effect", maintain_order=True):
        for row in tests.filter(pl.col("p_adjusted") < ALPHA).iter_rows(named=True):
            yield _finding(row, analysis.tests.levels)
        if names := [name_of(x) for x in tests.filter(pl.col("p_adjusted") >= ALPHA)["parameter"]]:
            yield f"There is no clear effect of {_effect(effect)} on {_series(names, 'or')}."


def _series(words: list[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _effect(effect: str) -> str:
    return effect.replace(":", " × ")


def _finding(row: dict[str, Any], levels: dict[str, list[str]]) -> str:
    name = f"{name_of(row['parameter']).capitalize()} ({MEANINGS[row['parameter']]})"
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
    cells = dict(tables["totals"].rows())["cells"]
    yield from analysis.fit.trials.warnings
    if "confirmation" in tables:
        for row in tables["confirmation"].filter(~pl.col("agree")).iter_rows(named=True):
            yield (
                f"The {row['other_method']} method disagrees on whether "
                f"{_effect(row['effect'])} affects "
                f"{name_of(row['parameter'])}: adjusted p = {show(row['p_adjusted_other'])} "
                f"against {show(row['p_adjusted'])}."
            )
    for name, r in (
        tables["agreement"].filter(pl.col("r") < POOR_AGREEMENT)["parameter", "r"].rows()
    ):
        yield f"EZ and the regularized full model agree poorly on {name_of(name)} (r = {show(r)})."
    for name, tested, _, failed, advice in (
        tables["check_summary"].filter(pl.col("fail_bonferroni") > 0).rows()
    ):
        if name != SPEED or analysis.fit.method not in ("full", "regularized"):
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
            f"{_effect(x)} on {name_of(y)}" for x, y in fragile["effect", "parameter"].rows()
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
    closed = fit.method in ("ez", "ez2")
    how = (
        ""
        if closed
        else " by quantile maximum proportions"
        if fit.spec.objective == "quantile"
        else " by maximum likelihood"
    )
    how = " by weighted least squares" if closed and fit.spec.parameters else how
    cells = _series(["subject", *fit.sample.conditions], "and")
    parts = [
        f"We analysed {totals['trials used']} trials from {totals['subjects']} "
        f"subject{'s' * (totals['subjects'] > 1)}.",
        settings["screening"],
        f"Of {totals['rows read']} rows in the raw data, we left out: {', '.join(dropped)}."
        if dropped
        else "No row was left out.",
        f"For each {cells} we estimated {METHODS[fit.method]}{how}, with within-trial noise s "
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
    method = analysis.fit.method
    return [*[EZ2] * (method == "ez2"), RATCLIFF, *[POWER_2017] * (method == "ez"), EZ_2007]
