"""A table of the density's integral up to any time, for all trials that share their parameters.

It covers all eight *terms* of density.py: the density and its derivatives. Time is divided into
*panels* that are equally wide in log time. In each panel, the terms are interpolated at eight nodes
and the polynomials are integrated. A look-up evaluates the eight polynomials at once, one per lane.
"""

import math
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.engine.compiling import inlined, lean
from ezdiffusion.engine.elementary import LANE_NODES, exp
from ezdiffusion.engine.lanes import WIDTH, Lanes, across, lane, load, splat, store
from ezdiffusion.engine.wiener.density import (
    VALUE,
    Process,
    end_of_tail,
    negligible,
    over_starts,
    start_limits,
    times_at_exponent,
)

MOST_PANELS = 2400  # enough for the strongest drift, with starts right up to the boundary
PANEL = (WIDTH + 2) * WIDTH  # nine coefficients for each term, then the panel's error
ERROR = PANEL - WIDTH
SIZE = MOST_PANELS * PANEL

# This matrix turns the values at the nodes into the coefficients of their integral from −1, with
# the highest power first.
_BASIS = np.linalg.inv(np.vander(LANE_NODES, increasing=True))
INTEGRATE = np.polynomial.polynomial.polyint(_BASIS, lbnd=-1)[::-1].copy()


class Grid(NamedTuple):
    """Panel `i` starts at log time `origin + i × step`."""

    origin: float
    step: float
    panels: int


@lean
def tabulate(table: Floats, process: Process, earliest: float, latest: float) -> Grid:
    """Fill `table` between two decision times, leaving out where the density is negligible."""
    near, far = start_limits(process)
    near = max(near, 1e-9 * far)
    # The distribution of decision times at a boundary does not depend on the drift's sign, so the
    # drift is taken to point towards that boundary.
    onset, _ = times_at_exponent(near, -abs(process.drift), process.variance, negligible(process))
    origin = math.log(max(earliest, onset))
    span = max(math.log(max(min(latest, end_of_tail(process)), onset)) - origin, 1e-3)
    # A strong drift makes a narrow peak, which needs narrow panels.
    step = min(0.4, 0.9 / math.sqrt(abs(process.drift) * far + 1e-9)) / process.effort
    panels = min(math.ceil(span / step), MOST_PANELS)
    step = span / panels
    ratio = math.exp(step)
    panel_start = math.exp(origin)
    node_ratios = exp(step / 2 * (load(LANE_NODES, 0) + 1.0))
    integrals = splat(0.0)
    for offset in range(0, panels * PANEL, PANEL):
        t = panel_start * node_ratios
        terms = over_starts(t, panel_start, panel_start * ratio, process, shift=0.0)
        for node in range(WIDTH):
            store(table, offset + node * WIDTH, across(terms, node) * (lane(t, node) * step / 2))
        integrals = _integrate_panel(table, offset, integrals)
        panel_start *= ratio
    if earliest < onset:
        # The little that lies before the first panel is left out, and counts as that panel's error.
        first_panel, _, _ = look_up(table, panels, 1.0)
        table[ERROR] += 0.01 * lane(first_panel, VALUE)
    return Grid(origin, step, panels)


@inlined
def _integrate_panel(table: Floats, offset: int, before: Lanes) -> Lanes:
    """Turn a panel's values into coefficients, and give the integrals up to its end.

    `before` holds the integrals up to its beginning.
    """
    # All the values are read first, since the coefficients take their place.
    values = (
        load(table, offset),
        load(table, offset + WIDTH),
        load(table, offset + 2 * WIDTH),
        load(table, offset + 3 * WIDTH),
        load(table, offset + 4 * WIDTH),
        load(table, offset + 5 * WIDTH),
        load(table, offset + 6 * WIDTH),
        load(table, offset + 7 * WIDTH),
    )
    after = before
    for row in range(WIDTH + 1):
        coefficient = splat(0.0)
        for node in range(WIDTH):
            coefficient += INTEGRATE[row, node] * values[node]
        after += coefficient
        if row == WIDTH:  # the constant of the polynomial
            coefficient += before
        store(table, offset + row * WIDTH, coefficient)
    # The error is estimated from the two highest coefficients, which suggest the size of the next.
    highest = abs(table[offset + VALUE]) + 0.05 * abs(table[offset + WIDTH + VALUE])
    table[offset + ERROR] = 0.003 * highest
    return after


@inlined
def look_up(table: Floats, panels: int, position: float) -> tuple[Lanes, float, float]:
    """The integrals up to a position, which is counted in panels.

    Also gives the slope and the estimated error of the density's own integral.
    """
    position = min(position, panels) if position > 0 else 0.0
    panel = min(int(position), panels - 1)
    offset = panel * PANEL
    x = 2 * (position - panel) - 1
    value = load(table, offset)
    slope = 0.0
    for row in range(1, WIDTH + 1):
        slope = slope * x + lane(value, VALUE)
        value = value * x + load(table, offset + row * WIDTH)
    return value, 2 * slope, table[offset + ERROR]
