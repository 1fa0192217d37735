"""Rules that hold for every diffusion process, whether or not it changes with time."""

import math
from collections.abc import Mapping
from typing import Any

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.messages import Message
from ezdiffusion.models.parameters import GroupPrior, Parameter

ROUNDING = 2e-12  # rounding can take a value that is at a limit this far past the limit
WIDEST_NONDECISION_RANGE = 0.95  # as a share of a simulated participant's non-decision time
NEGATIVE_TIME = Message("range_too_wide", "nondecision_range must be at most twice nondecision")

# A likelihood has no slope in a spread of 0, where a search would then stay. It has one in the square.
NONDECISION_RANGE = Parameter(
    "nondecision_range",
    label="non-decision range",
    meaning="the full range of non-decision time across trials",
    role="variability",
    default=0.0,
    link="square",
    time_power=1,
    limits=(0, 100),
    bounds=(1e-3, 2),
    penalty=(0.12, 0.15),
    prior=GroupPrior(ceiling=1.0, mean=-3.6, sd=1.5),
)


def range_within_nondecision(values: Mapping[str, Floats]) -> tuple[Message, Mask]:
    return NEGATIVE_TIME, values["nondecision_range"] > 2 * values["nondecision"] + ROUNDING


def usual_population_limits(
    parameter: Parameter, mean: float, varies: bool, drawn: Mapping[str, Floats]
) -> tuple[Any, Any]:
    match parameter.name:
        case "boundary":
            return mean / 10, math.inf
        case "start":
            return 0.01, 0.99
        case "nondecision_range" if "nondecision" in drawn:
            return 0, drawn["nondecision"] * (WIDEST_NONDECISION_RANGE if varies else 2)
    return parameter.limits


def slow_diffusion_rt(values: Mapping[str, float]) -> float:
    """Between flat boundaries, hardly any decision takes longer, whatever the drift."""
    return values["nondecision"] + 1.45 * values["boundary"] ** 2
