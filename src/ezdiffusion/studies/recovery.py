"""`recover`: how close each method's estimates come to the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import require_whole
from ezdiffusion.base.messages import Option
from ezdiffusion.base.result import Result
from ezdiffusion.data.screening import Fence
from ezdiffusion.models.model import Model
from ezdiffusion.studies.experiments import Protocol, as_grid, checked_methods, need_both_stimuli
from ezdiffusion.studies.populations import Population
from ezdiffusion.studies.running import Runner, Task, batches


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Recovery(Result):
    """One row for each number of trials, method and estimated parameter.

    Attributes:
        boxes: The same rows with `truth`, quartiles and Tukey's whiskers, for box plots.
    """

    boxes: pl.DataFrame
    model: type[Model]

    def brief(self) -> pl.DataFrame:
        return (
            self.table
            if "bias" not in self.table.columns
            else self.table.drop("q25", "median", "q75")
        )


@dataclass(frozen=True)
class RecoveryTask(Task):
    protocol: Protocol
    method: str

    def run(self, fence: Fence) -> Floats:
        """Truth, estimate, whether covered and whether failed; by parameters by participants."""
        rng = self.rng(self.protocol)
        table = self.protocol.population.model.table
        truth = self.protocol.population.draw(rng.standard_normal((self.replications, len(table))))
        sample = self.protocol.screened(self.protocol.run(rng, truth), fence)
        _, estimates = self.protocol.analyse(sample, self.method, intervals=True)
        step = len(estimates.failed) // self.replications
        last = slice(step - 1, None, step)  # of ez2's two cells, that of the upper stimulus
        failed = estimates.failed
        found = np.full((4, len(table), self.replications), np.nan)
        for name, (_, lower, upper) in estimates.intervals.items():
            true = truth[:, (i := table.index(name))]
            found[:, i] = (
                true,
                estimates.values[name][last],
                (lower[last] <= true) & (true <= upper[last]),
                failed[last],
            )
        return found


def recover(
    population: Population | None = None,
    *,
    trials: int | Sequence[int] = (50, 250, 1000),
    method: str | Sequence[str] = "ez",
    replications: int = 1000,
    as_papers: bool = False,
    **running: Any,
) -> Recovery:
    """Simulate participants, and compare each method's estimates with their parameters.

    Args:
        population: By default, that of the 2017 paper. Its parameters may be plain numbers.
        trials: For each participant.
        method: Those of `power`. All methods see the same trials.
        replications: Simulated participants for each number of trials.
        as_papers: Analyse with no screening and no contaminants.
        running: `seed`, `jobs`, `scheduler` and `checkpoint`, as in `Runner`.
    """
    population = population or Population.of_2017()
    methods = checked_methods(method, population.model)
    runner = Runner(**running)
    require_whole(Option("replications"), replications, 2, 1_000_000)
    protocols = [
        Protocol(population, n, 1, need_both_stimuli(methods), as_papers)
        for n in as_grid("--trials", trials, 2)
    ]
    tasks = [
        RecoveryTask(runner.seed, *batch, protocol, name)
        for protocol in protocols
        for name in methods
        for batch in batches(replications, protocol.trials)
    ]
    rows, parts = [], []
    for task, found in zip(tasks, runner.run(tasks), strict=True):
        parts.append(found)
        if task.first + task.replications == replications:
            whole, parts = np.concatenate(parts, axis=-1), []
            for parameter, values in zip(
                population.model.table, whole.transpose(1, 0, 2), strict=True
            ):
                if np.isfinite(values[0]).any():
                    labels = {
                        "trials": task.protocol.trials,
                        "method": task.method,
                        "estimated": parameter.name,
                    }
                    rows.append(
                        labels
                        | _measures(values, parameter.to_scale(1.0, population.scale))
                        | {"scale": population.scale}
                    )
    table = pl.DataFrame(rows).fill_nan(None)
    failed = table.filter(pl.col("failed_fits") > 0).unique(
        ["trials", "method"], maintain_order=True
    )
    return Recovery(
        table=table.drop("whisker_low", "whisker_high"),
        boxes=table,
        model=population.model,
        notes=(
            repr(population),
            *runner.notes(),
            f"{replications:,} simulated participants a row; seed {runner.seed}.",
        ),
        warnings=tuple(
            f"With {n} trials, {k:,} fits by {name} gave no estimate or did not converge."
            for n, name, k in failed["trials", "method", "failed_fits"].iter_rows()
        ),
    )


def _measures(values: Floats, factor: float) -> dict[str, Any]:
    truth, estimate, covered, failed = values
    known = np.isfinite(estimate)
    true, found = (
        x[known] * factor if known.sum() > 1 else np.full(2, np.nan) for x in (truth, estimate)
    )
    error, (q25, median, q75) = found - true, np.quantile(found, [0.25, 0.5, 0.75])
    inside = found[~((found < 2.5 * q25 - 1.5 * q75) | (found > 2.5 * q75 - 1.5 * q25))]
    return {
        "truth": truth.mean() * factor,
        "bias": error.mean(),
        "sd": error.std(ddof=1),
        "rmse": np.sqrt((error**2).mean()),
        "correlation": np.corrcoef(true, found)[0, 1]
        if np.ptp(true) > 0 and np.ptp(found) > 0
        else np.nan,
        "coverage": covered.mean(),
        "q25": q25,
        "median": median,
        "q75": q75,
        "whisker_low": inside.min(),
        "whisker_high": inside.max(),
        "failed_fits": int(failed.sum()),
    }
