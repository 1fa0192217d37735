"""Tests on each subject's own estimates: t-tests, ANOVAs and Pearson's correlations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ezdiffusion.analysis import contrasts, statistics, verdicts, weights
from ezdiffusion.analysis.anova import anova
from ezdiffusion.analysis.statistics import EffectTest, MeanDifference
from ezdiffusion.analysis.subject_means import SubjectMeans
from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message


@dataclass(frozen=True, kw_only=True)
class EstimateTests:
    """The tests that a design calls for.

    Attributes:
        everyone: The means of all subjects.
        is_included: Which of them are tested.
        student: Whether two groups get Student's test in place of Welch's.
        as_in_model: Whether correlations are those that the mixed model tests: within groups, and
            also with the effect of each factor that has two levels within subjects.
    """

    everyone: SubjectMeans
    is_included: Mask
    student: bool = False
    as_in_model: bool = False

    def only(self, subjects: Mask) -> "EstimateTests":
        return replace(self, is_included=self.is_included & subjects)

    def problem(self) -> Message | None:
        return self.everyone.only(self.is_included).problem()

    def levels(self) -> dict[str, list[str]]:
        return self.everyone.only(self.is_included).levels()

    def means(self) -> pl.DataFrame:
        return self.everyone.only(self.is_included).table()

    def effects(self) -> pl.DataFrame:
        """One row for each effect and measure."""
        means = self.everyone.only(self.is_included)
        tests = [(name, test) for name in means.values for test in self._tests(means, name)]
        if not tests:
            raise InputError("nothing_varies", "Cannot test: no estimate varies over subjects.")
        return verdicts.table_of_effects(tests, int(self.is_included.sum()))

    def contrasts(self) -> pl.DataFrame:
        means = self.everyone.only(self.is_included)

        def estimate(measure: str, own: weights.Weights) -> MeanDifference | None:
            if self._has_two_groups_only(means):
                return statistics.mean_difference(*_two_groups(means, measure), self._two_groups_by)
            return means.difference(measure, own)

        measures = [name for name, x in means.values.items() if _varies(x, compared_with=x)]
        table = contrasts.table_of_contrasts(means.levels(), measures, estimate)
        return verdicts.judged(table, contrasts.FAMILY)

    @property
    def _two_groups_by(self) -> statistics.KindOfTTest:
        return "Student" if self.student else "Welch"

    def _has_two_groups_only(self, means: SubjectMeans) -> bool:
        return _is_one_pair(means) and not means.within

    def _tests(self, means: SubjectMeans, measure: str) -> Iterator[EffectTest]:
        """A t-test for one factor with two levels and an ANOVA otherwise, and then the correlations."""
        values = means.values[measure]
        if not _varies(values, compared_with=values):
            return
        if _is_one_pair(means):
            [(factor, (first, second))] = means.levels().items()
            contrast = f"{second} - {first}"
            if not means.within:
                pair = _two_groups(means, measure)
                yield statistics.t_test(factor, contrast, *pair, self._two_groups_by)
            elif _varies(np.diff(values), compared_with=values):
                yield statistics.t_test(factor, contrast, values[:, 0], values[:, 1], "paired")
        else:
            yield from _anova_tests(means, measure)
        yield from self._correlations(means, measure)

    def _correlations(self, means: SubjectMeans, measure: str) -> Iterator[EffectTest]:
        """Those of each covariate with differences between two conditions, and with the mean."""
        values = means.values[measure].reshape(len(means.values[measure]), -1)
        groups = means.groups
        if not self.as_in_model:
            groups = groups._replace(levels={}, number=np.zeros_like(groups.number))
        has_differences = self.as_in_model or len(means.levels()) == 1
        for factors, contrast, own in weights.correlated_scores(means.within):
            scores = values @ weights.over_cells(means.within, own).T
            if (factors and not has_differences) or not _varies(scores, compared_with=values):
                continue
            for name, covariate in means.covariates.items():
                x, y = groups.fit(np.column_stack([covariate, scores])).residuals.T
                test = statistics.correlation(":".join([name, *factors]), x, y, groups.df_error - 1)
                yield replace(test, contrast=contrast)


def _is_one_pair(means: SubjectMeans) -> bool:
    return [len(x) for x in means.levels().values()] == [2] and not means.adjusters


def _two_groups(means: SubjectMeans, measure: str) -> tuple[Floats, Floats]:
    group = means.groups.number
    return means.values[measure][group == 0], means.values[measure][group == 1]


def _anova_tests(means: SubjectMeans, measure: str) -> Iterator[EffectTest]:
    """The ANOVA's tests. An effect of factors with two levels each also gets its difference."""
    for factors, test in anova(means.values[measure], list(means.within), means.groups):
        pair = weights.second_minus_first(means.levels(), factors)
        if pair and (difference := means.difference(measure, pair[1])):
            yield test.with_difference(pair[0], difference)
        else:
            yield test


def _varies(values: Floats, compared_with: Floats) -> bool:
    """Whether the values differ by more than the rounding error of the numbers `compared_with`."""
    return bool(np.ptp(values) > 1e-9 * np.abs(compared_with).max())
