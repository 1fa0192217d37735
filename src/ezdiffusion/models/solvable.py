"""Refusing a model that changes with time, wherever the solver would give it wrong numbers."""

import warnings
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import DataWarning, InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.engine.moving.limits import MOST_PARAMETERS
from ezdiffusion.models.conflict import CONGRUENCY
from ezdiffusion.models.declaration import FUNCTIONS_OF_TIME, TIMES, Declaration, varies_with_time

if TYPE_CHECKING:
    from ezdiffusion.models.model import Model

# The solver has a uniform or a normal non-decision time, and a fixed or a Beta start.
EITHER_OR = (("nondecision_range", "nondecision_sd"), ("start", "start_shape"))
NOT_SOLVED = ("drift_sd", "start_range")
MOST_ERROR = 1e-3  # of the density in a fit, as a share of its peak


def require_solvable(model: "type[Model]") -> None:
    """Refuse parameters that the solver needs and lacks, or that it would ignore."""
    names = [parameter.name for parameter in model.parameters]
    needed = ["nondecision"]
    for name in ("drift", "boundary"):
        if getattr(model, f"{name}_at") is getattr(Declaration, f"{name}_at"):
            needed.append(name)
    faults = [Message("lacks", "it needs {name}", name=x) for x in needed if x not in names]
    faults += [Message("has", "it cannot have {name}", name=x) for x in NOT_SOLVED if x in names]
    for first, second in EITHER_OR:
        if first in names and second in names:
            faults.append(
                Message(
                    "both", "it can have {first} or {second}, not both", first=first, second=second
                )
            )
    if len(names) > MOST_PARAMETERS:
        faults.append(Message("many", "it can have at most {n} of them", n=MOST_PARAMETERS))
    if faults:
        raise InputError(
            "not_solvable",
            "{model} changes with time, so change its parameters: {faults}.",
            model=model.__name__,
            faults=faults,
        )


def require_solved(model: "type[Model]", values: Floats) -> None:
    """Refuse densities, probabilities or simulated RTs for which the solver found no solution."""
    if varies_with_time(model) and np.isnan(values).any():
        raise InputError(
            "no_solution",
            "{model} cannot be solved for these parameters. Check {--scale}, and that the boundary "
            "begins above 0. The drift and the boundary must be finite, must not keep oscillating, "
            "and must let every decision end.",
            model=model.__name__,
        )


def require_accurate(model: "type[Model]", rows: Floats) -> None:
    """Warn if a fit's densities differ from those on a finer grid, as they do after a jump."""
    if all(getattr(model, x).__module__.startswith("ezdiffusion.") for x in FUNCTIONS_OF_TIME):
        return  # our own models are checked by the tests
    # Numba is slow to import, so this is not at the top.
    from ezdiffusion.engine.moving.kernels import densities_by_effort

    if model.table.has_congruency:
        rows[:, model.table.index(CONGRUENCY.name)] = -1  # on congruent trials, nothing may change
    _require_declared_scales(model, rows[0])
    in_fits, precise = densities_by_effort(model.kernels().settings, TIMES[::40], rows)
    require_solved(model, in_fits + precise)
    error = np.abs(in_fits - precise).max() / precise.max()
    if error > MOST_ERROR:
        warning = Message(
            "inexact_solution",
            "The densities of {model} are off by about {error:.1%} of their peak, since its drift or "
            "its boundary changes abruptly. Smooth any jump over 10 ms or so, as with np.tanh.",
            model=model.__name__,
            error=error,
        )
        warnings.warn(warning, DataWarning, stacklevel=2)


def _require_declared_scales(model: "type[Model]", row: Floats) -> None:
    """Refuse a parameter that is in the units of the evidence, but is not declared so.

    Doubling all that are in those units doubles the drift and the boundary.
    """

    def course(doubled: list[str]) -> Floats:
        values = zip(model.parameters, row, strict=False)
        p = SimpleNamespace(**{x.name: value * (1 + (x.name in doubled)) for x, value in values})
        return np.array([[model.drift_at(t, p), model.boundary_at(t, p)] for t in (0.02, 0.1, 0.3)])

    declared = [x.name for x in model.parameters if x.scales_with_noise]
    twice = 2 * course([])
    if np.allclose(course(declared), twice):
        return
    for parameter in model.parameters:
        if np.allclose(course([*declared, parameter.name]), twice):
            raise InputError(
                "scale_undeclared",
                "In {model}, {name} is in the units of the drift or the boundary, so it would be "
                "reported at the wrong scale. Give its Parameter scales_with_noise=True.",
                model=model.__name__,
                name=parameter.name,
            )
