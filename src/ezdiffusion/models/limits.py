"""Refuse impossible parameter values, with an error that names the parameter."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ezdiffusion.base.arrays import Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.models.parameters import Parameter

if TYPE_CHECKING:
    from ezdiffusion.models.model import Model


def require_possible(model: "type[Model]", values: Mapping[str, ArrayLike]) -> None:
    """Refuse values that break a limit. They are at s = 1, and any parameter may be left out."""
    known = {name: np.asarray(x, float) for name, x in values.items()}
    for name, x in known.items():
        if not np.isfinite(x).all():
            not_finite = Message("not_finite", "{name} must be a finite number", name=name)
            _refuse(not_finite, ~np.isfinite(x))
        low, high = model.table[name].limits
        is_outside = (x < low) | (x > high)
        if is_outside.any():
            _refuse(_outside_limits(model.table[name]), is_outside)
    # A comparison with NaN is False, so a parameter that is left out breaks no rule.
    unknown = dict.fromkeys(model.table.names, np.array(np.nan))
    with np.errstate(invalid="ignore"):
        for rule, broken in model.joint_limits(unknown | known):
            if broken.any():
                _refuse(rule, broken)


def _refuse(rule: str, broken: Mask) -> NoReturn:
    code = rule.code if isinstance(rule, Message) else "joint_limit"  # a user's rule is plain text
    if broken.size > 1:
        raise InputError(code, "{rule}; see entry {at}.", rule=rule, at=broken.argmax())
    raise InputError(code, "{rule}.", rule=rule)


def _outside_limits(parameter: Parameter) -> Message:
    low, high = parameter.limits
    if high == math.inf:
        return Message(
            "below_limit", "{name} must be at least {low:g}", name=parameter.name, low=low
        )
    where = ""
    if parameter.is_time:
        where = " seconds"
    elif parameter.scales_with_noise:
        where = Message("check_scale", " at s = 1; check {--scale}")
    elif parameter.unit:
        where = f" ({parameter.unit})"
    return Message(
        "outside_limits",
        "{name} must lie between {low:g} and {high:g}{where}",
        name=parameter.name,
        low=low,
        high=high,
        where=where,
    )
