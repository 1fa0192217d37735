from typing import Literal

from ezdiffusion.base.errors import InputError
from ezdiffusion.cli.options import (
    COMPUTING,
    FITTING,
    PLOTTED,
    READING,
    Computing,
    Files,
    Fitting,
    Plotted,
    Reading,
    say,
)
from ezdiffusion.estimation.fit import Fit, fit_with
from ezdiffusion.estimation.methods import simplest_method
from ezdiffusion.estimation.options import ModelOptions

FigureName = Literal[
    "estimates",
    "distributions",
    "quantile-probability",
    "speed-accuracy",
    "timeouts",
    "agreement",
    "delta",
    "conditional-accuracy",
]


def command(
    files: Files,
    /,
    *,
    bootstrap: int | None = None,
    coefficients: bool = False,
    population: bool = False,
    figure: FigureName = "estimates",
    reading: Reading = READING,
    fitting: Fitting = FITTING,
    computing: Computing = COMPUTING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        bootstrap: Take intervals from this many resamples of the trials.
        coefficients: Give the coefficients of the formulas, in place of the cells.
        population: Give the population's means, SDs and correlations, with --method mixed.
        figure: What --plot draws. agreement compares EZ with your --method, or with the full model
            if your method is ez or ez2.
    """
    output.check(reading.inputs(files))
    fit = fit_with(
        reading.read(files), fitting.options(), bootstrap, computing.seed, computing.jobs
    )
    if coefficients or population:
        output.write(fit.coefficients if coefficients else fit.population)
        say(fit.messages())
    else:
        output.deliver(fit)
    match figure:
        case "estimates":
            output.draw(lambda plots: plots.estimates(fit))
        case "distributions":
            output.draw(lambda plots: plots.distributions(fit))
        case "quantile-probability":
            output.draw(lambda plots: plots.quantile_probability(fit))
        case "speed-accuracy":
            output.draw(lambda plots: plots.speed_accuracy(fit))
        case "timeouts":
            output.draw(lambda plots: plots.timeouts(fit))
        case "delta":
            output.draw(lambda plots: plots.delta(fit))
        case "conditional-accuracy":
            output.draw(lambda plots: plots.conditional_accuracy(fit))
        case "agreement":
            output.draw(lambda plots: plots.agreement(*_ez_and_likelihood(fit, computing.jobs)))


def _ez_and_likelihood(fit: Fit, jobs: int | None) -> tuple[Fit, Fit]:
    """An EZ fit and a likelihood fit of the same trials: one is `fit`, and the other is new.

    In a go/no-go task, `simple` stands in for EZ.
    """
    if fit.spec.estimator.uses_each_trial:
        simplest = ModelOptions(method=simplest_method(fit.sample), scale=fit.scale)
        return fit_with(fit.trials, simplest, jobs=jobs), fit
    if len(fit.sample) != len(fit.trials.sample):
        raise InputError(
            "cells_differ",
            "{method} gives each stimulus a cell. For this figure, add the stimulus to {--by}.",
            method=fit.method,
        )
    return fit, fit_with(fit.trials, ModelOptions(method="full", scale=fit.scale), jobs=jobs)
