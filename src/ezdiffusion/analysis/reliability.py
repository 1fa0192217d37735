"""`reliability`: how well each parameter tells subjects apart."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.analysis import halves
from ezdiffusion.analysis.statistics import fisher_interval
from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.options import ModelOptions

LEAST_SUBJECTS = 4
DEFAULT_REPEATS = 20


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Reliability(Result):
    """What `reliability` returns. Its table has one row for each condition and parameter.

    The conditions come first, and then these columns:

    - `parameter`: A parameter that was estimated.
    - `n_subjects`: How many subjects had an estimate in both halves, on average over the splits.
    - `r`: The correlation between the halves over subjects, averaged over the splits.
    - `reliability`: `r` stepped up by Spearman-Brown, so that it holds for all of the trials.
    - `reliability_lower`, `reliability_upper`: Its 95% interval.
    - `method`: The method of the estimates.

    Examples:
        >>> result = ezd.reliability(ezd.read("examples/study", by="condition"), repeats=2)
        >>> result.table["condition", "parameter", "n_subjects"].row(0)
        ('easy', 'drift', 24)
    """

    def brief(self) -> pl.DataFrame:
        return views.with_intervals(self.table, ["reliability"])


class SplitHalves(NamedTuple):
    """Estimates from random halves of the trials.

    Attributes:
        sample: All of the trials, in the cells that were estimated.
        estimates: For each free parameter, its values at s = 1 by repeat, half and cell.
    """

    sample: Sample
    estimates: dict[str, Floats]


class Agreement(NamedTuple):
    """How the two halves agree over subjects. Each array has an entry for each repeat."""

    covariance: Floats
    correlation: Floats
    subjects: Floats


def reliability(
    trials: Trials,
    method: str | None = None,
    *,
    repeats: int = DEFAULT_REPEATS,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **options: Any,
) -> Reliability:
    """Split-half reliability of each parameter, averaged over random splits.

    Args:
        trials: The result of `read`.
        method: "ez", "ez2", "simple", "full" or "regularized", with the default of `fit`.
        repeats: The number of random splits, at most 1,000.
        seed: The seed of those splits.
        jobs: The number of cores to use; by default, all.
        **options: What to fit, as in `fit`. `model` is "ddm" or your own subclass of `Model`.
            The name of any parameter takes a number to fix it, or a formula. `scale` is the
            within-trial noise of such a number. `objective` is "likelihood" or "quantile".
            `pool_errors` takes EZ's RT mean and variance from errors too.

    Returns:
        A `Reliability`. Its table has the conditions, `parameter`, `n_subjects`, `r`, `reliability`,
            `reliability_lower`, `reliability_upper` and `method`.

    Raises:
        InputError: If there are fewer than four subjects, or an option is unknown or does not suit
            the method.

    Examples:
        >>> table = ezd.reliability(ezd.read("examples/study"), repeats=5).table
        >>> table["parameter"].to_list(), table["reliability"].min() > 0.5
        (['drift', 'boundary', 'nondecision'], True)
    """
    require_trials(trials)
    model_options = ModelOptions.of({"method": method, **options})
    spec = model_options.spec(trials.sample)
    sample, estimates = split_halves(trials, model_options, repeats=repeats, seed=seed, jobs=jobs)
    condition = sample.group_cells(sample.conditions)
    rows = []
    first_cells = []
    for number in np.unique(condition):
        cells = np.flatnonzero(condition == number)
        for name, pairs in estimates.items():
            rows.append({"parameter": name} | _measures(agreement(pairs[..., cells])))
            first_cells.append(int(cells[0]))
    columns = {column.name: column.to_numpy() for column in pl.DataFrame(rows)}
    note = Message(
        "splits",
        "Means over {repeats} random splits (seed {seed}), stepped up by Spearman-Brown.",
        repeats=repeats,
        seed=seed,
    )
    table = beside(sample.cells[first_cells], {**columns, "method": spec.estimator.name})
    return Reliability(
        table=table.drop("subject"),
        notes=(*model_options.notes(spec, trials.sample), note),
        inputs=trials.inputs,
    )


def split_halves(
    trials: Trials, options: ModelOptions, *, repeats: int, seed: int, jobs: int | None = None
) -> SplitHalves:
    """Fit both halves of each of `repeats` random splits."""
    trials, spec = preparation.prepare(trials, options.spec(trials.sample, jobs))
    spec = replace(spec, intervals=False)
    sample = spec.estimator.in_own_cells(trials.sample)
    if sample.cells["subject"].n_unique() < LEAST_SUBJECTS:
        raise InputError(
            "too_few_subjects",
            "Differences between subjects take at least {least} of them to measure. "
            "Check {--subject}.",
            least=LEAST_SUBJECTS,
        )
    batches = [spec.estimate(batch) for batch in halves.split(sample, repeats, seed)]
    estimates = {}
    for name in batches[0].estimated:
        values = np.concatenate([batch.values[name] for batch in batches])
        estimates[name] = values.reshape(repeats, 2, len(sample))
    return SplitHalves(sample, estimates)


@np.errstate(invalid="ignore", divide="ignore")
def agreement(pairs: Floats) -> Agreement:
    """The covariance and the correlation between the two halves, over subjects.

    The axes of `pairs` are the repeat, the half and the subject. A subject is left out of a repeat
    if either half has no estimate.
    """
    has_both = np.isfinite(pairs).all(axis=1, keepdims=True)
    subjects = has_both.sum(axis=-1, keepdims=True)
    pairs = np.where(has_both, pairs, 0)
    deviations = np.where(has_both, pairs - pairs.sum(axis=-1, keepdims=True) / subjects, 0)
    scaled = deviations / np.sqrt(subjects - 1)
    covariance = scaled.prod(axis=1).sum(axis=-1)
    variances = (scaled**2).sum(axis=-1)
    return Agreement(
        covariance=covariance,
        correlation=covariance / np.sqrt(variances.prod(axis=1)),
        subjects=subjects.ravel(),
    )


@np.errstate(invalid="ignore", divide="ignore")
def _measures(repeats: Agreement) -> dict[str, float]:
    """The numbers in one row of the table. Correlations are averaged as Fisher's z."""
    subjects = round(repeats.subjects.mean())
    r = math.nan
    if subjects >= LEAST_SUBJECTS:
        r = np.tanh(np.arctanh(repeats.correlation).mean())
    lower, upper = fisher_interval(r, subjects)
    return {
        "n_subjects": subjects,
        "r": r,
        "reliability": _spearman_brown(r),
        "reliability_lower": _spearman_brown(lower),
        "reliability_upper": _spearman_brown(upper),
    }


def _spearman_brown(r: float) -> float:
    """The reliability of a test twice as long. A result below −1 is replaced by −1."""
    return float(np.maximum(2 * r / (1 + r), -1))
