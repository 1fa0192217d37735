"""Fitting many blocks that share a design, each from several starts."""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.kernels.compiling import helper, kernel
from ezdiffusion.kernels.lanes import WIDTH
from ezdiffusion.kernels.objective import Data, Design, Work, chain_curvature, evaluate, workspace
from ezdiffusion.kernels.search import Block, minimise

NONDECISION, NONDECISION_RANGE = 2, 6
LOWER, UPPER, CENTRE, PRECISION = range(4)  # the rows of a block's `limits`
SAME_OPTIMUM = 2e-3


class Fitted(NamedTuple):
    """Results, with blocks on the first axis.

    Attributes:
        loglik: Of each unit; NaN if no start was possible.
        information: Observed, then from the scores' outer products. Left empty, it is skipped.
    """

    coefficients: Floats
    loglik: Floats
    converged: Mask
    information: Floats


@helper
def _make_possible(data: Data, design: Design, block: Block, x: Floats, work: Work) -> None:
    """Shorten the non-decision time, and its range, until every RT can have come about."""
    for _ in range(12):
        if evaluate(data, block.first, block.last, design, x, work, len(x) < 0) < math.inf:
            return
        for k in range(len(x)):
            if design.owner[k] == NONDECISION or design.owner[k] == NONDECISION_RANGE:
                x[k] *= 0.7


@helper
def _inform(data: Data, design: Design, block: Block, x: Floats, work: Work, out: Floats) -> None:
    """Information about the coefficients, once `work` holds the evaluation at `x`.

    A parameter is nudged in all units at once, so eight evaluations serve any design.
    """
    chain_curvature(design, work, out[1])
    before, nudged = work.gradient.copy(), Design(design.matrix, design.owner, design.fixed.copy())
    for j in range(WIDTH):
        size = 0.0
        for unit in range(len(before)):
            size += work.curvature[unit, j * WIDTH + j]
        nudge, free = min(2e-3 / math.sqrt(size), 1e-3), False
        for owner in design.owner:
            free |= owner == j
        for _ in range(2 * free):
            nudged.fixed[j] = design.fixed[j] + nudge
            if evaluate(data, block.first, block.last, nudged, x, work, len(x) < 0) < math.inf:
                break
            nudge = -nudge
        nudged.fixed[j] = design.fixed[j]
        for unit in range(len(before) * free):
            for i in range(WIDTH):
                work.curvature[unit, j * WIDTH + i] = (before[unit, i] - work.gradient[unit, i]) / nudge
    chain_curvature(design, work, out[0])


@kernel
def fit_blocks(
    data: Data, design: Design, runs: Ints, limits: Floats, starts: Floats, agreeing: int, out: Fitted
) -> None:
    """Block `b` has the runs from `runs[b]` to `runs[b + 1]`.

    Its starts are tried in turn, until `agreeing` of them have ended at the best optimum.
    """
    work, x = workspace(data, len(design.matrix)), np.empty(starts.shape[2])
    for b in range(len(starts)):
        bounds, found = limits[b], out.coefficients[b]
        block = Block(runs[b], runs[b + 1], bounds[LOWER], bounds[UPPER], bounds[CENTRE], bounds[PRECISION])
        best, agreed = math.inf, 0
        for start in range(starts.shape[1]):
            for k in range(len(x)):
                x[k] = starts[b, start, k]
            _make_possible(data, design, block, x, work)
            value, converged = minimise(data, design, block, x, work)
            if value < best - SAME_OPTIMUM:
                agreed = 0
            agreed += converged and value < best + SAME_OPTIMUM
            if value < best:
                best, out.converged[b] = value, converged or agreed > 0
                for k in range(len(x)):
                    found[k] = x[k]
            if agreed >= agreeing:
                break
        if best < math.inf:
            evaluate(data, block.first, block.last, design, found, work, len(out.information) > 0)
            for unit in range(len(work.loglik)):
                out.loglik[b, unit] = work.loglik[unit]
            if len(out.information):
                _inform(data, design, block, found, work, out.information[b])
