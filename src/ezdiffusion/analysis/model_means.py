"""The population's means in the cells of a design, as a mixed model estimates them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ezdiffusion.analysis import weights
from ezdiffusion.analysis.anova import effective_df
from ezdiffusion.analysis.statistics import EffectTest, MeanDifference, f_test
from ezdiffusion.analysis.weights import Levels, Weights
from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.design import coding

if TYPE_CHECKING:  # the model imports numba, which is slow to import
    from ezdiffusion.estimation.mixed.model import MixedModel

NEGLIGIBLE = 1e-9


class Places(NamedTuple):
    """Where each cell of a sample belongs in a design.

    Attributes:
        levels: The design's factors and their levels, with those between subjects first.
        subject: The number of the cell's subject.
        group: The number of the subject's group.
        position: The number of the cell of the design.
        weight: The cell's share in the mean of that cell of the design.
    """

    levels: Levels
    subject: Ints
    group: Ints
    position: Ints
    weight: Floats


class JointEstimate(NamedTuple):
    """Several contrasts of the means at once.

    Attributes:
        values: Their estimates.
        errors: Rows whose outer products add up to their sampling covariance.
        df: The degrees of freedom that the subjects give to that covariance.
    """

    values: Floats
    errors: Floats
    df: float

    @classmethod
    def of_scores(cls, scores: Floats) -> "JointEstimate":
        """The means of subjects' own contrasts."""
        df = len(scores) - 1
        means = scores.mean(axis=0)
        return cls(means, (scores - means) / np.sqrt(len(scores) * df), df)

    def f_test(self, effect: str, df_within: int) -> EffectTest:
        """The ANOVA-type statistic of Brunner et al. (1997), which assumes no equal variances.

        The contrasts must be orthonormal. `df_within` is how many of them each subject has.
        """
        f = (self.values**2).sum() / (self.errors**2).sum()
        sphericity = effective_df(self.errors) / len(self.values)
        return f_test(effect, f, len(self.values), self.df * df_within, sphericity)


@dataclass(frozen=True, kw_only=True)
class ModelMeans:
    """Drift is taken toward the correct response, and all numbers are at the user's `scale`.

    Attributes:
        is_included: For each subject of the sample, whether they count.
        untestable: The parameters whose means say nothing.
    """

    model: "MixedModel"
    places: Places
    is_included: Mask
    untestable: list[str]
    scale: float

    @property
    def parameters(self) -> list[str]:
        """Those that can be tested."""
        table = self.model.structure.table
        return [x.name for x in table if x.is_tested and x.name not in self.untestable]

    def only(self, subjects: Mask) -> "ModelMeans":
        model = self.model.only(subjects[self.places.subject[self._first_cells]])
        return replace(self, model=model, is_included=self.is_included & subjects)

    @cached_property
    def group_sizes(self) -> Ints:
        return np.bincount(self._group[self._counts], minlength=self._group.max() + 1)

    @property
    def df_error(self) -> int:
        covariates = len(self.model.structure.covariates)
        return int(self.group_sizes.sum() - len(self.group_sizes) - covariates)

    def means(self, parameter: str) -> Floats:
        """The mean in each cell of the design, at the mean of every covariate."""
        return np.asarray(self._effect_rows(parameter, "") @ self.model.population.effects)

    def difference(
        self, parameter: str, contrast: Weights, slope_on: str = ""
    ) -> MeanDifference | None:
        """One contrast of the means, or of the slopes on a covariate. None if a formula rules it out."""
        found = self.joint_estimate(
            parameter, weights.over_cells(self.places.levels, contrast), slope_on
        )
        if found is None:
            return None
        return MeanDifference(found.values[0], float(np.linalg.norm(found.errors)), found.df)

    def joint_estimate(
        self, parameter: str, over_cells: Floats, slope_on: str = ""
    ) -> JointEstimate | None:
        """Each row of weights `over_cells` is a contrast. The degrees of freedom are Welch's."""
        of_cells = self._effect_rows(parameter, slope_on)
        rows = over_cells @ of_cells
        if np.abs(rows).max() <= NEGLIGIBLE * np.abs(of_cells).max():
            return None
        if self._is_tied_within_subjects(parameter, over_cells):
            return None
        influences = self._influences @ rows.T
        of_groups = np.bincount(self._group, (influences**2).sum(axis=1))
        welch = of_groups.sum() ** 2 / (of_groups**2 / (self.group_sizes - 1)).sum()
        return JointEstimate(
            values=rows @ self.model.population.effects,
            errors=np.vstack([influences, self.model.other_errors @ rows.T]),
            df=welch * self.df_error / (self.group_sizes - 1).sum(),
        )

    def true_sd(self, parameter: str, contrast: Weights) -> float:
        """The SD over subjects of a contrast of their true values, given group and covariates."""
        of_cells = self._coefficients_in_design[parameter]
        (row,) = weights.over_cells(self.places.levels, contrast) @ of_cells
        return math.sqrt(row @ self.model.population.covariance @ row)

    def _is_tied_within_subjects(self, parameter: str, over_cells: Floats) -> bool:
        """Whether the contrasts are of conditions in which each subject has the same value.

        The means can then still differ a little, if the conditions have different subjects.
        """
        groups = len(self.group_sizes)
        by_group = over_cells.reshape(len(over_cells), groups, -1).swapaxes(0, 1)
        of_cells = self._coefficients_in_design[parameter]
        rows = by_group @ of_cells.reshape(groups, -1, of_cells.shape[1])
        return bool(np.abs(rows).max() <= NEGLIGIBLE * np.abs(of_cells).max())

    @cached_property
    def _coefficients_in_design(self) -> dict[str, Floats]:
        structure = self.model.structure
        names = np.array(structure.coefficient_parameter)
        return {
            x: self._in_design(x, structure.columns_at_mean * (names == x)) for x in self.parameters
        }

    def _effect_rows(self, parameter: str, covariate: str) -> Floats:
        """The cells of the design by the effects."""
        is_own = [
            x.parameter == parameter and x.covariate == covariate
            for x in self.model.structure.effects
        ]
        return self._effects_in_design[parameter] * is_own

    @cached_property
    def _effects_in_design(self) -> dict[str, Floats]:
        columns = self.model.structure.effect_columns_at_mean
        return {name: self._in_design(name, columns) for name in self.parameters}

    def _in_design(self, name: str, of_units: Floats) -> Floats:
        """Average the units' rows over each cell of the design."""
        parameter = self.model.structure.table[name]
        sample, places = self.model.sample, self.places
        share = parameter.to_scale(places.weight, self.scale)
        if parameter.signed and self.model.toward_upper and sample.stimulus is not None:
            share = share * coding.sign_of_correct(sample)
        of_cells = np.nan_to_num(self.model.structure.cell_means(of_units))
        rows = np.zeros((math.prod(map(len, places.levels.values())), of_units.shape[1]))
        np.add.at(rows, places.position, share[:, None] * of_cells)
        return rows

    @property
    def _first_cells(self) -> Ints:
        """A cell of each of the model's subjects."""
        return self.model.structure.cell[self.model.structure.first_units]

    @property
    def _group(self) -> Ints:
        return self.places.group[self._first_cells]

    @property
    def _counts(self) -> Mask:
        return self.is_included[self.places.subject[self._first_cells]]

    @cached_property
    def _influences(self) -> Floats:
        return self.model.influences(self._group, self.group_sizes)
