"""A bounded quasi-Newton search, seeded with the outer product of the scores.

The gradient and the curvature are kept as each group's share, and each share learns on its own
(Griewank and Toint's partitioned update). A step then costs in proportion to the number of groups.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import helper, inlined, lean
from ezdiffusion.engine.objective import (
    Data,
    Design,
    Work,
    chain_curvature,
    chain_gradient,
    coefficient,
    evaluate,
    group_count,
)

STALLED_BUT_FINE = 5e-3
REFRESH_EVERY = 25  # steps, after which the curvature is seeded anew
REFRESH_GROUPS_EVERY = 6  # what each of many small shares learns soon goes stale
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
    data: Data, design: Design, block: Block, x: Floats, work: Work, shares: Floats, curved: bool
) -> float:
    """The objective with its penalties. `shares` gets each group's share of the gradient."""
    value = evaluate(data, block.first, block.last, design, x, work, curved)
    if value < math.inf:
        chain_gradient(design, work, shares)
        for k in range(len(x)):
            value += block.precision[k] * (x[k] - block.centre[k]) ** 2 / 2
        for group in range(len(shares)):
            for slot in range(shares.shape[1]):
                k = coefficient(design, group, slot)
                pull = block.precision[k] * (x[k] - block.centre[k])
                shares[group, slot] += pull if slot < design.local else pull / len(shares)
                if not abs(shares[group, slot]) < math.inf:
                    return math.inf
    return value


@lean
def _add_up(design: Design, shares: Floats, gradient: Floats) -> None:
    for k in range(len(gradient)):
        gradient[k] = 0.0
    for group in range(len(shares)):
        for slot in range(shares.shape[1]):
            gradient[coefficient(design, group, slot)] += shares[group, slot]


@lean
def _seed(design: Design, block: Block, work: Work, curvature: Floats) -> None:
    chain_curvature(design, work, curvature)
    for group in range(len(curvature)):
        for slot in range(curvature.shape[1]):
            k = coefficient(design, group, slot)
            extra = block.precision[k] + 1 / (block.upper[k] - block.lower[k]) ** 2
            curvature[group, slot, slot] += extra if slot < design.local else extra / len(curvature)


@lean
def _solve(
    design: Design, curvature: Floats, gradient: Floats, held: Floats, factor: Floats, step: Floats
) -> None:
    """The Newton step for the coefficients that are not `held`, by Cholesky's method.

    Each group's local coefficients are eliminated first. The factor of the shared ones, which
    takes in all groups, is kept with the first.
    """
    groups, slots, local = len(curvature), curvature.shape[1], design.local
    for k in range(slots):
        for group in range(groups if k < local else 1):
            row = coefficient(design, group, k)
            step[row] = 0.0 if held[row] else -gradient[row]
        for j in range(k + 1):
            if j < local:
                for group in range(groups):
                    row, column = coefficient(design, group, k), coefficient(design, group, j)
                    given = curvature[group, k, j]
                    entry = 0.0 if held[row] or held[column] else given
                    for i in range(j):
                        entry -= factor[group, k, i] * factor[group, j, i]
                    _set_factor(factor, group, k, j, entry, given, step, row, column)
            else:
                row, column = coefficient(design, 0, k), coefficient(design, 0, j)
                given = entry = 0.0
                for group in range(groups):
                    given += curvature[group, k, j]
                    for i in range(local):
                        entry -= factor[group, k, i] * factor[group, j, i]
                entry += 0.0 if held[row] or held[column] else given
                for i in range(local, j):
                    entry -= factor[0, k, i] * factor[0, j, i]
                _set_factor(factor, 0, k, j, entry, given, step, row, column)
    for k in range(slots - 1, -1, -1):
        for group in range(groups if k < local else 1):
            row = coefficient(design, group, k)
            for i in range(k + 1, slots):
                step[row] -= factor[group, i, k] * step[coefficient(design, group, i)]
            step[row] /= factor[group, k, k]


@inlined
def _set_factor(
    factor: Floats,
    group: int,
    k: int,
    j: int,
    entry: float,
    given: float,
    step: Floats,
    row: int,
    column: int,
) -> None:
    """Finish one entry of the factor, and carry the forward substitution past it."""
    if j < k:
        factor[group, k, j] = entry / factor[group, j, j]
        step[row] -= factor[group, k, j] * step[column]
    else:
        factor[group, k, k] = math.sqrt(max(entry, 1e-10 * given, 1e-12))
        step[row] /= factor[group, k, k]


@lean
def _direction(
    design: Design,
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
        _solve(design, curvature, gradient, held, factor, step)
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
def _distance(design: Design, curvature: Floats, x: Floats, y: Floats) -> float:
    total = 0.0
    for group in range(len(curvature)):
        for k in range(curvature.shape[1]):
            row = coefficient(design, group, k)
            for j in range(curvature.shape[1]):
                column = coefficient(design, group, j)
                total += (x[row] - y[row]) * curvature[group, k, j] * (x[column] - y[column])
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
    groups, slots = group_count(design), design.matrix.shape[1]
    curvature, factor = np.empty((groups, slots, slots)), np.empty((groups, slots, slots))
    shares, trial_shares = np.empty((groups, slots)), np.empty((groups, slots))
    gradient, step, held, trial = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    moved, change, spare = np.empty(slots), np.empty(slots), np.empty(slots)
    refresh = REFRESH_EVERY + 2 * size if groups == 1 else REFRESH_GROUPS_EVERY
    value, slope, age, stride = math.inf, -math.inf, 0, 5 * LEAST_STRIDE
    for _ in range(60 + 10 * size):
        if age == 0:
            value = penalised(data, design, block, x, work, shares, age == 0)
            if value == math.inf:
                break
            _seed(design, block, work, curvature)
        _add_up(design, shares, gradient)
        slope = _direction(design, block, x, gradient, curvature, factor, held, step)
        if -slope / 2 < (max(enough, HOPELESS * (value - rival)) if age > 3 else enough):
            break
        if (
            age > 2
            and rival < value < rival + 0.2
            and _distance(design, curvature, x, rival_x) < NEAR_RIVAL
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
            reached = penalised(data, design, block, trial, work, trial_shares, age < 0)
            if reached < value + 1e-4 * length * slope:
                break
            parabola = -slope * length / (2 * (reached - value - slope * length))
            length *= min(max(parabola, 0.2), 0.5) if reached < math.inf else 0.4
        if not reached < value:
            if age == 0:
                break
            age = 0
            continue
        for group in range(groups):
            for slot in range(slots):
                k = coefficient(design, group, slot)
                moved[slot] = trial[k] - x[k]
                change[slot] = trial_shares[group, slot] - shares[group, slot]
                shares[group, slot] = trial_shares[group, slot]
            _learn(curvature[group], moved, change, spare)
        for k in range(size):
            x[k] = trial[k]
        stride = max(LEAST_STRIDE, 2 * length * math.sqrt(-slope))
        value, age = reached, (age + 1) % refresh
    return value, -slope < 2 * STALLED_BUT_FINE
