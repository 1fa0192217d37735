"""Build a model's kernels from its `density`, `distribution` and `draw` for a single trial.

The derivatives are found by finite differences.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.engine.compiling import uncached
from ezdiffusion.engine.kernels import DERIVATIVE_ROWS, SHIFT_ROW, VALUE_ROW, Kernels

OfTrial = Callable[[float, bool, Any], float]
RELATIVE_STEP = 1e-6
NO_PARAMETER = -1
ROUNDING = 1e-12  # rounding can make a density of 0 negative by up to this much
LATEST = 1e12  # replaces an infinite time, for which a user's formula might give NaN


def kernels_by_trial(
    density: OfTrial,
    distribution: OfTrial,
    draw: Callable[[np.random.Generator, Any], tuple[float, bool]],
    *,
    named: Any,
    limits: Floats,
    is_squared: Mask,
) -> Kernels:
    """Build the kernels around three functions that are compiled already.

    `named` is the named tuple in which the functions take their parameters. `limits` has each
    parameter's lowest and highest value, on the scale of the search.
    """
    count = len(limits)

    @uncached
    def by_name(row: Floats) -> Any:
        return named(*to_fixed_tuple(row, count))

    @uncached
    def log_density(rt: Floats, upper: Mask, rows: Floats, out: Floats) -> None:
        for trial in range(len(rt)):
            parameters = by_name(rows[trial * len(rows) // len(rt)])
            value = density(min(rt[trial], LATEST), upper[trial], parameters)
            if -ROUNDING < value < 0:
                value = 0.0
            out[trial] = np.log(value)

    @uncached
    def cdf(rt: Floats, upper: Mask, rows: Floats, out: Floats) -> None:
        for trial in range(len(rt)):
            parameters = by_name(rows[trial * len(rows) // len(rt)])
            out[trial] = distribution(min(rt[trial], LATEST), upper[trial], parameters)

    @uncached
    def simulate(rng: np.random.Generator, rows: Floats, rt: Floats, upper: Mask) -> None:
        for trial in range(len(rt)):
            rt[trial], upper[trial] = draw(rng, by_name(rows[trial * len(rows) // len(rt)]))

    def barrier(
        settings: Floats, parameters: Floats, is_free: Mask, height: float, gradient: Floats
    ) -> float:
        for k in range(count):
            if not limits[k, 0] <= parameters[k] <= limits[k, 1]:
                return -math.inf
        return 0.0

    terms = _terms_by_differences(density, distribution, by_name, limits, is_squared)
    return Kernels(log_density, cdf, simulate, terms, barrier, scratch_size=count)


def _terms_by_differences(
    density: OfTrial,
    distribution: OfTrial,
    by_name: Callable[[Floats], Any],
    limits: Floats,
    is_squared: Mask,
) -> Callable[..., None]:
    count = len(limits)

    @uncached
    def with_one_moved(parameters: Floats, moved: int, value: float, scratch: Floats) -> Any:
        """The parameters by name and on their own scale, with `value` in place of one of them."""
        for k in range(count):
            scratch[k] = value if k == moved else parameters[k]
            if is_squared[k]:
                scratch[k] = math.sqrt(scratch[k])
        return by_name(scratch)

    @uncached
    def density_or_cdf(rt: float, upper: bool, is_density: bool, parameters: Any) -> float:
        if is_density:
            return density(rt, upper, parameters)
        return distribution(min(rt, LATEST), upper, parameters) if rt > 0 else 0.0

    def terms(
        settings: Floats,
        parameters: Floats,
        is_free: Mask,
        upper: bool,
        rt: Floats,
        densities: int,
        size: int,
        effort: float,
        floor: float,
        scratch: Floats,
        out: Floats,
    ) -> None:
        for k in range(count):
            if not is_free[k]:
                continue
            step = RELATIVE_STEP * max(abs(parameters[k]), 0.01)
            low = max(parameters[k] - step, limits[k, 0])
            high = min(parameters[k] + step, limits[k, 1])
            below = with_one_moved(parameters, k, low, scratch)
            above = with_one_moved(parameters, k, high, scratch)
            for trial in range(size):
                rise = density_or_cdf(rt[trial], upper, trial < densities, above)
                rise -= density_or_cdf(rt[trial], upper, trial < densities, below)
                out[DERIVATIVE_ROWS + k, trial] = rise / (high - low)
        here = with_one_moved(parameters, NO_PARAMETER, 0.0, scratch)
        for trial in range(size):
            out[VALUE_ROW, trial] = density_or_cdf(rt[trial], upper, trial < densities, here)
            out[SHIFT_ROW, trial] = 0.0

    return terms
