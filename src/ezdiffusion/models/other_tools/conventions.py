"""Other tools' names and conventions for the same model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ezdiffusion.base.errors import InputError, nearest, require_choice
from ezdiffusion.base.masks import masked, masks_of
from ezdiffusion.base.messages import listing
from ezdiffusion.models.broadcasting import as_arrays
from ezdiffusion.models.other_tools import gddm

OUR_NAMES = (
    "drift",
    "boundary",
    "nondecision",
    "start",
    "drift_sd",
    "start_range",
    "nondecision_range",
    "contaminants",
)


class Convention(NamedTuple):
    """How a tool differs from us.

    Attributes:
        names: Its name for each parameter, in our order; empty where it has none.
        noise: Its name for the within-trial noise, if that can be other than 1.
        half_boundary: Whether its boundary is half the separation.
        half_ranges: Whether its ranges are half-widths.
        start: "relative" from 0 to 1; "absolute"; or "centred", from −1 to 1.
        absolute_range: Whether its start range is a distance, not a share of the separation.
        earliest: Whether its non-decision time is the lower end of the range, not the mean.
    """

    names: tuple[str, ...]
    noise: str = ""
    half_boundary: bool = False
    half_ranges: bool = False
    start: str = "relative"
    absolute_range: bool = False
    earliest: bool = False


TOOLS = {
    "hddm": Convention(("v", "a", "t", "z", "sv", "sz", "st", "p_outlier")),
    # HSSM doubles its boundary, and hands all else unchanged to HDDM's likelihood.
    "hssm": Convention(("v", "a", "t", "z", "sv", "sz", "st", "p_outlier"), half_boundary=True),
    "ssm-simulators": Convention(
        ("v", "a", "t", "z", "sv", "sz", "st", ""),
        half_boundary=True,
        half_ranges=True,
        absolute_range=True,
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
        half_boundary=True,
        half_ranges=True,
        start="centred",
        absolute_range=True,
    ),
}


def _convention(tool: str) -> Convention:
    require_choice("The tool", tool.lower(), TOOLS)
    return TOOLS[tool.lower()]


def export(
    tool: str, ours: Mapping[str, Any], contaminant_rts: tuple[float, float]
) -> dict[str, Any]:
    """From our parameters at s = 1."""
    theirs = _convention(tool)
    drift, boundary, nondecision, start, drift_sd, start_range, width, share = ours.values()
    half = 0.5 if theirs.half_ranges else 1
    values = (
        drift,
        boundary / 2 if theirs.half_boundary else boundary,
        nondecision - width / 2 * theirs.earliest,
        {"relative": start, "absolute": start * boundary, "centred": 2 * start - 1}[theirs.start],
        drift_sd,
        start_range * half * (boundary if theirs.absolute_range else 1),
        width * half,
        share,
    )
    for name, other in zip(OUR_NAMES, theirs.names, strict=True):
        if not other and np.any(ours[name]):
            raise InputError(f"{tool} has no parameter for {name}. Set it to 0 first.")
    named = zip(theirs.names, values, strict=True)
    numbers = {name: x.tolist() if np.ndim(x) == 0 else x for name, x in named if name}
    if tool.lower() == "pyddm":
        return gddm.to_arguments(numbers, contaminant_rts)
    return numbers


def adopt(tool: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """To our parameters, with their scale."""
    theirs = _convention(tool)
    contaminant_rts = None
    if tool.lower() == "pyddm":
        given, contaminant_rts = gddm.from_arguments(given)
    known = [name for name in (*theirs.names, theirs.noise) if name]
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"{tool} has no parameter '{unknown[0]}'. {nearest(unknown[0], known)}")
    if lacking := [name for name in theirs.names[:3] if name not in given]:
        raise InputError(f"A model from {tool} needs {listing(lacking)}.")
    drift, boundary, nondecision, start, drift_sd, start_range, width, share = (
        _numbers(name, given.get(name, 0)) for name in theirs.names
    )
    whole = 2 if theirs.half_ranges else 1
    width = width * whole
    if theirs.half_boundary:
        boundary = boundary * 2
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
    ours = dict(zip(OUR_NAMES, values, strict=True)) | {"scale": given.get(theirs.noise, 1.0)}
    if contaminant_rts is not None:
        ours["contaminant_rts"] = contaminant_rts
    return ours


def _numbers(name: str, value: Any) -> Any:
    return masked(as_arrays(**{name: value})[0], masks_of(value))
