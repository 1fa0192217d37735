"""Other tools' names and conventions for the same model."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from ezdiffusion.base.errors import InputError, nearest, require_choice
from ezdiffusion.base.masks import masked, masks_of
from ezdiffusion.models.broadcasting import as_arrays
from ezdiffusion.models.other_tools import gddm

REQUIRED = ("drift", "boundary", "nondecision")


class Convention(NamedTuple):
    """How another tool's parameters differ from those of ezdiffusion.

    Attributes:
        names: For each of our parameters that the tool has, its name there.
        noise: Its name for the within-trial noise, if that can be other than 1.
        half_boundary: Whether its boundary is half the separation.
        half_ranges: Whether its ranges are half-widths.
        start: Its start is "relative", from 0 to 1; "absolute", from 0 to the separation; or
            "centred", from −1 to 1.
        absolute_range: Whether its start range is a distance, not a share of the separation.
        earliest: Whether its non-decision time is the lower end of the range, not the mean.
        ranges_as_functions: Whether it takes each range as a function, as `pyddm.gddm` does.
    """

    names: Mapping[str, str]
    noise: str = ""
    half_boundary: bool = False
    half_ranges: bool = False
    start: Literal["relative", "absolute", "centred"] = "relative"
    absolute_range: bool = False
    earliest: bool = False
    ranges_as_functions: bool = False


RATCLIFF_NAMES = {
    "drift": "v",
    "boundary": "a",
    "nondecision": "t",
    "start": "z",
    "drift_sd": "sv",
    "start_range": "sz",
    "nondecision_range": "st",
}
HDDM_NAMES = RATCLIFF_NAMES | {"contaminants": "p_outlier"}
RTDISTS_NAMES = RATCLIFF_NAMES | {"nondecision": "t0", "nondecision_range": "st0"}
FAST_DM_NAMES = RTDISTS_NAMES | {"start": "zr", "start_range": "szr"}
PYDDM_NAMES = {
    "drift": "drift",
    "boundary": "bound",
    "nondecision": "nondectime",
    "start": "starting_position",
    "start_range": "sz",
    "nondecision_range": "halfwidth",
    "contaminants": "mixture_coef",
}
TOOLS = {
    "hddm": Convention(HDDM_NAMES),
    # HSSM doubles its boundary, and passes the other parameters unchanged to HDDM's likelihood.
    "hssm": Convention(HDDM_NAMES, half_boundary=True),
    "ssm-simulators": Convention(
        RATCLIFF_NAMES, half_boundary=True, half_ranges=True, absolute_range=True
    ),
    "fast-dm": Convention(FAST_DM_NAMES),
    "rtdists": Convention(
        RTDISTS_NAMES, noise="s", start="absolute", absolute_range=True, earliest=True
    ),
    "pyddm": Convention(
        PYDDM_NAMES,
        noise="noise",
        half_boundary=True,
        half_ranges=True,
        start="centred",
        absolute_range=True,
        ranges_as_functions=True,
    ),
}


def export(
    tool: str, ours: Mapping[str, Any], contaminant_rts: tuple[float, float]
) -> dict[str, Any]:
    """A tool's arguments, from our parameters at s = 1."""
    convention = _convention(tool)
    for name, value in ours.items():
        if name not in convention.names and np.any(value):
            raise InputError(
                "tool_lacks_parameter",
                "{tool} has no parameter for {name}. Set it to 0 first.",
                tool=tool,
                name=name,
            )
    values = _to_convention(convention, ours)
    numbers = {}
    for name, their_name in convention.names.items():
        value = values[name]
        numbers[their_name] = value.tolist() if np.ndim(value) == 0 else value
    if convention.ranges_as_functions:
        return gddm.to_arguments(numbers, contaminant_rts)
    return numbers


def adopt(tool: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Our parameters, with their scale, from a tool's arguments."""
    convention = _convention(tool)
    contaminant_rts = None
    if convention.ranges_as_functions:
        given, contaminant_rts = gddm.from_arguments(given)
    _require_names(tool, convention, given)
    values = {
        name: _numbers(their_name, given.get(their_name, 0))
        for name, their_name in convention.names.items()
    }
    ours = _from_convention(convention, values)
    if convention.names["start"] not in given:
        del ours["start"]  # it is then unbiased, which is also our default
    ours["scale"] = given.get(convention.noise, 1.0)
    if contaminant_rts is not None:
        ours["contaminant_rts"] = contaminant_rts
    return ours


def _convention(tool: str) -> Convention:
    require_choice("The tool", tool.lower(), TOOLS)
    return TOOLS[tool.lower()]


def _to_convention(convention: Convention, ours: Mapping[str, Any]) -> dict[str, Any]:
    """The values as the tool means them, still under our names."""
    values = dict(ours)
    if convention.half_boundary:
        values["boundary"] = ours["boundary"] / 2
    if convention.earliest:
        values["nondecision"] = ours["nondecision"] - ours["nondecision_range"] / 2
    if convention.start == "absolute":
        values["start"] = ours["start"] * ours["boundary"]
    elif convention.start == "centred":
        values["start"] = 2 * ours["start"] - 1
    if convention.absolute_range:
        values["start_range"] = ours["start_range"] * ours["boundary"]
    if convention.half_ranges:
        values["start_range"] = values["start_range"] / 2
        values["nondecision_range"] = ours["nondecision_range"] / 2
    return values


def _from_convention(convention: Convention, values: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `_to_convention`."""
    ours = dict(values)
    if convention.half_boundary:
        ours["boundary"] = values["boundary"] * 2
    if convention.half_ranges:
        ours["start_range"] = values["start_range"] * 2
        ours["nondecision_range"] = values["nondecision_range"] * 2
    if convention.earliest:
        ours["nondecision"] = values["nondecision"] + ours["nondecision_range"] / 2
    if convention.start == "absolute":
        ours["start"] = values["start"] / ours["boundary"]
    elif convention.start == "centred":
        ours["start"] = (values["start"] + 1) / 2
    if convention.absolute_range:
        ours["start_range"] = ours["start_range"] / ours["boundary"]
    return ours


def _require_names(tool: str, convention: Convention, given: Mapping[str, Any]) -> None:
    """Refuse a name that the tool does not have, and a model without a required parameter."""
    known = list(convention.names.values())
    if convention.noise:
        known.append(convention.noise)
    for name in given:
        if name not in known:
            raise InputError(
                "unknown_parameter",
                "{tool} has no parameter '{name}'. {hint}",
                tool=tool,
                name=name,
                hint=nearest(name, known),
                choices=known,
            )
    lacking = [convention.names[name] for name in REQUIRED if convention.names[name] not in given]
    if lacking:
        raise InputError(
            "parameter_needed", "A model from {tool} needs {names}.", tool=tool, names=lacking
        )


def _numbers(name: str, value: Any) -> Any:
    """A value as an array of numbers, which keeps its mask if it has one."""
    (array,) = as_arrays(**{name: value})
    return masked(array, masks_of(value))
