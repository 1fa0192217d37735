"""Integrals of the terms up to any time, tabulated once for all trials that share a model.

Panels are equally wide in log time. In each, the terms are interpolated at eight nodes and the
polynomials are integrated, so looking up all eight terms is one Horner scheme on lanes.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.elementary import LANE_NODES, exp
from ezdiffusion.engine.lanes import WIDTH, Lanes, across, lane, load, splat, store
from ezdiffusion.engine.wiener.density import (
    HALF_PI_SQUARED,
    VALUE,
    Model,
    negligible,
    over_starts,
    start_limits,
    times_at_exponent,
)

MOST_PANELS = 2400  # enough for the strongest drift, with starts right up to the boundary
PANEL = (WIDTH + 2) * WIDTH  # nine coefficients for each term, then the panel's error
ERROR = PANEL - WIDTH
SIZE = MOST_PANELS * PANEL

# Takes values at the nodes to the coefficients, highest first, of their integral from −1.
_BASIS = np.linalg.inv(np.vander(LANE_NODES, increasing=True))
INTEGRATE = np.polynomial.polynomial.polyint(_BASIS, lbnd=-1)[::-1].copy()


class Grid(NamedTuple):
    """Panel `i` starts at log time `origin + i × step`."""

    origin: float
    step: float
    panels: int


@lean
def tabulate(table: Floats, model: Model, earliest: float, latest: float) -> Grid:
    """Fill `table` between two decision times, leaving out where the density is negligible."""
    near, far = start_limits(model)
    near = max(near, 1e-9 * far)
    # Trials that end here against the drift take as long as if the drift led here.
    edge = times_at_exponent(near, -abs(model.drift), model.variance, negligible(model))[0]
    tail = model.boundary**2 * (1 + negligible(model) / HALF_PI_SQUARED)
    origin = math.log(max(earliest, edge))
    span = max(math.log(max(min(latest, tail), edge)) - origin, 1e-3)
    # A strong drift makes a narrow peak.
    step = min(0.4, 0.9 / math.sqrt(abs(model.drift) * far + 1e-9)) / model.effort
    panels = min(math.ceil(span / step), MOST_PANELS)
    step = span / panels
    ratio, first = math.exp(step), math.exp(origin)
    places = exp(step / 2 * (load(LANE_NODES, 0) + 1.0))
    reached = splat(0.0)
    for at in range(0, panels * PANEL, PANEL):
        t = first * places
        terms = over_starts(t, first, first * ratio, model, 0.0)
        for node in range(WIDTH):
            store(table, at + node * WIDTH, across(terms, node) * (lane(t, node) * step / 2))
        reached = _integrate(table, at, reached)
        first *= ratio
    if earliest < edge:  # what lies before the first panel is missing
        table[ERROR] += 0.01 * lane(look_up(table, panels, 1.0)[0], VALUE)
    return Grid(origin, step, panels)


@inlined
def _integrate(table: Floats, at: int, before: Lanes) -> Lanes:
    """Turn a panel's values into coefficients, and give the integrals up to its end."""
    x = (
        load(table, at), load(table, at + 8), load(table, at + 16), load(table, at + 24),
        load(table, at + 32), load(table, at + 40), load(table, at + 48), load(table, at + 56),
    )  # fmt: skip
    after = before
    for power in range(WIDTH + 1):
        coefficient = splat(0.0)
        for node in range(WIDTH):
            coefficient += INTEGRATE[power, node] * x[node]
        after += coefficient
        store(table, at + power * WIDTH, coefficient + before if power == WIDTH else coefficient)
    # The highest coefficients bound what the next would have added.
    rough = abs(table[at]) + 0.05 * abs(table[at + WIDTH])
    table[at + ERROR] = 0.003 * rough
    return after


@inlined
def look_up(table: Floats, panels: int, position: float) -> tuple[Lanes, float, float]:
    """The integrals up to a position, counted in panels; and the first one's slope and error."""
    position = min(position, panels) if position > 0 else 0.0
    panel = min(int(position), panels - 1)
    x, at = 2 * (position - panel) - 1, panel * PANEL
    value, slope = load(table, at), 0.0
    for power in range(1, WIDTH + 1):
        slope = slope * x + lane(value, VALUE)
        value = value * x + load(table, at + power * WIDTH)
    return value, 2 * slope, table[at + ERROR]
