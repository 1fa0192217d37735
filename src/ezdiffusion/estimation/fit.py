"""`fit`: estimates for each subject and condition, with what may be wrong with them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.data.sample import Sample, beside
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation import flags, observed, prediction, preparation, time_course
from ezdiffusion.estimation.bootstrap import with_bootstrap
from ezdiffusion.estimation.description import describe, has_right_answer
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez.checks import check
from ezdiffusion.estimation.flags import Flag
from ezdiffusion.estimation.options import ModelOptions, NumberOrFormula, Objective
from ezdiffusion.models.model import Model
from ezdiffusion.reading import congruency

# At this level for each, the four checks together raise a false alarm less than one time in 20.
CHECKS_ALPHA = 0.01


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Result):
    """What `fit` returns. Its table has one row for each subject and condition.

    Attributes:
        scale: The within-trial noise at which the table is given.
        flags: For each `Flag` that was raised, which rows of the table have it.
        trials: What was fitted.
        sample: The same trials, sorted into one cell for each row of the table.
        options: What was asked for.
        spec: The model and the method, at s = 1.
        estimates: The table's numbers as arrays, at s = 1.

    Examples:
        >>> fit = ezd.fit(ezd.read("examples/study"))
        >>> fit.method, fit.scale, fit.table.height
        ('ez', 0.1, 24)
    """

    scale: float
    flags: dict[Flag, Mask]
    trials: Trials
    sample: Sample
    options: ModelOptions
    spec: Spec
    estimates: Estimates

    @property
    def method(self) -> str:
        """The name of the method."""
        return self.spec.estimator.name

    @property
    def coefficients(self) -> pl.DataFrame:
        """Each subject's coefficients of the formulas; by "mixed", those of the population.

        Returns:
            The columns `subject`, `parameter`, `term`, `estimate`, `se`, `lower` and `upper` (a 95%
                interval), and `scale`. The population's coefficients also have a `p`.

        Raises:
            InputError: If the fit has no formula.

        Examples:
            >>> fit = ezd.fit(ezd.read("examples/study"), drift="~ condition")
            >>> fit.coefficients["term"].head(2).to_list()
            ['Intercept', 'condition[hard]']
        """
        table = self.estimates.coefficients
        if table is None:
            raise InputError(
                "no_formula",
                "Coefficients belong to formulas. Give one, such as {example}.",
                example=Setting({self.estimates.estimated[0]: "~ load"}),
            )
        return self._at_scale(table, ["estimate", "se", "lower", "upper"])

    @property
    def population(self) -> pl.DataFrame:
        """How the true parameters are distributed over people, by the method "mixed".

        Returns:
            A row for each `parameter`, averaged over a subject's conditions. It has the `mean`, the
                `sd` within groups, and a correlation with each parameter, such as `r_drift`.

        Raises:
            InputError: If the fit was by another method.

        Examples:
            >>> fit = ezd.fit(ezd.read("examples/study", by="condition"), "mixed")
            >>> fit.population["parameter"].head(3).to_list()
            ['drift', 'boundary', 'nondecision']
        """
        if self.estimates.population is None:
            raise InputError("no_population", "Only {--method mixed} estimates the population.")
        return self._at_scale(self.estimates.population, ["mean", "sd"])

    def _at_scale(self, table: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
        factors = {x.name: x.to_scale(1.0, self.scale) for x in self.spec.table}
        return table.with_columns(
            pl.col(columns) * pl.col("parameter").replace_strict(factors), scale=self.scale
        )

    @cached_property
    def timeouts(self) -> pl.DataFrame:
        """How often each cell's trials had no response, in the data and by the fitted model.

        EZ has no omissions, so it predicts only the time-outs that are slow decisions. A predictor
        that varies by trial is taken at the cell's mean, which mostly predicts too few.

        Returns:
            The columns `subject` and the conditions; `outcome`; and the shares `observed` and
                `predicted`. The outcome is "time-outs". In a go/no-go task, it is "misses" for go
                stimuli and "false alarms", which are responses, for no-go stimuli.

        Raises:
            InputError: If no time-outs were counted.

        Examples:
            >>> table = ezd.simulate(ezd.Population.of_2017(), deadline=0.8, seed=1).table
            >>> ezd.fit(ezd.read(table)).timeouts.columns
            ['subject', 'outcome', 'observed', 'predicted']
        """
        sample = self.sample
        if not sample.window.counts_timeouts:
            raise InputError("no_timeouts", "No time-outs are counted in these trials.")
        shares = {
            "observed": observed.share(sample.n_timeouts, sample.all_trials.sizes),
            "predicted": prediction.predicted_timeouts(self.spec.model, sample, self.estimates),
        }
        if not sample.window.go_no_go:
            return beside(sample.cells, {"outcome": "time-outs", **shares})
        no_go_trials, _go_trials = sample.stimulus_counts.T
        outcome = np.where(no_go_trials > 0, "false alarms", "misses")
        shares = {name: np.where(no_go_trials > 0, 1 - x, x) for name, x in shares.items()}
        return beside(sample.cells, {"outcome": outcome, **shares})

    @cached_property
    def delta(self) -> pl.DataFrame:
        """The congruency effect at each decile of the correct RTs, in the data and by the model.

        Returns:
            The columns `subject` and any other conditions; `quantile`; `observed` and `predicted`,
                which are incongruent minus congruent RTs in seconds; and `rt_observed` and
                `rt_predicted`, the means of those two RTs. A cell needs ten correct responses.

        Raises:
            InputError: If no condition holds the congruency.

        Examples:
            >>> table = ezd.simulate(ezd.Population.typical("dmc"), trials=400, seed=1).table
            >>> ezd.fit(ezd.read(table), model="dmc").delta.columns
            ['subject', 'quantile', 'rt_observed', 'observed', 'rt_predicted', 'predicted']
        """
        found = self.sample.congruency or congruency.of_cells(self.trials, self.options.congruency)
        sample = replace(self.sample, congruency=found)
        return time_course.delta(self.spec.model, sample, self.estimates)

    @cached_property
    def conditional_accuracy(self) -> pl.DataFrame:
        """The accuracy in each fifth of a cell's RTs, in the data and by the model.

        Returns:
            The columns `subject` and the conditions; `bin`, from 1 for the fastest to 5; the
                accuracies `observed` and `predicted`; and the mean RTs `rt_observed` and
                `rt_predicted`. A cell needs ten responses.

        Raises:
            InputError: In a go/no-go task.

        Examples:
            >>> fit = ezd.fit(ezd.read("examples/study", by="condition"))
            >>> fit.conditional_accuracy["bin"].head(6).to_list()
            [1, 2, 3, 4, 5, 1]
        """
        return time_course.conditional_accuracy(self.spec.model, self.sample, self.estimates)

    def brief(self) -> pl.DataFrame:
        counts = ["n_trials", "n_timeouts"] if self.sample.window.counts_timeouts else ["n_trials"]
        shown = [*self.sample.cells.columns, *counts, "accuracy", *self.estimates.estimated]
        return views.with_intervals(self.table, self.estimates.tested).select(*shown, "flags")


def fit(
    trials: Trials,
    method: str | None = None,
    *,
    model: str | type[Model] | None = None,
    scale: float | None = None,
    objective: Objective = "likelihood",
    pool_errors: bool = False,
    bootstrap: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    **parameters: NumberOrFormula,
) -> Fit:
    """Estimate a model for each subject and condition.

    Args:
        trials: The result of `read`.
        method: "ez" is the closed form, and "ez2" adds a biased start. "simple", "full" and
            "regularized" maximise the likelihood: without variability across trials, with it, and
            with weak penalties on it. "mixed" fits the full model to all subjects at once.
            The default is "ez", or "regularized" for a go/no-go task and for any other model.
        model: "ddm", the diffusion model, is the default. "dmc" and "ssp" are for conflict tasks,
            and "collapsing" has boundaries that close in. Or give your own subclass of `Model`.
        scale: The within-trial noise s at which to report (default 0.1). It is required if you fix
            a drift or a boundary.
        objective: The exact "likelihood", or "quantile" for quantile maximum proportions.
        pool_errors: Take EZ's RT mean and variance from errors too.
        bootstrap: Take intervals from this many resamples of the trials.
        seed: The seed of those resamples.
        jobs: The number of cores to use; by default, all.
        **parameters: For any parameter of the model, a number to fix it, or a formula for what it
            varies with, such as "~ frequency"; "~ 1" is one value for a subject. The diffusion model
            has `drift`, `boundary`, `nondecision`, `start`, `drift_sd`, `start_range` and
            `nondecision_range`. The start is 0.5 unless the trials were read with `upper`. The
            share of `contaminants` is 0.005 in "simple", and estimated by the other likelihoods.
            They all estimate the share of `omissions` if there are time-outs, except in go/no-go.

    Returns:
        A `Fit`. Its table has `subject` and the conditions; `n_trials`, which counts responses,
            and `n_timeouts`; `n_correct`, `accuracy`, `rt_mean` and `rt_variance`; each parameter
            with its `_se` and its 95% interval, `_lower` and `_upper`; `method`, `scale` and `flags`.
            A likelihood adds `loglik` and, except for "mixed", `aic` and `bic`.
            EZ with a formula or a fixed value adds `fit_chi2`, `fit_df`, `fit_p`, `aic` and `bic`.

    Raises:
        InputError: If an option is unknown or does not suit the method, or a formula cannot be read
            or identified. A cell that cannot be estimated is flagged, and raises nothing.

    Examples:
        >>> trials = ezd.read("examples/study", by="condition")
        >>> round(ezd.fit(trials).table["drift"].mean(), 2)
        0.17
        >>> ezd.fit(trials, "simple", boundary="~ 1").table["boundary"].n_unique()
        24
    """
    options = ModelOptions.of(
        {
            "method": method,
            "model": model,
            "scale": scale,
            "objective": objective,
            "pool_errors": pool_errors,
            **parameters,
        }
    )
    return fit_with(trials, options, bootstrap, seed, jobs)


def fit_with(
    as_read: Trials,
    options: ModelOptions,
    bootstrap: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
) -> Fit:
    require_trials(as_read)
    trials, spec = preparation.prepare(as_read, options.spec(as_read.sample, jobs))
    sample = spec.estimator.in_own_cells(trials.sample)
    scale = options.shown_scale
    estimates = spec.estimate(sample)
    if bootstrap:
        estimates = with_bootstrap(sample, spec, estimates, bootstrap, seed)
    performance = observed.performance(sample, spec.pool_errors)
    raised = _flags(trials, sample, performance.accuracy, estimates)
    columns = {
        "n_trials": sample.sizes,
        "n_timeouts": _count_timeouts(trials, sample),
        **performance._asdict(),
        **estimates.columns(scale),
        **estimates.statistics,
        "method": spec.estimator.name,
        "scale": scale,
        "flags": flags.as_text(raised, len(sample)),
    }
    # Preparing for a formula can add messages: it may split cells, or find missing predictors.
    new_messages = [x for x in trials.messages() if x not in as_read.messages()]
    return Fit(
        table=beside(sample.cells, columns),
        notes=(
            *new_messages,
            *options.notes(spec, trials.sample),
            *describe(trials, spec, estimates, scale),
            *estimates.notes,
            *options.about_conflict(trials),
        ),
        warnings=tuple(_warnings(trials, sample, spec, raised)),
        inputs=trials.inputs,
        scale=scale,
        flags=raised,
        trials=trials,
        sample=sample,
        options=options,
        spec=spec,
        estimates=estimates,
    )


def require_fit(result: object) -> None:
    require_working_polars()
    if not isinstance(result, Fit):
        raise InputError(
            "not_a_fit",
            "This takes the result of ezd.fit, not a {kind}.",
            kind=type(result).__name__,
        )


def _count_timeouts(trials: Trials, sample: Sample) -> pl.Series:
    """Each cell's trials with no response, whether or not the fit has counted them."""
    parts = len(sample) // len(trials.sample)
    counts = np.repeat(trials.table["n_no_response"].to_numpy().astype(float), parts)
    if parts > 1:  # the estimator has split the cells by stimulus, which a dropped row lacks
        counts[counts > 0] = np.nan
    if sample.window.counts_timeouts:
        # The rows of a subject who never responded are not among the trials.
        counts = np.where(sample.all_trials.sizes > 0, sample.n_timeouts, counts)
    return pl.Series(counts, nan_to_null=True).cast(pl.Int64)


def _flags(
    trials: Trials, sample: Sample, accuracy: Floats, estimates: Estimates
) -> dict[Flag, Mask]:
    of_timeouts = {}
    if not np.isfinite(sample.window.end).any() and not sample.window.counts_timeouts:
        dropped = trials.table["n_no_response"].to_numpy()
        of_timeouts = flags.of_timeouts(dropped, trials.sample.sizes.astype(float))
    parts = len(sample) // len(trials.sample)  # an estimator may split each cell
    return flags.merged(
        observed.flags_of(sample, accuracy, has_right_answer(trials)),
        estimates.flags,
        {flag: np.repeat(cells, parts) for flag, cells in of_timeouts.items()},
    )


def _warnings(
    trials: Trials, sample: Sample, spec: Spec, raised: dict[Flag, Mask]
) -> list[Message]:
    warnings = [
        *preparation.coded_numbers(sample, spec),
        *observed.about_congruency(sample),
        *flags.explained(raised, spec.estimator.advice(spec.model)),
    ]
    if spec.estimator.needs_checks and (failures := check(trials, alpha=CHECKS_ALPHA).failures()):
        warnings.append(failures)
    if not spec.estimator.uses_each_trial and trials.heavy_tail:
        warnings.append(trials.heavy_tail)
    return warnings
