from ezdiffusion.cli.options import (
    COMPUTING,
    MODEL,
    OUTPUT,
    READING,
    Computing,
    Files,
    Model,
    Output,
    Reading,
    say,
)
from ezdiffusion.inference.fit import fit_with


def command(
    files: Files,
    /,
    *,
    bootstrap: int | None = None,
    coefficients: bool = False,
    reading: Reading = READING,
    model: Model = MODEL,
    computing: Computing = COMPUTING,
    output: Output = OUTPUT,
) -> None:
    """
    Args:
        bootstrap: Take intervals from this many resamples of the trials.
        coefficients: Give the coefficients of the formulas, in place of the cells.
    """
    output.check(files)
    fit = fit_with(reading.read(files), model, bootstrap, computing.seed, computing.jobs)
    if coefficients:
        output.write(fit.coefficients)
        say(fit.messages())
    else:
        output.deliver(fit)
