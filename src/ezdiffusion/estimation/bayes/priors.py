"""The priors: the model's defaults, rescaled if the task is slow, and then changed by the user."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Message, Option
from ezdiffusion.models.parameters import GroupPrior, Parameter, Prior, Table, require_scale

OPTION = Option("priors", flag="--prior")
# The endings by which users name the parts of a parameter's prior, as in `drift_effect`.
ENDINGS = {"": ("mean", "sd"), "_effect": ("effect_sd",), "_subjects": ("subject_sd",)}
USUAL_MEDIAN_RT = 0.9  # in seconds; the default priors are meant for a task with this median RT
Priors = dict[str, Prior | GroupPrior]


class _PriorSetting(NamedTuple):
    """What a user can change under one name: these `fields` of a parameter's `Prior`."""

    parameter: Parameter
    fields: tuple[str, ...]


def pace_of(median_rt: float) -> float:
    """How many times slower than usual a task is, rounded to 1, 4, 16 and so on.

    The steps are coarse so that the priors hardly depend on the data.
    """
    power = np.round(np.log(median_rt / USUAL_MEDIAN_RT) / np.log(4))
    return float(4.0 ** max(power, 0))


def resolve(
    table: Table, given: Mapping[str, float | Sequence[float]], scale: float | None, pace: float
) -> Priors:
    """The prior of each parameter that has one, at s = 1."""
    priors: Priors = {}
    for parameter in table:
        factor = pace**parameter.time_power
        prior = parameter.prior
        if isinstance(prior, Prior):
            priors[parameter.name] = Prior._make(x * factor for x in prior)
        elif prior:
            priors[parameter.name] = prior._replace(ceiling=prior.ceiling * factor)
    if not isinstance(given, Mapping):
        raise InputError(
            "bad_prior", "{option} takes a dictionary of names and numbers.", option=OPTION
        )
    parts = _parts(table)
    for key, value in given.items():
        require_choice(OPTION, key, parts)
        parameter, fields = parts[key]
        numbers = _numbers(key, value, fields)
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


def _numbers(key: str, value: float | Sequence[float], fields: tuple[str, ...]) -> Floats:
    """A number for each of the `fields`, the last of which is always an SD."""
    if "mean" in fields:
        refusal = Message("bad_prior", "The prior {key} takes a mean and a positive SD.", key=key)
    else:
        refusal = Message("bad_prior", "The prior {key} takes a positive SD.", key=key)
    try:
        numbers = np.ravel(value).astype(float)
    except (TypeError, ValueError):
        raise InputError(refusal) from None
    if len(numbers) != len(fields) or not np.isfinite(numbers).all() or numbers[-1] <= 0:
        raise InputError(refusal)
    return numbers


def _parts(table: Table) -> dict[str, _PriorSetting]:
    """What each name that a user may give stands for."""
    return {
        parameter.name + ending: _PriorSetting(parameter, fields)
        for parameter in table
        if isinstance(parameter.prior, Prior)
        for ending, fields in ENDINGS.items()
    }
