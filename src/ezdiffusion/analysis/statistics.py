"""t-tests, F-tests and correlations, with their effect sizes and Bayes factors, and Holm's correction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import optimize, special

from ezdiffusion.base.arrays import Z95, Floats

CAUCHY_SCALE = 0.5**0.5  # The scale of the default prior on effect size (Rouder et al., 2009).
LARGEST_LOG = 700  # A float overflows soon after exp(700).

# These are the names of some tests in the column `test` of `compare`'s table.
F_TEST = "F"
MODEL_T = "mixed t"
PEARSON = "Pearson"
TRUE_CORRELATION = "mixed r"

KindOfTTest = Literal["paired", "Student", "Welch"]


@dataclass(frozen=True, kw_only=True)
class EffectTest:
    """One row of `compare`'s table. `Comparison` explains the columns."""

    effect: str
    contrast: str | None = None
    test: str
    statistic: float
    df: float
    df_error: float = math.nan
    p: float
    effect_size_kind: str
    effect_size: float
    effect_size_lower: float
    effect_size_upper: float
    bf10: float = math.nan
    difference: float = math.nan
    difference_lower: float = math.nan
    difference_upper: float = math.nan

    def with_difference(self, contrast: str, difference: "MeanDifference") -> "EffectTest":
        lower, upper = difference.interval
        return replace(
            self,
            contrast=contrast,
            difference=difference.value,
            difference_lower=lower,
            difference_upper=upper,
        )


class MeanDifference(NamedTuple):
    """A difference with its standard error and degrees of freedom, as numbers or as arrays."""

    value: Any
    error: Any
    df: Any

    @property
    def t(self) -> Any:
        return self.value / self.error

    @property
    def p(self) -> Any:
        return _two_sided_p(self.t, self.df)

    @property
    def interval(self) -> tuple[Any, Any]:
        margin = special.stdtrit(self.df, 0.975) * self.error
        return self.value - margin, self.value + margin


def mean_difference(first: Floats, second: Floats, kind: KindOfTTest) -> MeanDifference:
    """The mean of `second` minus that of `first`, along the last axis and without missing values."""
    if kind == "paired":
        n, mean, variance = _count_mean_and_variance(second - first)
        return MeanDifference(value=mean, error=np.sqrt(variance / n), df=n - 1)
    n1, mean1, variance1 = _count_mean_and_variance(first)
    n2, mean2, variance2 = _count_mean_and_variance(second)
    if kind == "Student":
        df = n1 + n2 - 2
        pooled = ((n1 - 1) * variance1 + (n2 - 1) * variance2) / df
        return MeanDifference(value=mean2 - mean1, error=np.sqrt(pooled * (1 / n1 + 1 / n2)), df=df)
    squared_error1 = variance1 / n1
    squared_error2 = variance2 / n2
    squared_error = squared_error1 + squared_error2
    df = squared_error**2 / (squared_error1**2 / (n1 - 1) + squared_error2**2 / (n2 - 1))
    return MeanDifference(value=mean2 - mean1, error=np.sqrt(squared_error), df=df)


def _count_mean_and_variance(x: Floats) -> tuple[Any, Any, Any]:
    n = np.isfinite(x).sum(axis=-1)
    mean = np.nansum(x, axis=-1) / n
    variance = np.nansum((x - mean[..., None]) ** 2, axis=-1) / (n - 1)
    return n, mean, variance


def _two_sided_p(t: Any, df: Any) -> Any:
    return 2 * special.stdtr(df, -np.abs(t))


def t_test(
    effect: str, contrast: str, first: Floats, second: Floats, kind: KindOfTTest
) -> EffectTest:
    """A t-test of `second` minus `first`.

    For two groups, Cohen's d and the Bayes factor pool the variances, even in Welch's test.
    """
    difference = mean_difference(first, second, kind)
    if kind == "paired":
        test = of_t(effect, "paired t", difference, difference, len(first), "dz")
    else:
        pooled = mean_difference(first, second, "Student")
        effective_n = 1 / (1 / len(first) + 1 / len(second))
        test = of_t(effect, f"{kind} t", difference, pooled, effective_n, "d")
    return test.with_difference(contrast, difference)


def of_t(
    effect: str,
    test: str,
    difference: MeanDifference,
    pooled: MeanDifference,
    effective_n: float,
    effect_size_kind: str,
) -> EffectTest:
    """The test of a `difference`, with the effect size and the Bayes factor of `pooled`."""
    search_width = 6 * np.sqrt(1 + pooled.t * pooled.t / pooled.df)
    lower, upper = noncentrality_limits(
        lambda noncentrality: special.nctdtr(pooled.df, noncentrality, pooled.t),
        lowest=pooled.t - search_width,
        highest=pooled.t + search_width,
    )
    return EffectTest(
        effect=effect,
        test=test,
        statistic=difference.t,
        df=float(difference.df),
        p=difference.p,
        effect_size_kind=effect_size_kind,
        effect_size=pooled.t / effective_n**0.5,
        effect_size_lower=lower / effective_n**0.5,
        effect_size_upper=upper / effective_n**0.5,
        bf10=jzs_bayes_factor(pooled.t, effective_n, pooled.df),
    )


def f_test(effect: str, f: float, df: float, df_error: float, sphericity: float) -> EffectTest:
    """An F-test, in which both degrees of freedom are multiplied by the `sphericity`."""
    sphericity = round(sphericity, 12)  # so that one of exactly 1 leaves whole numbers
    lower, upper = noncentrality_limits(
        lambda noncentrality: special.ncfdtr(df, df_error, noncentrality, f),
        lowest=0,
        highest=50 + 20 * df * f,
    )
    return EffectTest(
        effect=effect,
        test=F_TEST,
        statistic=f,
        df=df * sphericity,
        df_error=df_error * sphericity,
        p=special.fdtrc(df * sphericity, df_error * sphericity, f),
        effect_size_kind="partial eta²",
        effect_size=f * df / (f * df + df_error),
        effect_size_lower=lower / (lower + df_error),
        effect_size_upper=upper / (upper + df_error),
    )


def jzs_bayes_factor(t: float, n: float, df: float) -> float:
    """The evidence for an effect, with a Cauchy prior on its size (Rouder et al., 2009).

    The Cauchy prior equals a normal prior whose variance g has an inverse gamma distribution.
    The Bayes factor is then integrated numerically over log g.
    """
    log_g, step = np.linspace(-12, 50, 2500, retstep=True)
    inflation = 1 + n * np.exp(log_g) * CAUCHY_SCALE**2
    gain = np.log1p(t * t / df) - np.log1p(t * t / (inflation * df))
    log_likelihood_ratio = (df + 1) / 2 * gain - np.log(inflation) / 2
    log_prior = -(log_g + np.exp(-log_g) + np.log(2 * np.pi)) / 2
    log_bayes_factor = special.logsumexp(log_likelihood_ratio + log_prior) + np.log(step)
    return float(np.exp(min(log_bayes_factor, LARGEST_LOG)))


def correlation(effect: str, x: Floats, y: Floats, df: int) -> EffectTest:
    """Pearson's correlation. A perfect one is moved just inside ±1, so that t stays finite."""
    r = np.clip(np.corrcoef(x, y)[0, 1], -1 + 1e-15, 1 - 1e-15)
    t = r * np.sqrt(df / (1 - r * r))
    lower, upper = fisher_interval(r, df + 2)
    return EffectTest(
        effect=effect,
        test=PEARSON,
        statistic=t,
        df=float(df),
        p=_two_sided_p(t, df),
        effect_size_kind="r",
        effect_size=r,
        effect_size_lower=lower,
        effect_size_upper=upper,
    )


def fisher_interval(r: Any, n: Any) -> tuple[Any, Any]:
    """The 95% interval of a correlation over `n` subjects."""
    margin = Z95 / np.sqrt(np.where(n > 3, n - 3, np.nan))
    return np.tanh(np.arctanh(r) - margin), np.tanh(np.arctanh(r) + margin)


def noncentrality_limits(
    cdf: Callable[[float], float], *, lowest: float, highest: float
) -> tuple[float, float]:
    """The 95% interval of a noncentrality, which is sought between `lowest` and `highest`.

    `cdf` gives the percentile of the observed statistic under each noncentrality.
    """

    def excess(noncentrality: float, level: float) -> float:
        percentile = cdf(noncentrality)
        # scipy can return NaN far into a tail. The true value there is 1 if the noncentrality is
        # low, and 0 if it is high.
        if np.isnan(percentile):
            percentile = 1.0 if noncentrality < (lowest + highest) / 2 else 0.0
        return float(percentile) - level

    def limit(level: float) -> float:
        if excess(lowest, level) > 0 > excess(highest, level):
            return float(optimize.brentq(excess, lowest, highest, args=(level,)))
        return lowest

    return limit(0.975), limit(0.025)


def holm(p: Floats) -> Floats:
    """The p-values of one family of tests, with Holm's correction."""
    order = np.argsort(p)
    tests_left = np.arange(len(p), 0, -1)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * tests_left), 1)
    return adjusted
