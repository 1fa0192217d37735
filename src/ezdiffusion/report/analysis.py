"""Everything that a report shows, as results and tables."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from ezdiffusion.analysis import judges
from ezdiffusion.analysis.comparison import Asked, Comparison, compare_with
from ezdiffusion.analysis.conflict import Choice, choose_model, strength
from ezdiffusion.analysis.factors import as_list, resolve
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation.ez.checks import Checks, check
from ezdiffusion.estimation.fit import Fit, fit_with
from ezdiffusion.estimation.methods import CONSENSUS, simplest_method
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.models.catalogue import name_of
from ezdiffusion.models.declaration import varies_with_time
from ezdiffusion.reading.columns import with_conditions, with_deadlines_by, with_plain_conditions
from ezdiffusion.report import tables


@dataclass(frozen=True, repr=False)
class Analysis:
    """What `write_report` returns: the results and the tables that are on the page.

    Attributes:
        fit: The estimates by the method that was asked for, which by default is EZ.
        checks: EZ's three checks of the same trials, or None for a go/no-go task and for a model that
            changes with time.
        tests: The tests of effects, or None if there were none to make.
        untested: If `tests` is None, the `Message` that says why; otherwise empty.
        ez: Plain EZ's estimates for the same cells. In a go/no-go task, `simple` stands in for EZ.
        regularized: The regularized full model's estimates for the same cells.
        tables: Each table of the page, unrounded, by its name: "reading", "totals", "cells",
            "means", "estimates", "flags", "check_summary", "checks", "agreement" and "settings".
            Time-outs add "timeouts", and a go/no-go task has no checks.
            A conflict task adds "delta", "models" if the model was chosen, and "conflict" under a conflict
            model. A model that changes with time has no checks and no "agreement".
            Formulas add "coefficients". Tests add "tests", "tested_means" and "left_out"; "contrasts"
            if there are over two cells; and "confirmation" if a method was named, and they could be
            repeated on a second method's estimates. As on the page,
            any advice in them is worded for the command line.
        recipe: The options with which the trials were read. It omits any split into cells that a
            formula caused, because the formula splits them again when the analysis is repeated.
        options: The keywords that repeat this analysis, beyond those of the recipe.
        choice: How the model was chosen, in a conflict task.

    Examples:
        >>> analysis = ezd.write_report(ezd.read("examples/study", where="age < 25"))
        >>> analysis.fit.method, analysis.tests.within
        ('ez', ['condition'])
        >>> analysis.tables["agreement"]["parameter"].to_list()
        ['drift', 'boundary', 'nondecision']
    """

    fit: Fit
    checks: Checks | None
    tests: Comparison | None
    untested: str
    ez: Fit
    regularized: Fit
    tables: dict[str, pl.DataFrame]
    recipe: Recipe
    options: dict[str, Any]
    choice: Choice

    @property
    def name_of_ez(self) -> str:
        """What a sentence calls the fit in `ez`."""
        return "the simple model" if self.fit.sample.window.go_no_go else "EZ"

    @property
    def has_second_opinion(self) -> bool:
        """Whether another method can put the findings in doubt.

        In a go/no-go task, the stand-in for EZ is too biased to do so. Neither method has a drift or
        a boundary that changes with time.
        """
        if varies_with_time(self.fit.spec.model):
            return False
        is_regularized = self.fit.spec.estimator is self.regularized.spec.estimator
        return not (self.fit.sample.window.go_no_go and is_regularized)

    def __repr__(self) -> str:
        return repr(self.tests or self.fit)


def analyse(
    trials: Trials,
    options: ModelOptions,
    asked: Asked,
    *,
    bootstrap: int | None,
    seed: int,
    jobs: int | None,
) -> Analysis:
    options = judges.without_consensus(options)
    trials, _ = with_conditions(trials, as_list(asked.within))
    if not options.has_formula:
        trials = with_plain_conditions(trials)
    trials = with_deadlines_by(trials, as_list(asked.between))
    choice = choose_model(trials, options, jobs)
    trials = choice.trials
    to_test = _with_all_factors(asked, trials)
    fit = judges.fit_of_cells(trials, choice.options, jobs, bootstrap, seed)
    _require_estimates(fit)
    plain_fits = _plain_fits(fit, jobs)
    is_steady = not varies_with_time(fit.spec.model)
    checks = check(fit.trials) if is_steady and not fit.sample.window.go_no_go else None
    page_tables = _tables_of_fit(fit, checks) | _tables_of_conflict(fit, choice)
    if is_steady:
        page_tables["agreement"] = tables.agreement(plain_fits["ez"], plain_fits["regularized"])
    page_tables["settings"] = tables.settings(fit, bootstrap, seed)
    tests = None
    untested = ""
    try:
        tests = compare_with(fit, choice.options, to_test, jobs)
    except InputError as error:
        # A test that the user asked for must not be skipped, so its failure is an error.
        if any(asdict(asked).values()):
            raise
        untested = error.message
    if tests:
        page_tables |= _tables_of_tests(tests)
    if tests and options.method is not None and is_steady:
        other = plain_fits[fit.spec.estimator.second_opinion]
        with suppress(InputError):  # the other method may have estimates for too few subjects
            other_tests = compare_with(other, replace(options, method=other.method), to_test, jobs)
            page_tables["confirmation"] = tables.confirmation(tests, other_tests)
    return Analysis(
        fit=fit,
        checks=checks,
        tests=tests,
        untested=untested,
        ez=plain_fits["ez"],
        regularized=plain_fits["regularized"],
        tables=page_tables,
        choice=choice,
        recipe=trials.recipe,
        options={
            **_model_keywords(options),
            **_test_keywords(to_test),
            "bootstrap": bootstrap,
            "seed": seed,
        },
    )


def _with_all_factors(asked: Asked, trials: Trials) -> Asked:
    """Where no factor of a kind is named, all of that kind are tested."""
    within, between = resolve(trials, trials.sample.cells, None, None)
    return replace(
        asked, within=as_list(asked.within) or within, between=as_list(asked.between) or between
    )


def _require_estimates(fit: Fit) -> None:
    if not fit.estimates.has_estimate.any():
        raise InputError(
            "nothing_to_report",
            "No cell can be estimated, so there is nothing to report. {warnings:sentences}",
            warnings=fit.warnings,
        )


def _plain_fits(fit: Fit, jobs: int | None) -> dict[str, Fit]:
    """Fit the same cells by EZ and the regularized full model, with no fixed value or formula."""
    fits = {}
    for role, method in {"ez": simplest_method(fit.sample), "regularized": "regularized"}.items():
        plain = ModelOptions(method=method, scale=fit.options.scale)
        is_same = plain == replace(fit.options, method=fit.method)
        fits[role] = fit if is_same else fit_with(fit.trials, plain, jobs=jobs)
    return fits


def _tables_of_fit(fit: Fit, checks: Checks | None) -> dict[str, pl.DataFrame]:
    page_tables = {
        "reading": tables.reading(fit),
        "totals": tables.totals(fit),
        "cells": fit.trials.table,
        "means": tables.means(fit),
        "estimates": fit.table,
        "flags": tables.flag_summary(fit),
    }
    if checks is not None:
        page_tables["check_summary"] = tables.check_summary(checks, fit)
        page_tables["checks"] = checks.table
    if fit.sample.window.counts_timeouts:
        page_tables["timeouts"] = tables.timeouts(fit)
    if fit.estimates.coefficients is not None:
        page_tables["coefficients"] = fit.coefficients
    return page_tables


def _tables_of_conflict(fit: Fit, choice: Choice) -> dict[str, pl.DataFrame]:
    page_tables = {}
    if choice.rivals:
        page_tables["models"] = choice.rivals.table()
    if fit.sample.congruency:
        page_tables["conflict"] = strength(fit)
    with suppress(InputError):  # most tasks have no congruency
        if not fit.delta.is_empty():
            page_tables["delta"] = tables.delta(fit)
    return page_tables


def _tables_of_tests(tests: Comparison) -> dict[str, pl.DataFrame]:
    page_tables = {"tests": tests.table, "tested_means": tests.means, "left_out": tests.left_out}
    # The contrast of a single pair would only repeat its test.
    if sum(map(len, tests.levels.values())) > 2:
        with suppress(InputError):  # there may be too many
            page_tables["contrasts"] = tests.contrasts
    return page_tables


def _model_keywords(options: ModelOptions) -> dict[str, Any]:
    """The method, and those of the model's options that differ from their defaults."""
    keywords = options.keywords()
    keywords.pop("congruency", None)  # the recipe has it
    keywords["method"] = options.method or CONSENSUS
    if isinstance(options.model, type):  # a model of the user's own has no name on the command line
        keywords["model"] = name_of(options.model)
    return keywords


def _test_keywords(asked: Asked) -> dict[str, Any]:
    return {name: getattr(asked, name) for name in ("within", "between", "covariate", "adjust")}
