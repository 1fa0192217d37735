"""A fitted mixed model, and the sampling errors of its effects."""

from dataclasses import dataclass, replace

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.mixed.population import (
    Gaussians,
    Hyperprior,
    PopulationFit,
    meta_analysis,
)
from ezdiffusion.estimation.mixed.structure import Structure
from ezdiffusion.estimation.mixed.subjects import UnitLikelihood

# The trials say so little of a squared variability that it errs by this many times its standard error.
DOUBT = 2.0


@dataclass(frozen=True)
class MixedModel:
    """All numbers are at s = 1.

    Attributes:
        fixed: The parameters that are not estimated, with their values.
        possible: Linear predictors under which each unit's trials are possible.
        mirrored: Whether drift changes sign with the stimulus.
    """

    sample: Sample
    structure: Structure
    likelihood: UnitLikelihood
    prior: Hyperprior
    population: PopulationFit
    fixed: dict[str, float]
    possible: Floats
    mirrored: bool
    converged: bool

    @property
    def toward_upper(self) -> bool:
        """Whether drift points to a named response, not to the correct one."""
        return self.sample.response_coded and not self.mirrored

    def only(self, subjects: Mask) -> "MixedModel":
        """The model if only these subjects' trials told of the effects."""
        information, target = self.population.subjects
        kept = Gaussians(information * subjects[:, None, None], target * subjects[:, None])
        design = self.structure.to_coefficients
        return replace(
            self, population=meta_analysis(kept, design, self.population.covariance, self.prior)
        )

    def doubt(self) -> Floats:
        """Rows whose outer products are what `DOUBT` adds to the covariance of the effects.

        It reaches a contrast only if the cells in it differ much in some parameter.
        """
        table = self.structure.table
        is_squared = np.array([table[x.parameter].is_squared for x in self.structure.effects])
        covariances = self.population.effect_covariance[is_squared]
        root = np.linalg.cholesky(covariances[:, is_squared])
        return np.asarray(np.sqrt(DOUBT**2 - 1) * np.linalg.solve(root, covariances))

    def covariance(self) -> Floats:
        """The sampling covariance of the effects, by the jackknife over subjects."""
        influences = self.population.influences()
        shrinkage = (len(influences) - 1) / len(influences)
        return np.asarray(shrinkage * influences.T @ influences + self.doubt().T @ self.doubt())
