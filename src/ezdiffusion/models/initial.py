"""The summaries of each cell's trials from which a model chooses its starting values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.models.parameters import Parameter, unit_from_data


@dataclass(frozen=True)
class InitialEstimates:
    """EZ's estimates from quantiles of the RTs, which outliers cannot move, at s = 1.

    Each attribute is a column with a row for each cell. So `initial.drift * [1, 2]` gives two
    starting values for each cell.

    Attributes:
        drift: EZ's drift.
        boundary: EZ's boundary.
        nondecision: EZ's non-decision time.
        mean_rt: The mean RT, estimated from the .1, .5 and .9 quantiles.
        fastest_rt: The fastest RT.
        fast_rt: The .1 quantile.
        slowest_rt: The slowest RT.
        fastest_decisions: Candidates for the fastest RT that is not a guess, one in each column.
            The first is the fastest RT of all. Where some trials may be guesses, the .02, .05 and
            .1 quantiles follow.
        omissions: The share of trials with no response, beyond those that the RTs' tail explains.

    Examples:
        >>> def starting_values(initial, fixed, binned):
        ...     return {"drift": initial.drift * [1, 2], "boundary": initial.boundary}
    """

    drift: Floats
    boundary: Floats
    nondecision: Floats
    mean_rt: Floats
    fastest_rt: Floats
    fast_rt: Floats
    slowest_rt: Floats
    fastest_decisions: Floats
    omissions: Floats


def usual_starts(
    parameters: Sequence[Parameter], initial: InitialEstimates, fixed: Mapping[str, float]
) -> dict[str, Any]:
    """Three starts for a diffusion process. Its own parameters start low, midway and high."""
    starts: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.role in ("main", "shape") or parameter.default is None:
            low, high = parameter.bounds
            unit = unit_from_data(parameter, initial.boundary, initial.slowest_rt)
            starts[parameter.name] = unit * (low + (high - low) * np.array([0.15, 0.4, 0.65]))
    spreads = {x.name for x in parameters} & {"nondecision_range", "nondecision_sd"}
    return starts | ez_starts(initial, fixed, spreads)


def ez_starts(
    initial: InitialEstimates, fixed: Mapping[str, float], spreads: Iterable[str]
) -> dict[str, Any]:
    """EZ's drift and boundary, and a non-decision time under which the fast RTs are possible.

    `spreads` names those of `nondecision_range` and `nondecision_sd` that the model has.
    """
    fastest = initial.fastest_decisions[:, :2].max(axis=1, keepdims=True)
    earliest = np.maximum(fastest - 0.03 * initial.boundary**2, 0.5 * fastest)
    half_width = np.clip(initial.nondecision - earliest, 0.05 * earliest, 2 * earliest)
    if all(fixed.get(name) == 0 for name in spreads):
        half_width = np.zeros_like(half_width)
    if fixed.get("nondecision_range"):
        half_width = np.full_like(half_width, fixed["nondecision_range"] / 2)
    return {
        "drift": initial.drift,
        "boundary": initial.boundary,
        "nondecision": earliest + half_width,
        "nondecision_range": 2 * half_width,
        "nondecision_sd": 0.6 * half_width,
    }
