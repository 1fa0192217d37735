"""ez2 for RTs that were truncated. Arrays are laid out as in `ez2_equations`.

With a biased start, errors are faster or slower than correct responses, so truncation changes
accuracy too. All six equations are therefore solved at once, by Newton's method.
"""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask, expit, logit
from ezdiffusion.engine.wiener import equations
from ezdiffusion.engine.wiener.moments import cumulants, summary_covariance, upper_logit
from ezdiffusion.engine.wiener.partial_moments import VALUE
from ezdiffusion.engine.wiener.truncated_equations import in_seconds, newton, piles_up
from ezdiffusion.engine.wiener.truncated_moments import Edges, Truncated, truncated, whole_moments
from ezdiffusion.estimation.ez import ez2_equations
from ezdiffusion.estimation.ez.ez2_equations import GRID, UNKNOWNS, Solution, own_starts
from ezdiffusion.estimation.ez.summaries import Summaries
from ezdiffusion.estimation.ez.truncated import flags_of_losses
from ezdiffusion.estimation.flags import PILED_UP, Flag

DERIVATIVE_STEP = 1e-6


class _Responses(NamedTuple):
    """The log odds of a correct response within the edges, and the decisions of each kind."""

    log_odds: Floats
    correct: Truncated
    errors: Truncated

    def mixture(self) -> tuple[Floats, Floats]:
        """The two responses' shares and cumulants, as `ez2_equations` takes them for pooled RTs."""
        shares = expit([self.log_odds, -self.log_odds])
        return shares, np.stack([self.correct.kappa[VALUE], self.errors.kappa[VALUE]], axis=1)


def solve(summaries: Summaries, edges: Edges, pooled: bool) -> Solution:
    """The parameters that give these summaries exactly; NaN for a pair that has no solution."""
    untruncated = ez2_equations.solve(summaries, pooled)
    rows = _solve_from(untruncated, summaries, edges, pooled)
    # The equations that ignore truncation may have no solution where these have one.
    again = np.flatnonzero(np.isnan(rows).any(axis=0))
    of_those = Summaries._make(values[:, again] for values in summaries)
    rows[:, again] = _solve_from(_unbiased(of_those), of_those, _of_pairs(edges, again), pooled)
    return Solution.from_rows(rows)


def standard_errors(
    solution: Solution, summaries: Summaries, edges: Edges, pooled: bool
) -> Solution:
    """The standard error of each parameter, by the delta method."""
    edges = _as_held(solution, edges)
    responses = _responses(solution, edges, orders=4)
    if pooled:
        covariance = ez2_equations.pooled_covariance(
            *responses.mixture(), solution.boundary, summaries
        )
    else:
        kappa = in_seconds(responses.correct, solution.boundary)
        covariance = summary_covariance(
            summaries.usable_accuracy, kappa, summaries.trials, summaries.timed
        )
    return ez2_equations.delta_method(solution, lambda x: _predicted(x, edges, pooled), covariance)


def flags_of(solution: Solution, summaries: Summaries, edges: Edges) -> dict[Flag, Mask]:
    """The flags of truncation, for each stimulus and pair."""
    of_losses = flags_of_losses(_responses(solution, edges, orders=1).correct, edges)
    return {PILED_UP: piles_up(summaries.mean, summaries.usable_variance, edges)} | of_losses


def _unbiased(summaries: Summaries) -> Solution:
    """A first guess, from each cell's plain EZ estimates."""
    drift, boundary, nondecision = equations.inverse(
        summaries.usable_accuracy, summaries.mean, summaries.usable_variance
    )
    return Solution(drift, boundary.mean(axis=0), nondecision, np.full(boundary.shape[1], 0.5))


def _solve_from(guess: Solution, summaries: Summaries, edges: Edges, pooled: bool) -> Floats:
    """The solution that Newton's method finds from a guess, as the rows of a `Solution`."""
    variance = summaries.usable_variance
    variance = np.where(piles_up(summaries.mean, variance, edges), np.nan, variance)
    sd = np.sqrt(variance)
    observed = ez2_equations.side_by_side(
        [logit(summaries.usable_accuracy), summaries.mean, np.log(variance)]
    )
    residual_units = ez2_equations.side_by_side([np.ones_like(sd), sd, np.ones_like(sd)])
    # In these units, a step of 1 is large for every unknown, however fast or slow the task is.
    units = np.vstack(
        Solution(
            drift=np.broadcast_to(4 / guess.boundary, sd.shape),
            boundary=guess.boundary,
            nondecision=sd,
            start=np.full_like(guess.start, 0.2),
        )
    )

    def residuals(unknowns: Floats, pairs: Ints) -> Floats:
        solution = Solution.from_rows(unknowns * units[:, pairs])
        is_possible = (solution.boundary > 0) & (np.abs(solution.start - 0.5) < 0.5 - GRID[0])
        solution = solution._replace(start=np.where(is_possible, solution.start, np.nan))
        predicted = _predicted(solution, _of_pairs(edges, pairs), pooled)
        return np.asarray((observed[pairs] - predicted) / residual_units[pairs])

    def misfit_and_step(unknowns: Floats, pairs: Ints) -> tuple[Floats, Floats]:
        here = residuals(unknowns, pairs)
        nudges = DERIVATIVE_STEP * np.eye(UNKNOWNS)[..., None]
        slopes = [(here - residuals(unknowns + x, pairs)) / DERIVATIVE_STEP for x in nudges]
        inverse = ez2_equations.inverted(np.stack(slopes, axis=-1))
        return np.linalg.norm(here, axis=-1), (inverse @ here[..., None])[..., 0].T

    return np.asarray(newton(misfit_and_step, np.vstack(guess) / units) * units)


def _of_pairs(edges: Edges, pairs: Ints) -> Edges:
    return Edges._make(values[..., pairs] for values in edges)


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
    odds_against = (edges.weights * errors.shares / correct.shares).sum(axis=0)
    return _Responses(
        upper_logit(drift, boundary, own_start) - np.log(odds_against), correct, errors
    )


def _predicted(solution: Solution, edges: Edges, pooled: bool) -> Floats:
    """Pairs by summaries: logit accuracy, RT mean and log RT variance of one cell, then the other."""
    responses = _responses(solution, edges, orders=2)
    if pooled:
        mean, variance = ez2_equations.pooled_mean_and_variance(*responses.mixture())
    else:
        mean, variance = responses.correct.kappa[VALUE]
    return ez2_equations.as_summaries(solution, responses.log_odds, mean, variance)
