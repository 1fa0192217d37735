"""The log posterior of a hierarchical model, in coordinates where it is nearly standard normal.

A *unit* is a set of trials that share their parameters, which are `fixed + X β + Z u`. The
*effects* β belong to the population. A subject's *deviations* u are normal, with SDs σ. A subject's
*coefficients* are β followed by their own u.

If a subject's likelihood were normal, u given β and σ would have precision Λ = H + diag(1/σ²) and
mean Λ⁻¹(b − Cβ). The sampler moves z, with u = mean + L⁻ᵀz and Λ = LLᵀ. The posterior is exact for
any H, b and C. If they approximate the likelihood well, z is nearly independent of σ, whether a
subject has few trials or many.

The sampler's *point* holds standardised effects, then log σ, then each subject's z. A name that
starts with `by_` is a derivative of the log posterior.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.engine.compiling import helper, inlined, kernel, lean
from ezdiffusion.engine.constants import FALSE, TRUE, ZERO
from ezdiffusion.engine.likelihood import Data, Work, add_runs, clear_unit, unit_barrier, workspace
from ezdiffusion.engine.wiener.summary import SUMMARY_SIZE, add_cell
from ezdiffusion.engine.wiener.truncated_summary import add_truncated_cell

FACTORS_PER_LOG = 8  # logarithms are slow, and a product of this many factors cannot overflow


class HierarchyArrays(NamedTuple):
    """The model, as arrays.

    Attributes:
        matrix: Units by coefficients: the columns of X, and then those of Z.
        parameter_index: The parameter that each column adds to.
        first_unit: Each subject's first unit, and one more to mark the end.
        fixed: Each parameter's fixed value, or 0 if it is free.
        ceilings: Where positive, the parameter is this times the logistic of its linear predictor.
        prior_means: For each column, the mean of the normal prior on its β; 0 for those of Z.
        prior_sds: The SD of that prior, or the scale of the half-normal prior on its σ.
    """

    matrix: Floats
    parameter_index: Ints
    first_unit: Ints
    fixed: Floats
    ceilings: Floats
    prior_means: Floats
    prior_sds: Floats


class Coordinates(NamedTuple):
    """What turns the sampler's point into coefficients.

    Attributes:
        centre: β where the standardised effects are zero.
        root: The matrix that turns the standardised effects into β's distance from there.
        information: Each subject's C and H, side by side: deviations by coefficients.
        target: Each subject's b.
    """

    centre: Floats
    root: Floats
    information: Floats
    target: Floats


class _Unfolded(NamedTuple):
    """The quantities that are computed from one point of the sampler.

    Attributes:
        coefficients: Each subject's β and u.
        precision: 1/σ² for each deviation.
        inverses: Each subject's L⁻¹.
        means: Each subject's mean of u.
        log_prior: The log prior, with the Jacobian of the change of coordinates.
    """

    coefficients: Floats
    precision: Floats
    inverses: Floats
    means: Floats
    log_prior: float


@kernel
def linearise(
    coefficients: Floats, structure: HierarchyArrays, data: Data, summaries: Floats, shapes: Floats
) -> tuple[float, Work]:
    """The log likelihood of each subject's coefficients, with each unit's gradient and curvature."""
    work = workspace(data, len(structure.matrix), len(structure.fixed))
    _set_parameters(coefficients, structure, work.parameters)
    return _likelihood(data, summaries, shapes, work, TRUE), work


@kernel
def unfold(
    points: Floats, structure: HierarchyArrays, coordinates: Coordinates, out: Floats
) -> None:
    """Write each subject's coefficients at each point."""
    for draw in range(len(points)):
        coefficients = _unfold(points[draw], structure, coordinates).coefficients
        for subject in range(coefficients.shape[0]):
            for k in range(coefficients.shape[1]):
                out[draw, subject, k] = coefficients[subject, k]


@kernel
def log_posterior(
    point: Floats,
    structure: HierarchyArrays,
    coordinates: Coordinates,
    data: Data,
    summaries: Floats,
    shapes: Floats,
    work: Work,
) -> tuple[float, Floats]:
    """The log posterior at a point, up to a constant, and its gradient."""
    unfolded = _unfold(point, structure, coordinates)
    _set_parameters(unfolded.coefficients, structure, work.parameters)
    total = unfolded.log_prior + _likelihood(data, summaries, shapes, work, FALSE)
    if not total > -math.inf:
        return -math.inf, np.zeros(len(point))
    return total, _gradient(point, structure, coordinates, unfolded, work)


@helper
def _unfold(point: Floats, structure: HierarchyArrays, coordinates: Coordinates) -> _Unfolded:
    """Turn a point into β, then σ, then each subject's u."""
    subjects, deviations = coordinates.target.shape
    effects = len(coordinates.centre)
    coefficients = np.empty((subjects, effects + deviations))
    log_prior = 0.0
    for k in range(effects):
        beta = coordinates.centre[k]
        for j in range(effects):
            beta += coordinates.root[k, j] * point[j]
        for subject in range(subjects):
            coefficients[subject, k] = beta
        log_prior -= ((beta - structure.prior_means[k]) / structure.prior_sds[k]) ** 2 / 2

    precision = np.empty(deviations)
    for k in range(deviations):
        log_sd = point[effects + k]
        precision[k] = math.exp(-2 * log_sd)
        half_normal = 0.5 / (precision[k] * structure.prior_sds[effects + k] ** 2)
        log_prior += (1 - subjects) * log_sd - half_normal

    inverses = np.empty((subjects, deviations, deviations))
    means = np.empty((subjects, deviations))
    scratch = np.empty(deviations)
    for subject in range(subjects):
        inverse = inverses[subject]
        information = coordinates.information[subject]
        log_prior += _invert_factor(information, precision, inverse, scratch)
        mean = means[subject]
        for k in range(deviations):
            mean[k] = coordinates.target[subject, k]
            for j in range(effects):
                mean[k] -= information[k, j] * coefficients[subject, j]
        _times(inverse, mean, scratch)
        _transposed_times(inverse, scratch, mean)
        _transposed_times(inverse, point[_z_place(effects, deviations, subject)], scratch)
        for k in range(deviations):
            coefficients[subject, effects + k] = mean[k] + scratch[k]
            log_prior -= coefficients[subject, effects + k] ** 2 * precision[k] / 2
    return _Unfolded(coefficients, precision, inverses, means, log_prior)


@helper
def _gradient(
    point: Floats,
    structure: HierarchyArrays,
    coordinates: Coordinates,
    unfolded: _Unfolded,
    work: Work,
) -> Floats:
    """Carry each unit's gradient back to the point, by the chain rule."""
    coefficients, precision, inverses, means, _ = unfolded
    subjects, deviations = means.shape
    effects = len(coordinates.centre)
    gradient = np.zeros(len(point))
    # The derivatives by the effects β are summed over subjects; those by u are one subject's.
    by_coefficient = np.zeros(effects + deviations)
    by_deviation = by_coefficient[effects:]
    by_target = np.empty(deviations)
    for subject in range(subjects):
        for k in range(deviations):
            by_deviation[k] = -coefficients[subject, effects + k] * precision[k]
        _add_units(structure, work, subject, by_coefficient)
        inverse = inverses[subject]
        z = point[_z_place(effects, deviations, subject)]
        by_z = gradient[_z_place(effects, deviations, subject)]
        _times(inverse, by_deviation, by_z)
        _transposed_times(inverse, by_z, by_target)
        for k in range(deviations):
            for j in range(effects):
                by_coefficient[j] -= coordinates.information[subject, k, j] * by_target[k]
            # The precision acts through the prior on u and through u's mean,
            deviation = coefficients[subject, effects + k]
            by_precision = -(deviation**2) / 2 - by_target[k] * means[subject, k]
            # and also through the factor L and its determinant.
            earlier = 0.0
            for i in range(k, deviations):
                here = inverse[i, k] * by_z[i]
                by_precision -= inverse[i, k] * (z[i] * (earlier + here / 2) + inverse[i, k] / 2)
                earlier += here
            gradient[effects + k] -= 2 * precision[k] * by_precision

    for k in range(deviations):
        half_normal = 1 / (precision[k] * structure.prior_sds[effects + k] ** 2)
        gradient[effects + k] += 1 - subjects - half_normal
    for k in range(effects):
        from_prior = (coefficients[0, k] - structure.prior_means[k]) / structure.prior_sds[k] ** 2
        for j in range(effects):
            gradient[j] += coordinates.root[k, j] * (by_coefficient[k] - from_prior)
    return gradient


@inlined
def _z_place(effects: int, deviations: int, subject: int) -> slice:
    """Where a subject's z stands in a point, and in its gradient."""
    first = effects + deviations * (subject + 1)
    return slice(first, first + deviations)


@inlined
def _add_units(
    structure: HierarchyArrays, work: Work, subject: int, by_coefficient: Floats
) -> None:
    """Add the gradient of a subject's log likelihood by their coefficients."""
    for unit in range(structure.first_unit[subject], structure.first_unit[subject + 1]):
        for j in range(len(structure.fixed)):
            if structure.ceilings[j] > 0:
                value = work.parameters[unit, j]
                work.gradient[unit, j] *= value * (1 - value / structure.ceilings[j])
        for k in range(len(by_coefficient)):
            by_parameter = work.gradient[unit, structure.parameter_index[k]]
            by_coefficient[k] += structure.matrix[unit, k] * by_parameter


@lean
def _set_parameters(coefficients: Floats, structure: HierarchyArrays, parameters: Floats) -> None:
    """Write each unit's parameters, from its subject's coefficients."""
    for subject in range(len(coefficients)):
        for unit in range(structure.first_unit[subject], structure.first_unit[subject + 1]):
            for j in range(len(structure.fixed)):
                parameters[unit, j] = structure.fixed[j]
            for k in range(len(structure.parameter_index)):
                contribution = structure.matrix[unit, k] * coefficients[subject, k]
                parameters[unit, structure.parameter_index[k]] += contribution
            for j in range(len(structure.fixed)):
                if structure.ceilings[j] > 0:
                    odds_against = math.exp(-parameters[unit, j])
                    parameters[unit, j] = structure.ceilings[j] / (1 + odds_against)


@helper
def _likelihood(
    data: Data, summaries: Floats, shapes: Floats, work: Work, with_curvature: bool
) -> float:
    """The log likelihood of the summaries, if there are any, or else of the trials."""
    for unit in range(len(work.loglik)):
        clear_unit(work, unit, with_curvature)
        if summaries.shape[1] > SUMMARY_SIZE:
            is_possible = add_truncated_cell(summaries[unit], shapes, work, unit, with_curvature)
        elif len(summaries):
            is_possible = add_cell(summaries[unit], shapes, work, unit, with_curvature)
        else:
            is_possible = unit_barrier(data, work, unit, 0.0) > -math.inf
        if not is_possible:
            return -math.inf
    add_runs(data, ZERO, len(data.runs) - 1, work, with_curvature)
    total = 0.0
    for unit in range(len(work.loglik)):
        total += work.loglik[unit]
    return total


@lean
def _invert_factor(information: Floats, precision: Floats, inverse: Floats, row: Floats) -> float:
    """Write L⁻¹ into `inverse`, and give its log determinant. `row` holds each row of L in turn."""
    deviations = len(precision)
    effects = information.shape[1] - deviations
    product = 1.0
    log_determinant = 0.0
    for i in range(deviations):
        diagonal = information[i, effects + i] + precision[i]
        for j in range(i):
            row[j] = 0.0
            for k in range(j + 1):
                row[j] += inverse[j, k] * information[i, effects + k]
            diagonal -= row[j] * row[j]
        inverse[i, i] = 1 / math.sqrt(diagonal)
        for j in range(i):
            entry = 0.0
            for k in range(j, i):
                entry += row[k] * inverse[k, j]
            inverse[i, j] = -entry * inverse[i, i]
        product *= inverse[i, i]
        if (i + 1) % FACTORS_PER_LOG == 0 or i + 1 == deviations:
            log_determinant += math.log(product)
            product = 1.0
    return log_determinant


@lean
def _times(triangle: Floats, x: Floats, out: Floats) -> None:
    """Write a lower triangular matrix times `x`."""
    for i in range(len(x)):
        out[i] = 0.0
        for j in range(i + 1):
            out[i] += triangle[i, j] * x[j]


@lean
def _transposed_times(triangle: Floats, x: Floats, out: Floats) -> None:
    """Write the transpose of a lower triangular matrix times `x`."""
    for j in range(len(x)):
        out[j] = 0.0
        for i in range(j, len(x)):
            out[j] += triangle[i, j] * x[i]
