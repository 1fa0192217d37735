"""Fitting many blocks that share a design, each from several starts."""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.engine.compiling import helper, kernel
from ezdiffusion.engine.constants import FALSE
from ezdiffusion.engine.kernels import COARSE
from ezdiffusion.engine.likelihood import Data, Work, workspace
from ezdiffusion.engine.objective import BlockDesign, chain_curvature, evaluate
from ezdiffusion.engine.search import Block, minimise

SAME_OPTIMUM = 0.01  # two searches agree if their values differ by less than this
# A search stops when its next step is predicted to gain less log likelihood than this.
COARSE_GAIN, EXACT_GAIN = 2e-4, 2e-5
MOST_SHRINKINGS = 12
PROMISING = 1  # a search goes past its narrowed bounds if it is within this of the best value


class BoundsAndPenalties(NamedTuple):
    """Each coefficient's bounds and normal penalty, as arrays of blocks by coefficients."""

    lower: Floats
    upper: Floats
    centre: Floats
    precision: Floats


class Strategy(NamedTuple):
    """Settings for the searches from several starting values.

    Attributes:
        agreeing: Once this many starts have ended at the best optimum, the rest are not tried.
        most_dissenting: But they are all tried if more than this many have ended elsewhere.
        shrinking: What each coefficient's start is multiplied by, as long as an RT is impossible.
        initial_bound_share: A search first keeps each coefficient below this share of its upper
            bound.
    """

    agreeing: int
    most_dissenting: int
    shrinking: Floats
    initial_bound_share: Floats


class Fitted(NamedTuple):
    """Results, with blocks on the first axis.

    Attributes:
        loglik: Each unit's log likelihood, or NaN if the data were impossible at every start.
        information: Each group's sum of the scores' outer products. It is not computed if the
            array is empty.
    """

    coefficients: Floats
    loglik: Floats
    converged: Mask
    information: Floats


@helper
def _make_possible(
    data: Data, design: BlockDesign, block: Block, shrinking: Floats, x: Floats, work: Work
) -> None:
    """Shorten the times in `x` until no RT has a likelihood of zero."""
    for _ in range(MOST_SHRINKINGS):
        if evaluate(data, block.first, block.last, design, x, work, FALSE) < math.inf:
            return
        for k in range(len(x)):
            x[k] *= shrinking[k]


@helper
def _explore(
    data: Data, design: BlockDesign, block: Block, starts: Floats, strategy: Strategy, work: Work
) -> Floats:
    """Search coarsely from each start in turn, until enough of the searches agree.

    Each start is overwritten with the point where its search ended. Gives the objective at each of
    those points, and infinity for a start that was not tried.
    """
    coarse = Data(
        data.rt,
        data.counts,
        data.of_guess,
        data.runs,
        data.binned,
        data.has_window,
        COARSE,
        data.model,
    )
    narrow_upper = block.upper.copy()
    for k in range(len(narrow_upper)):
        narrow_upper[k] *= strategy.initial_bound_share[k]
    narrowed = Block(
        block.first, block.last, block.lower, narrow_upper, block.centre, block.precision
    )
    values = np.full(len(starts), math.inf)
    best = math.inf
    agreed = 0
    for i in range(len(starts)):
        x = starts[i]
        best_x = starts[values.argmin()]
        _make_possible(coarse, design, block, strategy.shrinking, x, work)
        values[i] = minimise(coarse, design, narrowed, x, work, COARSE_GAIN, best, best_x)[0]
        at_narrow_bound = False
        for k in range(len(narrow_upper)):
            at_narrow_bound |= narrow_upper[k] <= x[k] < block.upper[k]
        if at_narrow_bound and values[i] < best + PROMISING:
            values[i] = minimise(coarse, design, block, x, work, COARSE_GAIN, best, best_x)[0]
        if values[i] < best - SAME_OPTIMUM:
            agreed = 1
        elif values[i] < best + SAME_OPTIMUM:
            agreed += 1
        best = min(best, values[i])
        dissenting = i + 1 - agreed
        if agreed == strategy.agreeing and dissenting <= strategy.most_dissenting:
            break
    return values


@kernel
def fit_blocks(
    data: Data,
    design: BlockDesign,
    first_runs: Ints,
    bounds: BoundsAndPenalties,
    starts: Floats,
    strategy: Strategy,
    out: Fitted,
) -> Floats:
    """Fit each block, and write the results into `out`.

    Block `b` has the runs of trials from `first_runs[b]` up to `first_runs[b + 1]`. Each start is
    overwritten with the point where its search ended. Gives the objective at those points, by
    coarse integration, as blocks by starts.
    """
    work = workspace(data, len(design.matrix), len(design.fixed))
    wants_information = len(out.information) > 0
    all_values = np.empty(starts.shape[:2])
    for b in range(len(starts)):
        block = Block(
            first_runs[b],
            first_runs[b + 1],
            bounds.lower[b],
            bounds.upper[b],
            bounds.centre[b],
            bounds.precision[b],
        )
        values = _explore(data, design, block, starts[b], strategy, work)
        for i in range(len(values)):
            all_values[b, i] = values[i]
        x = starts[b, values.argmin()]
        value, out.converged[b] = minimise(data, design, block, x, work, EXACT_GAIN, math.inf, x)
        if value < math.inf:
            evaluate(data, block.first, block.last, design, x, work, wants_information)
            for k in range(len(x)):
                out.coefficients[b, k] = x[k]
            for unit in range(len(work.loglik)):
                out.loglik[b, unit] = work.loglik[unit]
            if wants_information:
                chain_curvature(design, work, out.information[b])
    return all_values
