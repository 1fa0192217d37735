"""Test-retest reliability: how well estimates from separate occasions agree."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from ezdiffusion.analysis import factors
from ezdiffusion.analysis.scores import LEAST_SUBJECTS
from ezdiffusion.analysis.split_half import mean_correlation, require_subjects
from ezdiffusion.analysis.subject_means import level_names
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import Labels, fold
from ezdiffusion.design.formulas import formulas_among
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.methods import require_subjects_apart
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.reading.columns import with_conditions


class Occasions(NamedTuple):
    """Estimates from each occasion.

    Attributes:
        column: The name of the column of occasions.
        names: Its levels.
        cells: The subjects and their other conditions.
        estimates: For each free parameter, its values at s = 1 by occasion and cell. They are NaN
            where there is no estimate, and drift points to the correct response.
        spec: What was fitted.
        warnings: What was left out.
    """

    column: str
    names: list[str]
    cells: pl.DataFrame
    estimates: dict[str, Floats]
    spec: Spec
    warnings: tuple[Message, ...]


def fit_occasions(
    trials: Trials, options: ModelOptions, retest: str, jobs: int | None
) -> Occasions:
    """Fit each of the occasions that the column `retest` tells apart."""
    if not isinstance(retest, str) or fold(retest.strip()) in ("", "subject"):
        raise InputError(
            "retest_not_column",
            "{--retest} takes one column of occasions, as in {--retest session}.",
        )
    split, [column] = with_conditions(trials, [retest])
    warnings = [warning for warning in split.warnings if warning not in trials.warnings]
    split, spec = preparation.prepare(split, options.spec(split.sample, jobs))
    require_subjects_apart(spec.estimator)
    sample = spec.estimator.in_own_cells(split.sample)
    require_subjects(sample)
    _require_occasions(sample, column)
    occasion = Labels.of(sample.cells[column]).rename(str)
    names = level_names(occasion)
    warnings += _lacking_an_occasion(sample, column, names)
    conditions, chosen = spec.distinct_cells(sample)
    others = ["subject", *(name for name in conditions if name != column)]
    of_chosen = sample.group_cells(others)[chosen]
    _, first, cell = np.unique(of_chosen, return_index=True, return_inverse=True)
    estimates = {}
    for name, values in _fit_apart(sample, spec, column).items():
        estimates[name] = np.full((len(names), len(first)), np.nan)
        estimates[name][occasion.codes[chosen], cell] = values[chosen]
    if not any(np.isfinite(values).all(axis=0).any() for values in estimates.values()):
        raise InputError(
            "nothing_repeated",
            "No subject has an estimate for the same conditions in every {column}. Each occasion "
            "needs enough trials to fit, and {--by} must not name a column that changes with it.",
            column=column,
        )
    return Occasions(
        column, names, sample.cells[chosen[first]].select(others), estimates, spec, tuple(warnings)
    )


def _require_occasions(sample: Sample, column: str) -> None:
    """Refuse a column whose levels cannot be repetitions of the task."""
    if not varies_within(sample.cells, column):
        raise InputError(
            "one_occasion",
            "Each subject has just one {column}, so nothing was repeated. Give {--retest} the column "
            "of sessions, and check that {--subject} gives a person the same id in all of them.",
            column=column,
        )
    if not sample.apart_from_congruency([column]):
        raise InputError(
            "congruency_as_occasion",
            "{column} holds the congruency, and not occasions. Give {--retest} the column of sessions.",
            column=column,
        )
    if sample.tells_stimulus(column):
        raise InputError(
            "stimulus_as_occasion",
            "{column} tells the stimuli apart, and not occasions. Give {--retest} the column of "
            "sessions.",
            column=column,
        )


def _lacking_an_occasion(sample: Sample, column: str, names: list[str]) -> list[Message]:
    """A warning that names the subjects who lack an occasion, or an error if too few have all."""
    counts = sample.cells.group_by("subject", maintain_order=True).agg(pl.col(column).n_unique())
    lacking = counts.filter(pl.col(column) < len(names))["subject"].to_list()
    complete = counts.height - len(lacking)
    if complete < LEAST_SUBJECTS:
        raise InputError(
            "too_few_retested",
            "It takes {least} subjects with every {column} ({names}), but there are {complete}. "
            "Leave out the rare occasions with {--where}, or check {--subject}.",
            least=LEAST_SUBJECTS,
            column=column,
            names=names,
            complete=complete,
        )
    if not lacking:
        return []
    warning = Message(
        "left_out",
        "Left out, since they lack a {column}: {subjects:20}.",
        column=column,
        subjects=lacking,
    )
    return [warning]


def _fit_apart(sample: Sample, spec: Spec, column: str) -> dict[str, Floats]:
    """Each cell's estimates, when each of a subject's occasions is fitted as a separate subject.

    If the occasions were fitted together, a parameter that they shared would make them agree.
    """
    visit = sample.group_cells(["subject", column])
    order = np.argsort(visit, kind="stable")
    new_cell = np.argsort(order)
    cells = sample.cells.with_columns(pl.Series("subject", visit).cast(pl.String))[order]
    trials = sample.all_trials
    apart = trials.regroup(new_cell[trials.cell], cells).timeouts_apart()
    formulas = {name: x.without([column]) for name, x in formulas_among(spec.rules).items()}
    spec = replace(spec, parameters={**spec.parameters, **formulas}, intervals=False)
    fitted = spec.estimate(apart)
    values = fitted.values | factors.comparable(apart, fitted)
    return {name: values[name][new_cell] for name in fitted.estimated}


@np.errstate(invalid="ignore", divide="ignore")
def retest_measures(values: Floats) -> dict[str, float]:
    """The numbers in one row of the table, from values by occasion and subject."""
    values = values[:, np.isfinite(values).all(axis=0)]
    occasions, subjects = values.shape
    r = icc = lower = upper = math.nan
    if subjects >= LEAST_SUBJECTS and np.ptp(values, axis=1).any():
        correlations = np.asarray(np.corrcoef(values))
        r = mean_correlation(correlations[np.triu_indices(occasions, 1)])
        icc, lower, upper = intraclass_correlation(values)
    return {
        "n_subjects": subjects,
        "r": r,
        "reliability": icc,
        "reliability_lower": lower,
        "reliability_upper": upper,
    }


def intraclass_correlation(values: Floats) -> tuple[float, float, float]:
    """ICC(2,1) of values by occasion and subject, and the limits of its 95% interval.

    McGraw and Wong (1996) call it ICC(A,1), for the absolute agreement of single measurements.
    """
    k, n = values.shape
    subject_means = values.mean(axis=0)
    occasion_means = values.mean(axis=1, keepdims=True)
    residuals = values - subject_means - occasion_means + values.mean()
    error_df = (n - 1) * (k - 1)
    # These are the mean squares of a two-way ANOVA.
    subjects = k * subject_means.var(ddof=1)
    occasions = n * occasion_means.var(ddof=1)
    error = (residuals**2).sum() / error_df
    disagreement = k * occasions + (k * n - k - n) * error

    def icc_at(f: float) -> float:
        return float(n * (f * subjects - error) / (n * f * subjects + disagreement))

    icc = icc_at(1)
    if icc > 1 - 1e-12:
        return 1.0, 1.0, 1.0
    # Satterthwaite's approximation gives the degrees of freedom of a sum of two mean squares.
    weight = k * icc / (n * (1 - icc))
    of_occasions = weight * occasions
    of_error = (1 + (n - 1) * weight) * error
    df = (of_occasions + of_error) ** 2 / (of_occasions**2 / (k - 1) + of_error**2 / error_df)
    # A negative ICC can take them toward 0, where the interval would not contain the estimate.
    df = np.fmax(df, 1)
    return icc, icc_at(special.fdtri(df, n - 1, 0.025)), icc_at(special.fdtri(df, n - 1, 0.975))
