"""A bounded quasi-Newton search, seeded with the outer product of the scores."""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.kernels.compiling import helper, lean
from ezdiffusion.kernels.objective import (
    Data,
    Design,
    Work,
    chain_curvature,
    chain_gradient,
    evaluate,
)

STALLED_BUT_FINE = 5e-3
REFRESH_EVERY = 25  # steps, after which the curvature is seeded anew
NEAR_RIVAL = 0.2  # in squared standard errors
LEAST_STRIDE = 0.6  # in standard errors; a step may be twice as long as the last
MOST_HALVINGS = 12
HOPELESS = 0.004


class Block(NamedTuple):
    """The runs of one block, and for each coefficient its bounds and its normal penalty."""

    first: int
    last: int
    lower: Floats
    upper: Floats
    centre: Floats
    precision: Floats


@lean
def penalised(
    data: Data, design: Design, block: Block, x: Floats, work: Work, gradient: Floats, curved: bool
) -> float:
    value = evaluate(data, block.first, block.last, design, x, work, curved)
    if value < math.inf:
        chain_gradient(design, work, gradient)
        for k in range(len(x)):
            gradient[k] += block.precision[k] * (x[k] - block.centre[k])
            value += block.precision[k] * (x[k] - block.centre[k]) ** 2 / 2
            if not abs(gradient[k]) < math.inf:
                return math.inf
    return value


@lean
def _solve(curvature: Floats, gradient: Floats, held: Floats, factor: Floats, step: Floats) -> None:
    """The Newton step for the coefficients that are not `held`, by Cholesky's method."""
    size = len(step)
    for k in range(size):
        for j in range(k + 1):
            entry = 0.0 if held[k] or held[j] else curvature[k, j]
            for i in range(j):
                entry -= factor[k, i] * factor[j, i]
            if j < k:
                factor[k, j] = entry / factor[j, j]
            else:
                factor[k, k] = math.sqrt(max(entry, 1e-10 * curvature[k, k], 1e-12))
        step[k] = 0.0 if held[k] else -gradient[k]
        for i in range(k):
            step[k] -= factor[k, i] * step[i]
        step[k] /= factor[k, k]
    for k in range(size - 1, -1, -1):
        for i in range(k + 1, size):
            step[k] -= factor[i, k] * step[i]
        step[k] /= factor[k, k]


@lean
def _direction(
    block: Block,
    x: Floats,
    gradient: Floats,
    curvature: Floats,
    factor: Floats,
    held: Floats,
    step: Floats,
) -> float:
    """A step that keeps at its bound whatever presses against one; returns the slope along it."""
    for k in range(len(x)):
        held[k] = x[k] <= block.lower[k] if gradient[k] > 0 else x[k] >= block.upper[k]
    again = True
    while again:
        _solve(curvature, gradient, held, factor, step)
        again = False
        for k in range(len(x)):
            if (step[k] < 0 and x[k] <= block.lower[k]) or (step[k] > 0 and x[k] >= block.upper[k]):
                held[k], again = 1.0, True
    slope = 0.0
    for k in range(len(x)):
        slope += gradient[k] * step[k]
    return slope


@lean
def _learn(curvature: Floats, moved: Floats, change: Floats, pushed: Floats) -> None:
    """The BFGS update, with Powell's damping to keep the curvature positive."""
    size, expected, found = len(moved), 0.0, 0.0
    for k in range(size):
        pushed[k] = 0.0
        for j in range(size):
            pushed[k] += curvature[k, j] * moved[j]
        expected, found = expected + moved[k] * pushed[k], found + moved[k] * change[k]
    if not expected > 0:
        return
    trust = 1.0 if found >= 0.2 * expected else 0.8 * expected / (expected - found)
    found = trust * found + (1 - trust) * expected
    for k in range(size):
        change[k] = trust * change[k] + (1 - trust) * pushed[k]
    for k in range(size):
        for j in range(size):
            curvature[k, j] += change[k] * change[j] / found - pushed[k] * pushed[j] / expected


@lean
def _distance(curvature: Floats, x: Floats, y: Floats) -> float:
    total = 0.0
    for k in range(len(x)):
        for j in range(len(x)):
            total += (x[k] - y[k]) * curvature[k, j] * (x[j] - y[j])
    return total


@helper
def minimise(
    data: Data,
    design: Design,
    block: Block,
    x: Floats,
    work: Work,
    enough: float,
    rival: float,
    rival_x: Floats,
) -> tuple[float, bool]:
    """Move `x` to a minimum. Gives the value there, and whether the search converged.

    It stops when a further step promises less than `enough`, or far less than a `rival` is ahead,
    or when it is plainly heading for that rival's optimum, `rival_x`.
    """
    size = len(x)
    curvature, factor, rows = np.empty((size, size)), np.empty((size, size)), np.empty((6, size))
    gradient, step, held, trial, trial_gradient, spare = (
        rows[0],
        rows[1],
        rows[2],
        rows[3],
        rows[4],
        rows[5],
    )
    value, slope, age, stride = math.inf, -math.inf, 0, 5 * LEAST_STRIDE
    for _ in range(60 + 10 * size):
        if age == 0:
            value = penalised(data, design, block, x, work, gradient, age == 0)
            if value == math.inf:
                break
            chain_curvature(design, work, curvature)
            for k in range(size):
                curvature[k, k] += block.precision[k] + 1 / (block.upper[k] - block.lower[k]) ** 2
        slope = _direction(block, x, gradient, curvature, factor, held, step)
        if -slope / 2 < (max(enough, HOPELESS * (value - rival)) if age > 3 else enough):
            break
        if (
            age > 2
            and rival < value < rival + 0.2
            and _distance(curvature, x, rival_x) < NEAR_RIVAL
        ):
            return rival + 1e-6, True
        # Stop at the first bound in the way, unless it is so near that sliding along it is better.
        length = min(1.0, stride / math.sqrt(-slope))
        for k in range(size):
            room = ((block.upper[k] if step[k] > 0 else block.lower[k]) - x[k]) / step[k]
            length = min(length, room * 1.000001) if room > 1e-3 else length
        reached = math.inf
        for _ in range(MOST_HALVINGS):
            for k in range(size):
                trial[k] = min(max(x[k] + length * step[k], block.lower[k]), block.upper[k])
            reached = penalised(data, design, block, trial, work, trial_gradient, age < 0)
            if reached < value + 1e-4 * length * slope:
                break
            parabola = -slope * length / (2 * (reached - value - slope * length))
            length *= min(max(parabola, 0.2), 0.5) if reached < math.inf else 0.4
        if not reached < value:
            if age == 0:
                break
            age = 0
            continue
        for k in range(size):
            step[k], held[k] = trial[k] - x[k], trial_gradient[k] - gradient[k]
            x[k], gradient[k] = trial[k], trial_gradient[k]
        stride = max(LEAST_STRIDE, 2 * length * math.sqrt(-slope))
        _learn(curvature, step, held, spare)
        value, age = reached, (age + 1) % (REFRESH_EVERY + 2 * size)
    return value, -slope < 2 * STALLED_BUT_FINE
