"""What time-outs and cut-offs add to a log likelihood, for any model.

A *span* is a set of trials that share their parameters and their window of RTs (`data.window`).
Let F(t) be the probability that a response is given by the time t. It sums over the responses that
can be seen, and allows for guesses and omissions. Then:

    P(time-out) = 1 − F(deadline)
    P(kept)     = F(slowest) − F(fastest) + P(time-out)

The last term is left out if late trials were deleted. Every trial's likelihood is divided by
P(kept). A time of 0 stands for one that is not needed, since F(0) is 0 and costs nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import helper, inlined, lean
from ezdiffusion.engine.kernels import (
    DERIVATIVE_ROWS,
    VALUE_ROW,
    BoundModel,
    omission_index,
    share_index,
)
from ezdiffusion.engine.mixture import with_guesses

DEADLINE, SLOWEST, FASTEST = range(3)  # the order of a window's times
WINDOW_TIMES = 3
RAREST_TIMEOUT = 1e-12  # a smaller probability is lost in the rounding of 1 − F
# Parameters under which fewer trials would be kept count as impossible. A search could otherwise
# gain without end from the error of a tiny P(kept).
LEAST_KEPT = 0.01


class SpanSums(NamedTuple):
    """What is added up over the runs of one span. Derivatives are on the last axis.

    Attributes:
        cdf: F at each of the window's times.
        cdf_slopes: Its derivatives by the parameters.
        scores: The sum of the scores of the span's trials so far.
        change: Scratch space for an amount that is to be added to each of those scores.
    """

    cdf: Floats
    cdf_slopes: Floats
    scores: Floats
    change: Floats


class SpanCounts(NamedTuple):
    """A span's numbers of trials, and whether its late trials were deleted."""

    responses: int
    timeouts: int
    is_truncated: bool


@helper
def empty_sums(parameters: int) -> SpanSums:
    return SpanSums(
        cdf=np.zeros(WINDOW_TIMES),
        cdf_slopes=np.zeros((WINDOW_TIMES, parameters)),
        scores=np.zeros(parameters),
        change=np.zeros(parameters),
    )


@lean
def add_response(
    sums: SpanSums,
    model: BoundModel,
    parameters: Floats,
    sign: float,
    terms: Floats,
    first_column: int,
    of_guess: Floats,
) -> None:
    """Add one response's part of F.

    From `first_column` on, `terms` holds the model's CDF at the window's times, and `of_guess`
    holds that of a guess. `sign` is −1 if the trials are mirrored.
    """
    share = parameters[share_index(model)]
    attended = 1 - parameters[omission_index(model)]
    for time in range(WINDOW_TIMES):
        column = first_column + time
        of_model = terms[VALUE_ROW, column]
        mixture = with_guesses(of_model, of_guess[column], share)
        sums.cdf[time] += attended * mixture
        for k in range(len(model.is_signed)):
            slope = attended * (1 - share) * terms[DERIVATIVE_ROWS + k, column]
            sums.cdf_slopes[time, k] += sign * slope if model.is_signed[k] else slope
        sums.cdf_slopes[time, share_index(model)] += attended * (of_guess[column] - of_model)
        sums.cdf_slopes[time, omission_index(model)] -= mixture


@lean
def finish_span(
    sums: SpanSums,
    model: BoundModel,
    counts: SpanCounts,
    omissions: float,
    gradient: Floats,
    curvature: Floats,
    with_curvature: bool,
) -> float:
    """What omissions, time-outs and cut-offs add to the log likelihood of a span's responses.

    Their derivatives go into `gradient` and `curvature`, and `sums` is cleared for the next span.
    """
    slopes = sums.cdf_slopes
    change = sums.change

    # Each response shows that its trial was no omission.
    loglik = counts.responses * math.log1p(-omissions)
    for k in range(len(change)):
        change[k] = -1 / (1 - omissions) if k == omission_index(model) else 0.0
    _change_scores(sums, model, counts.responses, gradient, curvature, with_curvature)

    timeout = max(1 - sums.cdf[DEADLINE], RAREST_TIMEOUT)
    if counts.timeouts > 0:
        loglik += counts.timeouts * math.log(timeout)
        for k in range(len(change)):
            change[k] = -slopes[DEADLINE, k] / timeout if timeout > RAREST_TIMEOUT else 0.0
        _add_trials(sums, model, counts.timeouts, gradient, curvature, with_curvature)

    timeouts_kept = 0.0 if counts.is_truncated else 1.0
    kept = sums.cdf[SLOWEST] - sums.cdf[FASTEST] + timeouts_kept * timeout
    trials = counts.responses + counts.timeouts
    loglik = loglik - trials * math.log(kept) if kept > LEAST_KEPT else -math.inf
    for k in range(len(change)):
        by_kept = slopes[SLOWEST, k] - slopes[FASTEST, k] - timeouts_kept * slopes[DEADLINE, k]
        change[k] = -by_kept / kept
    _change_scores(sums, model, trials, gradient, curvature, with_curvature)

    _clear(sums)
    return loglik


@inlined
def _change_scores(
    sums: SpanSums,
    model: BoundModel,
    trials: int,
    gradient: Floats,
    curvature: Floats,
    with_curvature: bool,
) -> None:
    """Add `sums.change` to the score of each of the span's trials so far."""
    if with_curvature:
        # The square of a sum has these cross products, besides the two squares.
        for k in range(len(gradient)):
            for j in range(len(gradient)):
                if model.is_free[k] and model.is_free[j]:
                    curvature[k, j] += sums.change[k] * sums.scores[j]
                    curvature[k, j] += sums.scores[k] * sums.change[j]
    _add_trials(sums, model, trials, gradient, curvature, with_curvature)


@lean
def _add_trials(
    sums: SpanSums,
    model: BoundModel,
    trials: int,
    gradient: Floats,
    curvature: Floats,
    with_curvature: bool,
) -> None:
    """Add some trials that each have the score `sums.change`."""
    for k in range(len(gradient)):
        if not model.is_free[k]:
            continue
        gradient[k] += trials * sums.change[k]
        sums.scores[k] += trials * sums.change[k]
        if with_curvature:
            for j in range(len(gradient)):
                if model.is_free[j]:
                    curvature[k, j] += trials * sums.change[k] * sums.change[j]


@inlined
def _clear(sums: SpanSums) -> None:
    for time in range(WINDOW_TIMES):
        sums.cdf[time] = 0.0
        for k in range(len(sums.scores)):
            sums.cdf_slopes[time, k] = 0.0
    for k in range(len(sums.scores)):
        sums.scores[k] = 0.0
