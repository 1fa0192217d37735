"""The default in a conflict task: whichever fits best of the standard model and the conflict models."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.analysis.factors import comparable_at_scale
from ezdiffusion.analysis.rivals import Rivals, fit_rivals
from ezdiffusion.analysis.statistics import mean_difference
from ezdiffusion.analysis.subject_means import OBSERVED_MEASURES
from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.views import show
from ezdiffusion.data.congruency import CONGRUENT, INCONGRUENT
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.estimation.observed import share
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.models.catalogue import DEFAULT_MODEL, MODELS
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.parameters import label_with_meaning
from ezdiffusion.reading.congruency import about_unclear_column, evident_columns, with_congruency

CANDIDATES = [DEFAULT_MODEL, *(name for name, x in MODELS.items() if x.table.has_congruency)]
SHARED = Message(
    "conflict_explains",
    "The model takes any such effect for a passing pull toward one response, with the same drift, "
    "boundary and non-decision time on all kinds of trial.",
)
ALWAYS_POSITIVE = Message("always_positive", " It is above zero even without conflict.")


class Choice(NamedTuple):
    """What to go on with, and the comparison of models that led to it, if any.

    Attributes:
        trials: They are split by congruency if a conflict model was asked for or tried.
    """

    trials: Trials
    options: ModelOptions
    rivals: Rivals | None = None
    warnings: tuple[Message, ...] = ()

    def notes(self) -> list[Message]:
        return [self.rivals.verdict()] if self.rivals else []


def choose_model(trials: Trials, options: ModelOptions, jobs: int | None) -> Choice:
    """Any option that concerns the model leaves the choice to the user."""
    if options.model_class.table.has_congruency:
        return Choice(with_congruency(trials, options.congruency), options)
    as_given = Choice(trials, options)
    is_default = options == ModelOptions(scale=options.scale, congruency=options.congruency)
    if not is_default or trials.sample.window.go_no_go or options.congruency == "":
        return as_given
    if not (options.congruency or evident_columns(trials) or about_unclear_column(trials)):
        return as_given
    try:
        split = with_congruency(trials, options.congruency)
        if not _is_conflict_task(split.sample):
            return as_given
        rivals = fit_rivals(split, [replace(options, model=name) for name in CANDIDATES], jobs)
    except InputError as error:
        if options.congruency:
            raise
        warning = Message(
            "no_conflict_models",
            "This looks like a conflict task, which the standard model can misread, but the "
            "conflict models were not tried. {cause}",
            cause=error.message,
        )
        return as_given._replace(warnings=(warning,))
    if rivals.best.spec.table.has_congruency:
        options = replace(options, model=rivals.best.name)
    return Choice(split, options, rivals)


def _is_conflict_task(sample: Sample) -> bool:
    """The congruency must vary within subjects, and must not be the accuracy under another name."""
    assert sample.congruency is not None
    is_accuracy = (sample.summary.n > 0).sum(axis=1).max() < 2 and not sample.correct.all()
    return varies_within(sample.cells, sample.congruency.condition) and not is_accuracy


def strength(fit: Fit) -> pl.DataFrame:
    """The effect of congruency, and what a conflict model makes of it, as means with 95% intervals.

    A weak parameter is left out, since the penalties would set much of its mean.
    """
    sample = fit.sample
    subject = sample.group_cells(["subject"])
    rows = []
    for name in OBSERVED_MEASURES:
        values = fit.table[name].to_numpy()
        slower, faster = (
            _by_subject(subject, np.where(sample.congruency_codes == code, values, np.nan))
            for code in (INCONGRUENT, CONGRUENT)
        )
        rows.append((name, *_mean_with_interval(slower - faster)))
    for name, values in comparable_at_scale(fit).items():
        parameter = fit.spec.table[name]
        if name not in Diffusion.table and not parameter.is_weak:
            mean, lower, upper = _mean_with_interval(_by_subject(subject, values))
            # Estimates that are drawn toward each other would give too narrow an interval.
            if fit.spec.estimator.pools_subjects:
                lower = upper = np.nan
            rows.append((name, mean, np.maximum(lower, parameter.limits[0]), upper))
    columns = {"measure": pl.String, "mean": pl.Float64, "lower": pl.Float64, "upper": pl.Float64}
    return pl.DataFrame(rows, columns, orient="row").fill_nan(None).drop_nulls("mean")


def _by_subject(subject: Ints, values: Floats) -> Floats:
    is_known = np.isfinite(values)
    return share(
        np.bincount(subject, np.where(is_known, values, 0)), np.bincount(subject, is_known)
    )


def _mean_with_interval(values: Floats) -> tuple[float, float, float]:
    known = values[np.isfinite(values)]
    if len(known) < 2:
        return (known[0] if len(known) else np.nan), np.nan, np.nan
    mean = mean_difference(np.zeros_like(known), known, "paired")
    return mean.value, *mean.interval


def account(fit: Fit) -> list[Message]:
    """What a conflict model makes of congruency. Every number in it is also in `strength`."""
    if fit.sample.congruency is None:
        return []
    times = ["rt_mean", *(x for x in fit.estimates.tested if fit.spec.table[x].is_time)]
    means = {}
    for name, mean, lower, upper in strength(fit).iter_rows():
        unit = " s" if name in times else ""
        interval = "" if lower is None else f" (95% CI {show(lower)} to {show(upper)})"
        means[name] = f"{show(mean)}{unit}{interval}"
    notes = []
    if means.keys() >= set(OBSERVED_MEASURES):
        notes.append(
            Message(
                "congruency_effect",
                "From congruent to incongruent trials, the mean RT changes by {rt_mean} and the "
                "accuracy by {accuracy}.",
                rt_mean=means["rt_mean"],
                accuracy=means["accuracy"],
            )
        )
    if not fit.spec.rules:  # a formula may let a parameter vary with congruency after all
        notes.append(SHARED)
    for name in (x for x in means if x not in OBSERVED_MEASURES):
        parameter = fit.spec.table[name]
        notes.append(
            Message(
                "conflict_strength",
                "Mean {parameter} is {mean}.{caveat}",
                parameter=label_with_meaning(parameter),
                mean=means[name],
                caveat=ALWAYS_POSITIVE if parameter.limits[0] == 0 else "",
            )
        )
    return notes
