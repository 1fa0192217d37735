"""The equations of EZ with a biased start, where each stimulus has its own drift and non-decision time.

Each of two cells gives accuracy, RT mean and RT variance. For any start, a cell's accuracy fixes its
*strength*, which is drift × boundary, and then its variance fixes the boundary. The solution is the
start at which the two cells give the same boundary.

Arrays have the stimulus (lower, upper) on their first axis, if they differ by it, and the pair of
cells on their last. A stimulus's drift and its *own start* are measured toward its correct response.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import newton
from scipy.optimize.elementwise import find_root

from ezdiffusion.base.arrays import Floats, Ints, expit, logit
from ezdiffusion.engine.wiener.moments import (
    ACCURACY,
    MEAN,
    VARIANCE,
    cumulants,
    summary_covariance,
    upper_logit,
)
from ezdiffusion.estimation.ez.summaries import Summaries

GRID = np.linspace(0.02, 0.98, 25)  # the starts at which to look for a bracket around the solution
CENTRAL_GRID = GRID[np.abs(GRID - 0.5) < 0.18]
TOLERANCES = {"xatol": 1e-12, "xrtol": 1e-12, "fatol": 1e-12}
DERIVATIVE_STEP = 1e-5  # the step of numerical derivatives
UNKNOWNS = 6  # two drifts, a boundary, two non-decision times and a start; as many as summaries


class Solution(NamedTuple):
    """The parameters of each pair of cells. Drift and non-decision time differ by stimulus."""

    drift: Floats
    boundary: Floats
    nondecision: Floats
    start: Floats

    @classmethod
    def from_rows(cls, rows: Floats) -> "Solution":
        """The reverse of `np.vstack(solution)`."""
        lower_drift, upper_drift, boundary, lower_time, upper_time, start = rows
        return cls(
            drift=np.array([lower_drift, upper_drift]),
            boundary=boundary,
            nondecision=np.array([lower_time, upper_time]),
            start=start,
        )


def solve(summaries: Summaries, pooled: bool = False) -> Solution:
    """The parameters that give these summaries exactly; NaN for a pair that has no solution."""
    log_odds = logit(summaries.usable_accuracy)
    log_variance = np.log(summaries.usable_variance)

    def implied(start: Floats, pair: Ints) -> tuple[Floats, Floats, Floats]:
        """At a start: each cell's strength, its log boundary, and its mean at a boundary of 1."""
        own_start = own_starts(start)
        strength = _strength(log_odds[:, pair], own_start)
        mean, variance = _mean_and_variance(strength, own_start, pooled)
        # The variance grows with the fourth power of the boundary.
        return strength, (log_variance[:, pair] - np.log(variance)) / 4, mean

    def disagreement(start: Floats, pair: Ints) -> Floats:
        _, (if_lower, if_upper), _ = implied(start, pair)
        return np.asarray(if_lower - if_upper)

    pair = np.arange(log_odds.shape[-1])
    bracket = _least_biased_bracket(disagreement, pair)
    found = find_root(disagreement, bracket, args=(pair,), tolerances=TOLERANCES)
    start = np.where(found.success, found.x, np.nan)
    strength, log_boundary, mean = implied(start, pair)
    boundary = np.exp(log_boundary.mean(axis=0))
    return Solution(strength / boundary, boundary, summaries.mean - mean * boundary**2, start)


def standard_errors(solution: Solution, summaries: Summaries, pooled: bool) -> Solution:
    """The standard error of each parameter, by the delta method."""
    covariance = of_pair(_cell_covariance(solution, summaries, pooled))
    return delta_method(solution, lambda x: _predicted(x, pooled), covariance)


def delta_method(
    solution: Solution, predicted: Callable[[Solution], Floats], covariance: Floats
) -> Solution:
    """Standard errors, from the summaries that are `predicted` and their covariance."""
    rows = np.vstack(solution)
    slopes = []
    for k in range(UNKNOWNS):
        step = np.zeros((UNKNOWNS, 1))
        step[k] = DERIVATIVE_STEP
        above = predicted(Solution.from_rows(rows + step))
        below = predicted(Solution.from_rows(rows - step))
        slopes.append((above - below) / (2 * DERIVATIVE_STEP))
    inverse = inverted(np.stack(slopes, axis=-1))
    return Solution.from_rows(np.sqrt(((inverse @ covariance) * inverse).sum(axis=-1)).T)


def of_pair(cell_covariance: Floats) -> Floats:
    """The covariance of both cells' summaries, which are independent since their trials differ."""
    of_lower, of_upper = cell_covariance
    zeros = np.zeros_like(of_lower)
    return np.block([[of_lower, zeros], [zeros, of_upper]])


def inverted(matrices: Floats) -> Floats:
    """Each matrix's inverse, or NaN if it has none."""
    # NumPy raises an error for the whole array if one matrix is singular, so leave those out.
    is_invertible = np.abs(np.linalg.det(matrices)) > 0
    inverse = np.full_like(matrices, np.nan)
    inverse[is_invertible] = np.linalg.inv(matrices[is_invertible])
    return inverse


def _least_biased_bracket(
    disagreement: Callable[[Floats, Ints], Floats], pairs: Ints
) -> tuple[Floats, Floats]:
    """For each pair, two neighbouring starts in `GRID` between which the solution lies.

    `disagreement` changes sign between them. Of several such brackets, the nearest to 0.5 is taken.
    """
    lower = np.full(len(pairs), np.nan)
    upper = np.full(len(pairs), np.nan)
    # Most starts are near 0.5, so the whole grid is needed for only a few pairs.
    for grid in (CENTRAL_GRID, GRID):
        unbracketed = pairs[np.isnan(lower)]
        if not len(unbracketed):
            break
        on_grid = disagreement(grid[:, None], unbracketed[None])
        changes_sign = on_grid[:-1] * on_grid[1:] <= 0
        bias = np.abs((grid[:-1] + grid[1:]) / 2 - 0.5)
        step = np.where(changes_sign, bias[:, None], np.inf).argmin(axis=0)
        is_found = changes_sign.any(axis=0)
        lower[unbracketed[is_found]] = grid[step[is_found]]
        upper[unbracketed[is_found]] = grid[step[is_found] + 1]
    return lower, upper


def own_starts(start: Floats) -> Floats:
    """The start of each stimulus, measured toward its correct response."""
    return np.array([1 - start, start])


def _strength(log_odds: Floats, own_start: Floats) -> Floats:
    """The drift × boundary that gives these log odds of a correct response."""
    if log_odds.size == 0:  # no subject has both stimuli
        return np.empty(log_odds.shape)
    # A cell with no data is solved as one at chance, since a NaN would never converge.
    is_known = np.isfinite(log_odds + own_start)
    target = np.where(is_known, log_odds, 0).ravel()
    start = np.where(is_known, own_start, 0.5).ravel()

    def excess(strength: Floats) -> Floats:
        return upper_logit(strength, boundary=1, start=start) - target

    def slope(strength: Floats) -> Floats:
        return (excess(strength + DERIVATIVE_STEP) - excess(strength)) / DERIVATIVE_STEP

    # With no drift the log odds are those of the start, and from there they rise with a slope of 1.
    # They rise smoothly and steadily, so Newton's method needs no bracket.
    strength = newton(excess, target - logit(start), fprime=slope, tol=1e-7)
    return np.where(is_known, strength.reshape(is_known.shape), np.nan)


def _both_responses(strength: Floats, own_start: Floats, orders: int) -> tuple[Floats, Floats]:
    """The probabilities of a correct response and of an error, and their times' cumulants.

    The cumulants are at a boundary of 1, and have the response on their second axis.
    """
    accuracy = expit(upper_logit(strength, boundary=1, start=own_start))
    of_correct = cumulants(strength, boundary=1, start=own_start, orders=orders)
    of_errors = cumulants(strength, boundary=1, start=1 - own_start, orders=orders)
    return np.array([accuracy, 1 - accuracy]), np.stack([of_correct, of_errors], axis=1)


def _mean_and_variance(strength: Floats, own_start: Floats, pooled: bool) -> Floats:
    """The mean and variance of decision time at a boundary of 1. Errors count only if `pooled`."""
    if not pooled:
        return cumulants(strength, boundary=1, start=own_start, orders=2)
    return pooled_mean_and_variance(*_both_responses(strength, own_start, orders=2))


def pooled_mean_and_variance(shares: Floats, kappa: Floats) -> Floats:
    """The mean and variance of both responses together, from their shares and their cumulants."""
    means, variances = kappa
    mean = (shares * means).sum(axis=0)
    return np.array([mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0)])


def _predicted(solution: Solution, pooled: bool) -> Floats:
    """Pairs by summaries: logit accuracy, RT mean and log RT variance of one cell, then the other."""
    drift, boundary, nondecision, start = solution
    own_start = own_starts(start)
    mean, variance = _mean_and_variance(drift * boundary, own_start, pooled)
    summaries = [
        upper_logit(drift, boundary, own_start),
        nondecision + mean * boundary**2,
        np.log(variance * boundary**4),
    ]
    return side_by_side(summaries)


def side_by_side(summaries: list[Floats]) -> Floats:
    """A row for each pair, with the summaries of one cell and then those of the other."""
    lower, upper = np.stack(summaries, axis=-1)
    return np.hstack([lower, upper])


def _cell_covariance(solution: Solution, summaries: Summaries, pooled: bool) -> Floats:
    """The sampling covariance (last two axes) of each cell's three summaries."""
    own_start = own_starts(solution.start)
    if not pooled:
        accuracy = summaries.usable_accuracy
        of_correct = cumulants(solution.drift, solution.boundary, own_start)
        return summary_covariance(accuracy, of_correct, summaries.trials, summaries.timed)
    both = _both_responses(solution.drift * solution.boundary, own_start, orders=4)
    return pooled_covariance(*both, solution.boundary, summaries)


def pooled_covariance(
    shares: Floats, at_unit_boundary: Floats, boundary: Floats, summaries: Summaries
) -> Floats:
    """As `_cell_covariance`, from the shares and the cumulants of the two responses."""
    accuracy = summaries.usable_accuracy
    # Pooled RTs are a mixture, whose moments are the weighted ones of each response about its mean.
    k1, k2, k3, k4 = (
        kappa * boundary ** (2 * order) for order, kappa in enumerate(at_unit_boundary, 1)
    )
    mean = (shares * k1).sum(axis=0)
    offset = k1 - mean
    squares = k2 + offset**2
    cubes = k3 + 3 * k2 * offset + offset**3
    fourths = k4 + 3 * k2**2 + 4 * k3 * offset + 6 * k2 * offset**2 + offset**4
    variance, third, fourth = (shares * np.array([squares, cubes, fourths])).sum(axis=1)
    of_all = np.array([mean, variance, third, fourth - 3 * variance**2])
    covariance = summary_covariance(accuracy, of_all, summaries.trials, summaries.timed)
    # If errors differ from correct responses, a sample's accuracy also moves its pooled RTs.
    for summary, (if_correct, if_error) in {MEAN: k1, VARIANCE: squares / variance}.items():
        covariance[..., ACCURACY, summary] = (if_correct - if_error) / summaries.trials
        covariance[..., summary, ACCURACY] = covariance[..., ACCURACY, summary]
    return covariance
