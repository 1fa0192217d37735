"""`reliability`: how well each parameter tells subjects apart."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ezdiffusion.analysis import halves
from ezdiffusion.analysis.statistics import fisher_interval
from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation import preparation
from ezdiffusion.estimation.options import ModelOptions

LEAST_SUBJECTS = 4


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Reliability(Result):
    """One row for each condition and parameter. `r` is between halves, before Spearman-Brown."""

    def brief(self) -> pl.DataFrame:
        return views.with_intervals(self.table, ["reliability"])


def reliability(
    trials: Trials,
    method: str = "ez",
    *,
    repeats: int = 20,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **model: Any,
) -> Reliability:
    """Split-half reliability, averaged over random splits. Other keywords are those of `fit`."""
    trials, sample, values = split_halves(trials, {"method": method, **model}, repeats, seed, jobs)
    level, names = sample.group_cells(sample.conditions), list(values)
    r, n = np.zeros((2, level.max() + 1, len(names)))
    with np.errstate(invalid="ignore", divide="ignore"):
        for i, j in np.ndindex(r.shape):
            covariance, product, n[i, j] = agreement(values[names[j]][..., level == i])
            r[i, j] = (
                np.tanh(np.arctanh(covariance / product).mean())
                if n[i, j] >= LEAST_SUBJECTS
                else np.nan
            )
        whole, lower, upper = (
            np.maximum(2 * x / (1 + x), -1).ravel() for x in (r, *fisher_interval(r, n))
        )
    first = np.repeat(np.unique(level, return_index=True)[1], len(names))
    columns = {"parameter": names * len(r), "n_subjects": n.ravel().astype(int), "r": r.ravel()}
    columns |= {
        "reliability": whole,
        "reliability_lower": lower,
        "reliability_upper": upper,
        "method": method,
    }
    note = f"Means over {repeats} random splits (seed {seed}), stepped up by Spearman-Brown."
    return Reliability(
        table=beside(sample.cells[first], columns).drop("subject"),
        notes=(note,),
        inputs=trials.inputs,
    )


def split_halves(
    trials: Trials, options: dict[str, Any], repeats: int, seed: int, jobs: int | None
) -> tuple[Trials, Sample, dict[str, Floats]]:
    """Each free parameter's estimates at s = 1, by repeat, half and cell of the sample."""
    require_trials(trials)
    trials, spec = preparation.prepare(trials, ModelOptions.of(options).spec(jobs))
    sample, spec = spec.estimator.in_own_cells(trials.sample), replace(spec, intervals=False)
    if sample.cells["subject"].n_unique() < LEAST_SUBJECTS:
        raise InputError(
            f"Differences between subjects take at least {LEAST_SUBJECTS} of them to measure. "
            "Check --subject; for a smaller pilot, give the parameters by hand."
        )
    fits = [spec.estimate(x) for x in halves.split(sample, repeats, seed)]
    names = fits[0].estimated
    return (
        trials,
        sample,
        {k: np.concatenate([x.values[k] for x in fits]).reshape(repeats, 2, -1) for k in names},
    )


def agreement(pairs: Floats) -> tuple[Floats, Floats, float]:
    """For each repeat, the halves' covariance and the product of their SDs; also the usual count."""
    known = np.isfinite(pairs).all(axis=1, keepdims=True)
    pairs, sizes = np.where(known, pairs, 0), known.sum(axis=-1, keepdims=True)
    scaled = (pairs - pairs.sum(axis=-1, keepdims=True) / sizes) * known / np.sqrt(sizes - 1)
    product = np.sqrt((scaled**2).sum(axis=-1).prod(axis=1))
    return scaled.prod(axis=1).sum(axis=-1), product, float(sizes.mean().round())
