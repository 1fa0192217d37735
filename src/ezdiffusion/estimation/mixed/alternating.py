"""Improving the subjects' likelihoods and the population in turn, until the effects settle."""

from collections import Counter

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.watching import progress
from ezdiffusion.estimation.mixed.population import (
    Gaussians,
    Hyperprior,
    PopulationFit,
    better_covariance,
    meta_analysis,
)
from ezdiffusion.estimation.mixed.structure import Structure
from ezdiffusion.estimation.mixed.subjects import UnitLikelihood, as_gaussians

LEAST_ROUNDS = 4
MOST_ROUNDS = 60
# In each round the covariance takes this many steps for each effect of a parameter, up to a limit.
STEPS_OF_COVARIANCE = 4
MOST_STEPS = 20
SETTLED = 0.05  # the fit ends when no tested effect moves by more than this many standard errors
# A large study has tiny errors. Beyond this many subjects, `SETTLED` grows, up to threefold.
LARGE_STUDY = 100
LONGEST_STEP = 3.0  # of a subject's coefficients, in posterior SDs
# These two are shares of the widest SDs that the prior expects.
FIRST_POSTERIOR_SD = 0.03
FIRST_POPULATION_SD = 0.2
# A subject's share of each new likelihood shrinks when their steps turn back, and otherwise grows.
SHRINKING = 0.6
GROWING = 1.3


def alternate(
    likelihood: UnitLikelihood, structure: Structure, prior: Hyperprior, first: Floats
) -> tuple[PopulationFit, bool]:
    """The population's fit, and whether it converged. `first` has each unit's linear predictors."""
    design = structure.to_coefficients
    is_tested = [structure.table[x.parameter].is_tested for x in structure.effects]
    coefficients = structure.nearest_coefficients(first)
    covariance = np.diag((FIRST_POPULATION_SD * prior.widest_sds) ** 2)
    posterior = np.diag((FIRST_POSTERIOR_SD * prior.widest_sds) ** 2)
    subjects = as_gaussians(likelihood, structure, coefficients, posterior[None], first)
    effects = np.zeros(design.shape[-1])
    shares = np.ones(len(coefficients))
    last_step = np.zeros_like(coefficients)

    settled = SETTLED * np.clip(len(coefficients) / LARGE_STUDY, 1, 3)
    most_effects = max(Counter(structure.coefficient_parameter).values()) - 1
    steps = min(STEPS_OF_COVARIANCE * max(most_effects, 1), MOST_STEPS)

    for number in progress(range(1, MOST_ROUNDS + 1), MOST_ROUNDS, ""):
        for _ in range(steps):
            fit = meta_analysis(subjects, design, covariance, prior)
            covariance = better_covariance(fit, design, prior)
        moved = np.abs(fit.effects - effects) / np.sqrt(np.diag(fit.effect_covariance))
        if number >= LEAST_ROUNDS and (moved[is_tested] < settled).all():
            return fit, True
        effects = fit.effects

        step = fit.coefficients - coefficients
        scaled_step = np.linalg.solve(fit.subject_covariances, step[..., None])[..., 0]
        lengths = np.sqrt((step * scaled_step).sum(axis=1, keepdims=True))
        coefficients = coefficients + step * LONGEST_STEP / np.maximum(lengths, LONGEST_STEP)
        turns_back = (last_step * scaled_step).sum(axis=1) < 0
        shares = np.where(turns_back, shares * SHRINKING, np.minimum(shares * GROWING, 1))
        last_step = step

        new = as_gaussians(likelihood, structure, coefficients, fit.subject_covariances, first)
        subjects = _blended(subjects, new, shares)
    return fit, False


def _blended(old: Gaussians, new: Gaussians, shares: Floats) -> Gaussians:
    """Move each subject's likelihood only this share of the way, so that it does not oscillate."""
    return Gaussians(
        old.information + shares[:, None, None] * (new.information - old.information),
        old.target + shares[:, None] * (new.target - old.target),
    )
