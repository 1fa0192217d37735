from ezdiffusion.analysis.comparison import compare
from ezdiffusion.cli.options import (
    COMPUTING,
    FITTING,
    PLOTTED,
    READING,
    Between,
    Computing,
    Covariate,
    Files,
    Fitting,
    Plotted,
    Reading,
    Within,
    say,
)
from ezdiffusion.estimation.fit import fit_with
from ezdiffusion.reading.columns import with_deadlines_by


def command(
    files: Files,
    /,
    *,
    within: Within = None,
    between: Between = None,
    covariate: Covariate = None,
    student: bool = False,
    reading: Reading = READING,
    fitting: Fitting = FITTING,
    computing: Computing = COMPUTING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        student: Assume equal variances in two groups, in place of Welch's test.
    """
    output.check(reading.inputs(files))
    trials = with_deadlines_by(reading.load(files, within), between or [])
    say(trials.messages())
    fit = fit_with(trials, fitting.options(), jobs=computing.jobs)
    say(fit.messages())
    output.deliver(
        compare(fit, within=within, between=between, covariate=covariate, student=student)
    )
    output.draw(lambda plots: plots.estimates(fit))
