"""What a fit minimises, with its gradient and curvature by the coefficients of a design.

A *unit* is a set of trials that share their parameters, and a *block* is a set of units that are
fitted together. The units' parameters are `fixed + design @ coefficients`.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.kernels import EXACT
from ezdiffusion.engine.likelihood import Data, Work, add_runs, clear_unit, unit_barrier

# A model's barrier keeps the search away from limits that involve several parameters. A fit that
# ends at such a limit loses about this much log likelihood to the barrier.
BARRIER = 4e-3


class BlockDesign(NamedTuple):
    """How a block's coefficients determine the parameters of its units.

    A *slot* is a column of `matrix`. For a given unit, slot `s` stands for a coefficient `k`, and
    `matrix[unit, s]` times that coefficient is added to the parameter `parameter_index[k]`.

    The units may be divided into *groups*. The first `local` slots stand for coefficients that only
    the unit's `group` has, and all groups share the rest. Coefficients are ordered by group, with
    the shared ones last.
    """

    matrix: Floats
    parameter_index: Ints
    fixed: Floats
    group: Ints = np.zeros(0, np.int64)
    local: int = 0


@inlined
def group_count(design: BlockDesign) -> int:
    shared = design.matrix.shape[1] - design.local
    return (len(design.parameter_index) - shared) // design.local if design.local else 1


@inlined
def _group_of(design: BlockDesign, unit: int) -> int:
    return int(design.group[unit]) if design.local else 0


@inlined
def coefficient(design: BlockDesign, group: int, slot: int) -> int:
    """The coefficient that a group's slot stands for."""
    if slot < design.local:
        return group * design.local + slot
    return int(len(design.parameter_index) - design.matrix.shape[1] + slot)


@inlined
def _parameter_of(design: BlockDesign, slot: int) -> int:
    """The parameter that a slot adds to, which is the same in every group."""
    return int(design.parameter_index[coefficient(design, 0, slot)])


@lean
def evaluate(
    data: Data,
    first: int,
    last: int,
    design: BlockDesign,
    x: Floats,
    work: Work,
    with_curvature: bool,
) -> float:
    """Minus the log likelihood of the runs from `first` to `last`; infinite where impossible."""
    units = len(design.matrix)
    height = BARRIER if data.effort == EXACT else 5 * BARRIER
    total = 0.0
    for unit in range(units):
        for k in range(len(design.fixed)):
            work.parameters[unit, k] = design.fixed[k]
        group = _group_of(design, unit)
        for slot in range(design.matrix.shape[1]):
            k = coefficient(design, group, slot)
            work.parameters[unit, design.parameter_index[k]] += design.matrix[unit, slot] * x[k]
        clear_unit(work, unit, with_curvature)
        total -= unit_barrier(data, work, unit, height / units)
        if not total < math.inf:
            return math.inf
    add_runs(data, first, last, work, with_curvature)
    for unit in range(units):
        total -= work.loglik[unit]
    return total if total < math.inf else math.inf


@lean
def chain_gradient(design: BlockDesign, work: Work, out: Floats) -> None:
    """Each group's share of the gradient, as groups by slots."""
    for slot in range(out.shape[1]):
        parameter = _parameter_of(design, slot)
        for group in range(len(out)):
            out[group, slot] = 0.0
        for unit in range(len(design.matrix)):
            group = _group_of(design, unit)
            out[group, slot] -= design.matrix[unit, slot] * work.gradient[unit, parameter]


@lean
def chain_curvature(design: BlockDesign, work: Work, out: Floats) -> None:
    """Each group's share of the curvature, as groups by slots by slots."""
    slots = out.shape[1]
    for k in range(slots):
        parameter = _parameter_of(design, k)
        for group in range(len(out)):
            for j in range(slots):
                out[group, k, j] = 0.0
        for unit in range(len(design.matrix)):
            weight = design.matrix[unit, k]
            if weight != 0:
                group = _group_of(design, unit)
                for j in range(slots):
                    entry = work.curvature[unit, parameter, _parameter_of(design, j)]
                    out[group, k, j] += weight * design.matrix[unit, j] * entry
