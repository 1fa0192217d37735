"""Tests of the population's effects in the mixed model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from ezdiffusion.analysis import contrasts, statistics, verdicts, weights
from ezdiffusion.analysis.factors import subsets
from ezdiffusion.analysis.model_means import ModelMeans
from ezdiffusion.analysis.statistics import LARGEST_LOG, EffectTest, MeanDifference
from ezdiffusion.analysis.subject_means import SubjectMeans, beside_levels
from ezdiffusion.base.arrays import Array, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message


@dataclass(frozen=True, kw_only=True)
class ModelTests:
    """The same effects as in an ANOVA, and correlations with the true parameters.

    Attributes:
        design: The factors and covariates of all subjects.
        main: The model in which the factors are tested.
        with_covariate: For each covariate, a model that also has slopes on it.
    """

    design: SubjectMeans
    main: ModelMeans
    with_covariate: dict[str, ModelMeans]

    def only(self, subjects: Mask) -> "ModelTests":
        others = {name: x.only(subjects) for name, x in self.with_covariate.items()}
        return replace(self, main=self.main.only(subjects), with_covariate=others)

    def problem(self) -> Message | None:
        """Why the model cannot test these subjects, if it cannot."""
        design = self.design.only(self.main.is_included)
        if design.levels() != self.main.places.levels:
            return Message("group_gone", "a group has no subjects left")
        return design.problem()

    def means(self) -> pl.DataFrame:
        main = self.main
        columns: dict[str, Array] = {name: main.means(name) for name in main.parameters}
        cells_of_group = math.prod(map(len, self.design.within.values()))
        sizes = np.repeat(main.group_sizes, cells_of_group)
        return beside_levels(main.places.levels, {"n_subjects": sizes, **columns})

    def effects(self) -> pl.DataFrame:
        """One row for each effect and parameter."""
        tests = []
        for name in self.main.parameters:
            own = [*self._factor_tests(name), *self._correlations(name)]
            tests += [(name, test) for test in own]
        if not tests:
            raise InputError(
                "nothing_varies",
                "Cannot test: the formulas let no parameter vary with the factors.",
            )
        return verdicts.table_of_effects(tests, int(self.main.is_included.sum()))

    def contrasts(self) -> pl.DataFrame:
        levels = self.main.places.levels
        table = contrasts.table_of_contrasts(levels, self.main.parameters, self.main.difference)
        return verdicts.judged(table, contrasts.FAMILY)

    def _factor_tests(self, parameter: str) -> Iterator[EffectTest]:
        levels = self.main.places.levels
        for within in subsets(list(self.design.within)):
            for between in subsets(list(self.design.between)):
                factors = between + within
                if not factors:
                    continue
                pair = weights.second_minus_first(levels, factors)
                if pair and len(factors) == 1:
                    test = self._t_test(parameter, factors[0], *pair)
                else:
                    test = self._f_test(parameter, between, within)
                    if test and pair and (difference := self.main.difference(parameter, pair[1])):
                        test = test.with_difference(pair[0], difference)
                if test:
                    yield test

    def _t_test(
        self, parameter: str, factor: str, contrast: str, of_levels: weights.Weights
    ) -> EffectTest | None:
        difference = self.main.difference(parameter, of_levels)
        if difference is None:
            return None
        # A plain mean over this many subjects would be as precise as the difference.
        groups = self.design.only(self.main.is_included).groups
        (row,) = weights.over_cells(groups.levels, of_levels)
        effective_n = 1 / (row @ groups.fit(np.zeros((len(groups.number), 1))).covariance @ row)
        kind = "d" if factor in self.design.between else "dz"
        test = statistics.of_t(
            factor, statistics.MODEL_T, difference, difference, effective_n, kind
        )
        return test.with_difference(contrast, difference)

    def _f_test(
        self, parameter: str, between: tuple[str, ...], within: tuple[str, ...]
    ) -> EffectTest | None:
        levels = self.main.places.levels
        rows = weights.over_cells(levels, weights.of_effect(levels, between + within))
        found = self.main.joint_estimate(parameter, rows)
        df_within = math.prod(len(levels[name]) - 1 for name in within)
        if found is None:
            return None
        effect = ":".join(between + within)
        test = found.f_test(effect, df_within)
        # Welch's df would inflate η², so the effect size is that of the same F with the ANOVA's df.
        as_in_anova = found._replace(df=self.main.df_error).f_test(effect, df_within)
        return replace(as_in_anova, df_error=test.df_error, p=test.p)

    def _correlations(self, parameter: str) -> Iterator[EffectTest]:
        design = self.design.only(self.main.is_included)
        for factors, contrast, of_levels in weights.correlated_scores(design.within):
            for name, means in self.with_covariate.items():
                slope = means.difference(parameter, of_levels, slope_on=name)
                if slope is None:
                    continue
                # The slope is within groups, so the covariate's spread is taken within them too.
                spread = design.groups.fit(design.covariates[name][:, None]).residuals
                covariate_sd = math.sqrt((spread**2).sum() / design.groups.df_error)
                to_ratio = covariate_sd / means.true_sd(parameter, of_levels)
                test = _true_correlation(":".join([name, *factors]), slope, to_ratio)
                yield replace(test, contrast=contrast)


def _true_correlation(effect: str, slope: MeanDifference, to_ratio: float) -> EffectTest:
    """`to_ratio` turns the slope into the SD that the covariate explains, over the SD that is left.

    That ratio is r / √(1 − r²).
    """
    ratio = slope.value * to_ratio
    # Trial noise inflates the squared error of the slope by this factor, and so that of the true SD.
    inflation = max(slope.df * (slope.error * to_ratio) ** 2, 1)
    # The logs of the two SDs have the variances 1 / 2df and inflation² / 2df.
    of_sds = special.stdtrit(slope.df, 0.975) * np.sqrt((1 + inflation**2) / (2 * slope.df))
    limits = []
    for of_slope in np.array(slope.interval) / slope.value:
        # On a log scale, the margins of the slope and the SDs add as errors do. They cannot change a sign.
        factor = of_slope
        if of_slope > 0:
            factor = np.exp(
                np.sign(of_slope - 1) * min(np.hypot(np.log(of_slope), of_sds), LARGEST_LOG)
            )
        limits.append(ratio * factor)
    r, lower, upper = np.tanh(np.arcsinh([ratio, *limits]))
    return EffectTest(
        effect=effect,
        test=statistics.TRUE_CORRELATION,
        statistic=slope.t,
        df=slope.df,
        p=slope.p,
        effect_size_kind="r",
        effect_size=r,
        effect_size_lower=lower,
        effect_size_upper=upper,
    )
