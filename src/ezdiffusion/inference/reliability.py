"""`reliability`: how well each parameter tells subjects apart."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.parallel import progress
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.sample import beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.fitting import request
from ezdiffusion.fitting.methods import estimate
from ezdiffusion.fitting.request import ModelOptions
from ezdiffusion.inference import halves
from ezdiffusion.inference.statistics import fisher_interval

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
    require_trials(trials)
    trials, spec = request.prepare(trials, ModelOptions.of({"method": method, **model}).spec(jobs))
    sample, spec = request.sample_for(trials, spec), replace(spec, intervals=False)
    if sample.cells["subject"].n_unique() < LEAST_SUBJECTS:
        raise InputError(f"Reliability needs at least {LEAST_SUBJECTS} subjects. Check --subject.")
    fits = [
        estimate(x, spec)
        for x in progress(halves.split(sample, repeats, seed), repeats, "Splitting")
    ]
    names = list(fits[0].intervals) or list(fits[0].values)
    values = np.array([np.concatenate([x.values[name] for x in fits]) for name in names])
    values = values.reshape(len(names), repeats, 2, len(sample))
    level = sample.group_cells(sample.conditions)
    r, n = np.zeros((2, level.max() + 1, len(names)))
    with np.errstate(invalid="ignore", divide="ignore"):
        for i in range(len(r)):
            pairs = values[..., level == i]
            known = np.isfinite(pairs).all(axis=2, keepdims=True)
            pairs, sizes = np.where(known, pairs, 0), known.sum(axis=-1, keepdims=True)
            centred = (pairs - pairs.sum(axis=-1, keepdims=True) / sizes) * known
            each = centred.prod(axis=2).sum(axis=-1) / np.sqrt(
                (centred**2).sum(axis=-1).prod(axis=2)
            )
            n[i] = sizes.mean(axis=(1, 2, 3)).round()
            r[i] = np.where(n[i] >= LEAST_SUBJECTS, np.tanh(np.arctanh(each).mean(axis=1)), np.nan)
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
