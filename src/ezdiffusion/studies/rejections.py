"""Counting how often the t-tests of simulated experiments are significant."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.analysis.factors import comparable
from ezdiffusion.analysis.statistics import KindOfTTest, mean_difference
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES
from ezdiffusion.base.arrays import Z95, Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.screening import Fence
from ezdiffusion.estimation.ez.summaries import summarise
from ezdiffusion.studies.experiments import MOST_TRIALS, StudyProtocol
from ezdiffusion.studies.running import Runner
from ezdiffusion.studies.tasks import Task, batches
from ezdiffusion.studies.variants import VARIANTS

OBSERVED = "observed"  # The column `method` has this for the tests on mean RT and accuracy.


class Outcome(NamedTuple):
    """The dependent variable of a t-test: one method's estimate of a parameter, RT or accuracy."""

    method: str
    measure: str


# Seeds and checkpoints depend on the names and the order of these fields; see tasks.py.
@dataclass(frozen=True)
class Experiment:
    """Two groups or two conditions, which differ in the mean of one parameter.

    Attributes:
        protocol: What each participant does.
        participants: The number of participants in each group.
        effect_on: The parameter that differs.
        shift: How much higher its mean is in the second group or condition, at s = 1.
        correlation: The correlation of a participant's parameters between the two conditions. It is
            None if the experiment has two groups.
    """

    protocol: StudyProtocol
    participants: int
    effect_on: str
    shift: float
    correlation: float | None

    @property
    def effect(self) -> float:
        """The shift at the population's scale."""
        population = self.protocol.population
        return float(population.model.table[self.effect_on].to_scale(self.shift, population.scale))

    def outcomes(self, methods: tuple[str, ...]) -> list[Outcome]:
        """What is tested: the parameters of interest that each method estimates, RT and accuracy."""
        table = self.protocol.population.model.table
        of_interest = table.with_role("main")
        if self.protocol.two_stimuli:
            of_interest += table.with_role("bias")
        if table[self.effect_on].role in ("variability", "shape"):
            of_interest.append(self.effect_on)
        of_interest = [x for x in of_interest if x == self.effect_on or x not in table.superseded]
        of_interest += table.derived
        outcomes = []
        for method in methods:
            estimator = VARIANTS[method].estimator
            estimated = set(estimator.parameters(table)) - estimator.fixed_by_default(table).keys()
            estimated |= table.derived.keys()
            outcomes += [Outcome(method, name) for name in of_interest if name in estimated]
        return outcomes + [Outcome(OBSERVED, name) for name in OBSERVED_MEASURES]


# Checkpoints depend on the name of this class, and on the names and the order of its fields.
@dataclass(frozen=True)
class PowerTask(Task):
    """Some replications of one experiment, each analysed by all of the methods."""

    experiment: Experiment
    methods: tuple[str, ...]
    alpha: float

    def run(self, fence: Fence) -> Floats:
        """A row for each outcome, with the number of significant tests and that of failed fits."""
        protocol = self.experiment.protocol
        sample = protocol.screened(self._simulate(), fence)
        summaries = summarise(sample)
        values = {OBSERVED: {"rt_mean": summaries.mean, "accuracy": summaries.accuracy}}
        failed_fits = {OBSERVED: 0}
        for method in self.methods:
            cells, estimates = protocol.analyse(sample, method)
            values[method] = estimates.values | comparable(cells, estimates)
            failed_fits[method] = int(estimates.failed.sum())
        counts = [
            (self._count_significant(values[method][measure]), failed_fits[method])
            for method, measure in self.experiment.outcomes(self.methods)
        ]
        return np.array(counts, float)

    def _simulate(self) -> Sample:
        """The first group or condition of every replication, followed by the second of every one."""
        experiment = self.experiment
        population = experiment.protocol.population
        rng = self.rng(experiment)
        people = self.replications * experiment.participants
        normal, independent = rng.standard_normal((2, people, len(population.spreads)))
        r = experiment.correlation or 0
        correlated = r * normal + (1 - r * r) ** 0.5 * independent
        first = population.draw(normal)
        second = population.draw(correlated, {experiment.effect_on: experiment.shift})
        return experiment.protocol.run(rng, np.vstack([first, second]))

    def _count_significant(self, values: Floats) -> int:
        """The number of replications in which the t-test on the `values` is significant.

        `values` has an entry for each cell. Each participant's cells are averaged for the test.
        """
        by_cell = values.reshape(2, self.replications, self.experiment.participants, -1)
        first, second = by_cell.mean(axis=-1)
        kind: KindOfTTest = "Student" if self.experiment.correlation is None else "paired"
        with np.errstate(invalid="ignore", divide="ignore"):
            return int((mean_difference(first, second, kind).p < self.alpha).sum())


@dataclass(frozen=True, kw_only=True)
class PowerStudy:
    """How often each experiment is replicated, at which significance level, and where."""

    runner: Runner
    replications: int
    alpha: float

    def rates(self, experiments: list[Experiment], methods: tuple[str, ...]) -> pl.DataFrame:
        """The table of `Power` for these experiments."""
        designs = [self._tasks(experiment, methods) for experiment in experiments]
        rows = []
        for experiment, counts in zip(experiments, self.runner.run(designs), strict=True):
            significant, failed = np.sum(counts, axis=0).T
            for i, outcome in enumerate(experiment.outcomes(methods)):
                rows.append(self._row(experiment, outcome, int(significant[i]), int(failed[i])))
        return pl.DataFrame(rows, schema_overrides={"effect_size": pl.Float64})

    def _tasks(self, experiment: Experiment, methods: tuple[str, ...]) -> list[PowerTask]:
        trials = 2 * experiment.participants * experiment.protocol.trials
        if trials > MOST_TRIALS:
            raise InputError(
                "too_many_trials",
                "An experiment of over {most:,} trials is too large to simulate.",
                most=MOST_TRIALS,
            )
        return [
            PowerTask(
                seed=self.runner.seed,
                first=batch.first,
                replications=batch.replications,
                experiment=experiment,
                methods=methods,
                alpha=self.alpha,
            )
            for batch in batches(self.replications, trials)
        ]

    def _row(
        self, experiment: Experiment, outcome: Outcome, significant: int, failed_fits: int
    ) -> dict[str, Any]:
        population = experiment.protocol.population
        sd = population.spreads[experiment.effect_on].sd
        lower, upper = _wilson_interval(significant, self.replications)
        return {
            "effect_on": experiment.effect_on,
            "effect_size": round(experiment.shift / sd, 12) if sd else None,
            "effect": experiment.effect,
            "trials": experiment.protocol.trials,
            "participants": experiment.participants,
            "method": outcome.method,
            "tested": outcome.measure,
            "rejection_rate": significant / self.replications,
            "rejection_rate_lower": lower,
            "rejection_rate_upper": upper,
            "failed_fits": failed_fits,
            "scale": population.scale,
        }


def _wilson_interval(successes: int, n: int) -> tuple[float, float]:
    """The 95% interval of a proportion. Unlike the Wald interval, it is accurate near 0 and 1."""
    centre = (successes + Z95**2 / 2) / (n + Z95**2)
    margin = Z95 * np.sqrt(successes * (1 - successes / n) + Z95**2 / 4) / (n + Z95**2)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)
