"""Populations of participants, whose parameters are truncated normal."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ezdiffusion.analysis.factors import comparable
from ezdiffusion.analysis.scores import LEAST_SUBJECTS
from ezdiffusion.analysis.split_half import agreement, split_halves
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError, require_choice, require_positive
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Message, Option
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation.fit import fit
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.models.broadcasting import as_arrays
from ezdiffusion.models.catalogue import DEFAULT_MODEL, find_model
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.limits import require_possible
from ezdiffusion.models.model import Model
from ezdiffusion.models.observation import OMISSIONS
from ezdiffusion.models.parameters import PAPER_SCALE, Parameter
from ezdiffusion.reading.columns import with_plain_conditions, with_plain_groups

Given = float | Sequence[float]
PILOT_SPLITS = 10


class Spread(NamedTuple):
    """A normal distribution, truncated to lie between `low` and `high`."""

    mean: float
    sd: float = 0.0
    low: float = -math.inf
    high: float = math.inf


# This is the population of van Ravenzwaaij, Donkin & Vandekerckhove (2017), at s = 0.1.
OF_2017: dict[str, Any] = {
    "drift": Spread(mean=0.223, sd=0.08, low=0, high=0.586),
    "boundary": Spread(mean=0.125, sd=0.025, low=0.056, high=0.393),
    "nondecision": Spread(mean=0.435, sd=0.09, low=0.206, high=0.942),
    "drift_sd": Spread(mean=0.133, sd=0.06, low=0.05, high=0.329),
    "start_range": Spread(mean=0.3, sd=0.09, low=0.05, high=0.9),
    "nondecision_range": Spread(mean=0.183, sd=0.037),
}
BIAS_OF_2017 = Spread(mean=0.5, sd=0.04, low=0.25, high=0.75)


# Seeds and checkpoints depend on the names and the order of these fields; see tasks.py.
@dataclass(frozen=True, init=False, repr=False)
class Population:
    """The people from whom simulated participants are drawn.

    Each parameter has a truncated normal distribution. A draw also stays among the values that the
    model allows. As in the 2017 paper, a non-decision range that varies stays under 0.95 of the
    participant's non-decision time.

    Args:
        scale: The within-trial noise s of the values given here, and of a study's results.
        model: "ddm", "dmc", "ssp" or "collapsing"; or your own subclass of `Model`.
        **parameters: For each parameter, a number that holds for everyone, or `(mean, sd)`, or
            `(mean, sd, low, high)`. The diffusion model needs `drift`, `boundary` and `nondecision`.
            It also takes `start`, `drift_sd`, `start_range`, `nondecision_range`, `contaminants`
            and `omissions`.

    Attributes:
        spreads: Each parameter's `mean`, `sd`, `low` and `high`, at s = 1. Omissions are among
            them only if there are any, and the congruency never is.
        scale: The within-trial noise at which results are given.
        model: The class of the model.

    Raises:
        InputError: If a parameter is unknown or lacking, or its numbers are impossible.

    Examples:
        >>> ezd.Population(scale=1, drift=(2, 0.5), boundary=1.2, nondecision=0.3)
        Population at s = 1: drift 2 ± 0.5, boundary 1.2, nondecision 0.3, start 0.5.
    """

    spreads: Mapping[str, Spread]
    scale: float
    model: type[Model]

    def __init__(
        self, *, scale: float, model: str | type[Model] = DEFAULT_MODEL, **parameters: Given
    ) -> None:
        require_positive(Option("scale"), scale)
        model = find_model(model)
        for name in parameters:
            require_choice("A parameter", name, model.table.names)
        if set(parameters) & set(model.table.with_role("design")):
            raise InputError(
                "congruency_in_population",
                "A population has no congruency. Half of each participant's trials are congruent.",
            )
        given = model.table.defaults() | parameters
        lacking = [Option(name) for name in model.table.names if name not in given]
        if lacking:
            raise InputError("parameters_lacking", "A population needs {options}.", options=lacking)
        spreads = {
            x.name: _spread(x, given[x.name], scale) for x in model.table if x.role != "design"
        }
        # Seeds and checkpoints depend on the number of spreads, so omissions of 0 must not add one.
        if spreads[OMISSIONS.name].mean == spreads[OMISSIONS.name].sd == 0:
            del spreads[OMISSIONS.name]
        # A frozen dataclass can set its own fields only in this way.
        object.__setattr__(self, "spreads", spreads)
        object.__setattr__(self, "scale", float(scale))
        object.__setattr__(self, "model", model)
        require_possible(model, self.means)

    @property
    def means(self) -> dict[str, float]:
        """The parameters of a typical participant.

        Returns:
            Each parameter's mean before truncation, at s = 1.

        Examples:
            >>> round(ezd.Population.of_2017().means["drift"], 2)
            2.23
        """
        return {name: spread.mean for name, spread in self.spreads.items()}

    @classmethod
    def of_2017(cls, *, bias: bool = False, scale: float = PAPER_SCALE) -> "Population":
        """The population of van Ravenzwaaij, Donkin & Vandekerckhove (2017).

        Args:
            bias: Use the population of the paper's fourth set, whose start varies between people.
            scale: The within-trial noise s at which to give results.

        Returns:
            A `Population` of the diffusion model.

        Raises:
            InputError: If `scale` is not above 0.

        Examples:
            >>> ezd.Population.of_2017()
            Population at s = 0.1: drift 0.223 ± 0.08, boundary 0.125 ± 0.025, ...
        """
        start = BIAS_OF_2017 if bias else 0.5
        return cls(scale=PAPER_SCALE, **OF_2017, start=start).changed(scale=scale)

    @classmethod
    def typical(
        cls, model: str | type[Model] = DEFAULT_MODEL, *, scale: float = PAPER_SCALE
    ) -> "Population":
        """A usual population for a model.

        That of the diffusion model is `of_2017`. Those of the conflict models resemble young adults in
        a flanker task.

        Args:
            model: "ddm", "dmc", "ssp" or "collapsing"; or your own subclass of `Model`, if it has
                the attribute `typical`.
            scale: The within-trial noise s at which to give results.

        Returns:
            A `Population`.

        Raises:
            InputError: If the model is unknown or has no usual population.

        Examples:
            >>> ezd.Population.typical("dmc", scale=1)
            Population at s = 1: drift 4.8 ± 1.1, boundary 1.05 ± 0.2, ...
        """
        model = find_model(model)
        if model is Diffusion:
            return cls.of_2017(scale=scale)
        return cls(scale=1, model=model, **model.typical).changed(scale=scale)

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

        A parameter's variance is taken as the covariance of its estimates from two halves of the
        trials. The halves have independent sampling noise, so noise does not inflate the result.

        Args:
            trials: The result of `read`. If they are not split by any condition, they are split as
                `write_report` would split them. If a column is recognised as naming groups of
                subjects, the trials are always split by it too.
            method: The method of the fits, as in `fit`.
            scale: The within-trial noise s at which to give results.
            seed: The seed of the random halves.
            model: "ddm", "dmc", "ssp" or "collapsing"; or your own subclass of `Model`.

        Returns:
            A `Population`. A parameter that the method does not estimate has its default.

        Raises:
            InputError: If the pilot has fewer than four subjects or is a go/no-go task, or if the
                method cannot fit the model.

        Examples:
            >>> pilot = ezd.read("examples/study", by="condition")
            >>> round(ezd.Population.from_pilot(pilot, "ez").means["drift"], 1)
            1.7
        """
        require_trials(trials)
        require_working_polars()
        if trials.sample.window.go_no_go:
            raise InputError(
                "go_no_go_pilot",
                "The pilot is a go/no-go task, but only tasks with two responses can be simulated. "
                "Use a pilot of that kind, or give the parameters by hand.",
            )
        if trials.sample.cells["subject"].n_unique() < LEAST_SUBJECTS:
            raise InputError(
                "too_few_subjects",
                "Differences between subjects take at least {least} of them to measure. "
                "Check {--subject}; for a smaller pilot, give the parameters by hand.",
                least=LEAST_SUBJECTS,
            )
        trials = with_plain_groups(with_plain_conditions(trials))
        pilot_fit = fit(trials, method, model=model)
        values = pilot_fit.estimates.values | comparable(pilot_fit.sample, pilot_fit.estimates)
        options = ModelOptions(method=method, model=model)
        halves = split_halves(trials, options, repeats=PILOT_SPLITS, seed=seed)
        condition = halves.sample.group_cells(halves.sample.conditions)
        parameters: dict[str, Given] = {}
        for name, pairs in halves.estimates.items():
            if name in pilot_fit.spec.table.derived:
                continue
            covariances = [
                agreement(pairs[..., condition == number]).covariance
                for number in np.unique(condition)
            ]
            mean = np.nanmean(values[name])
            sd = np.sqrt(np.maximum(np.nanmean(covariances), 0))
            parameters[name] = [
                float(pilot_fit.spec.table[name].to_scale(x, scale)) for x in (mean, sd)
            ]
        return cls(scale=scale, model=model, **parameters)

    def changed(self, *, scale: float, **parameters: Given) -> "Population":
        """A copy in which some parameters are replaced.

        Args:
            scale: The within-trial noise s of the new values, and of a study's results.
            **parameters: The new values, in any of the forms that `Population` takes.

        Returns:
            A new `Population`. Its other parameters describe the same people as before.

        Raises:
            InputError: If a parameter is unknown, or its numbers are impossible.

        Examples:
            >>> ezd.Population.of_2017().changed(scale=1, drift=(3, 0.5))
            Population at s = 1: drift 3 ± 0.5, boundary 1.25 ± 0.25, ...
        """
        require_positive(Option("scale"), scale)
        present: dict[str, Given] = {
            name: [self.model.table[name].to_scale(x, scale) for x in spread]
            for name, spread in self.spreads.items()
        }
        return Population(scale=scale, model=self.model, **(present | parameters))

    def draw(self, normal: Floats, shifts: Mapping[str, float] | None = None) -> Floats:
        """Turn standard normal numbers into the parameters of participants.

        Args:
            normal: A row for each participant, and a column for each parameter in `spreads`.
            shifts: Amounts to add to the means of some parameters, at s = 1. The limits of the
                truncation are not shifted.

        Returns:
            The participants' parameters at s = 1, in the shape of `normal`.

        Examples:
            >>> import numpy as np
            >>> population = ezd.Population.of_2017()
            >>> normal = np.random.default_rng(1).standard_normal((20, len(population.spreads)))
            >>> population.draw(normal).shape
            (20, 8)
        """
        shifts = shifts or {}
        drawn: dict[str, Floats] = {}
        for (name, spread), z in zip(self.spreads.items(), normal.T, strict=True):
            mean = spread.mean + shifts.get(name, 0)
            parameter = self.model.table[name]
            lowest, highest = self.model.population_limits(parameter, mean, spread.sd > 0, drawn)
            if spread.sd == 0:
                drawn[name] = np.minimum(np.full(len(z), mean), highest)
            else:
                highest = np.minimum(highest, spread.high)
                lowest = np.minimum(np.maximum(lowest, spread.low), highest)
                drawn[name] = _truncated_normal(z, mean, spread.sd, lowest, highest)
        return np.column_stack(list(drawn.values()))

    def __repr__(self) -> str:
        return str(describe(self))


def describe(population: Population) -> Message:
    """The note that describes the population. It omits parameters that are 0, except main ones."""
    parts = []
    for name in population.spreads:
        parameter = population.model.table[name]
        mean = parameter.to_scale(population.spreads[name].mean, population.scale)
        sd = parameter.to_scale(population.spreads[name].sd, population.scale)
        if sd > 0:
            parts.append(
                Message("varies", "{name} {mean:.3g} ± {sd:.2g}", name=name, mean=mean, sd=sd)
            )
        elif mean != 0 or parameter.role == "main":
            parts.append(Message("constant", "{name} {mean:.3g}", name=name, mean=mean))
    return Message(
        "population",
        "Population at s = {scale:g}: {parameters:100}.",
        scale=population.scale,
        parameters=parts,
    )


def require_population(population: object) -> None:
    if not isinstance(population, Population):
        raise InputError(
            "not_a_population",
            "This takes a population, not a {kind}. Make one with ezd.Population(...), or from "
            "trials with ezd.Population.from_pilot(trials).",
            kind=type(population).__name__,
        )


def _truncated_normal(z: Floats, mean: float, sd: float, lowest: Any, highest: Any) -> Floats:
    """The values at the same percentiles of a truncated normal as `z` has in the standard normal."""
    below_lowest = ndtr((lowest - mean) / sd)
    below_highest = ndtr((highest - mean) / sd)
    percentiles = below_lowest + (below_highest - below_lowest) * ndtr(z)
    return np.asarray(np.clip(mean + sd * ndtri(percentiles), lowest, highest))


def _spread(parameter: Parameter, value: Given, scale: float) -> Spread:
    """One, two or four numbers from the user, as a distribution at s = 1."""
    (given,) = as_arrays(**{parameter.name: value})
    numbers = parameter.from_scale(given.ravel(), scale)
    if len(numbers) in (1, 2, 4):
        spread = Spread(*numbers.tolist())
        if 0 <= spread.sd < math.inf and spread.low <= spread.mean <= spread.high:
            return spread
    raise InputError(
        "bad_spread",
        "{option} takes a value; or a mean and an SD; or those and two limits around the mean.",
        option=Option(parameter.name),
    )
