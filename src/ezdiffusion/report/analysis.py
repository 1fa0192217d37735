"""Everything that a report shows, as results and tables."""

import platform
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from ezdiffusion import __version__
from ezdiffusion.analysis.comparison import ALPHA, Comparison, compare
from ezdiffusion.analysis.factors import Names, as_list, comparable_at_scale, resolve
from ezdiffusion.base.errors import InputError
from ezdiffusion.data import screening
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.ez.checks import ADVICE, Checks, check
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from ezdiffusion.estimation.fit import Fit, fit_with
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.reading.columns import with_conditions, with_plain_conditions


@dataclass(frozen=True)
class Analysis:
    """`ez` and `regularized` are plain fits of the same cells, each with its tests if there are any.

    Attributes:
        untested: Why there are no group tests.
        recipe: The reading from before any formula split the cells, as the command will do again.
        options: Those beyond the recipe, by their keywords.
    """

    fit: Fit
    checks: Checks
    tests: Comparison | None
    untested: str
    ez: Fit
    regularized: Fit
    tables: dict[str, pl.DataFrame]
    recipe: Recipe
    options: dict[str, Any]


def analyse(
    trials: Trials,
    model: ModelOptions,
    within: Names,
    between: Names,
    covariate: Names,
    bootstrap: int | None,
    seed: int,
    jobs: int | None,
) -> Analysis:
    trials = with_conditions(trials, as_list(within))[0]
    if not model.spec().tied:
        trials = with_plain_conditions(trials)
    named = bool(within or between or covariate)
    inner, outer = resolve(trials, trials.sample.cells, None, None)
    within, between = as_list(within) or inner, as_list(between) or outer
    fit = fit_with(trials, model, bootstrap, seed, jobs)
    if not fit.estimates.has_estimate.any():
        raise InputError(
            f"No cell can be estimated, so there is nothing to report. {' '.join(fit.warnings)}"
        )
    plain = ModelOptions(scale=model.scale)
    ez, regularized = (
        fit
        if replace(plain, method=x) == model
        else fit_with(fit.trials, replace(plain, method=x), jobs=jobs)
        for x in ("ez", "regularized")
    )

    def tested(result: Fit) -> tuple[Comparison | None, str]:
        try:
            return compare(result, within=within, between=between, covariate=covariate), ""
        except InputError as error:
            if result is fit and named:
                raise
            return None, str(error)

    (tests, untested), checks = tested(fit), check(fit.trials)
    other = {x.method: x for x in (ez, regularized)}[fit.spec.estimator.second_opinion]
    tables = {
        "reading": pl.DataFrame({"message": fit.trials.messages()}),
        "totals": _totals(fit),
        "cells": fit.trials.table,
        "means": _means(fit),
        "estimates": fit.table,
        "flags": _flags(fit),
        "check_summary": _check_summary(checks),
        "checks": checks.table,
        "agreement": _agreement(ez, regularized),
        "settings": _settings(fit, bootstrap, seed),
    }
    if fit.estimates.coefficients is not None:
        tables["coefficients"] = fit.coefficients
    if tests:
        tables |= {"tests": tests.table, "tested_means": tests.means, "left_out": tests.left_out}
        if second := tested(other)[0]:
            tables["confirmation"] = _confirmation(tests, second, other.method)
    given = model.keywords() | {"method": model.method}
    if isinstance(model.model, type):  # a model of the user's own has no name on the command line
        given["model"] = model.model.__name__
    given |= {
        "within": within,
        "between": between,
        "covariate": as_list(covariate),
        "bootstrap": bootstrap,
        "seed": seed,
    }
    return Analysis(fit, checks, tests, untested, ez, regularized, tables, trials.recipe, given)


def _totals(fit: Fit) -> pl.DataFrame:
    reasons = fit.trials.accounting.group_by("reason", maintain_order=True).agg(pl.sum("rows"))
    dropped = {
        f"dropped: {reason}": n for reason, n in reasons.sort("reason").rows() if reason != "used"
    }
    totals = {
        "files": len(fit.inputs),
        "rows read": reasons["rows"].sum(),
        "trials used": len(fit.trials),
        **dropped,
    }
    totals |= {"subjects": fit.table["subject"].n_unique(), "cells": fit.table.height}
    return pl.DataFrame({"what": list(totals), "count": list(totals.values())})


def _means(fit: Fit) -> pl.DataFrame:
    measures = [*fit.estimates.tested, "rt_mean", "accuracy"]
    level = pl.Series(" level", fit.sample.group_cells(fit.sample.conditions))
    means = fit.table.group_by(level, *fit.sample.conditions).agg(
        pl.count(measures[0]).alias("n_subjects"), pl.mean(*measures)
    )
    return means.sort(" level").drop(" level")


def _flags(fit: Fit) -> pl.DataFrame:
    advice = fit.spec.estimator.advice
    rows = [
        (flag.words, int(cells.sum()), flags.meaning(flag, advice).for_command_line())
        for flag, cells in fit.flags.items()
    ]
    columns = {"flag": pl.String, "cells": pl.Int64, "meaning": pl.String}
    return pl.DataFrame(rows, columns, orient="row").sort("cells", "flag", descending=True)


def _check_summary(checks: Checks) -> pl.DataFrame:
    summary = checks.table.group_by("check", maintain_order=True).agg(
        tested=pl.count("statistic"),
        fail=(pl.col("result") == "fail").sum(),
        fail_bonferroni=(pl.col("result_bonferroni") == "fail").sum(),
    )
    return summary.with_columns(
        advice=pl.when(pl.col("fail_bonferroni") > 0).then(pl.col("check").replace_strict(ADVICE))
    )


def _agreement(ez: Fit, regularized: Fit) -> pl.DataFrame:
    first, second = map(comparable_at_scale, (ez, regularized))
    rows = []
    for name in first:
        pairs = pl.DataFrame({"ez": first[name], "regularized": second[name]}).drop_nans()
        r = pl.corr("ez", "regularized") if pairs.height > 3 else pl.lit(np.nan)
        rows.append(
            pairs.select(
                parameter=pl.lit(name),
                cells=pl.len(),
                r=r,
                mean_ez=pl.mean("ez"),
                mean_regularized=pl.mean("regularized"),
            )
        )
    return pl.concat(rows).fill_nan(None)


def _confirmation(tests: Comparison, second: Comparison, method: str) -> pl.DataFrame:
    own, other = (
        x.table.filter(pl.col("parameter").is_in(EZ_PARAMETERS)).select(
            "parameter", "effect", "p_adjusted"
        )
        for x in (tests, second)
    )
    both = own.join(
        other.rename({"p_adjusted": "p_adjusted_other"}),
        on=["parameter", "effect"],
        maintain_order="left",
    )
    return both.with_columns(
        other_method=pl.lit(method),
        agree=(pl.col("p_adjusted") < ALPHA) == (pl.col("p_adjusted_other") < ALPHA),
    )


def _settings(fit: Fit, bootstrap: int | None, seed: int) -> pl.DataFrame:
    settings = {
        "method": fit.method,
        "model": " ".join(
            x for x in fit.notes if getattr(x, "code", "") in ("fixed", "tied", "coding")
        )
        or None,
        "scale": f"{fit.scale:g}",
        "screening": screening.describe(fit.trials.recipe),
        "intervals": f"95%, from {bootstrap} resamples" if bootstrap else "95%",
        "alpha": f"{ALPHA:g}",
        "seed": seed,
        "ezdiffusion": __version__,
        "Python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "polars", "numba")},
    }
    return pl.DataFrame(
        [(name, str(x)) for name, x in settings.items() if x is not None],
        ["setting", "value"],
        orient="row",
    )
