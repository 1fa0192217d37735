"""The Newton step of a search with bounds.

The curvature has one part for each group, in an array of groups by slots by slots. A group's
*local* slots come first, and the rest are *shared* by all groups (see `BlockDesign`). The step is found
by Cholesky's method, in a time that grows only in proportion to the number of groups.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.compiling import helper, inlined, lean
from ezdiffusion.engine.objective import BlockDesign, coefficient, group_count


class Newton(NamedTuple):
    """The equations of a Newton step, and their solution.

    Attributes:
        gradient: The derivative of the objective by each coefficient.
        curvature: Each group's share of the second derivatives.
        factor: The Cholesky factor of the curvature. The entries for two shared slots apply to all
            groups, and are stored with the first group.
        pinned: Whether each coefficient must stay at the bound that it is on.
        step: The change in each coefficient.
    """

    gradient: Floats
    curvature: Floats
    factor: Floats
    pinned: Mask
    step: Floats


@helper
def empty_newton(design: BlockDesign, coefficients: int) -> Newton:
    """Allocate the arrays for a design's Newton step, without filling them."""
    slots = design.matrix.shape[1]
    shape = (group_count(design), slots, slots)
    return Newton(
        gradient=np.empty(coefficients),
        curvature=np.empty(shape),
        factor=np.empty(shape),
        pinned=np.empty(coefficients, np.bool_),
        step=np.empty(coefficients),
    )


@lean
def find_step(
    design: BlockDesign, newton: Newton, x: Floats, lower: Floats, upper: Floats
) -> float:
    """Fill `newton.step`, and give the objective's slope along it.

    A coefficient at a bound stays there if the gradient, or the step, would take it outside.
    """
    for k in range(len(x)):
        if newton.gradient[k] > 0:
            newton.pinned[k] = x[k] <= lower[k]
        else:
            newton.pinned[k] = x[k] >= upper[k]
    step = newton.step
    solve_again = True
    while solve_again:
        solve(design, newton)
        solve_again = False
        for k in range(len(x)):
            if (step[k] < 0 and x[k] <= lower[k]) or (step[k] > 0 and x[k] >= upper[k]):
                newton.pinned[k] = True
                solve_again = True
    slope = 0.0
    for k in range(len(x)):
        slope += newton.gradient[k] * step[k]
    return slope


@lean
def solve(design: BlockDesign, newton: Newton) -> None:
    """Fill `newton.step`, keeping the coefficients that are already pinned where they are."""
    _factorise(design, newton)
    _substitute_back(design, newton)


@inlined
def _factorise(design: BlockDesign, newton: Newton) -> None:
    """Fill the factor row by row, and leave the result of the forward substitution in the step."""
    groups, slots, _ = newton.curvature.shape
    for k in range(slots):
        for group in range(groups if k < design.local else 1):
            row = coefficient(design, group, k)
            newton.step[row] = 0.0 if newton.pinned[row] else -newton.gradient[row]
        for j in range(k + 1):
            if j < design.local:
                for group in range(groups):
                    _local_entry(design, newton, group, k, j)
            else:
                _shared_entry(design, newton, k, j)


@inlined
def _local_entry(design: BlockDesign, newton: Newton, group: int, k: int, j: int) -> None:
    """Entry (k, j) of a group's factor, where slot j is local."""
    row = coefficient(design, group, k)
    column = coefficient(design, group, j)
    curvature = newton.curvature[group, k, j]
    remainder = 0.0 if newton.pinned[row] or newton.pinned[column] else curvature
    for i in range(j):
        remainder -= newton.factor[group, k, i] * newton.factor[group, j, i]
    _finish_entry(design, newton, group, k, j, remainder, curvature)


@inlined
def _shared_entry(design: BlockDesign, newton: Newton, k: int, j: int) -> None:
    """Entry (k, j) of the factor where both slots are shared, so that every group adds to it."""
    curvature = 0.0
    remainder = 0.0
    for group in range(len(newton.curvature)):
        curvature += newton.curvature[group, k, j]
        for i in range(design.local):
            remainder -= newton.factor[group, k, i] * newton.factor[group, j, i]
    row = coefficient(design, 0, k)
    column = coefficient(design, 0, j)
    if not (newton.pinned[row] or newton.pinned[column]):
        remainder += curvature
    for i in range(design.local, j):
        remainder -= newton.factor[0, k, i] * newton.factor[0, j, i]
    _finish_entry(design, newton, 0, k, j, remainder, curvature)


@inlined
def _finish_entry(
    design: BlockDesign,
    newton: Newton,
    group: int,
    k: int,
    j: int,
    remainder: float,
    curvature: float,
) -> None:
    """Set entry (k, j) of the factor, and do the part of the forward substitution that uses it."""
    factor = newton.factor
    row = coefficient(design, group, k)
    if j < k:
        factor[group, k, j] = remainder / factor[group, j, j]
        newton.step[row] -= factor[group, k, j] * newton.step[coefficient(design, group, j)]
    else:
        # The diagonal is kept above zero, even where the data leave a coefficient undetermined.
        factor[group, k, k] = math.sqrt(max(remainder, 1e-10 * curvature, 1e-12))
        newton.step[row] /= factor[group, k, k]


@inlined
def _substitute_back(design: BlockDesign, newton: Newton) -> None:
    """Turn the result of the forward substitution into the step."""
    groups, slots, _ = newton.factor.shape
    step = newton.step
    for k in range(slots - 1, -1, -1):
        for group in range(groups if k < design.local else 1):
            row = coefficient(design, group, k)
            for i in range(k + 1, slots):
                step[row] -= newton.factor[group, i, k] * step[coefficient(design, group, i)]
            step[row] /= newton.factor[group, k, k]
