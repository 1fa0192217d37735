"""The log posterior of a hierarchical model, in coordinates where it is nearly standard normal.

A unit's parameters are `fixed + X β + Z u`, where a subject's deviations u are normal with SDs σ.
Were the subject's likelihood normal, u given β and σ would have precision Λ = H + diag(1/σ²) and
mean Λ⁻¹(b − Cβ). The sampler moves z, with u = mean + L⁻ᵀz and Λ = LLᵀ. This is exact for any
H, b and C; good ones remove the funnel, whether a subject has few trials or many.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.engine.compiling import helper, kernel, lean
from ezdiffusion.engine.constants import FALSE, TRUE, ZERO
from ezdiffusion.engine.likelihood import Data, Work, add_runs, clear_unit, unit_barrier, workspace
from ezdiffusion.engine.wiener.summary import add_cell


class Structure(NamedTuple):
    """The model. Columns are those of X and then those of Z.

    Attributes:
        first_unit: Of each subject, and one more to mark the end.
        parameter_index: The parameter that each column adds to.
        ceilings: Where positive, the parameter is this times the logistic of its linear predictor.
        priors: Means, then SDs: normal for β, and half-normal for σ.
    """

    matrix: Floats
    parameter_index: Ints
    first_unit: Ints
    fixed: Floats
    ceilings: Floats
    priors: Floats


class Coordinates(NamedTuple):
    """β is `centre + root @` the sampler's first numbers; then come log σ, and each subject's z.

    Attributes:
        normal: For each subject, the matrix [C, H, b].
    """

    centre: Floats
    root: Floats
    normal: Floats


@lean
def _invert_factor(normal: Floats, precision: Floats, inverse: Floats) -> float:
    """Write L⁻¹ into `inverse`, and give its log determinant."""
    size, product, log_determinant = len(precision), 1.0, 0.0
    skip = normal.shape[1] - size - 1
    for i in range(size):
        row, diagonal = inverse[size], normal[i, skip + i] + precision[i]  # a spare row holds L's
        for j in range(i):
            row[j] = 0.0
            for k in range(j + 1):
                row[j] += inverse[j, k] * normal[i, skip + k]
            diagonal -= row[j] * row[j]
        inverse[i, i] = 1 / math.sqrt(diagonal)
        for j in range(i):
            entry = 0.0
            for k in range(j, i):
                entry += row[k] * inverse[k, j]
            inverse[i, j] = -entry * inverse[i, i]
        product *= inverse[i, i]
        if i % 8 == 7 or i == size - 1:
            product, log_determinant = 1.0, log_determinant + math.log(product)
    return log_determinant


@lean
def _forward(inverse: Floats, x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        out[i] = 0.0
        for j in range(i + 1):
            out[i] += inverse[i, j] * x[j]


@lean
def _backward(inverse: Floats, x: Floats, out: Floats) -> None:
    for j in range(len(x)):
        out[j] = 0.0
        for i in range(j, len(x)):
            out[j] += inverse[i, j] * x[i]


@helper
def _unfold(
    x: Floats, structure: Structure, at: Coordinates
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """Each subject's [β, u]; 1/σ²; each one's L⁻¹ and mean of u; the log prior with its Jacobian."""
    (subjects, size), fixed, priors = at.normal.shape[:2], len(at.centre), structure.priors
    values, precision = np.empty((subjects, fixed + size)), np.empty(size)
    inverses, means, spare = (
        np.empty((subjects, size + 1, size)),
        np.empty((subjects, size)),
        np.empty((2, size)),
    )
    total = 0.0
    for k in range(fixed):
        beta = at.centre[k]
        for j in range(fixed):
            beta += at.root[k, j] * x[j]
        for s in range(subjects):
            values[s, k] = beta
        total -= ((beta - priors[0, k]) / priors[1, k]) ** 2 / 2
    for k in range(size):
        precision[k] = math.exp(-2 * x[fixed + k])
        total += (1 - subjects) * x[fixed + k] - 0.5 / (precision[k] * priors[1, fixed + k] ** 2)
    for s in range(subjects):
        total += _invert_factor(at.normal[s], precision, inverses[s])
        for k in range(size):
            spare[0, k] = at.normal[s, k, fixed + size]
            for j in range(fixed):
                spare[0, k] -= at.normal[s, k, j] * values[s, j]
        _forward(inverses[s], spare[0], spare[1])
        _backward(inverses[s], spare[1], means[s])
        _backward(inverses[s], x[fixed + size * (s + 1) : fixed + size * (s + 2)], spare[0])
        for k in range(size):
            values[s, fixed + k] = means[s, k] + spare[0, k]
            total -= values[s, fixed + k] ** 2 * precision[k] / 2
    return values, precision, inverses, means, total


@lean
def _set_parameters(values: Floats, structure: Structure, parameters: Floats) -> None:
    for s in range(len(values)):
        for unit in range(structure.first_unit[s], structure.first_unit[s + 1]):
            for j in range(len(structure.fixed)):
                parameters[unit, j] = structure.fixed[j]
            for k in range(len(structure.parameter_index)):
                parameters[unit, structure.parameter_index[k]] += (
                    structure.matrix[unit, k] * values[s, k]
                )
            for j in range(len(structure.fixed)):
                if structure.ceilings[j] > 0:
                    parameters[unit, j] = structure.ceilings[j] / (
                        1 + math.exp(-parameters[unit, j])
                    )


@helper
def _likelihood(
    data: Data, summaries: Floats, shapes: Floats, work: Work, with_curvature: bool
) -> float:
    """The log likelihood of the summaries, if there are any, or else of the trials."""
    for unit in range(len(work.loglik)):
        clear_unit(work, unit, with_curvature)
        if len(summaries):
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


@kernel
def linearise(
    values: Floats, structure: Structure, data: Data, summaries: Floats, shapes: Floats
) -> tuple[float, Work]:
    """The log likelihood at each subject's [β, u], with each unit's gradient and curvature."""
    work = workspace(data, len(structure.matrix), len(structure.fixed))
    _set_parameters(values, structure, work.parameters)
    return _likelihood(data, summaries, shapes, work, TRUE), work


@kernel
def unfold(draws: Floats, structure: Structure, at: Coordinates, out: Floats) -> None:
    """Write each draw's [β, u] for each subject."""
    for i in range(len(draws)):
        values = _unfold(draws[i], structure, at)[0]
        for s in range(values.shape[0]):
            for k in range(values.shape[1]):
                out[i, s, k] = values[s, k]


@kernel
def log_posterior(
    x: Floats,
    structure: Structure,
    at: Coordinates,
    data: Data,
    summaries: Floats,
    shapes: Floats,
    work: Work,
) -> tuple[float, Floats]:
    """Its value, up to a constant, and its gradient."""
    values, precision, inverses, means, total = _unfold(x, structure, at)
    _set_parameters(values, structure, work.parameters)
    total += _likelihood(data, summaries, shapes, work, FALSE)
    (subjects, size), fixed, priors = means.shape, len(at.centre), structure.priors
    gradient, by_values, by_mean = np.zeros(len(x)), np.zeros(fixed + size), np.empty(size)
    if not total > -math.inf:
        return -math.inf, gradient
    for s in range(subjects):
        by_u, inverse, first = by_values[fixed:], inverses[s], fixed + size * (s + 1)
        for k in range(size):
            by_u[k] = -values[s, fixed + k] * precision[k]
        for unit in range(structure.first_unit[s], structure.first_unit[s + 1]):
            for j in range(len(structure.fixed)):
                if structure.ceilings[j] > 0:
                    p = work.parameters[unit, j]
                    work.gradient[unit, j] *= p * (1 - p / structure.ceilings[j])
            for k in range(fixed + size):
                by_values[k] += (
                    structure.matrix[unit, k] * work.gradient[unit, structure.parameter_index[k]]
                )
        z, by_z = x[first : first + size], gradient[first : first + size]
        _forward(inverse, by_u, by_z)
        _backward(inverse, by_z, by_mean)
        for k in range(size):
            for j in range(fixed):
                by_values[j] -= at.normal[s, k, j] * by_mean[k]
            # The precision acts through the prior, the mean, the factor L and its determinant.
            by_precision, before = -(values[s, fixed + k] ** 2) / 2 - by_mean[k] * means[s, k], 0.0
            for i in range(k, size):
                here = inverse[i, k] * by_z[i]
                by_precision -= inverse[i, k] * (z[i] * (before + here / 2) + inverse[i, k] / 2)
                before += here
            gradient[fixed + k] -= 2 * precision[k] * by_precision
    for k in range(size):
        gradient[fixed + k] += 1 - subjects - 1 / (precision[k] * priors[1, fixed + k] ** 2)
    for k in range(fixed):
        by_beta = by_values[k] - (values[0, k] - priors[0, k]) / priors[1, k] ** 2
        for j in range(fixed):
            gradient[j] += at.root[k, j] * by_beta
    return total, gradient
