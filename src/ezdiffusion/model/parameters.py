"""The model's parameters: their names, their order in arrays, and their scaling."""

import numpy as np
from numpy.typing import ArrayLike

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError

PARAMETERS = (
    "drift",
    "boundary",
    "nondecision",
    "start",
    "drift_sd",
    "start_range",
    "nondecision_range",
    "contaminants",
)
CORE = PARAMETERS[:3]
SCALED = ("drift", "boundary", "drift_sd")  # these grow in proportion to the within-trial noise
PAPER_SCALE = 0.1


def unit(name: str, scale: float) -> float:
    """What to multiply a parameter by to take it from s = 1 to s = `scale`."""
    return scale if name in SCALED else 1.0


def as_arrays(**values: ArrayLike) -> list[Floats]:
    """Numbers broadcast against each other, or an error that names the culprit."""
    arrays = {}
    for name, value in values.items():
        try:
            arrays[name] = np.asarray(value, float)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a number or numbers, not {value!r:.60}.") from None
    try:
        return list(np.broadcast_arrays(*arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {x.shape}" for name, x in arrays.items() if x.size != 1)
        raise InputError(f"These must have the same length, or one value: {shapes}.") from None
