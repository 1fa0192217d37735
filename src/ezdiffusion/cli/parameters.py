"""An option for each model parameter, with help text built from the parameter's definition."""

from collections.abc import Callable
from dataclasses import field, make_dataclass
from typing import Annotated, Any

import cyclopts

from ezdiffusion.estimation.likelihood.estimators import Simple
from ezdiffusion.estimation.methods import METHODS
from ezdiffusion.models.catalogue import ALL_PARAMETERS, MODELS
from ezdiffusion.models.observation import OMISSIONS
from ezdiffusion.models.parameters import Parameter, label_with_meaning

TO_FIT = cyclopts.Group(
    "The model's parameters",
    help='A number fixes a parameter. A formula such as "~ frequency" says what it varies with, '
    'and "~ 1" is one value for a subject.',
)
TO_SIMULATE = cyclopts.Group(
    "Who is simulated: their parameters",
    help="Give each as one value for everyone, or MEAN,SD, or MEAN,SD,LOW,HIGH.",
)


def options_to_fit() -> Any:
    """A base class with the parameter options of the commands that fit by one --method."""
    return _options(float | str, TO_FIT, _help_to_fit)


def options_for_hierarchy() -> Any:
    """A base class with the parameter options of `bayes`."""
    return _options(float | str, TO_FIT, _help_for_hierarchy)


def options_to_simulate() -> Any:
    """A base class with the parameter options that describe a simulated population."""
    return _options(str, TO_SIMULATE, _meaning)


def _options(kind: Any, group: cyclopts.Group, help_for: Callable[[Parameter], str]) -> Any:
    """A dataclass to inherit from, with an optional field of this kind for each parameter."""
    fields = []
    for parameter in ALL_PARAMETERS:
        option = cyclopts.Parameter(
            help=help_for(parameter), group=group, allow_leading_hyphen=parameter.signed
        )
        fields.append((parameter.name, Annotated[kind | None, option], field(default=None)))
    return make_dataclass("ParameterFields", fields, frozen=True, kw_only=True)


def _meaning(parameter: Parameter) -> str:
    """What a parameter measures, with its unit."""
    text = label_with_meaning(parameter) if parameter.is_tested else parameter.meaning
    if parameter.is_time:
        text += ", in seconds"
    elif parameter.scales_with_noise:
        text += ", at the given --scale"
    elif parameter.time_power == -1:
        text += f", {parameter.unit}"
    elif parameter.unit and parameter.role != "observation":
        text += f", as a {parameter.unit}"
    if parameter.role == "bias":
        text += f"; {parameter.default:g} is unbiased"
    models = [name for name, model in MODELS.items() if parameter.name in model.table]
    if len(models) < len(MODELS):
        text += f" [{', '.join(models)}]"
    return f"{text[0].upper()}{text[1:]}."


def _help_to_fit(parameter: Parameter) -> str:
    if parameter.role in ("main", "shape"):
        return _meaning(parameter)
    if parameter.role == "bias":
        return f"{_meaning(parameter)} That is the default, but --upper frees it."
    if parameter is OMISSIONS:
        return f"{_meaning(parameter)} A likelihood estimates it if there are time-outs, except in go/no-go."
    return f"{_meaning(parameter)} By default, {_what_each_method_does(parameter)}."


def _what_each_method_does(parameter: Parameter) -> str:
    """A phrase for the help, such as "full and regularized estimate it, and simple takes 0"."""
    estimating = []
    fixing = []
    for estimator in METHODS.values():
        fixed = estimator.fixed_by_default(ALL_PARAMETERS)
        if parameter.name in fixed:
            fixing.append(f"{estimator.name} takes {fixed[parameter.name]:g}")
        elif parameter.name in estimator.parameters(ALL_PARAMETERS):
            estimating.append(estimator.name)
    return ", and ".join([f"{', '.join(estimating)} estimate it", *fixing])


def _help_for_hierarchy(parameter: Parameter) -> str:
    if parameter.role in ("main", "shape"):
        return _meaning(parameter)
    if parameter.role == "bias" or parameter is OMISSIONS:
        return f"{_help_to_fit(parameter)} It needs --likelihood trials."
    # The hierarchical likelihood of trials takes its defaults from this estimator.
    default = Simple().fixed_by_default(ALL_PARAMETERS)[parameter.name]
    return (
        f'{_meaning(parameter)} With --likelihood trials it is {default:g} by default, and "~ 1" '
        "estimates one value for the whole group."
    )
