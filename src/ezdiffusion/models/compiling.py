"""Kernels for a model that is written as three plain functions of one trial."""

from collections import namedtuple
from functools import cache

import numpy as np

from ezdiffusion.base.errors import InputError
from ezdiffusion.engine.by_trial import kernels_by_trial
from ezdiffusion.engine.kernels import Kernels
from ezdiffusion.models.declaration import Declaration
from ezdiffusion.models.parameters import for_search

FUNCTIONS = ("density", "distribution", "draw")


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
    return kernels_by_trial(
        model.density,
        model.distribution,
        model.draw,
        named=namedtuple("Parameters", names),
        limits=np.array(limits, float),
        is_squared=np.array([parameter.is_squared for parameter in model.parameters]),
    )
