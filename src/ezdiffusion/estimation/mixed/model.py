"""A fitted mixed model, and the sampling errors of its effects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.mixed.population import (
    Gaussians,
    Hyperprior,
    PopulationFit,
    meta_analysis,
)
from ezdiffusion.estimation.mixed.structure import Structure
from ezdiffusion.estimation.mixed.subjects import UnitLikelihood

# Variances from a jackknife over subjects hold even where the model is wrong, but are a little too
# small. The model's own are a little too large. So the model's get this share in their mean.
SHARE_OF_MODEL = 1 / 3
# The trials say so little of a squared variability that it errs by this many times its standard error.
DOUBT = 2.0


@dataclass(frozen=True)
class MixedModel:
    """All numbers are at s = 1.

    Attributes:
        fixed: The parameters that are not estimated, with their values.
        possible: Linear predictors under which each unit's trials are possible.
        guesses_until: The end of the range of guesses, in seconds.
        mirrored: Whether drift changes sign with the stimulus.
    """

    sample: Sample
    structure: Structure
    likelihood: UnitLikelihood
    prior: Hyperprior
    population: PopulationFit
    fixed: dict[str, float]
    possible: Floats
    guesses_until: float
    mirrored: bool
    converged: bool

    @property
    def toward_upper(self) -> bool:
        """Whether drift points to a named response, not to the correct one."""
        return self.sample.response_coded and not self.mirrored

    @property
    def df(self) -> int:
        return len(self.population.coefficients) - 1

    def is_at_limit(self) -> Mask:
        """The cells of those who have a tested parameter within an SD of a bound, as guessers do."""
        structure, links = self.structure, self.likelihood.links
        linear = structure.linear_predictors(self.population.coefficients)
        covariances = structure.unit_covariances(self.population.subject_covariances)
        above_lower = np.where(structure.table.where("may_be_absent"), np.inf, linear - links.lower)
        room = np.minimum(above_lower, links.upper - linear)
        is_near = room < np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
        counts = structure.table.where("is_tested") & ~structure.table.where("is_weak")
        of_units = is_near[:, counts].any(axis=1)
        of_subjects = np.bincount(structure.subject, of_units) > 0
        return np.isin(np.arange(len(self.sample)), structure.cell[of_subjects[structure.subject]])

    def only(self, subjects: Mask) -> "MixedModel":
        """The model if only these subjects' trials told of the effects."""
        information, target = self.population.subjects
        kept = Gaussians(information * subjects[:, None, None], target * subjects[:, None])
        design = self.structure.to_coefficients
        return replace(
            self, population=meta_analysis(kept, design, self.population.covariance, self.prior)
        )

    def influences(self, group: Ints, sizes: Ints) -> Floats:
        """Subjects by effects: the jackknife's part of the errors, given each subject's group."""
        share = (1 - SHARE_OF_MODEL) * (sizes - 1) / sizes
        return np.asarray(self.population.influences() * np.sqrt(share)[group, None])

    @cached_property
    def other_errors(self) -> Floats:
        """The rest of the errors. The outer products of all these rows add up to their covariance."""
        covariance = self.population.effect_covariance
        of_model = np.sqrt(SHARE_OF_MODEL) * np.linalg.cholesky(covariance).T
        # The doubt reaches a contrast only if the cells in it differ much in some parameter.
        table = self.structure.table
        is_squared = np.array([table[x.parameter].is_squared for x in self.structure.effects])
        root = np.linalg.cholesky(covariance[is_squared][:, is_squared])
        doubt = np.sqrt(DOUBT**2 - 1) * np.linalg.solve(root, covariance[is_squared])
        return np.vstack([of_model, doubt])

    def covariance(self) -> Floats:
        """The sampling covariance of the effects."""
        one_group = np.zeros(len(self.population.coefficients), np.int64)
        errors = np.vstack([self.influences(one_group, np.bincount(one_group)), self.other_errors])
        return np.asarray(errors.T @ errors)
