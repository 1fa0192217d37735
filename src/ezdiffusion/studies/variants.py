"""The methods that a study can compare: those of `fit`, and variants such as `full-quantile`."""

from collections.abc import Sequence
from typing import NamedTuple

from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Option
from ezdiffusion.estimation.estimator import Estimator
from ezdiffusion.estimation.methods import METHODS, require_can_fit, usual_method
from ezdiffusion.models.model import Model


class Variant(NamedTuple):
    """A method of `fit`, with the options that the ending of its name selects in a study.

    Attributes:
        estimator: The way of estimating.
        binned: Whether it uses the quantile objective, as in `full-quantile`.
        tied: Whether only drift varies over the levels of difficulty, as in `full-tied`.
    """

    estimator: Estimator
    binned: bool = False
    tied: bool = False


def _all_variants() -> dict[str, Variant]:
    methods = {name: x for name, x in METHODS.items() if not x.pools_subjects}
    variants = {name: Variant(estimator) for name, estimator in methods.items()}
    for name, estimator in methods.items():
        if estimator.uses_each_trial:
            variants[f"{name}-quantile"] = Variant(estimator, binned=True)
    for name, estimator in methods.items():
        if estimator.can_tie:
            variants[f"{name}-tied"] = Variant(estimator, tied=True)
    return variants


VARIANTS = _all_variants()


def checked_methods(methods: str | Sequence[str] | None, model: type[Model]) -> tuple[str, ...]:
    """The names without repeats. There must be at least one, and each must suit the model."""
    if methods is None:
        methods = usual_method(model)
    if isinstance(methods, str):
        methods = [methods]
    if len(methods) == 0:
        raise InputError("no_method", "{--method} needs at least one name, such as ez.")
    for name in methods:
        require_choice(Option("method"), name, VARIANTS)
        require_can_fit(VARIANTS[name].estimator, model)
    return tuple(dict.fromkeys(methods))


def need_both_stimuli(methods: Sequence[str]) -> bool:
    return any(VARIANTS[name].estimator.needs_both_stimuli for name in methods)
