"""The EZ equations for RTs that were truncated, at s = 1.

With an unbiased start, errors and correct responses have the same RTs, so truncation leaves accuracy
alone. Its log odds are still drift × boundary (the *strength*). The boundary and the non-decision
time then follow from the RT mean and variance, by Newton's method.
"""

from collections.abc import Callable

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask, expit, logit
from ezdiffusion.engine.wiener import equations
from ezdiffusion.engine.wiener.moments import summary_covariance
from ezdiffusion.engine.wiener.order import DRIFT, NONDECISION
from ezdiffusion.engine.wiener.partial_moments import VALUE
from ezdiffusion.engine.wiener.truncated_moments import Edges, Truncated, truncated, whole_moments

MOST_STEPS = 50
LONGEST_STEP = 0.5
SHORT_STEP = 0.05  # as a share of the step that was tried first
SOLVED = 1e-10  # the largest residual of a solution
CELLS_AT_ONCE = 8192  # the arrays of this many cells fit the processor's cache


def solve(accuracy: Floats, mean: Floats, variance: Floats, edges: Edges) -> Floats:
    """Drift, boundary and non-decision time (first axis) of each cell; NaN if it has none."""
    solution = np.empty((3, len(mean)))
    with np.errstate(all="ignore"):
        variance = np.where(piles_up(mean, variance, edges), np.nan, variance)
        for first in range(0, len(mean), CELLS_AT_ONCE):
            cells = np.arange(first, min(first + CELLS_AT_ONCE, len(mean)))
            summaries = np.array([accuracy[cells], mean[cells], variance[cells]])
            plain = np.array(equations.inverse(*summaries))
            solution[:, cells] = _solve(plain, summaries, edges.at(cells))
        # With both edges, the search can get stuck on its way to a solution whose cut-off is held.
        # So those cells start again from the parameters that hold it.
        cells = np.flatnonzero(np.isnan(solution[DRIFT]) & np.isfinite(variance + edges.fastest))
        if len(cells):
            summaries = np.array([accuracy[cells], mean[cells], variance[cells]])
            plain = np.array(equations.inverse(*summaries))
            always_held = edges.at(cells)._replace(fastest=np.full(len(cells), np.inf))
            guess = _solve(plain, summaries, always_held)
            solution[:, cells] = _solve(guess, summaries, edges.at(cells))
    return solution


def piles_up(mean: Floats, variance: Floats, edges: Edges) -> Mask:
    """Whether the RTs crowd against their end more than the model's can.

    However early the end, the model's mean RT is more than one SD before it.
    """
    return np.asarray(edges.ends.max(axis=0) - mean <= np.sqrt(variance))


def _solve(guess: Floats, summaries: Floats, edges: Edges) -> Floats:
    """The solution that is found from a guess of it, for accuracy, mean and variance (first axis)."""
    accuracy, mean, variance = summaries
    strength = logit(accuracy)
    sd = np.sqrt(variance)
    whole = whole_moments(strength, start=0.5, orders=3)

    # The unknowns are the log boundary, and the non-decision time in units of the RTs' SD.
    def misfit_and_step(unknowns: Floats, cells: Ints) -> tuple[Floats, Floats]:
        boundary = np.exp(unknowns[0])
        nondecision = unknowns[1] * sd[cells]
        decisions = truncated(
            strength[cells], boundary, nondecision, edges.at(cells), whole[:, cells]
        )
        of_mean, of_variance = predictions(decisions, boundary, nondecision)
        predicted_mean, _, mean_by_boundary, mean_by_time = of_mean
        predicted_variance, _, variance_by_boundary, variance_by_time = of_variance
        mean_gap = mean[cells] - predicted_mean
        variance_gap = np.log(variance[cells]) - predicted_variance
        determinant = mean_by_boundary * variance_by_time - mean_by_time * variance_by_boundary
        step = [
            variance_by_time * mean_gap - mean_by_time * variance_gap,
            (mean_by_boundary * variance_gap - variance_by_boundary * mean_gap) / sd[cells],
        ]
        return np.hypot(mean_gap / sd[cells], variance_gap), np.array(step) / determinant

    _, boundary, nondecision = guess
    log_boundary, time_in_sds = newton(
        misfit_and_step, np.array([np.log(boundary), nondecision / sd])
    )
    boundary = np.exp(log_boundary)
    return np.array([strength / boundary, boundary, time_in_sds * sd])


def newton(
    misfit_and_step: Callable[[Floats, Ints], tuple[Floats, Floats]], first_guess: Floats
) -> Floats:
    """Solve many small systems of equations. Those with no solution get NaN.

    `first_guess` is unknowns by systems. `misfit_and_step` takes the unknowns of some systems and
    their numbers, and gives the size of each one's residuals and its Newton step.
    """
    best = first_guess.copy()
    misfit, step = misfit_and_step(best, np.arange(best.shape[1]))
    length = np.ones_like(misfit)
    for _ in range(MOST_STEPS):
        active = np.flatnonzero(misfit > SOLVED)
        if not len(active):
            break
        longest = LONGEST_STEP / np.abs(step[:, active]).max(axis=0)
        length[active] = np.minimum(length[active], longest)
        candidate = best[:, active] + length[active] * step[:, active]
        new_misfit, new_step = misfit_and_step(candidate, active)
        # The equations have a kink where an edge reaches its limit. A short step is taken even if
        # it does not help, since otherwise the search could not cross that kink.
        is_short = (length[active] < SHORT_STEP * np.minimum(longest, 1)) & np.isfinite(new_misfit)
        is_better = (new_misfit < misfit[active]) | is_short
        improved = active[is_better]
        best[:, improved] = candidate[:, is_better]
        misfit[improved] = new_misfit[is_better]
        step[:, improved] = new_step[:, is_better]
        length[active] = np.where(is_better, 1, length[active] / 3)
    return np.where(misfit <= SOLVED, best, np.nan)


def decisions_at(parameters: Floats, edges: Edges, orders: int) -> Truncated:
    """The truncated decisions, for drift, boundary and non-decision time (first axis)."""
    drift, boundary, nondecision = parameters
    strength = drift * boundary
    whole = whole_moments(strength, start=0.5, orders=orders + 1)
    return truncated(strength, boundary, nondecision, edges, whole)


def predictions(
    decisions: Truncated, boundary: Floats, nondecision: Floats
) -> tuple[Floats, Floats]:
    """The RT mean and the log RT variance.

    Each has its value, and then its derivatives by strength, log boundary and non-decision time.
    """
    square = boundary**2
    mean, mean_by_strength, mean_by_boundary, mean_by_time = decisions.kappa[:, 0]
    variance = decisions.kappa[VALUE, 1]
    _, by_strength, by_boundary, by_time = decisions.kappa[:, 1] / variance
    of_mean = [
        nondecision + square * mean,
        square * mean_by_strength,
        square * (2 * mean + mean_by_boundary),
        1 + mean_by_time,
    ]
    of_variance = [np.log(square**2 * variance), by_strength, 4 + by_boundary, by_time / square]
    return np.array(of_mean), np.array(of_variance)


def in_seconds(decisions: Truncated, boundary: Floats) -> Floats:
    """The cumulants (first axis) at this boundary."""
    orders = enumerate(decisions.kappa[VALUE], start=1)
    return np.array([kappa * boundary ** (2 * order) for order, kappa in orders])


def as_held(parameters: Floats, edges: Edges) -> Edges:
    """The edges where these parameters put them, with no limits.

    Standard errors come from these, since a limit bounds what was cut off but does not measure it.
    """
    drift, boundary, nondecision = parameters
    _, mean_time, _ = equations.forward(drift, boundary, np.zeros_like(nondecision))
    return edges.as_held(nondecision, mean_time)


def standard_errors(
    parameters: Floats, edges: Edges, trials: Floats, timed: Floats
) -> tuple[Floats, Floats]:
    """Delta-method standard errors of drift, boundary and non-decision time (first axis).

    It also gives the likeliest change of logit accuracy, RT mean and log RT variance (first axis)
    that would raise non-decision time by its standard error, if the equations were linear.
    """
    drift, boundary, nondecision = parameters
    decisions = decisions_at(parameters, as_held(parameters, edges), orders=4)
    of_mean, of_variance = predictions(decisions, boundary, nondecision)
    _, mean_by_strength, mean_by_boundary, mean_by_time = of_mean
    _, variance_by_strength, variance_by_boundary, variance_by_time = of_variance
    zero = np.zeros_like(drift)
    one = np.ones_like(drift)
    # Each of these holds the derivatives by logit accuracy, RT mean and log RT variance.
    of_mean_gap = np.array([-mean_by_strength, one, zero])
    of_variance_gap = np.array([-variance_by_strength, zero, one])
    determinant = mean_by_boundary * variance_by_time - mean_by_time * variance_by_boundary
    of_log_boundary = (
        variance_by_time * of_mean_gap - mean_by_time * of_variance_gap
    ) / determinant
    of_nondecision = (
        mean_by_boundary * of_variance_gap - variance_by_boundary * of_mean_gap
    ) / determinant
    of_drift = np.array([1 / boundary, zero, zero]) - drift * of_log_boundary
    jacobian = np.array([of_drift, boundary * of_log_boundary, of_nondecision])
    kappa = in_seconds(decisions, boundary)
    covariance = summary_covariance(expit(drift * boundary), kappa, trials, timed)
    errors = equations.propagated(jacobian, covariance)
    return errors, np.einsum("cij,jc->ic", covariance, of_nondecision) / errors[NONDECISION]
