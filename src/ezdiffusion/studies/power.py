"""`power`: how often an experiment would find an effect, and how often a false one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from ezdiffusion.base import views
from ezdiffusion.base.arrays import Z95, Floats
from ezdiffusion.base.errors import InputError, require_choice, require_fraction, require_whole
from ezdiffusion.base.result import Result
from ezdiffusion.fitting import flags
from ezdiffusion.fitting.summaries import summarise
from ezdiffusion.inference.factors import comparable
from ezdiffusion.inference.statistics import t_statistic, two_sided
from ezdiffusion.model.parameters import CORE, PARAMETERS, require_possible, unit
from ezdiffusion.studies.experiments import MOST_TRIALS, Protocol, as_grid, checked_methods
from ezdiffusion.studies.populations import Population
from ezdiffusion.studies.running import Runner, Task, batches

OBSERVED = "observed"  # stands as the method of the tests on mean RT and accuracy
MOST_PARTICIPANTS = 2000  # in the search for a target


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Power(Result):
    """One row for each design, method and tested measure, with a 95% Monte Carlo interval.

    Attributes:
        smallest: For a target, each method's smallest design at each number of trials.
    """

    smallest: pl.DataFrame | None = None

    def brief(self) -> pl.DataFrame:
        table = views.with_intervals(self.table, ["rejection_rate"])
        design = [
            x
            for x in ("set", "effect_size", "trials", "participants", "method")
            if x in table.columns
        ]
        return table.pivot("tested", index=design, values="rejection_rate")


@dataclass(frozen=True)
class Experiment:
    """Two groups, or two conditions; the second has one parameter's mean shifted (at s = 1)."""

    protocol: Protocol
    participants: int
    effect_on: str
    shift: float
    correlation: float | None  # between conditions; None for separate groups


@dataclass(frozen=True)
class PowerTask(Task):
    experiment: Experiment
    methods: tuple[str, ...]
    alpha: float

    def tests(self) -> list[tuple[str, str]]:
        tests = []
        for method in self.methods:
            start = self.experiment.protocol.two_stimuli and method.partition("-")[0] != "ez"
            extra = [self.experiment.effect_on] * (
                self.experiment.effect_on in PARAMETERS[4:7] and method.startswith(("full", "reg"))
            )
            tests += [(method, name) for name in (*CORE, *["start"] * start, *extra)]
        return [*tests, (OBSERVED, "rt_mean"), (OBSERVED, "accuracy")]

    def run(self) -> Floats:
        """For each test: its rejections, and the fits that gave no estimate or did not converge."""
        experiment, protocol = self.experiment, self.experiment.protocol
        rng, people = self.rng(experiment), self.replications * experiment.participants
        first, other = rng.standard_normal((2, people, len(PARAMETERS)))
        r = experiment.correlation or 0
        second = protocol.population.draw(
            r * first + (1 - r * r) ** 0.5 * other, {experiment.effect_on: experiment.shift}
        )
        sample = protocol.screened(
            protocol.run(rng, np.vstack([protocol.population.draw(first), second]))
        )
        summaries = summarise(sample)
        found = {OBSERVED: {"rt_mean": summaries.mean, "accuracy": summaries.accuracy}}
        failed = {OBSERVED: 0}
        for method in self.methods:
            cells, estimates = protocol.analyse(sample, method)
            found[method] = estimates.values | comparable(cells, estimates)
            failed[method] = int(
                (
                    np.isnan(estimates.values["boundary"])
                    | estimates.flags.get(flags.UNCONVERGED, False)
                ).sum()
            )
        counts = []
        for method, name in self.tests():
            values = (
                found[method][name]
                .reshape(2, self.replications, experiment.participants, -1)
                .mean(axis=-1)
            )
            with np.errstate(invalid="ignore", divide="ignore"):
                difference, error, df = t_statistic(
                    values[0], values[1], "Student" if experiment.correlation is None else "paired"
                )
                counts.append(
                    [(two_sided(difference / error, df) < self.alpha).sum(), failed[method]]
                )
        return np.array(counts, float)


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
    population, methods = population or Population.of_2017(), checked_methods(method)
    require_choice("--effect-on", effect_on, PARAMETERS)
    require_whole("--replications", replications, 1, 10_000_000)
    for option, value in (("--alpha", alpha), ("--target", target), ("--correlation", correlation)):
        if value is not None and not (option == "--correlation" and value in (0, 1)):
            require_fraction(option, value)
    two_stimuli = effect_on == "start" or "ez2" in methods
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
    study = _Study(Runner(**running), replications, alpha)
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
    smallest = None
    if target:
        table, smallest = study.search(table, experiments, methods, target)
        notes += _verdicts(smallest, target, within)
    return Power(table=table, notes=tuple(notes), warnings=failures(table), smallest=smallest)


def failures(table: pl.DataFrame) -> tuple[str, ...]:
    counts = (
        table.filter(tested="drift")
        .group_by("method", maintain_order=True)
        .agg(pl.sum("failed_fits"))
    )
    return tuple(
        f"{n:,} fits by {method} gave no estimate or did not converge; each test used those with an estimate."
        for method, n in counts.iter_rows()
        if n
    )


def _shifts(
    population: Population, name: str, sizes: float | Sequence[float] | None, effect: float | None
) -> list[float]:
    mean, sd, *_ = population.spreads[name]
    if effect is not None and sizes is not None:
        raise InputError("Give --effect-size or --effect, not both.")
    if effect is None and sd == 0:
        raise InputError(f"{name} has no SD in this population. Give --effect, in its own units.")
    given = (
        np.unique(0.8 if sizes is None else sizes) * sd
        if effect is None
        else [effect / unit(name, population.scale)]
    )
    require_possible({name: mean + np.array(given)})
    return [float(x) for x in given]


@dataclass(frozen=True)
class _Study:
    runner: Runner
    replications: int
    alpha: float

    def rates(self, experiments: list[Experiment], methods: tuple[str, ...]) -> pl.DataFrame:
        tasks: list[PowerTask] = []
        for experiment in experiments:
            if (size := 2 * experiment.participants * experiment.protocol.trials) > MOST_TRIALS:
                raise InputError(
                    f"An experiment of over {MOST_TRIALS:,} trials is too large to simulate."
                )
            tasks += [
                PowerTask(self.runner.seed, *x, experiment, methods, self.alpha)
                for x in batches(self.replications, size)
            ]
        rows, total = [], np.zeros(())
        for task, counts in zip(tasks, self.runner.run(tasks), strict=True):
            total = counts + total * (task.first > 0)
            if task.first + task.replications == self.replications:
                rows += [
                    self._row(task.experiment, *test, *x)
                    for test, x in zip(task.tests(), total.tolist(), strict=True)
                ]
        return pl.DataFrame(rows, schema_overrides={"effect_size": pl.Float64})

    def _row(
        self, experiment: Experiment, method: str, tested: str, rejected: float, failed: float
    ) -> dict[str, Any]:
        n, name, population = (
            self.replications,
            experiment.effect_on,
            experiment.protocol.population,
        )
        # Wilson's interval, which stays honest near 0 and 1.
        centre = (rejected + Z95**2 / 2) / (n + Z95**2)
        reach = Z95 * np.sqrt(rejected * (1 - rejected / n) + Z95**2 / 4) / (n + Z95**2)
        sd = population.spreads[name].sd
        return {
            "effect_on": name,
            "effect_size": round(experiment.shift / sd, 12) if sd else None,
            "effect": experiment.shift * unit(name, population.scale),
            "trials": experiment.protocol.trials,
            "participants": experiment.participants,
            "method": method,
            "tested": tested,
            "rejection_rate": rejected / n,
            "rejection_rate_lower": max(centre - reach, 0),
            "rejection_rate_upper": min(centre + reach, 1),
            "failed_fits": int(failed),
            "scale": population.scale,
        }

    def search(
        self,
        table: pl.DataFrame,
        experiments: list[Experiment],
        methods: tuple[str, ...],
        target: float,
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Add designs until the fewest participants are known to within 3%."""
        found = []
        for experiment, method in product(
            [x for x in experiments if x.participants == experiments[0].participants], methods
        ):
            name, scale = experiment.effect_on, experiment.protocol.population.scale
            own = {
                "method": method,
                "tested": name,
                "trials": experiment.protocol.trials,
                "effect": experiment.shift * unit(name, scale),
            }
            if table.filter(**own).is_empty():
                raise InputError(
                    f"{method} does not estimate {name}, so it has no power to aim for."
                )
            while people := self._next_size(
                dict(table.filter(**own)["participants", "rejection_rate"].rows()), target
            ):
                more = self.rates([replace(experiment, participants=people)], (method,))
                table = pl.concat([table, more]).unique(
                    ["effect", "trials", "participants", "method", "tested"], maintain_order=True
                )
            rows = table.filter(**own).sort("participants")
            reached = rows.filter(pl.col("rejection_rate") >= target)
            found.append(rows.tail(1) if reached.is_empty() else reached.head(1))
        return table.sort("effect", "trials", "participants", maintain_order=True), pl.concat(found)

    def _next_size(self, rates: dict[int, float], target: float) -> int | None:
        high = min(
            (n for n, rate in rates.items() if rate >= target), default=MOST_PARTICIPANTS + 1
        )
        low = max((n for n in rates if n < high), default=1)
        if high - low <= max(1, 0.03 * high):
            return None
        # A t statistic grows with the root of the sample, which says where to look.
        near = min(rates, key=lambda n: abs(rates[n] - target))
        now, wanted = ndtri(np.clip([rates[near], target], self.alpha, 0.999)) - ndtri(
            self.alpha / 2
        )
        margin = max((high - low) // 5 * (high <= MOST_PARTICIPANTS), 1, low // 30)
        return int(min(max(near * (wanted / now) ** 2, low + margin), high - margin))


def _verdicts(smallest: pl.DataFrame, target: float, within: bool) -> list[str]:
    lines = []
    for row in smallest.iter_rows(named=True):
        design = f"{row['participants']:,} participants{'' if within else ' a group'} with {row['trials']:,} trials"
        outcome = (
            "the smallest design is"
            if row["rejection_rate"] >= target
            else "it is out of reach even for"
        )
        lines.append(
            f"For power {target:g} on an effect of {row['effect']:.3g} by {row['method']}, {outcome} {design} ({row['rejection_rate']:.2f})."
        )
    return lines
