"""What a fit minimises, with its gradient and curvature.

A *block* is fitted as a whole. It has *units* (cells, or single trials), whose parameters are
`fixed + design @ coefficients`. A unit's trials come in *runs* that share a boundary.
Parameters are in the public order, but with drift SD and start range squared: the likelihood
is even in both, so that only its derivative by the square tells whether to leave zero.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.engine.compiling import helper, inlined, lean
from ezdiffusion.engine.elementary import LANE_NUMBERS, exp, log
from ezdiffusion.engine.lanes import WIDTH, Lanes, across, lane, load, splat, store, sums, where
from ezdiffusion.engine.wiener import table as tables
from ezdiffusion.engine.wiener.density import (
    BY_BOUNDARY,
    BY_DRIFT,
    BY_RANGE,
    BY_START,
    BY_TIME,
    BY_VARIANCE,
    EXACT,
    TIMED,
)
from ezdiffusion.engine.wiener.runs import ROWS, SHIFT, bins, densities, facing

STRONGEST_DRIFT = 1000.0  # |drift| × boundary
WIDEST_RANGE = 0.99  # of the room that the start leaves
BARRIER = 4e-3  # keeps a range inside its limits, and costs about this much log likelihood there
FIRST, UNIT, UPPER, SIGN = range(4)  # the columns of `Data.runs`


class Data(NamedTuple):
    """Trials; or, if `binned`, the upper edges of bins. Arrays have eight entries to spare.

    Attributes:
        counts: How many trials each entry stands for.
        noise: Each entry's density, or probability, if it is a contaminant.
        runs: A row for each run, and one more to mark the end. SIGN multiplies the drift.
    """

    rt: Floats
    counts: Floats
    noise: Floats
    runs: Ints
    binned: bool
    effort: float


class Design(NamedTuple):
    """A unit's slot `s` stands for a coefficient `k`, which adds `matrix[unit, s]` times itself to
    the parameter `owner[k]`.

    The first `local` slots stand for coefficients that only the unit's `group` has, and all groups
    share the rest. Coefficients are ordered by group, with the shared ones last.
    """

    matrix: Floats
    owner: Ints
    fixed: Floats
    group: Ints = np.zeros(0, np.int64)
    local: int = 0


class Work(NamedTuple):
    """Scratch space. After an evaluation, it holds each unit's share of the results."""

    table: Floats
    terms: Floats
    parameters: Floats
    loglik: Floats
    gradient: Floats
    curvature: Floats


@helper
def workspace(data: Data, units: int) -> Work:
    longest = 0
    for run in range(len(data.runs) - 1):
        longest = max(longest, data.runs[run + 1, FIRST] - data.runs[run, FIRST])
    return Work(
        np.empty(tables.SIZE),
        np.empty((ROWS, longest + WIDTH)),
        np.empty((units, WIDTH)),
        np.empty(units),
        np.empty((units, WIDTH)),
        np.empty((units, WIDTH * WIDTH)),
    )


@inlined
def group_count(design: Design) -> int:
    shared = design.matrix.shape[1] - design.local
    return (len(design.owner) - shared) // design.local if design.local else 1


@inlined
def _group_of(design: Design, unit: int) -> int:
    return int(design.group[unit]) if design.local else 0


@inlined
def coefficient(design: Design, group: int, slot: int) -> int:
    """The coefficient that a group's slot stands for."""
    if slot < design.local:
        return group * design.local + slot
    return int(len(design.owner) - design.matrix.shape[1] + slot)


@inlined
def _sum(x: Lanes) -> float:
    total = 0.0
    for i in range(WIDTH):
        total += lane(x, i)
    return total


@lean
def _add_run(data: Data, run: int, work: Work, curved: bool) -> None:
    """Add a run's log likelihood, scores and, if `curved`, their outer products to its unit."""
    first, unit = data.runs[run, FIRST], data.runs[run, UNIT]
    size, upper = data.runs[run + 1, FIRST] - first, data.runs[run, UPPER] == 1
    sign, share = float(data.runs[run, SIGN]), work.parameters[unit, 7]
    model, terms = facing(work.parameters[unit], upper, sign, data.effort), work.terms
    if data.binned:
        bins(data.rt[first:], size, model, work.table, terms)
    else:
        densities(data.rt[first:], size, model, share * data.noise[first], work.table, terms)
    side, stride = -1.0 if upper else 1.0, terms.shape[1]
    loglik = gradient = splat(0.0)
    for i in range(0, size, WIDTH):
        real = load(LANE_NUMBERS, 0) < float(size - i)
        counts, noise = where(real, load(data.counts, first + i), 0.0), load(data.noise, first + i)
        value, shift = load(terms, i), load(terms, SHIFT * stride + i)
        if share > 0:
            scale = exp(shift)
            value = where(value > 0.0, value * scale, 0.0)
            mixture = (1 - share) * value + share * noise
            logs, per, by_share = (
                log(mixture),
                (1 - share) * scale / mixture,
                (noise - value) / mixture,
            )
        else:
            logs, per, by_share = log(value) + shift, 1.0 / value, splat(0.0)
        loglik += where(real, counts * logs, 0.0)
        scores = (
            load(terms, BY_DRIFT * stride + i) * per * (side * sign),
            load(terms, BY_BOUNDARY * stride + i) * per,
            load(terms, BY_TIME * stride + i) * -per,
            load(terms, BY_START * stride + i) * per * side,
            load(terms, BY_VARIANCE * stride + i) * per,
            load(terms, BY_RANGE * stride + i) * per,
            load(terms, TIMED * stride + i) * per,
            by_share,
        )
        weighted = (
            where(real, counts * scores[0], 0.0), where(real, counts * scores[1], 0.0),
            where(real, counts * scores[2], 0.0), where(real, counts * scores[3], 0.0),
            where(real, counts * scores[4], 0.0), where(real, counts * scores[5], 0.0),
            where(real, counts * scores[6], 0.0), where(real, counts * scores[7], 0.0),
        )  # fmt: skip
        gradient += sums(weighted)
        for j in range(min(WIDTH, size - i) * curved):
            score, times = across(scores, j), across(weighted, j)
            for row in range(WIDTH):
                at = (unit * WIDTH + row) * WIDTH
                store(work.curvature, at, load(work.curvature, at) + times * lane(score, row))
    work.loglik[unit] += _sum(loglik)
    store(work.gradient, unit * WIDTH, load(work.gradient, unit * WIDTH) + gradient)


@lean
def set_unit(work: Work, unit: int) -> bool:
    """Clear a unit's results, take the root of its squared start range, and say if it is possible."""
    p = work.parameters[unit]
    work.loglik[unit] = 0.0
    store(work.gradient, unit * WIDTH, splat(0.0))
    p[5] = math.sqrt(p[5])
    return bool(
        p[1] > 0
        and (abs(p[0]) + math.sqrt(p[4])) * p[1] < STRONGEST_DRIFT
        and p[5] / 2 < min(p[3], 1 - p[3])
        and 0 <= p[6] / 2 <= p[2]
        and 0 <= p[7] < 1
    )


@lean
def add_runs(data: Data, first: int, last: int, work: Work, curved: bool) -> None:
    for run in range(first, last):
        _add_run(data, run, work, curved)


@lean
def _barrier(work: Work, unit: int, height: float, start_is_free: bool) -> float:
    """A penalty that rises as a range nears the limit which its centre sets."""
    p, gradient = work.parameters[unit], work.gradient[unit]
    penalty = 0.0
    if p[6] > 0:
        slack = p[2] - p[6] / 2
        penalty -= height * math.log(slack / p[2])
        gradient[2] += height * (1 / slack - 1 / p[2])
        gradient[6] -= height / (2 * slack)
    if p[5] > 0 and start_is_free:  # or else a plain bound serves
        for side in (-1.0, 1.0):
            room = WIDEST_RANGE * (0.5 + side * (p[3] - 0.5))
            slack = room * room - p[5] * p[5] / 4
            penalty -= height * math.log(slack / (room * room))
            gradient[3] += height * side * 2 * WIDEST_RANGE * (room / slack - 1 / room)
            gradient[5] -= height / (4 * slack)
    return penalty


@lean
def evaluate(
    data: Data, first: int, last: int, design: Design, x: Floats, work: Work, curved: bool
) -> float:
    """Minus the log likelihood of the runs from `first` to `last`; infinite where impossible."""
    units = len(design.matrix)
    for unit in range(units):
        store(work.parameters, unit * WIDTH, load(design.fixed, 0))
        group = _group_of(design, unit)
        for slot in range(design.matrix.shape[1]):
            k = coefficient(design, group, slot)
            work.parameters[unit, design.owner[k]] += design.matrix[unit, slot] * x[k]
        if not set_unit(work, unit):
            return math.inf
        if curved:
            for row in range(WIDTH):
                store(work.curvature, (unit * WIDTH + row) * WIDTH, splat(0.0))
    add_runs(data, first, last, work, curved)
    total, start_is_free = 0.0, False
    height = BARRIER if data.effort == EXACT else 5 * BARRIER
    for owner in design.owner:
        start_is_free |= owner == 3
    for unit in range(units):
        total += _barrier(work, unit, height / units, start_is_free) - work.loglik[unit]
    return total if total < math.inf else math.inf


@lean
def chain_gradient(design: Design, work: Work, out: Floats) -> None:
    """Each group's share of the gradient, as groups by slots."""
    for slot in range(out.shape[1]):
        owner = design.owner[coefficient(design, 0, slot)]
        for group in range(len(out)):
            out[group, slot] = 0.0
        for unit in range(len(design.matrix)):
            group = _group_of(design, unit)
            out[group, slot] -= design.matrix[unit, slot] * work.gradient[unit, owner]


@lean
def chain_curvature(design: Design, work: Work, out: Floats) -> None:
    """Each group's share of the curvature, as groups by slots by slots."""
    slots = out.shape[1]
    for k in range(slots):
        row = design.owner[coefficient(design, 0, k)] * WIDTH
        for group in range(len(out)):
            for j in range(slots):
                out[group, k, j] = 0.0
        for unit in range(len(design.matrix)):
            weight = design.matrix[unit, k]
            if weight != 0:
                group = _group_of(design, unit)
                for j in range(slots):
                    entry = work.curvature[unit, row + design.owner[coefficient(design, 0, j)]]
                    out[group, k, j] += weight * design.matrix[unit, j] * entry
