"""A normal approximation to the posterior, which gives the sampler its coordinates and its start.

It is found by Fisher scoring for the coefficients, with an EM step for the SDs across subjects after
each round. `engine.hierarchy` explains the terms effect, deviation, coefficient and point.
"""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, matrix_times_vector
from ezdiffusion.base.errors import InputError
from ezdiffusion.engine.hierarchy import Coordinates, HierarchyArrays, linearise
from ezdiffusion.engine.likelihood import Work
from ezdiffusion.estimation.bayes.hierarchy import Hierarchy
from ezdiffusion.estimation.bayes.likelihoods import Observed

ROUNDS = 25
STEP_LENGTHS = 0.5 ** np.arange(8)
# If the first estimate makes an RT impossible, its times are multiplied by SHORTENING until none is.
MOST_SHORTENINGS = 12
SHORTENING = 0.7


class _CurrentEstimate(NamedTuple):
    """Each subject's coefficients, with the log likelihood and each unit's derivatives there."""

    coefficients: Floats
    loglik: float
    work: Work


class _Quadratic(NamedTuple):
    """Each subject's log likelihood near an estimate, which peaks where `information @ x = target`."""

    information: Floats
    target: Floats


class _Mode(NamedTuple):
    """The peak of the approximate posterior, for given SDs across subjects.

    Attributes:
        coefficients: Each subject's coefficients there.
        effect_precision: The precision matrix of the effects.
        deviation_variances: The variance of each subject's deviations, given the effects.
    """

    coefficients: Floats
    effect_precision: Floats
    deviation_variances: Floats


def approximate(
    hierarchy: Hierarchy, observed: Observed, starting_values: Floats
) -> tuple[Coordinates, Floats]:
    """The sampler's coordinates, and a point near the mode. `starting_values` has a row for each unit."""
    effects = len(hierarchy.effects)
    sds = hierarchy.structure.prior_sds[effects:] / 3
    current = _first_possible(hierarchy, observed, _first_coefficients(hierarchy, starting_values))
    for _ in range(ROUNDS):
        quadratic = _quadratic(hierarchy.structure, current)
        mode = _mode(hierarchy, quadratic, sds)
        current = _moved_toward(hierarchy, observed, current, mode.coefficients, sds)
        deviations = current.coefficients[:, effects:]
        sds = np.sqrt((deviations**2 + mode.deviation_variances).mean(axis=0))
    precision = (mode.effect_precision + mode.effect_precision.T) / 2  # rounding left it asymmetric
    coordinates = Coordinates(
        centre=current.coefficients[0, :effects].copy(),
        root=np.ascontiguousarray(np.linalg.cholesky(np.linalg.inv(precision))),
        information=np.ascontiguousarray(quadratic.information[:, effects:]),
        target=np.ascontiguousarray(quadratic.target[:, effects:]),
    )
    # The sampler starts at the last estimate, since its likelihood is known to be above zero.
    return coordinates, _point_at(coordinates, current.coefficients, sds)


def _first_coefficients(hierarchy: Hierarchy, starting_values: Floats) -> Floats:
    """The first estimate: each subject has their own intercepts, and conditions have no effect."""
    structure = hierarchy.structure
    effects = len(hierarchy.effects)
    coefficients = np.zeros((hierarchy.subjects, len(structure.parameter_index)))
    coefficients[:, :effects] = structure.prior_means[:effects]
    intercept_of = {x.parameter: k for k, x in enumerate(hierarchy.effects) if x.is_intercept}
    for k, deviation in enumerate(hierarchy.deviations, start=effects):
        # On a logit scale, all subjects begin at the centre of the prior.
        if deviation.is_intercept and not structure.ceilings[structure.parameter_index[k]]:
            of_units = starting_values[:, structure.parameter_index[k]]
            # A time parameter takes its smallest value, to stay below every unit's fastest RT.
            summary = np.min if hierarchy.table[deviation.parameter].is_time else np.median
            levels = np.array([summary(x) for x in np.split(of_units, structure.first_unit[1:-1])])
            coefficients[:, intercept_of[deviation.parameter]] = levels.mean()
            coefficients[:, k] = levels - levels.mean()
    return coefficients


def _evaluate(hierarchy: Hierarchy, observed: Observed, coefficients: Floats) -> _CurrentEstimate:
    loglik, work = linearise(coefficients, hierarchy.structure, *observed)
    return _CurrentEstimate(coefficients, loglik, work)


def _first_possible(
    hierarchy: Hierarchy, observed: Observed, coefficients: Floats
) -> _CurrentEstimate:
    """Shorten all times until no RT is below its non-decision time."""
    is_time = hierarchy.table.where("is_time")[hierarchy.structure.parameter_index]
    for _ in range(MOST_SHORTENINGS):
        current = _evaluate(hierarchy, observed, coefficients)
        if np.isfinite(current.loglik):
            return current
        coefficients[:, is_time] *= SHORTENING
    raise InputError(
        "impossible_rts",
        "The fixed parameters make some RTs impossible. Free them, or allow contaminants.",
    )


def _quadratic(structure: HierarchyArrays, current: _CurrentEstimate) -> _Quadratic:
    """Approximate each subject's log likelihood by a quadratic function of their coefficients.

    The chain rule turns the derivatives by each unit's parameters into those by the coefficients.
    """
    index = structure.parameter_index
    is_logistic = structure.ceilings > 0
    values = current.work.parameters[:, is_logistic]
    link_slopes = np.ones_like(current.work.parameters)
    link_slopes[:, is_logistic] = values * (1 - values / structure.ceilings[is_logistic])
    slopes = structure.matrix * link_slopes[:, index]

    first_units = structure.first_unit[:-1]
    information = np.empty((len(first_units), len(index), len(index)))
    for k in range(len(index)):  # one row at a time, since all at once could fill the memory
        of_units = slopes[:, k, None] * slopes * current.work.curvature[:, index[k], index]
        information[:, k] = np.add.reduceat(of_units, first_units)
    score = np.add.reduceat(slopes * current.work.gradient[:, index], first_units)
    return _Quadratic(information, score + matrix_times_vector(information, current.coefficients))


def _mode(hierarchy: Hierarchy, quadratic: _Quadratic, sds: Floats) -> _Mode:
    """Eliminate each subject's deviations, solve for the effects, and substitute back."""
    information, target = quadratic
    shared = slice(None, len(hierarchy.effects))
    own = slice(len(hierarchy.effects), None)
    prior_means = hierarchy.structure.prior_means[shared]
    prior_sds = hierarchy.structure.prior_sds[shared]

    own_covariance = np.linalg.inv(information[:, own, own] + np.diag(sds**-2.0))
    regression = information[:, shared, own] @ own_covariance
    left = (information[:, shared, shared] - regression @ information[:, own, shared]).sum(axis=0)
    right = (target[:, shared] - matrix_times_vector(regression, target[:, own])).sum(axis=0)
    precision = left + np.diag(prior_sds**-2.0)
    effects = np.linalg.solve(precision, right + prior_means / prior_sds**2)
    deviations = matrix_times_vector(
        own_covariance, target[:, own] - information[:, own, shared] @ effects
    )
    return _Mode(
        coefficients=np.hstack([np.tile(effects, (hierarchy.subjects, 1)), deviations]),
        effect_precision=precision,
        deviation_variances=np.diagonal(own_covariance, axis1=1, axis2=2),
    )


def _moved_toward(
    hierarchy: Hierarchy, observed: Observed, current: _CurrentEstimate, goal: Floats, sds: Floats
) -> _CurrentEstimate:
    """The longest step toward `goal` that raises the posterior; or the same estimate, if none does."""
    step = goal - current.coefficients
    to_beat = _log_posterior(hierarchy, current, sds)
    for length in STEP_LENGTHS:
        candidate = _evaluate(hierarchy, observed, current.coefficients + length * step)
        if _log_posterior(hierarchy, candidate, sds) > to_beat:
            return candidate
    return current


def _log_posterior(hierarchy: Hierarchy, current: _CurrentEstimate, sds: Floats) -> float:
    """The log posterior of an estimate, up to a constant, with the SDs across subjects held fixed."""
    effects = len(hierarchy.effects)
    structure = hierarchy.structure
    from_prior_mean = current.coefficients[0, :effects] - structure.prior_means[:effects]
    effect_z = from_prior_mean / structure.prior_sds[:effects]
    deviation_z = current.coefficients[:, effects:] / sds
    return current.loglik - float((effect_z**2).sum() + (deviation_z**2).sum()) / 2


def _point_at(coordinates: Coordinates, coefficients: Floats, sds: Floats) -> Floats:
    """The sampler's point that stands for these coefficients, whose effects are at the centre."""
    effects = len(coordinates.centre)
    factor = np.linalg.cholesky(coordinates.information[:, :, effects:] + np.diag(sds**-2.0))
    from_data = coordinates.target - matrix_times_vector(coordinates.information, coefficients)
    slope = from_data - coefficients[:, effects:] / sds**2
    z = -np.linalg.solve(factor, slope[..., None])
    return np.concatenate([np.zeros(effects), np.log(sds), z.ravel()])
