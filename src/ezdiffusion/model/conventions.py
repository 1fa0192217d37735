"""Other tools' names and conventions for the same model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ezdiffusion.base.errors import InputError, listing, nearest, require_choice
from ezdiffusion.model.parameters import PARAMETERS


class Convention(NamedTuple):
    """How a tool differs from us.

    Attributes:
        names: Its name for each parameter, in our order; empty where it has none.
        noise: Its name for the within-trial noise, if that can be other than 1.
        halves: Whether its boundary is half the separation, and its ranges are half-widths.
        start: "relative" from 0 to 1; "absolute"; or "centred", from −1 to 1.
        absolute_range: Whether its start range is a distance, not a share of the separation.
        earliest: Whether its non-decision time is the lower end of the range, not the mean.
    """

    names: tuple[str, ...]
    noise: str = ""
    halves: bool = False
    start: str = "relative"
    absolute_range: bool = False
    earliest: bool = False


TOOLS = {
    "hddm": Convention(("v", "a", "t", "z", "sv", "sz", "st", "p_outlier")),
    "hssm": Convention(
        ("v", "a", "t", "z", "sv", "sz", "st", "p_outlier"), halves=True, absolute_range=True
    ),
    "fast-dm": Convention(("v", "a", "t0", "zr", "sv", "szr", "st0", "")),
    "rtdists": Convention(
        ("v", "a", "t0", "z", "sv", "sz", "st0", ""),
        "s",
        start="absolute",
        absolute_range=True,
        earliest=True,
    ),
    "pyddm": Convention(
        (
            "drift",
            "bound",
            "nondectime",
            "starting_position",
            "",
            "sz",
            "halfwidth",
            "mixture_coef",
        ),
        "noise",
        halves=True,
        start="centred",
        absolute_range=True,
    ),
}


def _convention(tool: str) -> Convention:
    require_choice("The tool", tool.lower(), TOOLS)
    return TOOLS[tool.lower()]


def export(tool: str, ours: Mapping[str, Any]) -> dict[str, Any]:
    """From our parameters at s = 1."""
    theirs = _convention(tool)
    drift, boundary, nondecision, start, drift_sd, start_range, width, share = ours.values()
    half = 0.5 if theirs.halves else 1
    values = (
        drift,
        boundary * half,
        nondecision - width / 2 * theirs.earliest,
        {"relative": start, "absolute": start * boundary, "centred": 2 * start - 1}[theirs.start],
        drift_sd,
        start_range * half * (boundary if theirs.absolute_range else 1),
        width * half,
        share,
    )
    for name, other in zip(PARAMETERS, theirs.names, strict=True):
        if not other and np.any(ours[name]):
            raise InputError(f"{tool} has no parameter for {name}. Set it to 0 first.")
    named = zip(theirs.names, values, strict=True)
    return {name: np.asarray(x).tolist() if np.ndim(x) == 0 else x for name, x in named if name}


def adopt(tool: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """To our parameters, with their scale."""
    theirs = _convention(tool)
    known = [name for name in (*theirs.names, theirs.noise) if name]
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"{tool} has no parameter '{unknown[0]}'. {nearest(unknown[0], known)}")
    if lacking := [name for name in theirs.names[:3] if name not in given]:
        raise InputError(f"A model from {tool} needs {listing(lacking)}.")
    drift, boundary, nondecision, start, drift_sd, start_range, width, share = (
        np.asarray(given.get(name, 0), float)[()] for name in theirs.names
    )
    whole = 2 if theirs.halves else 1
    boundary, width = boundary * whole, width * whole
    starts = {"relative": start, "absolute": start / boundary, "centred": (start + 1) / 2}
    values = (
        drift,
        boundary,
        nondecision + width / 2 * theirs.earliest,
        starts[theirs.start] if theirs.names[3] in given else 0.5,
        drift_sd,
        start_range * whole / (boundary if theirs.absolute_range else 1),
        width,
        share,
    )
    return dict(zip(PARAMETERS, values, strict=True)) | {"scale": given.get(theirs.noise, 1.0)}
