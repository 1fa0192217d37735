"""A bounded quasi-Newton search, whose curvature begins as the outer product of the scores.

A *score* is the gradient of one trial's log likelihood, and the *curvature* approximates the
matrix of second derivatives. `BlockDesign` in objective.py explains blocks, groups and slots.

The gradient and the curvature are stored as one part for each group, and each part is updated on
its own (Griewank and Toint's partitioned update). The time that a step takes then grows only in
proportion to the number of groups.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import helper, inlined, lean
from ezdiffusion.engine.constants import FALSE, TRUE
from ezdiffusion.engine.likelihood import Data, Work
from ezdiffusion.engine.newton import Newton, empty_newton, find_step
from ezdiffusion.engine.objective import (
    BlockDesign,
    chain_curvature,
    chain_gradient,
    coefficient,
    evaluate,
    group_count,
)

# A search has converged if a further step is predicted to gain less log likelihood than this.
CONVERGED_GAIN = 5e-3
# The curvature is computed afresh from the scores after this many steps, plus two per coefficient.
RESET_EVERY = 25
# With several groups it is reset sooner, as each group's part quickly goes out of date.
RESET_GROUPS_EVERY = 6
LEAST_STRIDE = 0.6  # in standard errors; a step may be this long, or twice as long as the last
MOST_SHORTENINGS = 12  # the line search shortens one step at most this often
# A search gives up if its next step is predicted to close less than this share of the gap to the
# best value that another search has found.
HOPELESS_SHARE = 0.004
# A search that comes this close to another's optimum, on both counts, is taken to end there too.
NEAR_BEST_VALUE = 0.2  # in log likelihood
NEAR_BEST_DISTANCE = 0.2  # in squared standard errors

WITH_CURVATURE = TRUE
WITHOUT_CURVATURE = FALSE


class Block(NamedTuple):
    """A block's runs (`first` up to `last`), and each coefficient's bounds and penalty."""

    first: int
    last: int
    lower: Floats
    upper: Floats
    centre: Floats
    precision: Floats


class Scratch(NamedTuple):
    """The arrays that a search works in.

    Attributes:
        group_gradients: Each group's share of the gradient at the present point, as groups by slots.
        candidate: The point that the search tries next.
        candidate_gradients: The shares of the gradient there.
        moved: How far each of one group's slots has moved in a step.
        change: How that group's gradient has changed in the step.
        expected_change: The change in that gradient which the curvature predicted.
    """

    group_gradients: Floats
    candidate: Floats
    candidate_gradients: Floats
    moved: Floats
    change: Floats
    expected_change: Floats


@helper
def minimise(
    data: Data,
    design: BlockDesign,
    block: Block,
    x: Floats,
    work: Work,
    tolerance: float,
    best: float,
    best_x: Floats,
) -> tuple[float, bool]:
    """Move `x` to a minimum. Gives the value there, and whether the search converged.

    It stops when a further step is predicted to gain less than `tolerance`. `best` is the lowest
    value that other searches have reached, at `best_x`. This search also stops when it improves too
    slowly to reach that value, or is plainly heading for the same point.
    """
    newton = empty_newton(design, len(x))
    scratch = _empty_scratch(design, len(x))
    reset_every = RESET_EVERY + 2 * len(x) if group_count(design) == 1 else RESET_GROUPS_EVERY
    value = math.inf
    slope = -math.inf
    stride = 5 * LEAST_STRIDE
    since_reset = 0
    for _ in range(60 + 10 * len(x)):
        if since_reset == 0:
            value = penalised(data, design, block, x, work, scratch.group_gradients, WITH_CURVATURE)
            if value == math.inf:
                break
            reset_curvature(design, block, work, newton.curvature)
        sum_over_groups(design, scratch.group_gradients, newton.gradient)
        slope = find_step(design, newton, x, block.lower, block.upper)
        predicted_gain = -slope / 2
        # The best value is considered only after a few steps have improved the curvature.
        is_hopeless = since_reset > 3 and predicted_gain < HOPELESS_SHARE * (value - best)
        if predicted_gain < tolerance or is_hopeless:
            break
        if since_reset > 2 and _is_near_best(design, newton.curvature, x, value, best_x, best):
            return best + 1e-6, True
        length = _first_length(block, x, newton.step, stride / math.sqrt(-slope))
        reached, length = _line_search(
            data, design, block, x, work, newton.step, scratch, value, slope, length
        )
        if reached < value:
            _move_to_candidate(design, x, newton, scratch)
            value = reached
            stride = max(LEAST_STRIDE, 2 * length * math.sqrt(-slope))
            since_reset = (since_reset + 1) % reset_every
        elif since_reset > 0:
            since_reset = 0  # the step failed, so try again with a freshly computed curvature
        else:
            break
    return value, -slope / 2 < CONVERGED_GAIN


@helper
def _empty_scratch(design: BlockDesign, coefficients: int) -> Scratch:
    groups = group_count(design)
    slots = design.matrix.shape[1]
    return Scratch(
        group_gradients=np.empty((groups, slots)),
        candidate=np.empty(coefficients),
        candidate_gradients=np.empty((groups, slots)),
        moved=np.empty(slots),
        change=np.empty(slots),
        expected_change=np.empty(slots),
    )


@lean
def penalised(
    data: Data,
    design: BlockDesign,
    block: Block,
    x: Floats,
    work: Work,
    group_gradients: Floats,
    curved: bool,
) -> float:
    """The objective with its penalties. `group_gradients` gets each group's share of the gradient."""
    value = evaluate(data, block.first, block.last, design, x, work, curved)
    if value < math.inf:
        chain_gradient(design, work, group_gradients)
        for k in range(len(x)):
            value += block.precision[k] * (x[k] - block.centre[k]) ** 2 / 2
        for group in range(len(group_gradients)):
            for slot in range(group_gradients.shape[1]):
                k = coefficient(design, group, slot)
                penalty_slope = block.precision[k] * (x[k] - block.centre[k])
                if slot >= design.local:  # a shared coefficient's penalty is split among the groups
                    penalty_slope /= len(group_gradients)
                group_gradients[group, slot] += penalty_slope
                if not math.isfinite(group_gradients[group, slot]):
                    return math.inf
    return value


@lean
def sum_over_groups(design: BlockDesign, group_gradients: Floats, gradient: Floats) -> None:
    for k in range(len(gradient)):
        gradient[k] = 0.0
    for group in range(len(group_gradients)):
        for slot in range(group_gradients.shape[1]):
            gradient[coefficient(design, group, slot)] += group_gradients[group, slot]


@lean
def reset_curvature(design: BlockDesign, block: Block, work: Work, curvature: Floats) -> None:
    """Take the curvature from the scores of the last evaluation, and from the penalties."""
    chain_curvature(design, work, curvature)
    for group in range(len(curvature)):
        for slot in range(curvature.shape[1]):
            k = coefficient(design, group, slot)
            # Without the second term, a standard error could be wider than the bounds are apart.
            extra = block.precision[k] + 1 / (block.upper[k] - block.lower[k]) ** 2
            curvature[group, slot, slot] += extra if slot < design.local else extra / len(curvature)


@inlined
def _is_near_best(
    design: BlockDesign, curvature: Floats, x: Floats, value: float, best_x: Floats, best: float
) -> bool:
    """Whether `x` is only a little worse than the best optimum so far, and lies close to it."""
    if not best < value < best + NEAR_BEST_VALUE:
        return False
    distance = 0.0
    for group in range(len(curvature)):
        for k in range(curvature.shape[1]):
            row = coefficient(design, group, k)
            gap = x[row] - best_x[row]
            for j in range(curvature.shape[1]):
                column = coefficient(design, group, j)
                distance += gap * curvature[group, k, j] * (x[column] - best_x[column])
    return distance < NEAR_BEST_DISTANCE


@inlined
def _first_length(block: Block, x: Floats, step: Floats, longest: float) -> float:
    """The share of the step to try first.

    The step is cut off at the first bound that it meets. A very near bound is ignored here, and the
    line search then clips that coefficient while the others move on.
    """
    length = min(1.0, longest)
    for k in range(len(x)):
        bound = block.upper[k] if step[k] > 0 else block.lower[k]
        to_bound = (bound - x[k]) / step[k]
        if to_bound > 1e-3:
            length = min(length, to_bound * 1.000001)  # reach the bound despite rounding
    return length


@inlined
def _line_search(
    data: Data,
    design: BlockDesign,
    block: Block,
    x: Floats,
    work: Work,
    step: Floats,
    scratch: Scratch,
    value: float,
    slope: float,
    length: float,
) -> tuple[float, float]:
    """Shorten the step until it improves on `value`. Gives the value reached, and the length.

    The point that was tried last is left in `scratch.candidate`.
    """
    candidate = scratch.candidate
    reached = math.inf
    for _ in range(MOST_SHORTENINGS):
        for k in range(len(x)):
            candidate[k] = min(max(x[k] + length * step[k], block.lower[k]), block.upper[k])
        reached = penalised(
            data, design, block, candidate, work, scratch.candidate_gradients, WITHOUT_CURVATURE
        )
        if reached < value + 1e-4 * length * slope:  # Armijo's condition
            break
        length = shortened(length, slope, reached - value)
    return reached, length


@inlined
def shortened(length: float, slope: float, change: float) -> float:
    """The length to try next, after a step of this `length` changed the objective by `change`."""
    if not change < math.inf:
        return length * 0.4
    parabola_minimum = -slope * length / (2 * (change - slope * length))
    return length * min(max(parabola_minimum, 0.2), 0.5)


@inlined
def _move_to_candidate(design: BlockDesign, x: Floats, newton: Newton, scratch: Scratch) -> None:
    """Accept the candidate, and update the curvature by how the gradient has changed."""
    groups, slots = scratch.group_gradients.shape
    for group in range(groups):
        for slot in range(slots):
            k = coefficient(design, group, slot)
            new_gradient = scratch.candidate_gradients[group, slot]
            scratch.moved[slot] = scratch.candidate[k] - x[k]
            scratch.change[slot] = new_gradient - scratch.group_gradients[group, slot]
            scratch.group_gradients[group, slot] = new_gradient
        _update_curvature(
            newton.curvature[group], scratch.moved, scratch.change, scratch.expected_change
        )
    for k in range(len(x)):
        x[k] = scratch.candidate[k]


@lean
def _update_curvature(
    curvature: Floats, moved: Floats, change: Floats, expected_change: Floats
) -> None:
    """The BFGS update, with Powell's damping to keep the curvature positive."""
    size = len(moved)
    # These are the curvature along the move, as it was expected and as it was found.
    expected = 0.0
    found = 0.0
    for k in range(size):
        expected_change[k] = 0.0
        for j in range(size):
            expected_change[k] += curvature[k, j] * moved[j]
        expected += moved[k] * expected_change[k]
        found += moved[k] * change[k]
    if not expected > 0:
        return
    trust = 1.0 if found >= 0.2 * expected else 0.8 * expected / (expected - found)
    found = trust * found + (1 - trust) * expected
    for k in range(size):
        change[k] = trust * change[k] + (1 - trust) * expected_change[k]
    for k in range(size):
        for j in range(size):
            curvature[k, j] += (
                change[k] * change[j] / found - expected_change[k] * expected_change[j] / expected
            )
