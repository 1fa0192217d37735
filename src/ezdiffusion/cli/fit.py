from typing import Literal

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
from ezdiffusion.estimation.fit import fit_with
from ezdiffusion.estimation.options import ModelOptions

Figure = Literal[
    "estimates", "distributions", "quantile-probability", "speed-accuracy", "agreement"
]


def command(
    files: Files,
    /,
    *,
    bootstrap: int | None = None,
    coefficients: bool = False,
    figure: Figure = "estimates",
    reading: Reading = READING,
    fitting: Fitting = FITTING,
    computing: Computing = COMPUTING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        bootstrap: Take intervals from this many resamples of the trials.
        coefficients: Give the coefficients of the formulas, in place of the cells.
        figure: What --plot draws. agreement sets EZ against this method, or else the full model.
    """
    output.check(reading.inputs(files))
    fit = fit_with(
        reading.read(files), fitting.options(), bootstrap, computing.seed, computing.jobs
    )
    if coefficients:
        output.write(fit.coefficients)
        say(fit.messages())
    else:
        output.deliver(fit)
    if figure == "agreement" and output.plot:
        is_by_likelihood = fit.spec.estimator.uses_each_trial
        method = "ez" if is_by_likelihood else "full"
        other = fit_with(fit.trials, ModelOptions(method=method, scale=fit.scale))
        ez, full = (other, fit) if is_by_likelihood else (fit, other)
        output.draw(lambda plots: plots.agreement(ez, full))
    else:
        output.draw(lambda plots: getattr(plots, figure.replace("-", "_"))(fit))
