"""Priors: those of the model's table, at the task's pace, with the user's changes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Message, Option
from ezdiffusion.models.parameters import GroupPrior, Parameter, Prior, Table, require_scale

OPTION = Option("priors", flag="--prior")
# The endings by which users name the parts of a parameter's prior, as in `drift_effect`.
ENDINGS = {"": ("mean", "sd"), "_effect": ("effect_sd",), "_subjects": ("subject_sd",)}
USUAL_MEDIAN_RT = 0.9
Priors = dict[str, Prior | GroupPrior]


class _Part(NamedTuple):
    parameter: Parameter
    fields: tuple[str, ...]


def pace_of(median_rt: float) -> float:
    """How many times slower than usual a task is, as a power of 4."""
    return float(4.0 ** max(np.round(np.log(median_rt / USUAL_MEDIAN_RT) / np.log(4)), 0))


def resolve(
    table: Table, given: Mapping[str, float | Sequence[float]], scale: float | None, pace: float
) -> Priors:
    """The prior of each parameter that has one, at s = 1."""
    priors: Priors = {}
    for parameter in table:
        factor = pace**parameter.time_power
        if isinstance(prior := parameter.prior, Prior):
            priors[parameter.name] = Prior._make(x * factor for x in prior)
        elif prior:
            priors[parameter.name] = prior._replace(ceiling=prior.ceiling * factor)
    parts = _parts(table)
    for key, value in given.items():
        require_choice(OPTION, key, parts)
        parameter, fields = parts[key]
        numbers = np.ravel(value).astype(float)
        if len(numbers) != len(fields) or not np.isfinite(numbers).all() or numbers[-1] <= 0:
            wanted = "a mean and a positive SD" if len(fields) == 2 else "a positive SD"
            raise InputError("bad_prior", "The prior {key} takes {wanted}.", key=key, wanted=wanted)
        require_scale(parameter, Message("prior", "The prior {key}", key=key), scale)
        changes = zip(fields, parameter.from_scale(numbers, scale or 1).tolist(), strict=True)
        priors[parameter.name] = priors[parameter.name]._replace(**dict(changes))
    return priors


def describe(table: Table, priors: Priors, names: Collection[str], scale: float) -> Message:
    """The priors of the parameters in `names`, as the user would give them."""
    shown = []
    for key, (parameter, fields) in _parts(table).items():
        if parameter.name in names:
            numbers = [
                parameter.to_scale(getattr(priors[parameter.name], x), scale) for x in fields
            ]
            shown.append(f"{key}={','.join(f'{x:.3g}' for x in numbers)}")
    return Message(
        "priors",
        "Priors (change one with {option}): {priors:sentences}.",
        option=OPTION,
        priors=shown,
    )


def _parts(table: Table) -> dict[str, _Part]:
    """What each name that a user may give stands for."""
    return {
        parameter.name + ending: _Part(parameter, fields)
        for parameter in table
        if isinstance(parameter.prior, Prior)
        for ending, fields in ENDINGS.items()
    }
