"""From a user's options to a `Spec`, and to trials that have the columns which it needs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from ezdiffusion.base.errors import InputError, listing, nearest, require_choice, require_positive
from ezdiffusion.data.recipe import option_name
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import NUMBER, fold
from ezdiffusion.fitting.formulas import Formula, parse_formula
from ezdiffusion.fitting.interface import Spec
from ezdiffusion.fitting.methods import METHODS
from ezdiffusion.model.parameters import (
    CORE,
    PAPER_SCALE,
    PARAMETERS,
    SCALED,
    require_possible,
    unit,
)

Setting = float | str | None
MOST_LEVELS = 12  # a number with more values than this varies by trial, if the method allows
FACTOR_NAMES = re.compile(r"(.*[ _.])?(cond(ition)?|group|type|category|instruction|task)")


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What to fit. For each parameter, a number fixes it, and a formula says what it varies with.

    Attributes:
        method: ez; ez2 for a biased start; or by likelihood: simple, full or regularized.
        scale: The within-trial noise s (default 0.1). Required if you give a drift or a boundary.
        drift: A number, or a formula such as "~ frequency"; "~ 1" is one value for a subject.
        boundary: A number or a formula.
        nondecision: A number in seconds, or a formula.
        start: A number or a formula. By default 0.5, or free if --upper names a response.
        drift_sd: A number or a formula.
        start_range: A number or a formula.
        nondecision_range: A number in seconds, or a formula.
        contaminants: The share of guesses in a likelihood fit (default 0.02), or a formula.
        objective: Exact likelihood, or quantile maximum proportions.
        pool_errors: Take EZ's RT mean and variance from errors too.
    """

    method: str = "ez"
    scale: float | None = None
    drift: Setting = None
    boundary: Setting = None
    nondecision: Setting = None
    start: Setting = None
    drift_sd: Setting = None
    start_range: Setting = None
    nondecision_range: Setting = None
    contaminants: Setting = None
    objective: Literal["likelihood", "quantile"] = "likelihood"
    pool_errors: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ModelOptions":
        known = [field.name for field in fields(ModelOptions)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(f"There is no option '{unknown[0]}'. {nearest(unknown[0], known)}")
        return cls(**options)

    @property
    def shown_scale(self) -> float:
        return float(PAPER_SCALE if self.scale is None else self.scale)

    def settings(self) -> dict[str, float | Formula]:
        """The parameters that are set, at s = 1."""
        require_positive("--scale", self.shown_scale)
        given = {name: x for name in PARAMETERS if (x := getattr(self, name)) is not None}
        settings = {name: self._setting(name, x) for name, x in given.items()}
        require_possible({name: x for name, x in settings.items() if isinstance(x, float)})
        return settings

    def spec(self, jobs: int | None = None) -> Spec:
        require_choice("--method", self.method, METHODS)
        require_choice("--objective", self.objective, ("likelihood", "quantile"))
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

    def _setting(self, name: str, value: float | str) -> float | Formula:
        if isinstance(value, str) and value.lstrip().startswith("~"):
            return parse_formula(value)
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise InputError(
                f'{option_name(name)} takes a number, or a formula such as "~ {value}".'
            ) from None
        if name in SCALED and number and self.scale is None:
            raise InputError(
                f"{option_name(name)} {number:g} depends on the scale. Add --scale 0.1 for values "
                "as in the papers, or --scale 1 for values from HDDM, fast-dm or R."
            )
        return number / unit(name, self.shown_scale)


def with_conditions(trials: Trials, names: Iterable[str]) -> tuple[Trials, list[str]]:
    """Trials whose cells are split by these columns too, and each one's name among the cells."""
    names = list(names)
    known = {fold(name): name for name in trials.sample.conditions}
    if new := list({fold(name): name for name in names if fold(name) not in known}.values()):
        trials = trials.extended(conditions=new)
    return trials, [known.setdefault(fold(name), name) for name in names]


def prepare(trials: Trials, spec: Spec, by_trial: bool | None = None) -> tuple[Trials, Spec]:
    """Fetch the columns of formulas. Numbers may vary `by_trial`; by default, in likelihoods."""
    formulas = {name: x for name, x in spec.rules.items() if isinstance(x, Formula)}
    columns = list(dict.fromkeys(x for formula in formulas.values() for x in formula.columns))
    factors = {x for formula in formulas.values() for x in formula.factors}
    factors |= {x for x in columns if FACTOR_NAMES.fullmatch(fold(x))}
    present = {fold(x) for x in trials.sample.conditions}
    if by_trial is None:
        by_trial = spec.method != "ez" and spec.objective == "likelihood"
    varying = [
        x
        for x in columns
        if fold(x) not in present and x not in factors and _is_measure(trials, x, by_trial)
    ]
    trials, names = with_conditions(trials, (x for x in columns if x not in varying))
    if varying:
        trials = trials.extended(predictors=varying)
    spelled = dict(zip((x for x in columns if x not in varying), names, strict=True))

    def renamed(formula: Formula) -> Formula:
        terms = tuple(tuple(spelled.get(x, x) for x in term) for term in formula.terms)
        own = {
            x for x in formula.columns if x in formula.factors or FACTOR_NAMES.fullmatch(fold(x))
        }
        return Formula(terms, formula.intercept, frozenset(spelled[x] for x in own))

    return trials, replace(
        spec, parameters={**spec.parameters, **{k: renamed(x) for k, x in formulas.items()}}
    )


def _is_measure(trials: Trials, column: str, by_trial: bool) -> bool:
    """Whether a column holds too many different numbers to be a condition."""
    try:
        sample = trials.extended(predictors=[column]).sample
    except InputError:
        return False  # it is text, or is missing, which reading it as a condition will say
    values = sample.predictors[column]
    combinations = len(np.unique(np.column_stack([sample.cell, values]), axis=0))
    if len(np.unique(values)) <= MOST_LEVELS or combinations <= len(sample):
        return False
    if not by_trial and combinations > len(values) / 5:
        raise InputError(
            f"{column} varies from trial to trial, but this method works on summaries of cells. "
            f'Use an exact likelihood, or bin it: --by "ROUND({column}) AS binned".'
        )
    return by_trial


def sample_for(sample: Sample, spec: Spec) -> Sample:
    """The trials in the cells that a method needs: for ez2, a cell for each stimulus."""
    if spec.method != "ez2":
        return sample
    if sample.stimulus is None or (sample.stimulus < 0).any() or sample.stimulus.all():
        raise InputError(
            "ez2 needs to know each trial's stimulus, of two. Add --response and --stimulus."
        )
    if not any(map(sample.tells_stimulus, sample.conditions)):
        name = "stimulus_class" if "stimulus" in sample.conditions else "stimulus"
        labels = pl.Series(name, list(sample.responses) * len(sample))
        cells = sample.cells[np.arange(2 * len(sample)) // 2].with_columns(labels)
        sample = sample.regroup(2 * sample.cell + sample.stimulus, cells)
    return replace(sample, response_coded=True)


def coded_numbers(sample: Sample, spec: Spec) -> list[str]:
    """A warning for each predictor whose numbers may only be the names of its levels."""
    formulas = [x for x in spec.rules.values() if isinstance(x, Formula)]
    warnings = []
    for name in sorted(
        {x for f in formulas for x in f.columns if x not in f.factors} & {*sample.conditions}
    ):
        levels = sample.cells[name].unique().sort()
        if 2 < len(levels) <= 6 and all(
            NUMBER.fullmatch(x) and x.isdigit() and int(x) < 7 for x in levels
        ):
            warnings.append(
                f"{name} ({listing(levels)}) was taken as a quantity, with one slope. "
                f"If these are codes of levels, write C({name})."
            )
    return warnings
