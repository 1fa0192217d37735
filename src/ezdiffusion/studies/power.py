"""`power`: how often an experiment would find an effect, and how often a false one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.errors import InputError, require_choice, require_fraction, require_whole
from ezdiffusion.base.messages import Option
from ezdiffusion.base.result import Result
from ezdiffusion.models.limits import require_possible
from ezdiffusion.models.model import Model
from ezdiffusion.studies.experiments import Protocol, as_grid, checked_methods, need_both_stimuli
from ezdiffusion.studies.populations import Population
from ezdiffusion.studies.rejections import Experiment, Study
from ezdiffusion.studies.running import Runner


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Power(Result):
    """One row for each design, method and tested measure, with a 95% Monte Carlo interval.

    Attributes:
        smallest: For a target, each method's smallest design at each number of trials.
    """

    model: type[Model]
    smallest: pl.DataFrame | None = None

    def brief(self) -> pl.DataFrame:
        table = views.with_intervals(self.table, ["rejection_rate"])
        design = [
            x
            for x in ("set", "effect_size", "trials", "participants", "method")
            if x in table.columns
        ]
        return table.pivot("tested", index=design, values="rejection_rate")


def power(
    population: Population | None = None,
    *,
    effect_on: str = "drift",
    effect_size: float | Sequence[float] | None = None,
    effect: float | None = None,
    participants: int | Sequence[int] = (10, 20, 30, 40, 50),
    trials: int | Sequence[int] = 100,
    method: str | Sequence[str] = "ez",
    within: bool = False,
    correlation: float = 0.8,
    levels: int = 1,
    replications: int = 500,
    alpha: float = 0.05,
    target: float | None = None,
    as_papers: bool = False,
    **running: Any,
) -> Power:
    """Simulate experiments with two groups or conditions, and t-test each method's estimates.

    Args:
        population: By default, that of the 2017 paper.
        effect_on: The parameter that differs.
        effect_size: The difference, in SDs of the population (default 0.8).
        effect: The difference in the parameter's own units instead, at the population's scale.
        participants: In each group.
        trials: For each participant and condition.
        method: Those of `fit`. `full-quantile` uses the quantile objective, and `full-tied`
            lets only drift vary over `levels`; so do the other methods with these endings.
        within: Whether each participant does both conditions.
        correlation: Of a participant's parameters between the two conditions.
        levels: Of difficulty, among which each participant's trials are shared.
        replications: Simulated experiments for each design.
        alpha: The significance level.
        target: Also search for the fewest participants that give this power.
        as_papers: Analyse with no screening and no contaminants.
        running: `seed`, `jobs`, `scheduler` and `checkpoint`, as in `Runner`.
    """
    population = population or Population.of_2017()
    methods = checked_methods(method, population.model)
    require_choice(Option("effect_on"), effect_on, population.model.table.names)
    require_whole(Option("replications"), replications, 1, 10_000_000)
    for option, value in (("--alpha", alpha), ("--target", target), ("--correlation", correlation)):
        if value is not None and not (option == "--correlation" and value in (0, 1)):
            require_fraction(option, value)
    two_stimuli = population.model.table[effect_on].role == "bias" or need_both_stimuli(methods)
    experiments = [
        Experiment(
            Protocol(population, n, levels, two_stimuli, as_papers),
            people,
            effect_on,
            shift,
            correlation if within else None,
        )
        for shift, n, people in product(
            _shifts(population, effect_on, effect_size, effect),
            as_grid("--trials", trials, 2),
            as_grid("--participants", participants, 2),
        )
    ]
    study = Study(Runner(**running), replications, alpha)
    table = study.rates(experiments, methods)
    kind = (
        f"paired t-tests (r = {correlation:g})"
        if within
        else "Student's t-tests between two groups"
    )
    notes = [
        repr(population),
        f"{replications:,} replications of {kind} at α = {alpha:g}; seed {study.runner.seed}.",
    ]
    notes.append(f"The rate for {effect_on} is power; for other parameters it is false alarms.")
    notes += study.runner.notes()
    smallest = None
    if target:
        table, smallest = study.search(table, experiments, methods, target)
        notes += _verdicts(smallest, target, within)
    return Power(
        table=table,
        notes=tuple(notes),
        warnings=failures(table),
        smallest=smallest,
        model=population.model,
    )


def failures(table: pl.DataFrame) -> tuple[str, ...]:
    counts = (
        table.filter(tested=table["tested"][0])  # each of a method's tests repeats the count
        .group_by("method", maintain_order=True)
        .agg(pl.sum("failed_fits"))
    )
    return tuple(
        f"{n:,} fits by {method} gave no estimate or did not converge; each test used those "
        "with an estimate."
        for method, n in counts.iter_rows()
        if n
    )


def _shifts(
    population: Population, name: str, sizes: float | Sequence[float] | None, effect: float | None
) -> list[float]:
    parameter = population.model.table[name]
    mean, sd, *_ = population.spreads[name]
    if effect is not None and sizes is not None:
        raise InputError("Give --effect-size or --effect, not both.")
    if effect is not None and parameter.is_time and abs(effect) > 3:
        raise InputError(f"--effect is in seconds. For {effect:g} ms, write {effect / 1000:g}.")
    if effect is None and sd == 0:
        raise InputError(f"{name} has no SD in this population. Give --effect, in its own units.")
    given = (
        np.unique(0.8 if sizes is None else sizes) * sd
        if effect is None
        else [parameter.from_scale(effect, population.scale)]
    )
    require_possible(population.model, {name: mean + np.array(given)})
    return [float(x) for x in given]


def _verdicts(smallest: pl.DataFrame, target: float, within: bool) -> list[str]:
    lines = []
    for row in smallest.iter_rows(named=True):
        design = (
            f"{row['participants']:,} participants{'' if within else ' a group'} with "
            f"{row['trials']:,} trials"
        )
        outcome = (
            "the smallest design is"
            if row["rejection_rate"] >= target
            else "it is out of reach even for"
        )
        lines.append(
            f"For power {target:g} on an effect of {row['effect']:.3g} by {row['method']}, "
            f"{outcome} {design} ({row['rejection_rate']:.2f})."
        )
    return lines
