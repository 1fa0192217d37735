"""The limits of profile-likelihood intervals, for weighted sums of a block's coefficients.

An upper limit is the largest value that the sum takes while the deviance stays within a critical
value of its minimum. A lower limit is the upper limit of minus the sum. The search goes straight for
that point (as in Venzon and Moolgavkar, 1988): each step goes to where `engine.quadratic` predicts
it, which takes far fewer evaluations than a fit at each of several values would.
"""

import math
from typing import NamedTuple, cast

import numba
import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.engine.compiling import Function, inlined, kernel, lean
from ezdiffusion.engine.constants import ZERO
from ezdiffusion.engine.fitting import SAME_OPTIMUM, BoundsAndPenalties
from ezdiffusion.engine.likelihood import Data, Work, workspace
from ezdiffusion.engine.newton import Newton, empty_newton
from ezdiffusion.engine.objective import BlockDesign
from ezdiffusion.engine.quadratic import (
    Quadratic,
    distance,
    dot,
    empty_quadratic,
    find_farthest,
    strong_pull,
)
from ezdiffusion.engine.search import (
    LEAST_STRIDE,
    WITH_CURVATURE,
    Block,
    penalised,
    reset_curvature,
    shortened,
    sum_over_groups,
)

# A predicted limit is accepted if it is within TRUSTED_DISTANCE of the present point. On a flat ridge
# that is a long way, so the sum must also keep TRUSTED_SHARE of its size, unless the limit is as
# near as TINY_DISTANCE. The distances are in standard errors.
TRUSTED_DISTANCE, TINY_DISTANCE = 1.0, 0.3
TRUSTED_SHARE = 0.6
FIRST_STRIDE = 2.0  # in standard errors
MOST_STEPS = 30
MOST_SHORTENINGS = 8
# A search also starts from another optimum if that lies at least this share of the way to the limit.
FAR_ENOUGH = 0.3


def merged(function: Function) -> Function:
    """Have numba copy a function into its callers before it compiles them.

    Numba optimises the whole likelihood again for each function through which it is called, so
    each one that is merged saves about a second of compiling.
    """
    return cast(Function, numba.njit(inline="always")(function))


class Profiles(NamedTuple):
    """The limits that are wanted.

    Attributes:
        weights: Sums by coefficients.
        is_variability: Whether each coefficient is a variability across trials.
        critical: The critical deviances, as blocks by sums by cases. The middle case is for a limit
            at which as many variabilities are zero as at the estimate. Each later case has one
            zero more, and each earlier case one fewer.
        limits: Blocks by sums. The upper limits are written here.
    """

    weights: Floats
    is_variability: Mask
    critical: Floats
    limits: Floats


class Problem(NamedTuple):
    """What the searches for one block's limits share.

    Attributes:
        zeros: The number of variabilities that are zero at the estimate.
    """

    data: Data
    design: BlockDesign
    block: Block
    is_variability: Mask
    zeros: int


class Goal(NamedTuple):
    """One limit: the weights of its sum, its critical deviances, and the objective's minimum."""

    weights: Floats
    critical: Floats
    minimum: float


class Scratch(NamedTuple):
    """The arrays that a search works in. `near` and `newton` describe its present point."""

    work: Work
    newton: Newton
    near: Quadratic
    group_gradients: Floats
    candidate: Floats


@kernel
def find_limits(
    data: Data,
    design: BlockDesign,
    first_runs: Ints,
    bounds: BoundsAndPenalties,
    optima: Floats,
    values: Floats,
    profiles: Profiles,
) -> None:
    """Write each block's limits. `optima` and their `values` are those that `fit_blocks` left."""
    size = len(design.parameter_index)
    newton = empty_newton(design, size)
    scratch = Scratch(
        work=workspace(data, len(design.matrix), len(design.fixed)),
        newton=newton,
        near=empty_quadratic(size),
        group_gradients=np.empty(newton.curvature.shape[:2]),
        candidate=np.empty(size),
    )
    for b in range(len(optima)):
        block = Block(
            first_runs[b],
            first_runs[b + 1],
            bounds.lower[b],
            bounds.upper[b],
            bounds.centre[b],
            bounds.precision[b],
        )
        zeros = _count_zeros(block, profiles.is_variability, optima[b, values[b].argmin()])
        problem = Problem(data, design, block, profiles.is_variability, zeros)
        _block_limits(problem, optima[b], values[b], profiles, b, scratch)


@merged
def _block_limits(
    problem: Problem,
    optima: Floats,
    values: Floats,
    profiles: Profiles,
    b: int,
    scratch: Scratch,
) -> None:
    """Search from the estimate, and then from each other optimum that might lead further."""
    best = values.argmin()
    estimate = optima[best]
    minimum = _evaluate(problem, estimate, scratch)
    if minimum == math.inf:
        return
    _settle_at(problem, estimate, scratch)
    # All searches from the estimate share this one evaluation.
    gradient = scratch.near.gradient.copy()
    curvature = scratch.newton.curvature.copy()
    for j in range(len(profiles.weights)):
        goal = Goal(profiles.weights[j], profiles.critical[b, j], minimum)
        _copy(estimate, scratch.near.x)
        _copy(gradient, scratch.near.gradient)
        _copy(curvature.ravel(), scratch.newton.curvature.ravel())
        centre = dot(goal.weights, estimate)
        limit = max(centre, _limit(problem, goal, scratch, minimum, centre))
        for i in range(len(optima)):
            is_inside = values[i] < values[best] + _allowed_rise(goal, ZERO)
            is_far = dot(goal.weights, optima[i]) - centre > FAR_ENOUGH * (limit - centre)
            if is_inside and is_far and not _is_repeat(values, i):
                value = _evaluate(problem, optima[i], scratch)
                if value < math.inf:
                    _settle_at(problem, optima[i], scratch)
                    limit = max(limit, _limit(problem, goal, scratch, value, limit))
        profiles.limits[b, j] = limit


@lean
def _limit(problem: Problem, goal: Goal, scratch: Scratch, value: float, to_beat: float) -> float:
    """The limit that is reached from the present point, where the objective has this `value`.

    The search is not begun unless it is predicted to get past `to_beat`.
    """
    design, block, newton, near = problem.design, problem.block, scratch.newton, scratch.near
    weights = goal.weights
    ceiling = goal.minimum + _allowed_rise(goal, ZERO)
    is_ceiling_final = False
    pull = strong_pull(design, newton, near, weights)
    stride = FIRST_STRIDE
    for step in range(MOST_STEPS):
        pull = find_farthest(design, block, newton, near, weights, ceiling - value, pull)
        if step == 0 and dot(weights, near.farthest) <= to_beat:
            return to_beat
        if _is_trusted(near, weights) and not is_ceiling_final:
            # The zeros are counted once, at the ordinary limit. Otherwise the search could swing
            # between two ceilings for ever.
            zeros = _count_zeros(block, problem.is_variability, near.farthest)
            ceiling = goal.minimum + _allowed_rise(goal, zeros - problem.zeros)
            is_ceiling_final = True
            pull = find_farthest(design, block, newton, near, weights, ceiling - value, pull)
        if _is_trusted(near, weights):
            return dot(weights, near.farthest)
        share = min(1.0, stride / distance(near))
        value, share = _advance(problem, weights, scratch, value, pull, share)
        if share == 0:
            break
        stride = max(LEAST_STRIDE, 2 * share * distance(near))
    return dot(weights, near.x)


@lean
def _is_trusted(near: Quadratic, weights: Floats) -> bool:
    keeps_size = dot(weights, near.farthest) / dot(weights, near.x) > TRUSTED_SHARE
    return distance(near) < (TRUSTED_DISTANCE if keeps_size else TINY_DISTANCE)


@merged
def _advance(
    problem: Problem, weights: Floats, scratch: Scratch, value: float, pull: float, share: float
) -> tuple[float, float]:
    """Go a `share` of the way to the predicted limit, or less. Gives the new value, and the share.

    A step must lower the objective minus the pull times the sum. The share is 0 if none does.
    """
    near = scratch.near
    pulled = pull * dot(weights, near.move)
    slope = dot(near.gradient, near.move) - pulled
    for _ in range(MOST_SHORTENINGS):
        for k in range(len(weights)):
            # Measured from its far end, a whole step lands exactly on any bound that it reaches.
            scratch.candidate[k] = near.farthest[k] - (1 - share) * near.move[k]
        reached = _evaluate(problem, scratch.candidate, scratch)
        change = reached - value - share * pulled
        if change < 0:
            _settle_at(problem, scratch.candidate, scratch)
            return reached, share
        share = shortened(share, slope, change)
    return value, 0.0


@merged
def _evaluate(problem: Problem, x: Floats, scratch: Scratch) -> float:
    data, design, block = problem.data, problem.design, problem.block
    return penalised(data, design, block, x, scratch.work, scratch.group_gradients, WITH_CURVATURE)


@lean
def _settle_at(problem: Problem, x: Floats, scratch: Scratch) -> None:
    """Make `x`, which was evaluated last, the present point."""
    _copy(x, scratch.near.x)
    sum_over_groups(problem.design, scratch.group_gradients, scratch.near.gradient)
    reset_curvature(problem.design, problem.block, scratch.work, scratch.newton.curvature)


@inlined
def _allowed_rise(goal: Goal, more_zeros: int) -> float:
    """How far the objective, which is half the deviance, may rise above its minimum."""
    cases = len(goal.critical)
    case = min(max(cases // 2 + more_zeros, 0), cases - 1)
    return float(goal.critical[case] / 2)


@lean
def _count_zeros(block: Block, is_variability: Mask, x: Floats) -> int:
    zeros = 0
    for k in range(len(x)):
        if is_variability[k] and x[k] <= block.lower[k]:
            zeros += 1
    return zeros


@inlined
def _is_repeat(values: Floats, i: int) -> bool:
    """Whether another start ended at the same optimum as start `i`, and came closer to it."""
    is_repeat = False
    for other in range(len(values)):
        is_repeat |= 0 < values[i] - values[other] < SAME_OPTIMUM
    return is_repeat


@lean
def _copy(source: Floats, target: Floats) -> None:
    """Copy in a loop, which compiles much faster than an assignment to a slice."""
    for k in range(len(source)):
        target[k] = source[k]
