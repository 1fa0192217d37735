"""An option for each parameter in the models' tables."""

from dataclasses import field, make_dataclass
from typing import Annotated, Any

import cyclopts

from ezdiffusion.models.catalogue import ALL_PARAMETERS


def options_for_parameters(kind: Any, what_to_give: str) -> Any:
    """A dataclass to inherit from. Each option's help ends with `what_to_give`."""
    fields = []
    for parameter in ALL_PARAMETERS:
        unit = ", in seconds" if parameter.is_time else ""
        meaning = parameter.meaning[:1].upper() + parameter.meaning[1:]
        option = cyclopts.Parameter(
            help=f"{meaning}{unit}. {what_to_give}", allow_leading_hyphen=parameter.signed
        )
        fields.append((parameter.name, Annotated[kind | None, option], field(default=None)))
    return make_dataclass("ParameterOptions", fields, frozen=True, kw_only=True)
