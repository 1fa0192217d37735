"""`fit`: estimates for each subject and condition, with what may be wrong with them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.errors import require_choice, require_positive
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.sample import beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.fitting import flags, resampling
from ezdiffusion.fitting.ez import summarise
from ezdiffusion.fitting.interface import Estimates, Spec
from ezdiffusion.fitting.methods import METHODS, estimate
from ezdiffusion.inference.checks import check
from ezdiffusion.model.parameters import PAPER_SCALE


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Result):
    """One row for each subject and condition.

    Attributes:
        trials: The trials that were fitted.
        spec: The model and method, at s = 1.
        estimates: The same numbers as arrays, at s = 1.
    """

    scale: float
    trials: Trials
    spec: Spec
    estimates: Estimates

    @property
    def method(self) -> str:
        return self.spec.method

    def brief(self) -> pl.DataFrame:
        free = list(self.estimates.intervals)
        shown = [*self.trials.sample.cells.columns, "n_trials", "accuracy", *free, "flags"]
        return views.with_intervals(self.table, free[:4]).select(shown)


def fit(
    trials: Trials,
    method: str = "ez",
    *,
    scale: float = PAPER_SCALE,
    pool_errors: bool = False,
    bootstrap: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
) -> Fit:
    """Estimate the model for each subject and condition."""
    require_trials(trials)
    require_choice("--method", method, METHODS)
    require_positive("--scale", scale)
    spec = Spec(method, pool_errors=pool_errors, jobs=jobs)
    sample = trials.sample
    estimates = estimate(sample, spec)
    if bootstrap:
        estimates = resampling.bootstrap(sample, spec, estimates, bootstrap, seed)
    summaries = summarise(sample, spec.pool_errors)
    raised = flags.merged(
        flags.of_accuracy(summaries.accuracy, summaries.trials),
        estimates.flags,
        flags.of_timeouts(trials.table["n_no_response"].to_numpy(), summaries.trials),
    )
    columns = {
        "n_trials": sample.sizes,
        "n_correct": sample.summary.n[:, 1].astype(np.int64),
        "accuracy": summaries.accuracy,
        "rt_mean": summaries.mean,
        "rt_variance": summaries.variance,
        **estimates.columns(scale),
        **estimates.statistics,
        "method": method,
        "scale": float(scale),
        "flags": flags.as_text(raised),
    }
    heading = f"Method {method}, at scale s = {scale:g}, in seconds, with 95% intervals."
    failures = check(trials, alpha=0.01).failures()  # four checks together then stay under .05
    return Fit(
        table=beside(sample.cells, columns),
        notes=(heading, *estimates.notes),
        warnings=(*flags.explained(raised), *filter(None, [failures])),
        inputs=trials.inputs,
        scale=scale,
        trials=trials,
        spec=spec,
        estimates=estimates,
    )
