"""What follows from a model's estimates: derived quantities, and flags on what the data leave open."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, wald
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import for_search, from_search

# With a standard error above this share of the estimate, a 95% interval spans a factor of about 3.
LARGE_ERROR = 0.25
RELATIVE_STEP = 1e-6


def completed(estimates: Estimates, model: type[Model]) -> Estimates:
    if model.table.has_congruency:
        values = {x: y for x, y in estimates.values.items() if model.table[x].role != "design"}
        estimates = replace(estimates, values=values)
    if model.derived:
        estimates = _with_derived(estimates, model)
    raised = {}
    for name, interval in estimates.intervals.items():
        if model.table[name].is_weak:
            is_loose = ~(interval.se < LARGE_ERROR * np.abs(estimates.values[name]))
            raised[flags.undetermined(model.table[name], model)] = is_loose & estimates.has_estimate
    return replace(estimates, flags=estimates.flags | raised) if raised else estimates


def _with_derived(estimates: Estimates, model: type[Model]) -> Estimates:
    """The standard errors are by the delta method. A quantity of fixed parameters has none."""
    table = model.table
    values = dict(zip(table.names, estimates.rows.T, strict=True))
    derived = model.derive(values)
    slopes = {name: np.zeros_like(estimates.rows) for name in derived}
    for name in estimates.estimated:
        for quantity, slope in _slopes(model, values, name).items():
            slopes[quantity][:, table.index(name)] = slope
    intervals = dict(estimates.intervals)
    for name, slope in slopes.items():
        variance = np.full(len(slope), np.nan)
        if estimates.covariances is not None:
            variance = np.einsum("ci,cij,cj->c", slope, estimates.covariances, slope)
            variance += _shift_along_ridges(model, estimates, estimates.covariances, name) ** 2
        if slope[estimates.has_estimate].any() or not estimates.has_estimate.any():
            intervals[name] = wald(table[name], derived[name], np.sqrt(np.abs(variance)))
    return replace(estimates, values={**estimates.values, **derived}, intervals=intervals)


def _shift_along_ridges(
    model: type[Model], estimates: Estimates, covariances: Floats, quantity: str
) -> Floats:
    """How far a quantity would move if each weak shape were in the middle of its bounds.

    A search runs along a flat ridge until it meets a bound. The delta method sees only the slope
    there. The shift counts as far as the bounds, and not the trials, have set the shape's variance.
    """
    table = model.table
    here = dict(zip(table.names, estimates.rows.T, strict=True))
    steps = np.zeros_like(estimates.rows)
    for name in table.with_role("shape"):
        parameter, k = table[name], table.index(name)
        if name in estimates.estimated and parameter.is_weak and not parameter.time_power:
            low, high = parameter.bounds
            to_middle = (low + high) / 2 - here[name]
            # A uniform between the bounds has the variance (high − low)² / 12.
            steps += covariances[:, k] * (to_middle * 12 / (high - low) ** 2)[:, None]
    moved = {}
    for x, step in zip(table, steps.T, strict=True):
        lowest = for_search(x, x.limits[0])
        moved[x.name] = from_search(x, np.maximum(for_search(x, here[x.name]) + step, lowest))
    return np.asarray(model.derive(moved)[quantity] - model.derive(here)[quantity])


def _slopes(model: type[Model], values: Mapping[str, Floats], name: str) -> dict[str, Floats]:
    """The derivative of each derived quantity by one parameter, on the scale of the search."""
    parameter = model.table[name]
    searched = for_search(parameter, values[name])
    step = RELATIVE_STEP * np.maximum(np.abs(searched), 0.01)
    here = model.derive(values)
    moved = model.derive({**values, name: from_search(parameter, searched + step)})
    return {quantity: (moved[quantity] - here[quantity]) / step for quantity in here}
