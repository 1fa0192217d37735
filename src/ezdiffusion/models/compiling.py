"""Kernels for a model that is written as three plain functions of one trial."""

from collections import namedtuple
from functools import cache
from typing import Any

import numba
import numpy as np

from ezdiffusion.base.errors import InputError
from ezdiffusion.engine.by_trial import kernels_by_trial
from ezdiffusion.engine.compiling import uncached
from ezdiffusion.engine.kernels import Kernels
from ezdiffusion.models.declaration import FUNCTIONS, Declaration
from ezdiffusion.models.parameters import for_search


@cache
def compile_declaration(model: type[Declaration]) -> Kernels:
    lacking = [name for name in FUNCTIONS if getattr(model, name) is getattr(Declaration, name)]
    if lacking:
        raise InputError(
            "model_incomplete",
            "The model {model} needs the static methods {names}. See the manual's architecture page.",
            model=model.__name__,
            names=lacking,
        )
    names = [parameter.name for parameter in model.parameters]
    limits = [
        [for_search(parameter, limit) for limit in parameter.limits]
        for parameter in model.parameters
    ]
    named = namedtuple("named", names)  # type: ignore[misc]
    example = named._make(np.zeros(len(names)))
    return kernels_by_trial(
        _compiled(model, "density", 0.0, True, example),
        _compiled(model, "distribution", 0.0, True, example),
        _compiled(model, "draw", np.random.default_rng(0), example),
        named=named,
        limits=np.array(limits, float),
        is_squared=np.array([parameter.is_squared for parameter in model.parameters]),
    )


def _compiled(model: type[Declaration], name: str, *example_arguments: object) -> Any:
    """Compile one of the functions now, so that a mistake in it is reported by its name."""
    function = uncached(getattr(model, name))
    try:
        function.compile(tuple(numba.typeof(argument) for argument in example_arguments))
    except numba.core.errors.NumbaError as error:
        raise InputError(
            "cannot_compile",
            "numba cannot compile {model}.{name}; its own message stands above. Check the names of "
            "the parameters. Use `math` and NumPy but not SciPy, and put @numba.njit above any "
            "function of yours that it calls.",
            model=model.__name__,
            name=name,
        ) from error
    return function
