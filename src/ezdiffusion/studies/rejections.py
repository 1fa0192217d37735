"""Counting how often simulated experiments reject, over a grid or in search of a target."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from ezdiffusion.analysis.factors import comparable
from ezdiffusion.analysis.statistics import t_statistic, two_sided
from ezdiffusion.base.arrays import Z95, Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.screening import Fence
from ezdiffusion.estimation.ez.summaries import summarise
from ezdiffusion.studies.experiments import MOST_TRIALS, VARIANTS, Protocol
from ezdiffusion.studies.running import Runner, Task, batches

OBSERVED = "observed"  # stands as the method of the tests on mean RT and accuracy
MOST_PARTICIPANTS = 2000  # in the search for a target


@dataclass(frozen=True)
class Experiment:
    """Two groups, or two conditions; the second has one parameter's mean shifted (at s = 1)."""

    protocol: Protocol
    participants: int
    effect_on: str
    shift: float
    correlation: float | None  # between conditions; None for separate groups

    @property
    def effect(self) -> float:
        """The shift at the population's scale."""
        population = self.protocol.population
        return float(population.model.table[self.effect_on].to_scale(self.shift, population.scale))


@dataclass(frozen=True)
class PowerTask(Task):
    experiment: Experiment
    methods: tuple[str, ...]
    alpha: float

    def tests(self) -> list[tuple[str, str]]:
        protocol = self.experiment.protocol
        table = protocol.population.model.table
        wanted = table.with_role("main")
        if protocol.two_stimuli:
            wanted += table.with_role("bias")
        if table[self.experiment.effect_on].role == "variability":
            wanted.append(self.experiment.effect_on)
        tests = []
        for method in self.methods:
            estimator = VARIANTS[method].estimator
            estimated = set(estimator.parameters(table)) - estimator.fixed_by_default(table).keys()
            tests += [(method, name) for name in wanted if name in estimated]
        return [*tests, (OBSERVED, "rt_mean"), (OBSERVED, "accuracy")]

    def run(self, fence: Fence) -> Floats:
        """For each test: its rejections, and the fits that gave no estimate or did not converge."""
        experiment, protocol = self.experiment, self.experiment.protocol
        rng, people = self.rng(experiment), self.replications * experiment.participants
        first, other = rng.standard_normal((2, people, len(protocol.population.spreads)))
        r = experiment.correlation or 0
        second = protocol.population.draw(
            r * first + (1 - r * r) ** 0.5 * other, {experiment.effect_on: experiment.shift}
        )
        sample = protocol.screened(
            protocol.run(rng, np.vstack([protocol.population.draw(first), second])), fence
        )
        summaries = summarise(sample)
        found = {OBSERVED: {"rt_mean": summaries.mean, "accuracy": summaries.accuracy}}
        failed = {OBSERVED: 0}
        for method in self.methods:
            cells, estimates = protocol.analyse(sample, method)
            found[method] = estimates.values | comparable(cells, estimates)
            failed[method] = int(estimates.failed.sum())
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


@dataclass(frozen=True)
class Study:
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
        rows, total = [], np.zeros((1, 2))
        for task, counts in zip(tasks, self.runner.run(tasks), strict=True):
            total = counts + total if task.first else counts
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
            "effect": experiment.effect,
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
            name = experiment.effect_on
            own = {
                "method": method,
                "tested": name,
                "trials": experiment.protocol.trials,
                "effect": experiment.effect,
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
