"""Classical tests on one number for each subject and cell, with effect sizes and Bayes factors."""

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
    n, coded = len(values), {name: _contrasts(x.max() + 1)[x] for name, x in between.items()}
    blocks = {
        term: reduce(
            lambda x, y: (x[:, :, None] * y[:, None]).reshape(n, -1),
            (coded[x] for x in term),
            np.ones((n, 1)),
        )
        for term in _subsets(list(between))
    }
    design = np.hstack(list(blocks.values()))
    owner = np.repeat(np.arange(len(blocks)), [x.shape[1] for x in blocks.values()])
    inverse, spare = np.linalg.inv(design.T @ design), n - design.shape[1]
    for inner in _subsets(within):
        parts = [
            _contrasts(k) if name in inner else np.ones((k, 1))
            for name, k in zip(within, values.shape[1:], strict=True)
        ]
        combined: Any = np.ones((1, 1))
        for part in parts:
            combined = np.kron(combined, part)
        scores = values.reshape(n, -1) @ combined
        weights = inverse @ design.T @ scores
        residuals = scores - design @ weights
        errors, width = residuals.T @ residuals, scores.shape[1]
        if np.trace(errors) < 1e-20 * (values**2).sum():
            continue  # the fit tied the parameter over this factor
        sphericity = np.trace(errors) ** 2 / (width * (errors**2).sum())
        for i, outer in enumerate(blocks):
            if outer or inner:
                own = owner == i
                explained = np.trace(
                    weights[own].T @ np.linalg.solve(inverse[np.ix_(own, own)], weights[own])
                )
                yield _f_test(
                    ":".join(outer + inner),
                    explained / np.trace(errors),
                    own.sum() * width,
                    spare * width,
                    sphericity,
                )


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


def _contrasts(levels: int) -> Floats:
    """Orthonormal columns that each sum to zero."""
    return np.linalg.qr(np.column_stack([np.ones(levels), np.eye(levels)[:, 1:]]))[0][:, 1:]


def _subsets(names: list[str]) -> list[tuple[str, ...]]:
    return [x for size in range(len(names) + 1) for x in combinations(names, size)]


def holm(p: Floats) -> Floats:
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted
