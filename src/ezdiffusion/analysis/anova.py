"""Analysis of variance, for any mix of factors within and between subjects."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from scipy import special

from ezdiffusion.analysis.factors import subsets
from ezdiffusion.analysis.statistics import F_TEST, EffectTest, noncentrality_limits
from ezdiffusion.base.arrays import Array, Floats, Ints


def anova(values: Floats, within: list[str], between: Mapping[str, Ints]) -> Iterator[EffectTest]:
    """Test every effect, with Type III sums of squares and the Greenhouse-Geisser correction.

    `values` has subjects on its first axis, and then an axis for each factor `within` subjects.
    For each factor between subjects, `between` gives each subject's level as a number from 0.
    """
    groups = list(between.values())
    for within_part in subsets(within):
        scores, df_within = _effect_scores(values, within, within_part)
        means, sizes = group_means(scores, groups)
        residuals = scores - means[tuple(groups)]
        error = (residuals**2).sum()
        if error < 1e-20 * scores.size * (values**2).mean():
            continue  # The fit tied the parameter over this factor, so there is nothing to test.
        sphericity = _greenhouse_geisser(residuals, df_within)
        for between_part in subsets(list(between)):
            if not (between_part or within_part):
                continue  # An effect of no factors is the grand mean, which is not tested.
            axes = [list(between).index(name) for name in between_part]
            df_between = math.prod(sizes.shape[axis] - 1 for axis in axes)
            yield _f_test(
                effect=":".join(between_part + within_part),
                effect_over_error=_sum_of_squares(means, sizes, axes) / error,
                df=df_between * df_within,
                df_error=(len(values) - sizes.size) * df_within,
                sphericity=sphericity,
            )


def group_means(values: Floats, factors: list[Ints]) -> tuple[Floats, Ints]:
    """Means over the subjects of each group, and the groups' sizes, with an axis for each factor."""
    shape = tuple(int(x.max()) + 1 for x in factors)
    group = np.ravel_multi_index(factors, shape) if factors else np.zeros(len(values), np.int64)
    sizes = np.bincount(group, minlength=math.prod(shape))
    by_subject = values.reshape(len(values), -1)
    sums = np.zeros((len(sizes), by_subject.shape[1]))
    np.add.at(sums, group, by_subject)
    means = sums / sizes[:, None]
    return means.reshape(shape + values.shape[1:]), sizes.reshape(shape)


def _effect_scores(
    values: Floats, within: list[str], effect: tuple[str, ...]
) -> tuple[Floats, int]:
    """Each subject's scores for one within-subjects effect, as a row, and that effect's df.

    The values are centred over each factor of the effect, and averaged over the other factors.
    """
    scores = values
    df = 1
    for axis, name in enumerate(within, start=1):
        average = scores.mean(axis=axis, keepdims=True)
        if name in effect:
            scores = scores - average
            df *= values.shape[axis] - 1
        else:
            scores = average
    return scores.reshape(len(values), -1), df


def _greenhouse_geisser(residuals: Floats, df: int) -> float:
    """The Greenhouse-Geisser epsilon, by which the degrees of freedom are multiplied."""
    error = (residuals**2).sum()
    # If R is the matrix of residuals, the products R'R and RR' have the same sum of squares.
    # The smaller of the two products is computed, to save time and memory.
    subjects, cells = residuals.shape
    tall = residuals if subjects > cells else residuals.T
    products = np.einsum("ij,ik->jk", tall, tall)
    return float(error**2 / (df * (products**2).sum()))


def _sum_of_squares(means: Floats, sizes: Ints, axes: list[int]) -> float:
    """The Type III sum of squares of the effect of the factors on `axes`.

    The group means are averaged over the other factors, without regard to the sizes of the groups.
    These marginal means are regressed on the lower-order effects, with each mean weighted by its
    precision. The result is the residual sum of squares of that regression.
    """
    other_axes = tuple(axis for axis in range(sizes.ndim) if axis not in axes)
    marginal = means.mean(axis=other_axes).reshape(-1, means.shape[-1])
    groups_per_mean = sizes.size / len(marginal)
    weights = np.sqrt(groups_per_mean / np.mean(1 / sizes, axis=other_axes)).reshape(-1, 1)
    unexplained = weights * marginal
    if axes:
        design = weights * _lower_order_effects([sizes.shape[axis] for axis in axes])
        coefficients, *_ = np.linalg.lstsq(design, unexplained)
        unexplained = unexplained - design @ coefficients
    return float((unexplained**2).sum())


def _lower_order_effects(levels: list[int]) -> Floats:
    """The design matrix of every effect that leaves out one factor.

    `levels` gives the number of levels of each factor.
    """
    blocks = []
    for left_out in range(len(levels)):
        block: Array = np.ones((1, 1))
        for factor, n in enumerate(levels):
            coding = np.ones((n, 1)) if factor == left_out else np.eye(n)
            block = np.kron(block, coding)
        blocks.append(block)
    return np.hstack(blocks)


def _f_test(
    *, effect: str, effect_over_error: float, df: float, df_error: float, sphericity: float
) -> EffectTest:
    """An F-test. `effect_over_error` is the effect's sum of squares divided by the error's."""
    f = effect_over_error * df_error / df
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
        effect_size=effect_over_error / (1 + effect_over_error),
        effect_size_lower=lower / (lower + df_error),
        effect_size_upper=upper / (upper + df_error),
    )
