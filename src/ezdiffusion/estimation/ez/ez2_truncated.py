"""ez2 for RTs that were truncated. Arrays are laid out as in `ez2_equations`.

With a biased start, errors are faster or slower than correct responses, so truncation changes
accuracy too. All six equations are therefore solved at once, by Newton's method.

Without truncation, the start follows from the difference between the two stimuli's RT variances.
But once about a tenth of the decisions are lost, every start gives the same difference. So that
equation gives way to one for the *crossover*, which is the difference between the stimuli's *lags*.
A lag is the mean RT of errors minus that of correct responses, and is a cell's fourth summary.
"""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask, expit, logit, matrix_times_vector
from ezdiffusion.engine.wiener import truncated_equations
from ezdiffusion.engine.wiener.moments import (
    MEAN,
    VARIANCE,
    cumulants,
    summary_covariance,
    upper_logit,
)
from ezdiffusion.engine.wiener.partial_moments import VALUE
from ezdiffusion.engine.wiener.truncated_equations import in_seconds, newton, piles_up
from ezdiffusion.engine.wiener.truncated_moments import Edges, Truncated, truncated, whole_moments
from ezdiffusion.estimation.ez import ez2_equations
from ezdiffusion.estimation.ez.ez2_equations import (
    GRID,
    UNKNOWNS,
    Solution,
    own_starts,
    side_by_side,
)
from ezdiffusion.estimation.ez.summaries import Summaries
from ezdiffusion.estimation.ez.truncated import flags_of_losses
from ezdiffusion.estimation.flags import PILED_UP, Flag

DERIVATIVE_STEP = 1e-6
LAG = 3  # the lag's position among a cell's summaries, after accuracy, mean and variance
# Once this share of the decisions is lost, the start comes from the crossover alone. With less, the
# variances count too.
CROSSOVER_ALONE = 0.01


class Pairs(NamedTuple):
    """What is known of the pairs of cells.

    Attributes:
        pooled: Whether the summaries take in the RTs of errors.
        observed: Pairs by summaries: the four of one cell, and then those of the other.
        equations: Pairs by equations by summaries. Each equation matches one weighted sum of them.
        unbiased: The parameters if the start were unbiased, which are a first guess.
    """

    summaries: Summaries
    edges: Edges
    pooled: bool
    observed: Floats
    equations: Floats
    unbiased: Solution

    @classmethod
    def of(cls, summaries: Summaries, lags: Floats, edges: Edges, pooled: bool) -> "Pairs":
        accuracy = summaries.usable_accuracy
        variance = summaries.usable_variance
        each_stimulus = [
            truncated_equations.solve(accuracy[k], summaries.mean[k], variance[k], edges.at(k))
            for k in range(len(accuracy))
        ]
        own = np.stack(each_stimulus, axis=1)
        decisions = truncated_equations.decisions_at(own, edges, orders=1)
        lost = 1 - (edges.weights * decisions.shares).sum(axis=0).min(axis=0)
        # A pair has no crossover if one of its cells lacks errors.
        has_lags = np.isfinite(lags).all(axis=0)
        weight = np.where(has_lags, np.clip(lost / CROSSOVER_ALONE, 0, 1), 0)
        observed = [logit(accuracy), summaries.mean, np.log(variance), np.where(has_lags, lags, 0)]
        drift, boundary, nondecision = own
        unbiased = Solution(drift, boundary.mean(axis=0), nondecision, np.full(len(weight), 0.5))
        equations = _equations(np.sqrt(variance.mean(axis=0)), weight)
        return cls(summaries, edges, pooled, side_by_side(observed), equations, unbiased)


class _Responses(NamedTuple):
    """The log odds of a correct response within the edges, and the decisions of each kind."""

    log_odds: Floats
    correct: Truncated
    errors: Truncated

    def mixture(self) -> tuple[Floats, Floats]:
        """The two responses' shares and cumulants, as `ez2_equations` takes them for pooled RTs."""
        shares = expit([self.log_odds, -self.log_odds])
        return shares, np.stack([self.correct.kappa[VALUE], self.errors.kappa[VALUE]], axis=1)


def solve(pairs: Pairs) -> Solution:
    """The parameters that solve the equations; NaN for a pair that has no solution."""
    first_guess = np.vstack(pairs.unbiased)
    # Where little is lost, the solution that ignores truncation is the better guess.
    untruncated = np.vstack(ez2_equations.solve(pairs.summaries, pairs.pooled))
    every_pair = np.arange(first_guess.shape[1])
    misfits = [
        np.linalg.norm(_residuals(rows, pairs, every_pair), axis=-1)
        for rows in (first_guess, untruncated)
    ]
    first_guess = np.where(misfits[1] < misfits[0], untruncated, first_guess)
    # In these units, a step of 1 is large for every unknown, however fast or slow the task is.
    sd = np.sqrt(pairs.summaries.usable_variance)
    boundary = pairs.unbiased.boundary
    of_drift = np.array([4 / boundary, 4 / boundary])
    of_start = np.full_like(boundary, 0.2)
    units = np.vstack(Solution(drift=of_drift, boundary=boundary, nondecision=sd, start=of_start))

    def misfit_and_step(unknowns: Floats, which: Ints) -> tuple[Floats, Floats]:
        here = _residuals(unknowns * units[:, which], pairs, which)
        slopes = []
        for nudge in DERIVATIVE_STEP * np.eye(UNKNOWNS)[..., None]:
            nearby = _residuals((unknowns + nudge) * units[:, which], pairs, which)
            slopes.append((here - nearby) / DERIVATIVE_STEP)
        inverse = ez2_equations.inverted(np.stack(slopes, axis=-1))
        return np.linalg.norm(here, axis=-1), matrix_times_vector(inverse, here).T

    return Solution.from_rows(newton(misfit_and_step, first_guess / units) * units)


def standard_errors(solution: Solution, pairs: Pairs) -> Solution:
    """The standard error of each parameter, by the delta method."""
    edges = _as_held(solution, pairs.edges)

    def predicted(nearby: Solution) -> Floats:
        return matrix_times_vector(pairs.equations, _predicted(nearby, edges, pairs.pooled))

    of_summaries = ez2_equations.of_pair(_cell_covariance(solution, pairs))
    covariance = pairs.equations @ of_summaries @ pairs.equations.mT
    return ez2_equations.delta_method(solution, predicted, covariance)


def flags_of(solution: Solution, pairs: Pairs) -> dict[Flag, Mask]:
    """The flags of truncation, for each stimulus and pair."""
    summaries = pairs.summaries
    raised = flags_of_losses(_responses(solution, pairs.edges, orders=1).correct, pairs.edges)
    raised[PILED_UP] = piles_up(summaries.mean, summaries.usable_variance, pairs.edges)
    return raised


def _equations(sd: Floats, crossover_weight: Floats) -> Floats:
    """See `Pairs.equations`. Times are divided by the RTs' `sd`, so that no equation has a unit."""
    zero = np.zeros_like(sd)
    one = np.ones_like(sd)
    nothing = [zero, zero, zero, zero]
    accuracy = [one, zero, zero, zero]
    mean = [zero, 1 / sd, zero, zero]
    variance = [zero, zero, one, zero]
    bias = np.array([zero, zero, 1 - crossover_weight, crossover_weight / sd])
    rows = [
        [*accuracy, *nothing],
        [*nothing, *accuracy],
        [*mean, *nothing],
        [*nothing, *mean],
        [*variance, *variance],
        [*-bias, *bias],
    ]
    return np.moveaxis(np.array(rows), -1, 0)


def _residuals(rows: Floats, pairs: Pairs, which: Ints) -> Floats:
    """Some pairs by equations, for the `rows` of their solution. NaN where that is impossible."""
    solution = Solution.from_rows(rows)
    is_possible = (solution.boundary > 0) & (solution.start > GRID[0]) & (solution.start < GRID[-1])
    solution = solution._replace(start=np.where(is_possible, solution.start, np.nan))
    edges = Edges._make(values[..., which] for values in pairs.edges)
    gaps = pairs.observed[which] - _predicted(solution, edges, pairs.pooled)
    return matrix_times_vector(pairs.equations[which], gaps)


def _as_held(solution: Solution, edges: Edges) -> Edges:
    """The edges where the correct responses put them. Errors are cut off at the same RTs."""
    (mean,) = cumulants(solution.drift, solution.boundary, own_starts(solution.start), orders=1)
    return edges.as_held(solution.nondecision, mean)


def _responses(solution: Solution, edges: Edges, orders: int) -> _Responses:
    drift, boundary, nondecision, start = solution
    edges = _as_held(solution, edges)
    strength = drift * boundary
    own_start = own_starts(start)
    correct, errors = (
        truncated(strength, boundary, nondecision, edges, whole_moments(strength, x, orders + 1), x)
        for x in (own_start, 1 - own_start)
    )
    errors_kept = (edges.weights * errors.shares / correct.shares).sum(axis=0)
    log_odds = upper_logit(drift, boundary, own_start) - np.log(errors_kept)
    return _Responses(log_odds, correct, errors)


def _predicted(solution: Solution, edges: Edges, pooled: bool) -> Floats:
    """What the solution predicts for `Pairs.observed`."""
    responses = _responses(solution, edges, orders=2)
    if pooled:
        mean, variance = ez2_equations.pooled_mean_and_variance(*responses.mixture())
    else:
        mean, variance = responses.correct.kappa[VALUE]
    lag = responses.errors.kappa[VALUE, 0] - responses.correct.kappa[VALUE, 0]
    square = solution.boundary**2
    rt_mean = solution.nondecision + mean * square
    return side_by_side([responses.log_odds, rt_mean, np.log(variance * square**2), lag * square])


def _cell_covariance(solution: Solution, pairs: Pairs) -> Floats:
    """The sampling covariance (last two axes) of each cell's four summaries."""
    summaries = pairs.summaries
    accuracy = summaries.usable_accuracy
    responses = _responses(solution, pairs.edges, orders=4)
    correct = in_seconds(responses.correct, solution.boundary)
    errors = in_seconds(responses.errors, solution.boundary)
    covariance = np.zeros((*accuracy.shape, LAG + 1, LAG + 1))
    if pairs.pooled:
        shares, kappa = responses.mixture()
        covariance[..., :LAG, :LAG] = ez2_equations.pooled_covariance(
            shares, kappa, solution.boundary, summaries
        )
        unit_mean, unit_variance = ez2_equations.pooled_mean_and_variance(shares, kappa[:2])
        mean = unit_mean * solution.boundary**2
        variance = unit_variance * solution.boundary**4
        timed = [(-1, correct), (1, errors)]
    else:
        covariance[..., :LAG, :LAG] = summary_covariance(
            accuracy, correct, summaries.trials, summaries.timed
        )
        mean, variance, _, _ = correct
        timed = [(-1, correct)]
    # The lag shares trials with the RT mean and variance. A response's sign is that in the lag.
    for sign, (first, second, third, _) in timed:
        with_squares = third + 2 * second * (first - mean)
        covariance[..., LAG, MEAN] += sign * second / summaries.timed
        covariance[..., LAG, VARIANCE] += sign * with_squares / (summaries.timed * variance)
    covariance[..., :LAG, LAG] = covariance[..., LAG, :LAG]
    covariance[..., LAG, LAG] = (
        correct[1] / accuracy + errors[1] / (1 - accuracy)
    ) / summaries.trials
    return covariance
