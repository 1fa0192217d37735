"""A user's options for a model, and the `Spec` that they ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from ezdiffusion.base.errors import InputError, nearest, require_choice, require_positive
from ezdiffusion.base.messages import Command, Message, Option, Setting
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.design.formulas import Formula, parse_formula
from ezdiffusion.estimation.estimator import Estimator, Spec
from ezdiffusion.estimation.methods import (
    METHODS,
    default_method,
    find_estimator,
    require_suits_task,
)
from ezdiffusion.models.catalogue import ALL_PARAMETERS, MODELS, find_model
from ezdiffusion.models.limits import require_possible
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import PAPER_SCALE, Parameter, require_scale
from ezdiffusion.reading.congruency import evident_columns

NumberOrFormula = float | str | None
Objective = Literal["likelihood", "quantile"]


@dataclass(frozen=True, kw_only=True)
class ParameterOptions:
    """A model, with a number to fix any of its `parameters`, or a formula for what it varies with."""

    model: str | type[Model] | None = None
    congruency: str | None = None
    scale: float | None = None
    parameters: Mapping[str, NumberOrFormula] = field(default_factory=dict)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Make the options from keyword arguments, where each model parameter is a keyword too."""
        own = [x.name for x in fields(cls) if x.name != "parameters"]
        table = find_model(keywords.get("model")).table
        for name in keywords:
            if name not in own and name not in table and not _is_unset(name, keywords[name]):
                _refuse_parameter_of_other_model(name)
                hint = nearest(name, [*own, *table.names])
                raise InputError(
                    "unknown_option", "There is no option '{name}'. {hint}", name=name, hint=hint
                )
        if not isinstance(keywords.get("congruency"), str | None):
            raise InputError("not_a_column", "{--congruency} takes a column or an expression.")
        parameters = {x: keywords[x] for x in table.names if keywords.get(x) is not None}
        parameters.pop("congruency", None)
        return cls(parameters=parameters, **{x: keywords[x] for x in own if x in keywords})

    def keywords(self) -> dict[str, Any]:
        """The options that differ from their defaults, as keyword arguments."""
        own = {x.name: x.default for x in fields(self) if x.name != "parameters"}
        changed = {name: getattr(self, name) for name in own if getattr(self, name) != own[name]}
        return changed | dict(self.parameters)

    @property
    def model_class(self) -> type[Model]:
        return find_model(self.model)

    @property
    def shown_scale(self) -> float:
        return float(PAPER_SCALE if self.scale is None else self.scale)

    @property
    def has_formula(self) -> bool:
        return any(isinstance(x, Formula) for x in self.settings().values())

    def settings(self) -> dict[str, float | Formula]:
        """The parameters that are set, at s = 1."""
        require_positive(Option("scale"), self.shown_scale)
        table = self.model_class.table
        settings = {name: self._setting(table[name], x) for name, x in self.parameters.items()}
        fixed = {name: x for name, x in settings.items() if isinstance(x, float)}
        require_possible(self.model_class, fixed)
        return settings

    def _setting(self, parameter: Parameter, value: Any) -> float | Formula:
        if isinstance(value, str) and value.lstrip().startswith("~"):
            return parse_formula(value)
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise InputError(
                "not_number_or_formula",
                "{option} takes a number, or a formula as in {example}.",
                option=Option(parameter.name),
                example=Setting({parameter.name: f"~ {value}"}),
            ) from None
        if number:
            require_scale(parameter, Setting({parameter.name: value}), self.scale)
        return float(parameter.from_scale(number, self.shown_scale))


@dataclass(frozen=True, kw_only=True)
class ModelOptions(ParameterOptions):
    """What to fit, and how. `fit` explains each option."""

    method: str | None = None
    objective: Objective = "likelihood"
    pool_errors: bool = False

    def spec(self, sample: Sample, jobs: int | None = None) -> Spec:
        """What to fit to these trials. If no method was named, they decide which one is used."""
        method = default_method(sample, self.model_class) if self.method is None else self.method
        estimator = find_estimator(method, self.model_class)
        require_suits_task(estimator, sample)
        require_choice(Option("objective"), self.objective, ("likelihood", "quantile"))
        binned = self.objective == "quantile"
        if binned and not estimator.uses_each_trial:
            raise InputError(_not_taken(estimator, "objective"))
        if self.pool_errors and estimator.uses_each_trial:
            raise InputError(
                "nothing_to_pool",
                "{--pool-errors} is for {methods}; a likelihood uses every RT anyway.",
                methods=[x.name for x in METHODS.values() if not x.uses_each_trial],
            )
        return Spec(
            estimator=estimator,
            parameters=self._settings_for(estimator),
            model=self.model_class,
            congruency=self.congruency,
            binned=binned,
            pool_errors=self.pool_errors,
            jobs=jobs,
        )

    def notes(self, spec: Spec, sample: Sample) -> list[Message]:
        """A note if a go/no-go task changed the default method."""
        if self.method is not None or not sample.window.go_no_go:
            return []
        note = Message(
            "method_gave_way",
            "EZ cannot fit a go/no-go task, so the method {method} was used.",
            method=spec.estimator.name,
        )
        return [note]

    def about_conflict(self, trials: Trials) -> list[Message]:
        """A note if the standard model was taken by default for what looks like a conflict task."""
        if self.model is not None or not evident_columns(trials):
            return []
        note = Message(
            "try_conflict_model",
            "This looks like a conflict task, which the standard model can misread. Try {dmc} or "
            "{ssp}; {compare} says which fits best.",
            dmc=Setting(model="dmc"),
            ssp=Setting(model="ssp"),
            compare=Command("compare"),
        )
        return [note]

    def _settings_for(self, estimator: Estimator) -> dict[str, float | Formula]:
        """The settings, without those that only repeat what the estimator assumes."""
        table = self.model_class.table
        known = estimator.parameters(table)
        settings = {}
        for name, value in self.settings().items():
            if name in known and estimator.can_tie:
                settings[name] = value
            elif name in known or value != table[name].default:
                raise InputError(_not_taken(estimator, name))
        return settings


def _refuse_parameter_of_other_model(name: str) -> None:
    if models := [Setting(model=x) for x, model in MODELS.items() if name in model.table]:
        raise InputError(
            "unknown_option",
            "This model has no {option}. It belongs to: {models}.",
            option=Option(name),
            models=models,
        )


def _is_unset(name: str, value: object) -> bool:
    """The command line passes every model's parameters, with None for those that were not typed."""
    return name in ALL_PARAMETERS and value is None


def _not_taken(estimator: Estimator, keyword: str) -> Message:
    return Message(
        "option_not_for_method",
        "The method {method} takes no {option}. Use one of: {choices}.",
        method=estimator.name,
        option=Option(keyword),
        choices=[Setting(method=x.name) for x in METHODS.values() if x.uses_each_trial],
    )
