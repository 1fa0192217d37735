"""`recover`: how close each method's estimates come to the truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import require_whole
from ezdiffusion.base.messages import Message, Option
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.screening import Fence
from ezdiffusion.models.model import Model
from ezdiffusion.models.parameters import Parameter
from ezdiffusion.studies.experiments import StudyProtocol, about_deadline, as_counts
from ezdiffusion.studies.populations import Population, describe, require_population
from ezdiffusion.studies.running import Runner
from ezdiffusion.studies.tasks import Task, batches
from ezdiffusion.studies.variants import checked_methods, need_both_stimuli

DEFAULT_TRIALS = (50, 250, 1000)
DEFAULT_REPLICATIONS = 1000
MOST_REPLICATIONS = 1_000_000
WHISKER_IQRS = 1.5  # Tukey's whiskers reach at most this many interquartile ranges from the box.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Recovery(Result):
    """What `recover` returns. Its table has a row for each number of trials, method and parameter.

    These are its columns. `replicate_recovery` gives the quartiles beside the true parameters.

    - `trials`, `method`, `estimated`: The trials of a participant, the method and the parameter.
    - `truth`: The mean of the participants' true values.
    - `bias`, `sd`, `rmse`: The mean, the SD and the root mean square of estimate minus truth.
    - `correlation`: The correlation of the estimates with the true values, if those vary.
    - `coverage`: The share of participants whose 95% interval holds their true value.
    - `q25`, `median`, `q75`: The quartiles of the estimates.
    - `failed_fits`: How many fits gave no estimate or did not converge.
    - `scale`: The within-trial noise at which the values are given.

    Attributes:
        boxes: The same rows for box plots, with Tukey's `whisker_low` and `whisker_high`.
        model: The class of the model that was simulated.

    Examples:
        >>> result = ezd.recover(trials=100, replications=20)
        >>> result.boxes["estimated"].to_list()
        ['drift', 'boundary', 'nondecision']
    """

    boxes: pl.DataFrame
    model: type[Model]

    def brief(self) -> pl.DataFrame:
        if "bias" in self.table.columns:  # the table of `replicate_recovery` has only the quartiles
            return self.table.drop("q25", "median", "q75")
        return self.table


class Recovered(NamedTuple):
    """One parameter of each participant, at s = 1. Checkpoints store the four in this order.

    Attributes:
        truth: The value that was simulated.
        estimate: The method's estimate.
        covered: It is 1 if the interval holds the truth, and otherwise 0.
        failed: It is 1 if the fit gave no estimate or did not converge, and otherwise 0.
    """

    truth: Floats
    estimate: Floats
    covered: Floats
    failed: Floats


# Checkpoints depend on the name of this class, and on the names and the order of its fields.
@dataclass(frozen=True)
class RecoveryTask(Task):
    """Some participants, analysed by one method. Each participant is a replication."""

    protocol: StudyProtocol
    method: str

    def run(self, fence: Fence) -> Floats:
        """An array whose axes are the fields of `Recovered`, the parameters and the participants.

        It is NaN for a parameter that the method does not estimate.
        """
        rng = self.rng(self.protocol)
        population = self.protocol.population
        parameters = _quantities(population)
        people = population.draw(rng.standard_normal((self.replications, len(population.spreads))))
        truths = dict(zip(population.spreads, people.T, strict=True))
        truths |= population.model.derive(truths)
        sample = self.protocol.screened(self.protocol.run(rng, people), fence)
        cells, estimates = self.protocol.analyse(sample, self.method, intervals=True)
        # A method may give each participant a cell for each stimulus. The last is used, because
        # it belongs to the upper stimulus, whose drift has the same sign as the true drift.
        last_cell = np.arange(len(cells)).reshape(self.replications, -1)[:, -1]
        numbers = np.full((len(Recovered._fields), len(parameters), self.replications), np.nan)
        for name, interval in estimates.intervals.items():
            if name not in parameters:  # omissions are estimated even if the population has none
                continue
            truth = truths[name]
            covered = (interval.lower[last_cell] <= truth) & (truth <= interval.upper[last_cell])
            numbers[:, parameters.index(name)] = Recovered(
                truth=truth,
                estimate=estimates.values[name][last_cell],
                covered=covered.astype(float),
                failed=estimates.failed[last_cell].astype(float),
            )
        return numbers


def _quantities(population: Population) -> list[str]:
    return [*population.spreads, *population.model.table.derived]


def recover(
    population: Population | None = None,
    *,
    trials: int | Sequence[int] = DEFAULT_TRIALS,
    method: str | Sequence[str] | None = None,
    replications: int = DEFAULT_REPLICATIONS,
    deadline: float | None = None,
    as_papers: bool = False,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | Path | None = None,
) -> Recovery:
    """Simulate participants, and compare each method's estimates with their parameters.

    Args:
        population: Where the participants are drawn from; by default, that of the 2017 paper. Its
            parameters may be plain numbers.
        trials: One or more numbers of trials for each participant.
        method: One or more of the methods of `fit`, or a variant such as `full-quantile`, which
            uses the quantile objective. All methods are fitted to the same trials. The default is
            that of `fit`.
        replications: The number of simulated participants for each number of trials.
        deadline: The time in seconds after which a trial is a time-out. The fits correct for it.
        as_papers: Analyse with no screening and no contaminants.
        seed: The seed of the random numbers, which alone decides the results.
        jobs: The number of cores to use; by default, all.
        scheduler: The address of a Dask scheduler to run on.
        checkpoint: A file that keeps finished work, so that the same call resumes.

    Returns:
        A `Recovery`. Its table has `trials`, `method`, `estimated`, `truth`, `bias`, `sd`, `rmse`,
            `correlation`, `coverage`, `q25`, `median`, `q75`, `failed_fits` and `scale`.

    Raises:
        InputError: If an option is out of range, a method cannot fit the model, or the checkpoint or
            the scheduler cannot be used.

    Examples:
        >>> population = ezd.Population(scale=1, drift=2, boundary=1.2, nondecision=0.3)
        >>> table = ezd.recover(population, trials=1000, replications=20).table
        >>> table["median"].round(1).to_list()
        [2.0, 1.2, 0.3]
    """
    if population is None:
        population = Population.of_2017()
    require_population(population)
    methods = checked_methods(method, population.model)
    runner = Runner(seed=seed, jobs=jobs, scheduler=scheduler, checkpoint=checkpoint)
    require_whole(Option("replications"), replications, 2, MOST_REPLICATIONS)
    protocols = [
        StudyProtocol(
            population,
            n,
            two_stimuli=need_both_stimuli(methods),
            as_papers=as_papers,
            deadline=deadline,
        )
        for n in as_counts(Option("trials"), trials)
    ]
    designs = list(product(protocols, methods))
    tasks = [_tasks(protocol, name, replications, runner.seed) for protocol, name in designs]
    rows = []
    for (protocol, name), numbers in zip(designs, runner.run(tasks), strict=True):
        rows += _rows(protocol, name, np.concatenate(numbers, axis=-1))
    table = pl.DataFrame(rows).fill_nan(None)
    note = Message(
        "replications",
        "{n:,} simulated participants a row; seed {seed}.",
        n=replications,
        seed=runner.seed,
    )
    return Recovery(
        table=table.drop("whisker_low", "whisker_high"),
        boxes=table,
        model=population.model,
        notes=(describe(population), *about_deadline(deadline, population), *runner.notes(), note),
        warnings=_failures(table),
    )


def _tasks(protocol: StudyProtocol, method: str, replications: int, seed: int) -> list[Task]:
    return [
        RecoveryTask(
            seed=seed,
            first=batch.first,
            replications=batch.replications,
            protocol=protocol,
            method=method,
        )
        for batch in batches(replications, protocol.trials)
    ]


def _rows(protocol: StudyProtocol, method: str, numbers: Floats) -> list[dict[str, Any]]:
    """A row for each parameter that the method estimated, from the numbers of `RecoveryTask`."""
    scale = protocol.population.scale
    rows = []
    for k, name in enumerate(_quantities(protocol.population)):
        parameter = protocol.population.model.table[name]
        recovered = Recovered(*numbers[:, k])
        if np.isfinite(recovered.truth).any():
            labels = {"trials": protocol.trials, "method": method, "estimated": parameter.name}
            rows.append(labels | _measures(recovered, parameter, scale))
    return rows


def _measures(recovered: Recovered, parameter: Parameter, scale: float) -> dict[str, Any]:
    has_estimate = np.isfinite(recovered.estimate)
    if has_estimate.sum() >= 2:
        truth = parameter.to_scale(recovered.truth[has_estimate], scale)
        estimate = parameter.to_scale(recovered.estimate[has_estimate], scale)
    else:
        # Fewer than two estimates cannot be summarised. These values make their statistics NaN.
        truth = np.full(2, np.nan)
        estimate = np.full(2, np.nan)
    error = estimate - truth
    correlation = math.nan
    if np.ptp(truth) > 0 and np.ptp(estimate) > 0:
        correlation = np.corrcoef(truth, estimate)[0, 1]
    q25, median, q75 = np.quantile(estimate, [0.25, 0.5, 0.75])
    longest_whisker = WHISKER_IQRS * (q75 - q25)
    is_outlier = (estimate < q25 - longest_whisker) | (estimate > q75 + longest_whisker)
    return {
        "truth": parameter.to_scale(recovered.truth.mean(), scale),
        "bias": error.mean(),
        "sd": error.std(ddof=1),
        "rmse": np.sqrt((error**2).mean()),
        "correlation": correlation,
        "coverage": recovered.covered.mean(),
        "q25": q25,
        "median": median,
        "q75": q75,
        "whisker_low": estimate[~is_outlier].min(),
        "whisker_high": estimate[~is_outlier].max(),
        "failed_fits": int(recovered.failed.sum()),
        "scale": scale,
    }


def _failures(table: pl.DataFrame) -> tuple[Message, ...]:
    """A warning for each combination of trials and method that had failed fits."""
    rows = table.filter(pl.col("failed_fits") > 0).unique(["trials", "method"], maintain_order=True)
    return tuple(
        Message(
            "failed_fits",
            "With {trials} trials, {n:,} fits by {method} gave no estimate or did not converge.",
            trials=trials,
            n=n,
            method=method,
        )
        for trials, method, n in rows["trials", "method", "failed_fits"].iter_rows()
    )
