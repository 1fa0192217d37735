"""The model's parameters: their names, their order in arrays, and their scaling."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Setting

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
LONGEST_NONDECISION = 100
CLOSEST_START = 1e-6  # nearer to a boundary than this, rounding spoils the density
STRONGEST_DRIFT = 2000  # |drift| × boundary at s = 1; accuracy .999999 takes 14


def unit(name: str, scale: float) -> float:
    """What to multiply a parameter by to take it from s = 1 to s = `scale`."""
    return scale if name in SCALED else 1.0


def as_arrays(**values: ArrayLike) -> list[Floats]:
    """Numbers broadcast against each other, or an error that names the culprit.

    A masked entry is a missing one, and becomes NaN.
    """
    arrays = {}
    for name, value in values.items():
        try:
            if isinstance(value, np.ma.MaskedArray):
                value = np.where(value.mask, np.nan, value.data)
            arrays[name] = np.asarray(value, float)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a number or numbers, not {value!r:.60}.") from None
    try:
        return list(np.broadcast_arrays(*arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {x.shape}" for name, x in arrays.items() if x.size != 1)
        raise InputError(f"These must have the same length, or one value: {shapes}.") from None


def require_possible(values: Mapping[str, ArrayLike]) -> None:
    """Refuse, by name, parameters at s = 1 that no model has. Any may be left out."""
    p = {name: np.asarray(x, float) for name, x in values.items()}
    for name, x in p.items():
        if not np.isfinite(x).all():
            raise InputError(f"{name} must be a finite number.")
    unknown = np.array(np.nan)  # it fails no comparison
    v, a, t, w, sd, start_range, width, share = (p.get(name, unknown) for name in PARAMETERS)
    room = np.minimum(w, 1 - w) if "start" in p else np.array(0.5)
    rules = [
        ("boundary must be above 0", a <= 0),
        ("boundary is too large or too small to be real; check scale", (a < 1e-3) | (a > 1e3)),
        ("nondecision must be at least 0", t < 0),
        (
            f"nondecision is in seconds, and must be under {LONGEST_NONDECISION}",
            t >= LONGEST_NONDECISION,
        ),
        ("start must lie between 0 and 1, as a share of the boundary", (w <= 0) | (w >= 1)),
        (f"start must be at least {CLOSEST_START:f} from 0 and from 1", room < CLOSEST_START),
        ("drift_sd must be at least 0", sd < 0),
        ("start_range must be at least 0", start_range < 0),
        ("start_range must keep the start between the boundaries", start_range / 2 > room + 1e-12),
        ("nondecision_range must be at least 0", width < 0),
        (
            "nondecision_range is in seconds, and at most twice nondecision",
            width / 2 > np.fmin(t, 50) + 1e-12,
        ),
        ("contaminants must be a share, from 0 up to 1", (share < 0) | (share >= 1)),
        ("drift is too strong for this boundary; check scale", np.abs(v) * a > STRONGEST_DRIFT),
        ("drift_sd is too large for this boundary; check scale", sd * a > STRONGEST_DRIFT),
    ]
    for rule, broken in rules:
        if broken.any():
            raise InputError(
                f"{rule}{f'; see entry {broken.argmax()}' if broken.size > 1 else ''}."
            )


def require_scale(what: object, scale: float | None) -> None:
    """A drift or a boundary from one tool, read at the scale of another, is silently wrong."""
    if scale is None:
        raise InputError(
            "scale_needed",
            "{what} depends on the scale. Add {papers} for values as in the papers, or {--scale 1} "
            "for values from HDDM, fast-dm or R.",
            what=what,
            papers=Setting(scale=PAPER_SCALE),
        )
