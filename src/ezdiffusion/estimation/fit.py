"""`fit`: estimates for each subject and condition, with what may be wrong with them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.arrays import Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import listing
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation import flags, preparation
from ezdiffusion.estimation.bootstrap import with_bootstrap
from ezdiffusion.estimation.ez.checks import check
from ezdiffusion.estimation.ez.summaries import summarise
from ezdiffusion.estimation.interface import Estimates, Spec
from ezdiffusion.estimation.methods import estimate
from ezdiffusion.estimation.options import ModelOptions, Setting
from ezdiffusion.models.parameters import PARAMETERS, SCALED, unit


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Result):
    """One row for each subject and condition.

    Attributes:
        scale: The within-trial noise at which the table is given.
        trials: What was fitted.
        sample: Those trials in the cells of the table.
        spec: The model and the method, at s = 1.
        estimates: The table's numbers as arrays, at s = 1.
    """

    scale: float
    trials: Trials
    sample: Sample
    spec: Spec
    estimates: Estimates

    @property
    def method(self) -> str:
        return self.spec.method

    @property
    def coefficients(self) -> pl.DataFrame:
        """Each subject's coefficients of the formulas, with 95% intervals."""
        if (table := self.estimates.coefficients) is None:
            raise InputError('Coefficients belong to formulas. Give one, such as --drift "~ load".')
        factor = pl.when(pl.col("parameter").is_in(SCALED)).then(self.scale).otherwise(1)
        return table.with_columns(
            pl.col("estimate", "se", "lower", "upper") * factor, scale=self.scale
        )

    def brief(self) -> pl.DataFrame:
        free = list(self.estimates.intervals)
        shown = [*self.sample.cells.columns, "n_trials", "accuracy", *free, "flags"]
        return views.with_intervals(self.table, PARAMETERS[:4]).select(shown)


def fit(
    trials: Trials,
    method: str = "ez",
    *,
    scale: float | None = None,
    drift: Setting = None,
    boundary: Setting = None,
    nondecision: Setting = None,
    start: Setting = None,
    drift_sd: Setting = None,
    start_range: Setting = None,
    nondecision_range: Setting = None,
    contaminants: Setting = None,
    objective: Literal["likelihood", "quantile"] = "likelihood",
    pool_errors: bool = False,
    bootstrap: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
) -> Fit:
    """Estimate the model for each subject and condition.

    Args:
        trials: The result of `read`.
        bootstrap: Take intervals from this many resamples of the trials.
        seed: The seed of those resamples.
        jobs: The number of cores to use; by default, all.

    The other keywords are those of `ModelOptions`.
    """
    others = ("trials", "bootstrap", "seed", "jobs")
    model = ModelOptions(
        **{name: x for name, x in locals().items() if name not in (*others, "others")}
    )
    return fit_with(trials, model, bootstrap, seed, jobs)


def fit_with(
    trials: Trials,
    model: ModelOptions,
    bootstrap: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
) -> Fit:
    require_trials(trials)
    read = trials
    trials, spec = preparation.prepare(trials, model.spec(jobs))
    sample, scale = preparation.sample_for(trials.sample, spec), model.shown_scale
    estimates = estimate(sample, spec)
    if bootstrap:
        estimates = with_bootstrap(sample, spec, estimates, bootstrap, seed)
    summaries = summarise(sample, spec.pool_errors)
    raised = flags.merged(
        flags.of_accuracy(summaries.accuracy, summaries.trials),
        estimates.flags,
        _timeouts(trials, sample),
        {flags.ONE_RESPONSE: sample.has_one_response() & (summaries.accuracy < 1)},
    )
    if not (trials.recipe.correct or trials.recipe.stimulus):
        del raised[flags.CHANCE]  # there is no right answer
    columns = {
        "n_trials": sample.sizes,
        "n_correct": sample.summary.n[:, 1].astype(np.int64),
        "accuracy": summaries.accuracy,
        "rt_mean": summaries.mean,
        "rt_variance": summaries.variance,
        **estimates.columns(scale),
        **estimates.statistics,
        "method": spec.method,
        "scale": scale,
        "flags": flags.as_text(raised),
    }
    warnings = [*preparation.coded_numbers(sample, spec), *flags.explained(raised)]
    # At α = .01 each, the four checks together raise a false alarm less than one time in 20.
    if spec.method == "ez" and (failures := check(trials, alpha=0.01).failures()):
        warnings.append(failures)
    if spec.method in ("ez", "ez2") and trials.heavy_tail:
        warnings.append(trials.heavy_tail)
    reread = [x for x in trials.messages() if x not in read.messages()]
    return Fit(
        table=beside(sample.cells, columns),
        notes=(*reread, *_description(trials, spec, estimates, scale), *estimates.notes),
        warnings=tuple(warnings),
        inputs=trials.inputs,
        scale=scale,
        trials=trials,
        sample=sample,
        spec=spec,
        estimates=estimates,
    )


def require_fit(result: object) -> None:
    if not isinstance(result, Fit):
        raise InputError(f"This takes the result of ezd.fit, not a {type(result).__name__}.")


def _timeouts(trials: Trials, sample: Sample) -> dict[str, Mask]:
    raised = flags.of_timeouts(
        trials.table["n_no_response"].to_numpy(), trials.sample.sizes.astype(float)
    )
    return {words: np.repeat(x, len(sample) // len(x)) for words, x in raised.items()}


def _description(trials: Trials, spec: Spec, estimates: Estimates, scale: float) -> list[str]:
    lines = [f"Method {spec.method}, at scale s = {scale:g}, in seconds, with 95% intervals."]
    fixed = {name: x for name, x in estimates.values.items() if name not in estimates.intervals}
    values = [f"{name} = {np.fmax.reduce(x) * unit(name, scale):g}" for name, x in fixed.items()]
    if values:
        lines.append(f"Fixed: {listing(values, 8)}.")
    if spec.tied:
        shared = [x for x in estimates.intervals if x in PARAMETERS[4:] and x not in spec.rules]
        ties = [f"{name} {rule}" for name, rule in spec.rules.items()] + [
            f"{x} ~ 1" for x in shared
        ]
        lines.append(f"Each subject's cells were fitted together, with {'; '.join(ties)}.")
    if spec.objective == "quantile":
        lines.append("The log likelihood is that of the quantile bins.")
    if not (trials.recipe.correct or trials.recipe.stimulus):
        lines.append(
            f"With no right answer given, '{trials.sample.responses[1]}' counts as correct."
        )
    elif spec.method == "ez" and trials.sample.response_coded:
        lines.append("In EZ, the upper boundary is the correct response.")
    return lines
