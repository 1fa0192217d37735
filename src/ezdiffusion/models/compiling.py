"""Kernels for a model that is written as plain functions: of one trial, or of time."""

from collections import namedtuple
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
import numpy as np

from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.engine.by_trial import kernels_by_trial
from ezdiffusion.engine.compiling import callback, uncached
from ezdiffusion.engine.kernels import Kernels
from ezdiffusion.models.declaration import (
    FUNCTIONS,
    FUNCTIONS_OF_TIME,
    Declaration,
    varies_with_time,
)
from ezdiffusion.models.parameters import for_search


@cache
def compile_declaration(model: type[Declaration]) -> Kernels:
    if varies_with_time(model):
        return _of_time(model)
    lacking = [name for name in FUNCTIONS if getattr(model, name) is getattr(Declaration, name)]
    if lacking:
        raise InputError(
            "model_incomplete",
            "The model {model} needs the static methods {names}. See the manual's architecture page.",
            model=model.__name__,
            names=lacking,
        )
    names = [parameter.name for parameter in model.parameters]
    named = namedtuple("named", names)  # type: ignore[misc]
    example = named._make(np.zeros(len(names)))
    return kernels_by_trial(
        _compiled(model, "density", 0.0, True, example),
        _compiled(model, "distribution", 0.0, True, example),
        _compiled(model, "draw", np.random.default_rng(0), example),
        named=named,
        limits=_limits(model),
        is_squared=_is_squared(model),
    )


def _limits(model: type[Declaration]) -> Floats:
    """Each parameter's lowest and highest value, on the scale of the search."""
    return np.array([[for_search(x, limit) for limit in x.limits] for x in model.parameters], float)


def _is_squared(model: type[Declaration]) -> Mask:
    return np.array([parameter.is_squared for parameter in model.parameters])


def _of_time(model: type[Declaration]) -> Kernels:
    # Most analyses need no solver, so it is imported only now.
    from ezdiffusion.engine.moving.kernels import kernels_for
    from ezdiffusion.engine.moving.process import settings_for

    drift, boundary = functions_of_time(model)  # type: ignore[arg-type]
    limits = _limits(model)
    # The sampler of `bayes` diverges at a limit near its draws, so it may try a collapse below 0.
    is_open = [x.may_be_absent and x.is_tested and x.link == "identity" for x in model.parameters]
    limits[is_open, 0] = -np.inf
    names = [parameter.name for parameter in model.parameters]
    return kernels_for(settings_for(drift, boundary, names, limits, _is_squared(model)))


@cache  # the solver knows only their addresses, so they must go on existing
def functions_of_time(model: type[Declaration]) -> tuple[Any, Any]:
    """`drift_at` and `boundary_at`, as callbacks that read a row of parameters by name."""
    record = numba.from_dtype(np.dtype([(x.name, float) for x in model.parameters]))
    callbacks = []
    for name in FUNCTIONS_OF_TIME:
        function = getattr(model, name)
        with _explaining_failure(model, name):
            if not function.__module__.startswith("ezdiffusion."):
                function = _giving_a_float(uncached(function))
            callbacks.append(callback(function, numba.float64(numba.float64, record)))
    return callbacks[0], callbacks[1]


def _giving_a_float(function: Any) -> Any:
    """NumPy functions such as `where` give an array, even if they are given plain numbers."""
    return lambda t, p: np.asarray(function(t, p)).item()


def _compiled(model: type[Declaration], name: str, *example_arguments: object) -> Any:
    """Compile one of the functions now, so that a mistake in it is reported by its name."""
    function = uncached(getattr(model, name))
    with _explaining_failure(model, name):
        function.compile(tuple(numba.typeof(argument) for argument in example_arguments))
    return function


@contextmanager
def _explaining_failure(model: type[Declaration], name: str) -> Iterator[None]:
    try:
        yield
    except (numba.core.errors.NumbaError, KeyError) as error:  # a record lacks that key
        raise InputError(
            "cannot_compile",
            "numba cannot compile {model}.{name}; its own message stands above. Check the names of "
            "the parameters. Use `math` and NumPy but not SciPy, and put @numba.njit above any "
            "function of yours that it calls.",
            model=model.__name__,
            name=name,
        ) from error
