"""The numbers that `compare` tests: each subject's mean in each combination of the factors."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from ezdiffusion.analysis import weights
from ezdiffusion.analysis.anova import Groups
from ezdiffusion.analysis.statistics import MeanDifference
from ezdiffusion.base.arrays import Array, Floats, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import beside
from ezdiffusion.data.values import Labels, combine
from ezdiffusion.design.matrices import independent

OBSERVED_MEASURES = ("rt_mean", "accuracy")  # These are tested beside the model's parameters.


@dataclass(frozen=True, kw_only=True)
class SubjectMeans:
    """The measures to be tested, and the design in which they were taken.

    Attributes:
        values: For each measure, an array with an axis for subjects and one for each factor `within`.
        within: The levels of each factor within subjects.
        between: Each subject's level of each factor between subjects.
        covariates: Each subject's value of each covariate.
        adjusters: Their value of each covariate that is held constant.
    """

    values: dict[str, Floats]
    within: dict[str, list[str]]
    between: dict[str, Labels]
    covariates: dict[str, Floats]
    adjusters: dict[str, Floats]

    def only(self, subjects: Mask) -> "SubjectMeans":
        """The means of some of the subjects."""
        return SubjectMeans(
            values={name: x[subjects] for name, x in self.values.items()},
            within=self.within,
            between={
                name: _without_empty_levels(x.at(subjects)) for name, x in self.between.items()
            },
            covariates={name: x[subjects] for name, x in self.covariates.items()},
            adjusters={name: x[subjects] for name, x in self.adjusters.items()},
        )

    def problem(self) -> Message | None:
        """Why these means cannot be tested, if they cannot."""
        subjects = len(self.values["accuracy"])
        least = (4 if self.covariates else 2) + len(self.adjusters)
        if subjects < least:
            return Message(
                "too_few_subjects",
                "it takes {least} subjects with estimates in every cell, and there are {subjects}",
                least=least,
                subjects=subjects,
            )
        if self.between and not self._has_enough_in_each_group():
            return Message(
                "groups_too_small",
                "each of two or more groups of {factors} needs two subjects",
                factors=list(self.between),
            )
        for name, covariate in (self.adjusters | self.covariates).items():
            if np.ptp(covariate) == 0:
                return Message(
                    "constant_covariate",
                    "{name} is the same for all subjects who are left",
                    name=name,
                )
            others = [x for other, x in self.adjusters.items() if other != name]
            if name in self.covariates and name in self.adjusters:
                others.append(covariate)
            if self.adjusters and self._is_explained(covariate, others):
                return Message(
                    "covariate_repeats",
                    "within the groups, and with {held} held constant, {name} no longer differs",
                    held=list(self.adjusters),
                    name=name,
                )
        return None

    def _is_explained(self, covariate: Floats, others: list[Floats]) -> bool:
        """Whether the groups and the other covariates leave no variance in this one, or no df."""
        is_in_group = np.equal.outer(self.groups.number, np.arange(len(self.groups.sizes)))
        _, is_new = independent(np.column_stack([is_in_group, *others, covariate]))
        return not is_new[-1] or self.groups.df_error < 1 + bool(self.covariates)

    def _has_enough_in_each_group(self) -> bool:
        """Whether each factor has at least two levels, and each group at least two subjects."""
        group, _ = combine(list(self.between.values()))
        sizes = np.bincount(group)
        levels = [len(level_names(labels)) for labels in self.between.values()]
        return bool(min(levels) >= 2 and len(sizes) == np.prod(levels) and sizes.min() >= 2)

    def levels(self) -> dict[str, list[str]]:
        """Each factor's levels, with the factors between subjects first."""
        return {name: level_names(labels) for name, labels in self.between.items()} | self.within

    @cached_property
    def groups(self) -> Groups:
        levels = {name: level_names(labels) for name, labels in self.between.items()}
        number = np.zeros(len(self.values["accuracy"]), np.int64)
        for name, labels in self.between.items():
            number = number * len(levels[name]) + labels.codes
        adjusters = np.reshape(list(self.adjusters.values()), (-1, len(number))).T
        return Groups(levels, number, adjusters)

    def difference(self, measure: str, contrast: weights.Weights) -> MeanDifference | None:
        """A contrast of the means, with the ANOVA's error. None if it is the same for all subjects."""
        values = self.values[measure].reshape(len(self.groups.number), -1)
        fit = self.groups.fit(values @ weights.over_cells(self.within, contrast).T)
        variance = (fit.residuals**2).sum() / self.groups.df_error
        if variance < 1e-20 * (values**2).mean():
            return None
        (row,) = weights.over_cells(self.groups.levels, contrast)
        error = np.sqrt(variance * row @ fit.covariance @ row)
        return MeanDifference(row @ fit.means[:, 0], error, self.groups.df_error)

    def table(self) -> pl.DataFrame:
        """The means over subjects, with one row for each combination of the factors."""
        sizes = self.groups.sizes
        columns: dict[str, Array] = {}
        for measure, values in self.values.items():
            means = self.groups.fit(values.reshape(len(values), -1)).means
            columns["n_subjects"] = np.repeat(sizes, means.shape[1])
            columns[measure] = means.ravel()
        return beside_levels(self.levels(), columns)


def beside_levels(levels: weights.Levels, columns: dict[str, Array]) -> pl.DataFrame:
    """Columns that have a row for each combination of the factors, with the names of those levels."""
    if not levels:
        return pl.DataFrame(columns)
    cells = pl.DataFrame(list(product(*levels.values())), list(levels), orient="row")
    return beside(cells, columns)


def level_names(labels: Labels) -> list[str]:
    """The values of a factor, without the one that stands for a missing value."""
    return [name for name in labels.values if name is not None]


def _without_empty_levels(labels: Labels) -> Labels:
    """The labels without the levels that no subject has."""
    present = labels.counts()
    return labels.rename(lambda level: level if level in present else None)
