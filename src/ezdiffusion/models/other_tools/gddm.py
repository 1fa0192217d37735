"""The arguments of `pyddm.gddm`, which takes each across-trial range as a function.

PyDDM's classes take the same ranges as the numbers `sz` and `halfwidth`, and call the mean
non-decision time `nondectime`. This file translates between those numbers and the functions.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError


def _shares(centre: float, half_width: float, grid: Floats) -> Floats:
    """The share of a uniform distribution that is nearest to each point of an even grid."""
    step = grid[1] - grid[0]
    edges = np.append(grid - step / 2, grid[-1] + step / 2)
    below: Floats = np.clip((edges - centre) / (2 * half_width), -0.5, 0.5)
    return below[1:] - below[:-1]


# PyDDM tells what a function is for by the name of its argument: x for positions, T for times.
def uniform_start(centre: float, half_width: float, x: Floats) -> Floats:
    return _shares(centre, half_width, x)


def uniform_nondecision(mean: float, half_width: float, T: Floats) -> Floats:
    return _shares(mean, half_width, T)


def uniform_contaminants(low: float, high: float, T: Floats) -> Floats:
    return _shares((low + high) / 2, (high - low) / 2, T) / float(T[1] - T[0])


def to_arguments(
    numbers: Mapping[str, Any], contaminant_rts: tuple[float, float]
) -> dict[str, Any]:
    """From the numbers of PyDDM's classes to the arguments of `gddm`."""
    arguments = dict(numbers)
    start_half_width = arguments.pop("sz")
    time_half_width = arguments.pop("halfwidth")
    arguments["nondecision"] = arguments.pop("nondectime")
    if np.any(start_half_width):
        centre = numbers["starting_position"] * numbers["bound"]
        arguments["starting_position"] = partial(uniform_start, centre, start_half_width)
    if np.any(time_half_width):
        mean = numbers["nondectime"]
        arguments["nondecision"] = partial(uniform_nondecision, mean, time_half_width)
    if np.any(numbers["mixture_coef"]):
        arguments["mixture_distribution"] = partial(uniform_contaminants, *contaminant_rts)
    return arguments


def from_arguments(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """The numbers of PyDDM's classes, and the contaminants' RTs or None."""
    numbers = dict(arguments)
    if "nondecision" in numbers:
        _add(numbers, "nondectime", numbers.pop("nondecision"), "nondecision")
    if callable(numbers.get("nondectime")):
        mean, half_width = _unpack("nondecision", numbers["nondectime"], uniform_nondecision)
        numbers["nondectime"] = mean
        _add(numbers, "halfwidth", half_width, "a function for nondecision")
    start = numbers.get("starting_position")
    if callable(start) and "bound" in numbers:
        centre, half_width = _unpack("starting_position", start, uniform_start)
        numbers["starting_position"] = centre / numbers["bound"]
        _add(numbers, "sz", half_width, "a function for starting_position")
    guesses = numbers.pop("mixture_distribution", None)
    if guesses is None:
        return numbers, None
    return numbers, _unpack("mixture_distribution", guesses, uniform_contaminants)


def _add(numbers: dict[str, Any], name: str, value: Any, source: str) -> None:
    """Add a number that came from `source`, unless the user has also given it by its `name`."""
    if name in numbers:
        raise InputError(
            "given_twice", "Give {name} or {source}, not both.", name=name, source=source
        )
    numbers[name] = value


def _unpack(name: str, given: Any, function: Callable[..., Floats]) -> tuple[Any, ...]:
    """The numbers that `to_arguments` put into a function."""
    if not (isinstance(given, partial) and given.func is function):
        raise InputError(
            "foreign_function",
            '{name} can be a function only if it comes from to("pyddm"). Give numbers, with '
            "sz and halfwidth for the half-widths of a uniform start and non-decision time.",
            name=name,
        )
    return given.args
