"""Analysis of variance and of covariance, for any mix of factors within and between subjects."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ezdiffusion.analysis import weights
from ezdiffusion.analysis.factors import subsets
from ezdiffusion.analysis.statistics import EffectTest, f_test
from ezdiffusion.base.arrays import Floats, Ints


class Groups(NamedTuple):
    """What is known of the subjects.

    Attributes:
        levels: The levels of each factor between subjects.
        number: Each subject's combination of those levels, with the last factor changing fastest.
        adjusters: Subjects by the covariates that are held constant.
    """

    levels: weights.Levels
    number: Ints
    adjusters: Floats

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.number, minlength=math.prod(map(len, self.levels.values())))

    @property
    def df_error(self) -> int:
        return len(self.number) - len(self.sizes) - len(self.adjusters.T)

    def means(self, scores: Floats) -> Floats:
        """From subjects by columns to groups by columns."""
        sums = np.zeros((len(self.sizes), scores.shape[1]))
        np.add.at(sums, self.number, scores)
        return np.asarray(sums / self.sizes[:, None])

    def fit(self, scores: Floats) -> "GroupFit":
        """Regress each column of scores on the groups and the adjusters."""
        means = self.means(scores)
        centred = self.adjusters - self.adjusters.mean(axis=0)
        offsets = self.means(centred)
        within_groups = centred - offsets[self.number]
        inverse = np.linalg.pinv(within_groups)
        slopes = inverse @ (scores - means[self.number])
        return GroupFit(
            means=means - offsets @ slopes,
            covariance=np.diag(1 / self.sizes) + offsets @ (inverse @ inverse.T) @ offsets.T,
            residuals=scores - means[self.number] - within_groups @ slopes,
        )


class GroupFit(NamedTuple):
    """The groups' means at the mean of each adjuster, and their covariance if the error's is 1."""

    means: Floats
    covariance: Floats
    residuals: Floats


def anova(
    values: Floats, within: list[str], groups: Groups
) -> Iterator[tuple[tuple[str, ...], EffectTest]]:
    """Each effect's factors and test, with Type III sums of squares and Greenhouse-Geisser's df.

    `values` has subjects on its first axis, and then an axis for each factor `within` subjects.
    """
    for within_part in subsets(within):
        scores, df_within = _effect_scores(values, within, within_part)
        fit = groups.fit(scores)
        error = (fit.residuals**2).sum()
        if error < 1e-20 * scores.size * (values**2).mean():
            continue  # The fit tied the parameter over this factor, so there is nothing to test.
        sphericity = effective_df(fit.residuals) / df_within
        for between_part in subsets(list(groups.levels)):
            if not (between_part or within_part):
                continue  # An effect of no factors is the grand mean, which is not tested.
            rows = weights.over_cells(groups.levels, weights.of_effect(groups.levels, between_part))
            effect = rows @ fit.means
            squares = (effect * np.linalg.solve(rows @ fit.covariance @ rows.T, effect)).sum()
            df = len(rows) * df_within
            df_error = groups.df_error * df_within
            f = (squares / df) / (error / df_error)
            factors = between_part + within_part
            yield factors, f_test(":".join(factors), f, df, df_error, sphericity)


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


def effective_df(residuals: Floats) -> float:
    """The number of independent columns that these are worth (Greenhouse & Geisser, 1959)."""
    # If R is the matrix of residuals, the products R'R and RR' have the same sum of squares.
    # The smaller of the two products is computed, to save time and memory.
    subjects, cells = residuals.shape
    tall = residuals if subjects > cells else residuals.T
    products = np.einsum("ij,ik->jk", tall, tall)
    return float((residuals**2).sum() ** 2 / (products**2).sum())
