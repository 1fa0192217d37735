"""A user's options for a model, and the `Spec` that they ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from ezdiffusion.base.errors import InputError, nearest, require_choice, require_positive
from ezdiffusion.base.messages import Option
from ezdiffusion.base.shell import option_name
from ezdiffusion.design.formulas import Formula, parse_formula
from ezdiffusion.estimation.interface import Spec
from ezdiffusion.estimation.methods import METHODS
from ezdiffusion.models.parameters import (
    CORE,
    PAPER_SCALE,
    PARAMETERS,
    SCALED,
    require_possible,
    require_scale,
    unit,
)

Setting = float | str | None


@dataclass(frozen=True, kw_only=True)
class ParameterOptions:
    """For each parameter, a number fixes it, and a formula says what it varies with.

    Attributes:
        scale: The within-trial noise s (default 0.1). Required if you give a drift or a boundary.
        drift: A number, or a formula such as "~ frequency"; "~ 1" is one value for a subject.
        boundary: A number or a formula.
        nondecision: A number in seconds, or a formula.
        start: A number or a formula. By default 0.5, or free if --upper names a response.
        drift_sd: A number or a formula.
        start_range: A number or a formula.
        nondecision_range: A number in seconds, or a formula.
        contaminants: The share of guesses, or a formula. By default, full and regularized
            estimate it, and simple takes 0.005.
    """

    scale: float | None = None
    drift: Setting = None
    boundary: Setting = None
    nondecision: Setting = None
    start: Setting = None
    drift_sd: Setting = None
    start_range: Setting = None
    nondecision_range: Setting = None
    contaminants: Setting = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(f"There is no option '{unknown[0]}'. {nearest(unknown[0], known)}")
        return cls(**options)

    @property
    def shown_scale(self) -> float:
        return float(PAPER_SCALE if self.scale is None else self.scale)

    def settings(self) -> dict[str, float | Formula]:
        """The parameters that are set, at s = 1."""
        require_positive(Option("scale"), self.shown_scale)
        given = {name: x for name in PARAMETERS if (x := getattr(self, name)) is not None}
        settings = {name: self._setting(name, x) for name, x in given.items()}
        require_possible({name: x for name, x in settings.items() if isinstance(x, float)})
        return settings

    def _setting(self, name: str, value: float | str) -> float | Formula:
        if isinstance(value, str) and value.lstrip().startswith("~"):
            return parse_formula(value)
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise InputError(
                f'{option_name(name)} takes a number, or a formula such as "~ {value}".'
            ) from None
        if name in SCALED and number:
            require_scale(f"{option_name(name)} {number:g}", self.scale)
        return number / unit(name, self.shown_scale)


@dataclass(frozen=True, kw_only=True)
class ModelOptions(ParameterOptions):
    """What to fit, and how.

    Attributes:
        method: ez; ez2 for a biased start; or by likelihood: simple, full or regularized.
        objective: Exact likelihood, or quantile maximum proportions.
        pool_errors: Take EZ's RT mean and variance from errors too.
    """

    method: str = "ez"
    objective: Literal["likelihood", "quantile"] = "likelihood"
    pool_errors: bool = False

    def spec(self, jobs: int | None = None) -> Spec:
        require_choice(Option("method"), self.method, METHODS)
        require_choice(Option("objective"), self.objective, ("likelihood", "quantile"))
        settings, closed_form = self.settings(), self.method in ("ez", "ez2")
        if closed_form:
            assumed = dict.fromkeys(PARAMETERS[4:], 0.0) | (
                {"start": 0.5} if self.method == "ez" else {}
            )
            settings = {name: x for name, x in settings.items() if x != assumed.get(name)}
            others = [name for name in settings if self.method == "ez2" or name not in CORE]
            if others := others + ["objective"] * (self.objective != "likelihood"):
                raise InputError(
                    f"--method {self.method} takes no {option_name(others[0])}. "
                    "Use --method simple, full or regularized."
                )
        elif self.pool_errors:
            raise InputError("--pool-errors is for ez and ez2; a likelihood uses every RT anyway.")
        return Spec(self.method, settings, self.objective, self.pool_errors, jobs=jobs)
