"""The numbers that `compare` tests: each subject's mean in each combination of the factors."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from ezdiffusion.analysis.anova import group_means
from ezdiffusion.base.arrays import Array, Floats, Ints, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import beside
from ezdiffusion.data.values import Labels, combine

OBSERVED_MEASURES = ("rt_mean", "accuracy")  # These are tested beside the model's parameters.


@dataclass(frozen=True, kw_only=True)
class SubjectMeans:
    """The measures to be tested, and the design in which they were taken.

    Attributes:
        values: For each measure, an array with an axis for subjects and one for each factor `within`.
        within: The levels of each factor within subjects.
        between: Each subject's level of each factor between subjects.
        covariates: Each subject's value of each covariate.
    """

    values: dict[str, Floats]
    within: dict[str, list[str]]
    between: dict[str, Labels]
    covariates: dict[str, Floats]

    def only(self, subjects: Mask) -> "SubjectMeans":
        """The means of some of the subjects."""
        return SubjectMeans(
            values={name: x[subjects] for name, x in self.values.items()},
            within=self.within,
            between={
                name: _without_empty_levels(x.at(subjects)) for name, x in self.between.items()
            },
            covariates={name: x[subjects] for name, x in self.covariates.items()},
        )

    def problem(self) -> Message | None:
        """Why these means cannot be tested, if they cannot."""
        subjects = len(self.values["accuracy"])
        least = 4 if self.covariates else 2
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
        for name, covariate in self.covariates.items():
            if np.ptp(covariate) == 0:
                return Message(
                    "constant_covariate",
                    "{name} is the same for all subjects who are left",
                    name=name,
                )
        return None

    def _has_enough_in_each_group(self) -> bool:
        """Whether each factor has at least two levels, and each group at least two subjects."""
        group, _ = combine(list(self.between.values()))
        sizes = np.bincount(group)
        levels = [len(level_names(labels)) for labels in self.between.values()]
        return bool(min(levels) >= 2 and len(sizes) == np.prod(levels) and sizes.min() >= 2)

    def levels(self) -> dict[str, list[str]]:
        """Each factor's levels, with the factors between subjects first."""
        return {name: level_names(labels) for name, labels in self.between.items()} | self.within

    def difference(self, measure: str, factor: str) -> float:
        """A factor's second level minus its first, with each cell of the design counting once."""
        means, _ = self._over_subjects(measure)
        axis = list(self.levels()).index(factor)
        return float(np.diff(means, axis=axis).mean())

    def table(self) -> pl.DataFrame:
        """The means over subjects, with one row for each combination of the factors."""
        columns: dict[str, Array] = {}
        for measure in self.values:
            means, sizes = self._over_subjects(measure)
            columns["n_subjects"] = np.repeat(sizes, means.size // sizes.size)
            columns[measure] = means.ravel()
        levels = self.levels()
        if not levels:
            return pl.DataFrame(columns)
        cells = pl.DataFrame(list(product(*levels.values())), list(levels), orient="row")
        return beside(cells, columns)

    def _over_subjects(self, measure: str) -> tuple[Floats, Ints]:
        """Means over subjects, with an axis for each factor, and the size of each group."""
        return group_means(self.values[measure], [x.codes for x in self.between.values()])


def level_names(labels: Labels) -> list[str]:
    """The values of a factor, without the one that stands for a missing value."""
    return [name for name in labels.values if name is not None]


def _without_empty_levels(labels: Labels) -> Labels:
    """The labels without the levels that no subject has."""
    present = labels.counts()
    return labels.rename(lambda level: level if level in present else None)
