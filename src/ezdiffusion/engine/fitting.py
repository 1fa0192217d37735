"""Fitting many blocks that share a design, each from several starts."""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.engine.compiling import helper, kernel
from ezdiffusion.engine.objective import Data, Design, Work, chain_curvature, evaluate, workspace
from ezdiffusion.engine.search import Block, minimise
from ezdiffusion.engine.wiener.density import COARSE

NONDECISION, START_RANGE, NONDECISION_RANGE = 2, 5, 6
LOWER, UPPER, CENTRE, PRECISION = range(4)  # the rows of a block's `limits`
SAME_OPTIMUM = 0.01
COARSE_GAIN, EXACT_GAIN = 2e-4, 2e-5  # in log likelihood; a search stops when it expects less


class Fitted(NamedTuple):
    """Results, with blocks on the first axis.

    Attributes:
        loglik: Of each unit; NaN if no start was possible.
        information: Each group's sum of the scores' outer products. Left empty, it is skipped.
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
def _explore(
    data: Data, design: Design, block: Block, starts: Floats, agreeing: int, work: Work
) -> Floats:
    """Search coarsely from each start, in place, until enough agree. Gives their values."""
    coarse = Data(data.rt, data.counts, data.noise, data.runs, data.binned, COARSE)
    # As starts come close to a boundary, the surface turns jagged and costly: go there last.
    upper = block.upper.copy()
    for k in range(len(upper)):
        upper[k] *= 0.88 if design.owner[k] == START_RANGE else 1.0
    capped = Block(block.first, block.last, block.lower, upper, block.centre, block.precision)
    values, best, agreed = np.full(len(starts), math.inf), math.inf, 0
    for i in range(len(starts)):
        leader = starts[values.argmin()]
        _make_possible(coarse, design, block, starts[i], work)
        values[i] = minimise(coarse, design, capped, starts[i], work, COARSE_GAIN, best, leader)[0]
        pressed = False
        for k in range(len(upper)):
            pressed |= upper[k] <= starts[i, k] < block.upper[k]
        if pressed and values[i] < best + 1:
            values[i] = minimise(coarse, design, block, starts[i], work, COARSE_GAIN, best, leader)[
                0
            ]
        agreed = (
            1 if values[i] < best - SAME_OPTIMUM else agreed + (values[i] < best + SAME_OPTIMUM)
        )
        best = min(best, values[i])
        if agreed == i + 1 == agreeing:
            break
    return values


@kernel
def fit_blocks(
    data: Data,
    design: Design,
    runs: Ints,
    limits: Floats,
    starts: Floats,
    agreeing: int,
    out: Fitted,
) -> None:
    """Block `b` has the runs from `runs[b]` to `runs[b + 1]`.

    All its starts are tried, unless the first `agreeing` of them end at the same optimum.
    """
    work = workspace(data, len(design.matrix))
    for b in range(len(starts)):
        bounds = limits[b]
        block = Block(
            runs[b], runs[b + 1], bounds[LOWER], bounds[UPPER], bounds[CENTRE], bounds[PRECISION]
        )
        x = starts[b, _explore(data, design, block, starts[b], agreeing, work).argmin()]
        value, out.converged[b] = minimise(data, design, block, x, work, EXACT_GAIN, math.inf, x)
        if value < math.inf:
            evaluate(data, block.first, block.last, design, x, work, len(out.information) > 0)
            for k in range(len(x)):
                out.coefficients[b, k] = x[k]
            for unit in range(len(work.loglik)):
                out.loglik[b, unit] = work.loglik[unit]
            if len(out.information):
                chain_curvature(design, work, out.information[b])
