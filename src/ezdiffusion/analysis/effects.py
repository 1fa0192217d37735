"""Choosing the tests that a design calls for, and putting their results into a table."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
import polars as pl

from ezdiffusion.analysis import statistics
from ezdiffusion.analysis.anova import anova
from ezdiffusion.analysis.statistics import EffectTest
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES, SubjectMeans
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError


def table_of_effects(means: SubjectMeans, student: bool) -> pl.DataFrame:
    """One row for each effect and measure. `student` asks for Student's test in place of Welch's."""
    rows = [
        {"parameter": measure} | asdict(test)
        for measure in means.values
        for test in _tests(means, measure, student)
    ]
    if not rows:
        raise InputError("nothing_varies", "Cannot test: no estimate varies over subjects.")
    table = pl.DataFrame(rows, schema_overrides={"contrast": pl.String}).fill_nan(None)
    in_order_of_appearance = pl.Enum(table["effect"].unique(maintain_order=True))
    return _with_adjusted_p(
        table.sort(pl.col("effect").cast(in_order_of_appearance), maintain_order=True)
    )


def _with_adjusted_p(table: pl.DataFrame) -> pl.DataFrame:
    """Holm's correction within each effect: once for the parameters, once for RT and accuracy."""
    adjusted = np.empty(table.height)
    is_observed = pl.col("parameter").is_in(OBSERVED_MEASURES)
    for _, family in table.with_row_index().group_by("effect", is_observed):
        adjusted[family["index"]] = statistics.holm(family["p"].to_numpy())
    return table.insert_column(table.get_column_index("p") + 1, pl.Series("p_adjusted", adjusted))


def _tests(means: SubjectMeans, measure: str, student: bool) -> Iterator[EffectTest]:
    """A t-test for one factor with two levels and an ANOVA otherwise, and then the correlations."""
    values = means.values[measure]
    if not _varies(values, compared_with=values):
        return
    level_counts = [len(levels) for levels in means.levels().values()]
    if level_counts == [2] and means.within:
        yield from _paired_tests(means, measure)
    elif level_counts == [2]:
        yield _two_group_test(means, measure, student)
    elif level_counts:
        yield from _anova_tests(means, measure)
    mean_over_conditions = values.reshape(len(values), -1).mean(axis=1)
    for name, covariate in means.covariates.items():
        yield statistics.correlation(name, covariate, mean_over_conditions)


def _paired_tests(means: SubjectMeans, measure: str) -> Iterator[EffectTest]:
    """The test of the change between two conditions, and its correlation with each covariate."""
    [factor] = means.within
    first, second = means.values[measure].T
    change = second - first
    if not _varies(change, compared_with=means.values[measure]):
        return
    contrast = _contrast(means.within[factor])
    yield replace(statistics.t_test(factor, first, second, "paired"), contrast=contrast)
    for name, covariate in means.covariates.items():
        test = statistics.correlation(f"{name}:{factor}", covariate, change)
        yield replace(test, contrast=contrast)


def _two_group_test(means: SubjectMeans, measure: str, student: bool) -> EffectTest:
    [factor] = means.between
    group = means.between[factor].codes
    first = means.values[measure][group == 0]
    second = means.values[measure][group == 1]
    test = statistics.t_test(factor, first, second, "Student" if student else "Welch")
    return replace(test, contrast=_contrast(means.levels()[factor]))


def _anova_tests(means: SubjectMeans, measure: str) -> Iterator[EffectTest]:
    """The ANOVA's tests. The main effect of a factor with two levels also gets its difference."""
    groups = {name: labels.codes for name, labels in means.between.items()}
    for test in anova(means.values[measure], list(means.within), groups):
        levels = means.levels().get(test.effect, [])
        if len(levels) == 2:
            difference = means.difference(measure, test.effect)
            yield replace(test, contrast=_contrast(levels), difference=difference)
        else:
            yield test


def _contrast(levels: list[str]) -> str:
    first, second = levels
    return f"{second} - {first}"


def _varies(values: Floats, compared_with: Floats) -> bool:
    """Whether the values differ by more than the rounding error of the numbers `compared_with`."""
    return bool(np.ptp(values) > 1e-9 * np.abs(compared_with).max())
