"""The default in a conflict task: whichever fits best of the standard model and the conflict models."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from ezdiffusion.analysis.factors import comparable_at_scale
from ezdiffusion.analysis.rivals import Rivals, fit_rivals
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.base.views import show
from ezdiffusion.data.sample import varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.models.catalogue import DEFAULT_MODEL, MODELS
from ezdiffusion.models.ddm import Diffusion
from ezdiffusion.models.parameters import label_with_meaning
from ezdiffusion.reading.congruency import evident_columns, with_congruency

CANDIDATES = [DEFAULT_MODEL, *(name for name, x in MODELS.items() if x.table.has_congruency)]


class Choice(NamedTuple):
    """The options with which to go on, and the comparison of models that led to them, if any."""

    options: ModelOptions
    rivals: Rivals | None = None
    warnings: tuple[Message, ...] = ()

    def notes(self) -> list[Message]:
        return [self.rivals.verdict()] if self.rivals else []


def choose_model(trials: Trials, options: ModelOptions, jobs: int | None) -> Choice:
    """Any option that concerns the model leaves the choice to the user."""
    is_default = options == ModelOptions(scale=options.scale, congruency=options.congruency)
    if not is_default or trials.sample.window.go_no_go or options.congruency == "":
        return Choice(options)
    if not (options.congruency or evident_columns(trials)):
        return Choice(options)
    try:
        sample = with_congruency(trials, options.congruency).sample
        assert sample.congruency is not None
        if not varies_within(sample.cells, sample.congruency.condition):
            return Choice(options)
        rivals = fit_rivals(trials, [replace(options, model=name) for name in CANDIDATES], jobs)
    except InputError as error:
        if options.congruency:
            raise
        warning = Message(
            "no_conflict_models",
            "This looks like a conflict task, which the standard model can misread, but the "
            "conflict models were not tried. {cause}",
            cause=error.message,
        )
        return Choice(options, warnings=(warning,))
    if rivals.best.spec.table.has_congruency:
        options = replace(options, model=rivals.best.name)
    return Choice(options, rivals)


def strength(fit: Fit) -> pl.DataFrame:
    """The means over subjects of what a conflict model adds to the standard one, with 95% intervals."""
    subject = fit.sample.group_cells(["subject"])
    rows = []
    for name, values in comparable_at_scale(fit).items():
        is_known = np.isfinite(values)
        if name in Diffusion.table or not is_known.any():
            continue
        cells = np.bincount(subject, is_known)
        means = np.bincount(subject, np.where(is_known, values, 0))[cells > 0] / cells[cells > 0]
        margin = np.nan
        if len(means) > 1:
            margin = special.stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / len(means) ** 0.5
        rows.append((name, means.mean(), means.mean() - margin, means.mean() + margin))
    columns = {"parameter": pl.String, "mean": pl.Float64, "lower": pl.Float64, "upper": pl.Float64}
    return pl.DataFrame(rows, columns, orient="row").fill_nan(None)


def account(fit: Fit) -> list[Message]:
    """What a conflict model makes of congruency. Every number in it is also in `strength`."""
    if fit.sample.congruency is None:
        return []
    notes = [
        Message(
            "conflict_explains",
            "The model explains the effect of {name} by a passing pull toward one response, with "
            "the same drift, boundary and non-decision time on all kinds of trial.",
            name=fit.sample.congruency.condition,
        )
    ]
    if fit.spec.rules:  # a formula may let a parameter vary with congruency after all
        notes.clear()
    for name, mean, lower, upper in strength(fit).iter_rows():
        interval = "" if lower is None else f", 95% CI {show(lower)} to {show(upper)}"
        parameter = fit.spec.table[name]
        notes.append(
            Message(
                "conflict_strength",
                "Mean {parameter} is {mean}{unit}{interval}.",
                parameter=label_with_meaning(parameter),
                mean=show(mean),
                unit=" s" if parameter.is_time else "",
                interval=interval,
            )
        )
    return notes
