from typing import Literal

from ezdiffusion.cli.options import (
    COMPUTING,
    MODEL,
    PLOTTED,
    READING,
    Computing,
    Files,
    Model,
    Plotted,
    Reading,
    say,
)
from ezdiffusion.estimation.fit import fit_with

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
    model: Model = MODEL,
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
    fit = fit_with(reading.read(files), model, bootstrap, computing.seed, computing.jobs)
    if coefficients:
        output.write(fit.coefficients)
        say(fit.messages())
    else:
        output.deliver(fit)
    if figure == "agreement" and output.plot:
        ez, full = (
            fit
            if closed == (model.method == "ez")
            else fit_with(fit.trials, Model(method=name, scale=model.scale))
            for name, closed in (("ez", True), ("full", False))
        )
        output.draw(lambda plots: plots.agreement(ez, full))
    else:
        output.draw(lambda plots: getattr(plots, figure.replace("-", "_"))(fit))
