"""Populations of participants, whose parameters are truncated normal."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ezdiffusion.analysis.factors import comparable
from ezdiffusion.analysis.reliability import agreement, split_halves
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError, require_choice, require_positive
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Option
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation.fit import fit
from ezdiffusion.models.catalogue import DEFAULT_MODEL, find_model
from ezdiffusion.models.limits import require_possible
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import PAPER_SCALE, Parameter
from ezdiffusion.reading.columns import with_plain_conditions, with_plain_groups

Given = float | Sequence[float]


class Spread(NamedTuple):
    """A normal distribution, truncated to lie between `low` and `high`."""

    mean: float
    sd: float = 0.0
    low: float = -math.inf
    high: float = math.inf


# Van Ravenzwaaij, Donkin & Vandekerckhove (2017), at s = 0.1.
OF_2017: dict[str, Any] = {
    "drift": (0.223, 0.08, 0, 0.586),
    "boundary": (0.125, 0.025, 0.056, 0.393),
    "nondecision": (0.435, 0.09, 0.206, 0.942),
    "drift_sd": (0.133, 0.06, 0.05, 0.329),
    "start_range": (0.3, 0.09, 0.05, 0.9),
    "nondecision_range": (0.183, 0.037),
}
BIAS_OF_2017 = (0.5, 0.04, 0.25, 0.75)


@dataclass(frozen=True, init=False, repr=False)
class Population:
    """Each parameter is a number, `(mean, sd)` or `(mean, sd, low, high)`, given at noise `scale`.

    Draws are also kept possible. As in the 2017 paper, a non-decision range that varies stays
    under 0.95 of the participant's non-decision time.
    """

    spreads: Mapping[str, Spread]  # at s = 1
    scale: float
    model: type[Model]

    def __init__(
        self, *, scale: float, model: str | type[Model] = DEFAULT_MODEL, **parameters: Given
    ) -> None:
        require_positive(Option("scale"), scale)
        model = find_model(model)
        for name in parameters:
            require_choice("A parameter", name, model.table.names)
        given = model.table.defaults() | parameters
        if lacking := [Option(name) for name in model.table.names if name not in given]:
            raise InputError("parameters_lacking", "A population needs {options}.", options=lacking)
        spreads = {x.name: _spread(x, given[x.name], scale) for x in model.table}
        object.__setattr__(self, "spreads", spreads)
        object.__setattr__(self, "scale", float(scale))
        object.__setattr__(self, "model", model)
        require_possible(model, self.means)

    @property
    def means(self) -> dict[str, float]:
        """Each parameter's mean before truncation, at s = 1."""
        return {name: spread.mean for name, spread in self.spreads.items()}

    @classmethod
    def of_2017(cls, *, bias: bool = False, scale: float = PAPER_SCALE) -> "Population":
        """The 2017 paper's; with `bias`, that of its fourth set, whose starts vary."""
        return cls(scale=PAPER_SCALE, **OF_2017, start=BIAS_OF_2017 if bias else 0.5).changed(
            scale=scale
        )

    @classmethod
    def from_pilot(
        cls,
        trials: Trials,
        method: str = "regularized",
        *,
        scale: float = PAPER_SCALE,
        seed: int = DEFAULT_SEED,
        model: str | type[Model] = DEFAULT_MODEL,
    ) -> "Population":
        """Means and SDs from a pilot study, averaged over its conditions and groups.

        Trials that are not split by any are split as `write_report` would split them. A column
        that plainly holds groups of people always splits them.
        A variance is the covariance of estimates from two halves of the trials, whose sampling
        noise is independent and so drops out.
        """
        require_trials(trials)
        require_working_polars()
        trials = with_plain_groups(with_plain_conditions(trials))
        whole = fit(trials, method, model=model)
        values = whole.estimates.values | comparable(whole.sample, whole.estimates)
        _, sample, halves = split_halves(trials, {"method": method, "model": model}, 10, seed, None)
        level, parameters = sample.group_cells(sample.conditions), dict[str, Given]()
        with np.errstate(invalid="ignore", divide="ignore"):
            for name, pairs in halves.items():
                variance = np.nanmean(
                    [agreement(pairs[..., level == i])[0] for i in np.unique(level)]
                )
                found = np.nanmean(values[name]), np.sqrt(np.maximum(variance, 0))
                parameters[name] = [float(whole.spec.table[name].to_scale(x, scale)) for x in found]
        return cls(scale=scale, model=model, **parameters)

    def changed(self, *, scale: float, **parameters: Given) -> "Population":
        """With some parameters replaced; `scale` is theirs, and that of results."""
        require_positive(Option("scale"), scale)
        kept = {
            name: [self.model.table[name].to_scale(x, scale) for x in spread]
            for name, spread in self.spreads.items()
        }
        return Population(scale=scale, model=self.model, **{**kept, **parameters})

    def draw(self, normal: Floats, shifts: Mapping[str, float] | None = None) -> Floats:
        """Participants by parameters at s = 1, from standard normal numbers of that shape.

        `shifts` move means, and leave the limits where they are.
        """
        drawn: dict[str, Floats] = {}
        for (name, (mean, sd, low, high)), z in zip(self.spreads.items(), normal.T, strict=True):
            mean += (shifts or {}).get(name, 0)
            bottom, top = self.model.population_limits(self.model.table[name], mean, sd > 0, drawn)
            if sd == 0:
                drawn[name] = np.minimum(np.full(len(z), mean), top)
                continue
            top = np.minimum(top, high)
            bottom = np.minimum(np.maximum(bottom, low), top)
            first, last = ndtr((bottom - mean) / sd), ndtr((top - mean) / sd)
            drawn[name] = np.clip(mean + sd * ndtri(first + (last - first) * ndtr(z)), bottom, top)
        return np.column_stack(list(drawn.values()))

    def __repr__(self) -> str:
        parts = []
        for parameter in self.model.table:
            mean, sd = (parameter.to_scale(x, self.scale) for x in self.spreads[parameter.name][:2])
            if sd > 0:
                parts.append(f"{parameter.name} {mean:.3g} ± {sd:.2g}")
            elif mean or parameter.role == "main":
                parts.append(f"{parameter.name} {mean:.3g}")
        return f"Population at s = {self.scale:g}: {', '.join(parts)}."


def _spread(parameter: Parameter, value: Given, scale: float) -> Spread:
    numbers = parameter.from_scale(np.ravel(value).astype(float), scale)
    if len(numbers) in (1, 2, 4):
        spread = Spread(*numbers.tolist())
        if 0 <= spread.sd < math.inf and spread.low <= spread.mean <= spread.high:
            return spread
    raise InputError(
        "bad_spread",
        "{option} takes a value; or a mean and an SD; or those and two limits around the mean.",
        option=Option(parameter.name),
    )
