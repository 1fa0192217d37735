"""The population, as a random-effects meta-analysis of the subjects' likelihoods."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, matrix_times_vector

# The penalty on the correlations weighs as much as this many subjects, and one more for every
# four coefficients. Without it, 30 subjects would often give a singular matrix.
CORRELATION_PENALTY = 2.0


class Gaussians(NamedTuple):
    """Normal log likelihoods, each of which peaks where `information @ x = target`."""

    information: Floats
    target: Floats


class Hyperprior(NamedTuple):
    """Weak priors, which matter only for what the trials say nothing about.

    Attributes:
        effects: The prior on the population's effects.
        widest_sds: For each coefficient, the scale of the half-normal prior on its SD.
        sd_powers: That prior is also multiplied by the SD to this power. That keeps the SD of an
            effect above zero (Chung et al., 2013), even where people hardly differ in it.
    """

    effects: Gaussians
    widest_sds: Floats
    sd_powers: Floats


@dataclass(frozen=True)
class PopulationFit:
    """The population's effects, given the covariance of the coefficients over subjects.

    Attributes:
        subjects: The subjects' likelihoods.
        covariance: That covariance.
        effects: The estimates of the effects.
        effect_covariance: Their sampling covariance, if the model is true.
        evidence: What each subject's trials say of the effects.
        coefficients: The posterior mean of each subject's coefficients.
        subject_covariances: Their posterior covariances, given the effects.
        weights: Each subject's weight matrix in the meta-analysis.
        weighted_residuals: That matrix times the distance of their own estimates from their means.
    """

    subjects: Gaussians
    covariance: Floats
    effects: Floats
    effect_covariance: Floats
    evidence: Gaussians
    coefficients: Floats
    subject_covariances: Floats
    weights: Floats
    weighted_residuals: Floats

    def influences(self) -> Floats:
        """Subjects by effects: how far each subject moves the effects, by being in the study."""
        scores = self.evidence.target - self.evidence.information @ self.effects
        of_others = np.linalg.inv(self.effect_covariance) - self.evidence.information
        return np.asarray(np.linalg.solve(of_others, scores[..., None])[..., 0])


def meta_analysis(
    subjects: Gaussians, design: Floats, covariance: Floats, prior: Hyperprior
) -> PopulationFit:
    """Generalised least squares. `design` is subjects by coefficients by effects."""
    precision = np.linalg.inv(covariance)
    subject_covariances = np.linalg.inv(precision + subjects.information)
    shrinkage = precision @ subject_covariances
    weights = shrinkage @ subjects.information
    weighted_estimates = matrix_times_vector(shrinkage, subjects.target)
    weighted_design = weights @ design
    evidence = Gaussians(
        design.mT @ weighted_design, matrix_times_vector(design.mT, weighted_estimates)
    )

    effect_covariance = np.linalg.inv(evidence.information.sum(axis=0) + prior.effects.information)
    effects = effect_covariance @ (evidence.target.sum(axis=0) + prior.effects.target)
    residuals = weighted_estimates - weighted_design @ effects
    return PopulationFit(
        subjects=subjects,
        covariance=covariance,
        effects=effects,
        effect_covariance=effect_covariance,
        evidence=evidence,
        coefficients=design @ effects + residuals @ covariance,
        subject_covariances=subject_covariances,
        weights=weights,
        weighted_residuals=residuals,
    )


def better_covariance(fit: PopulationFit, design: Floats, prior: Hyperprior) -> Floats:
    """One step toward the REML estimate, by the MM algorithm of Zhou et al. (2019).

    The gradient of the penalised log likelihood is half of `observed` − `expected`. The step is the
    positive definite matrix that would make the two equal, so it never leaves the possible ones.
    """
    covariance = fit.covariance
    variances = np.diag(covariance)
    penalty = CORRELATION_PENALTY + len(variances) / 4
    weighted_design = fit.weights @ design
    used_by_effects = weighted_design @ fit.effect_covariance @ weighted_design.mT

    observed = fit.weighted_residuals.T @ fit.weighted_residuals
    observed += penalty * np.linalg.inv(covariance)
    expected = (fit.weights - used_by_effects).sum(axis=0)
    expected += np.diag((penalty - prior.sd_powers) / variances + 1 / prior.widest_sds**2)

    root = np.linalg.cholesky((expected + expected.T) / 2)
    values, vectors = np.linalg.eigh(root.T @ covariance @ observed @ covariance @ root)
    factor = np.linalg.solve(root.T, vectors * np.abs(values) ** 0.25)
    return np.asarray(factor @ factor.T)
