"""Classical tests on one number for each subject and cell, with effect sizes and Bayes factors."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
from scipy import optimize, special

from ezdiffusion.base.arrays import Z95, Floats, Ints

CAUCHY_SCALE = 0.5**0.5  # the default prior on the standardised effect (Rouder et al., 2009)
NAN = float("nan")


@dataclass(frozen=True)
class Test:
    """One row of `compare`'s table; intervals are 95%."""

    effect: str
    test: str
    statistic: float
    df: float
    df_error: float
    p: float
    effect_size_kind: str
    effect_size: float
    effect_size_lower: float
    effect_size_upper: float
    bf10: float = NAN
    difference: float = NAN
    difference_lower: float = NAN
    difference_upper: float = NAN


def t_statistic(first: Floats, second: Floats, kind: str) -> tuple[Any, Any, Any]:
    """The mean of `second` minus that of `first` along the last axis, its error and its df.

    `kind` is "paired", "Student" or "Welch". Missing values are left out.
    """

    def summary(x: Floats) -> tuple[Any, Any, Any]:
        n = np.isfinite(x).sum(axis=-1)
        mean = np.nansum(x, axis=-1) / n
        return n, mean, np.nansum((x - mean[..., None]) ** 2, axis=-1) / (n - 1)

    if kind == "paired":
        n, mean, variance = summary(second - first)
        return mean, np.sqrt(variance / n), n - 1
    (n1, mean1, var1), (n2, mean2, var2) = summary(first), summary(second)
    if kind == "Student":
        pooled = ((n1 - 1) * var1 + (n2 - 1) * var2) / (n1 + n2 - 2)
        return mean2 - mean1, np.sqrt(pooled * (1 / n1 + 1 / n2)), n1 + n2 - 2
    e1, e2 = var1 / n1, var2 / n2
    return mean2 - mean1, np.sqrt(e1 + e2), (e1 + e2) ** 2 / (e1**2 / (n1 - 1) + e2**2 / (n2 - 1))


def two_sided(t: Any, df: Any) -> Any:
    return 2 * special.stdtr(df, -np.abs(t))


def t_test(effect: str, first: Floats, second: Floats, kind: str) -> Test:
    """Cohen's d and the Bayes factor of two groups pool their variances, whichever the test."""
    difference, error, df = t_statistic(first, second, kind)
    paired = kind == "paired"
    _, pooled_error, pooled_df = t_statistic(first, second, kind if paired else "Student")
    n = len(first) if paired else 1 / (1 / len(first) + 1 / len(second))
    t, reach = difference / pooled_error, special.stdtrit(df, 0.975) * error
    width = 6 * np.sqrt(1 + t * t / pooled_df)
    limits = _limits(lambda shift: special.nctdtr(pooled_df, shift, t), t - width, t + width)
    return Test(
        effect, f"{kind} t", difference / error, float(df), NAN, two_sided(difference / error, df),
        "dz" if paired else "d", t / n**0.5, limits[0] / n**0.5, limits[1] / n**0.5,
        jzs_bayes_factor(t, n, pooled_df), difference, difference - reach, difference + reach,
    )  # fmt: skip


def jzs_bayes_factor(t: float, n: float, df: float) -> float:
    """The Cauchy prior is a normal one whose variance g is inverse gamma; integrate over log g."""
    log_g, step = np.linspace(-12, 50, 2500, retstep=True)
    widened = 1 + n * np.exp(log_g) * CAUCHY_SCALE**2
    ratio = (df + 1) / 2 * (np.log1p(t * t / df) - np.log1p(t * t / (widened * df))) - np.log(
        widened
    ) / 2
    prior = -(log_g + np.exp(-log_g) + np.log(2 * np.pi)) / 2
    return float(np.exp(min(special.logsumexp(ratio + prior) + np.log(step), 700)))


def correlation(effect: str, x: Floats, y: Floats) -> Test:
    r, df = np.clip(np.corrcoef(x, y)[0, 1], -1 + 1e-15, 1 - 1e-15), len(x) - 2
    t = r * np.sqrt(df / (1 - r * r))
    return Test(
        effect, "Pearson", t, df, NAN, two_sided(t, df), "r", r, *fisher_interval(r, len(x))
    )


def fisher_interval(r: Any, n: Any) -> tuple[Any, Any]:
    reach = Z95 / np.sqrt(np.where(n > 3, n - 3, np.nan))
    return np.tanh(np.arctanh(r) - reach), np.tanh(np.arctanh(r) + reach)


def anova(values: Floats, within: list[str], between: Mapping[str, Ints]) -> Iterator[Test]:
    """Type III sums of squares, with the Greenhouse-Geisser correction.

    `values` has subjects on its first axis, and then an axis for each factor within subjects.
    """
    groups = list(between.values())
    for inner in _subsets(within):
        # What these factors do, and no others: centre over each of them, and average over the rest.
        scores, width = values, 1
        for axis, name in enumerate(within, 1):
            average = scores.mean(axis=axis, keepdims=True)
            if name in inner:
                scores = scores - average
                width *= values.shape[axis] - 1
            else:
                scores = average
        scores = scores.reshape(len(values), -1)
        means, sizes = group_means(scores, groups)
        residuals = scores - means[tuple(groups)]
        error = (residuals**2).sum()
        if error < 1e-20 * scores.size * (values**2).mean():
            continue  # the fit tied the parameter over this factor
        # Both products have the same sum of squares, so take the smaller.
        narrow = residuals if len(residuals) > len(residuals.T) else residuals.T
        sphericity = error**2 / (width * (np.einsum("ij,ik->jk", narrow, narrow) ** 2).sum())
        for outer in _subsets(list(between)):
            if outer or inner:
                axes = [list(between).index(name) for name in outer]
                yield _f_test(
                    ":".join(outer + inner),
                    _explained(means, sizes, axes) / error,
                    math.prod(sizes.shape[axis] - 1 for axis in axes) * width,
                    (len(values) - sizes.size) * width,
                    sphericity,
                )


def group_means(values: Floats, factors: list[Ints]) -> tuple[Floats, Ints]:
    """Means over the subjects of each group, and the groups' sizes, with an axis for each factor."""
    shape = tuple(int(x.max()) + 1 for x in factors)
    group = np.ravel_multi_index(factors, shape) if factors else np.zeros(len(values), np.int64)
    sizes = np.bincount(group, minlength=math.prod(shape))
    sums = np.zeros((len(sizes), values[0].size))
    np.add.at(sums, group, values.reshape(len(values), -1))
    return (sums / sizes[:, None]).reshape(shape + values.shape[1:]), sizes.reshape(shape)


def _explained(means: Floats, sizes: Ints, axes: list[int]) -> float:
    """The Type III sum of squares of the effect of the factors on `axes`.

    Each group counts once in the means over the other factors. The effect is what the simpler
    effects leave unexplained in those means, each weighted by its precision.
    """
    others = tuple(axis for axis in range(sizes.ndim) if axis not in axes)
    marginal = means.mean(axis=others).reshape(-1, means.shape[-1])
    merged = sizes.size / len(marginal)
    weights = np.sqrt(merged / np.mean(1 / sizes, axis=others)).reshape(-1, 1)
    rest = weights * marginal
    if axes:
        shape = [sizes.shape[axis] for axis in axes]
        simpler = [
            reduce(
                np.kron,
                [np.ones((k, 1)) if i == without else np.eye(k) for i, k in enumerate(shape)],
            )
            for without in range(len(axes))
        ]
        design = weights * np.hstack(simpler)
        rest = rest - design @ np.linalg.lstsq(design, rest)[0]
    return float((rest**2).sum())


def _f_test(effect: str, ratio: float, df: float, df_error: float, sphericity: float) -> Test:
    f = ratio * df_error / df
    shifts = _limits(lambda shift: special.ncfdtr(df, df_error, shift, f), 0, 50 + 20 * df * f)
    lower, upper = (shift / (shift + df_error) for shift in shifts)
    df, df_error = df * sphericity, df_error * sphericity
    return Test(
        effect,
        "F",
        f,
        df,
        df_error,
        special.fdtrc(df, df_error, f),
        "partial eta²",
        ratio / (1 + ratio),
        lower,
        upper,
    )


def _limits(cdf: Callable[[float], float], low: float, high: float) -> list[float]:
    """The noncentralities at which a statistic lies at the 97.5th and the 2.5th percentile."""

    def excess(shift: float, level: float) -> float:
        value = cdf(shift)  # it can fail far into a tail, where it is 1 or 0
        return float((shift < (low + high) / 2) if np.isnan(value) else value) - level

    return [
        optimize.brentq(excess, low, high, (x,)) if excess(low, x) > 0 > excess(high, x) else low
        for x in (0.975, 0.025)
    ]


def _subsets(names: list[str]) -> list[tuple[str, ...]]:
    return [x for size in range(len(names) + 1) for x in combinations(names, size)]


def holm(p: Floats) -> Floats:
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted
