"""`Hierarchy`: a hierarchical model of one study.

`engine.hierarchy` explains its effects, deviations and coefficients, and `design.blocks` its units.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.blocks import Design, Pattern, Units
from ezdiffusion.design.matrices import INTERCEPT
from ezdiffusion.engine.hierarchy import HierarchyArrays
from ezdiffusion.estimation.bayes.likelihoods import Likelihood
from ezdiffusion.estimation.bayes.priors import Priors
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import GroupPrior, Table, for_search


class Coefficient(NamedTuple):
    """An effect in the population, or the subjects' deviations from one.

    Attributes:
        parameter: The name of the parameter that it adds to.
        term: Its name in the formula.
        column: Its predictor's value in each unit. The column is centred, except for an intercept.
        column_mean: The mean that was subtracted to centre the column.
        prior_mean: The mean of its normal prior; 0 for a deviation.
        prior_sd: The SD of that prior. For a deviation, the scale of the prior on its SD.
    """

    parameter: str
    term: str
    column: Floats
    column_mean: float
    prior_mean: float
    prior_sd: float

    @property
    def is_intercept(self) -> bool:
        return self.term == INTERCEPT


@dataclass(frozen=True)
class Hierarchy:
    """A model whose parameters vary over the subjects of a sample. All numbers are at s = 1.

    Attributes:
        fixed: The parameters that are not estimated, with their values.
        effects: The population's coefficients.
        deviations: The subjects' deviations, one for each effect that varies by subject.
    """

    model: type[Model]
    likelihood: Likelihood
    sample: Sample
    units: Units
    priors: Priors
    fixed: dict[str, float]
    effects: list[Coefficient]
    deviations: list[Coefficient]

    @property
    def table(self) -> Table:
        return self.model.table

    @cached_property
    def unit_subject(self) -> Ints:
        """Each unit's subject. The units of one subject are next to each other."""
        return self.sample.group_cells(["subject"])[self.units.cell]

    @property
    def subjects(self) -> int:
        """The number of subjects."""
        return int(self.unit_subject.max()) + 1

    @property
    def varying(self) -> list[str]:
        """The parameters that vary by subject."""
        return list(dict.fromkeys(deviation.parameter for deviation in self.deviations))

    @cached_property
    def structure(self) -> HierarchyArrays:
        """The model as arrays, for the compiled functions of `engine.hierarchy`."""
        coefficients = [*self.effects, *self.deviations]
        ceilings = np.zeros(len(self.table))
        for name, prior in self.priors.items():
            if isinstance(prior, GroupPrior) and name not in self.fixed:
                ceilings[self.table.index(name)] = for_search(self.table[name], prior.ceiling)
        return HierarchyArrays(
            matrix=np.ascontiguousarray(np.column_stack([x.column for x in coefficients])),
            parameter_index=np.array([self.table.index(x.parameter) for x in coefficients]),
            first_unit=np.searchsorted(self.unit_subject, np.arange(self.subjects + 1)),
            fixed=self.table.constants_for_search(self.fixed),
            ceilings=ceilings,
            prior_means=np.array([x.prior_mean for x in coefficients], float),
            prior_sds=np.array([x.prior_sd for x in coefficients], float),
        )

    @cached_property
    def design(self) -> Design:
        """The population's effects, as a design in which the whole study is one block."""
        effects = len(self.effects)
        whole_study = Pattern(
            units=np.arange(len(self.units.cell))[None],
            matrix=self.structure.matrix[:, :effects],
            parameter_index=self.structure.parameter_index[:effects],
            direct=np.zeros(effects, bool),
        )
        return Design([whole_study], self.units.of_trial, self.units.cell)

    def to_scale(self, coefficients: list[Coefficient], values: Floats, scale: float) -> Floats:
        """Convert values from s = 1 to `scale`. Their last axis runs over the `coefficients`."""
        factors = [self.table[x.parameter].to_scale(1.0, scale) for x in coefficients]
        return np.asarray(values * factors)

    def from_linear(self, linear: Floats) -> Floats:
        """Turn linear predictors into parameters, in place. The last axis runs over parameters."""
        ceilings = self.structure.ceilings
        is_logistic = ceilings > 0
        linear[..., is_logistic] = ceilings[is_logistic] / (1 + np.exp(-linear[..., is_logistic]))
        is_squared = self.table.where("is_squared")
        linear[..., is_squared] = np.sqrt(linear[..., is_squared])
        return linear

    def unit_parameters(self, coefficients: Floats) -> Floats:
        """Units by parameters, from one draw of each subject's coefficients."""
        (only_draw,) = self._parameters(
            coefficients[None], self.structure.matrix, self.unit_subject
        )
        for name in self.table.with_role("design"):
            only_draw[:, self.table.index(name)] = self.sample.congruency_codes[self.units.cell]
        return np.asarray(only_draw)

    def cell_parameters(self, draws: Floats) -> Floats:
        """Draws by cells by parameters, at each cell's mean of any predictor that varies by trial."""
        first_unit = np.searchsorted(self.units.cell, np.arange(len(self.sample)))
        sums = np.add.reduceat(self.structure.matrix * self.design.unit_sizes[:, None], first_unit)
        mean_rows = sums / self.sample.all_trials.sizes[:, None]
        return self._parameters(draws, mean_rows, self.unit_subject[first_unit])

    def _parameters(self, draws: Floats, rows: Floats, subject: Ints) -> Floats:
        """Draws by rows by parameters. `draws` is draws by subjects by coefficients."""
        linear = np.tile(self.structure.fixed, (len(draws), len(rows), 1))
        for k, parameter_index in enumerate(self.structure.parameter_index):
            linear[..., parameter_index] += rows[:, k] * draws[:, subject, k]
        return self.from_linear(linear)
