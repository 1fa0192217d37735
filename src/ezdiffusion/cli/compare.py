from dataclasses import asdict

from ezdiffusion.analysis.comparison import compare
from ezdiffusion.analysis.contrasts import brief
from ezdiffusion.base.messages import Message
from ezdiffusion.cli.options import (
    COMPUTING,
    FITTING,
    PLOTTED,
    READING,
    Adjust,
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
from ezdiffusion.reading.columns import with_deadlines_by


def command(
    files: Files,
    /,
    *,
    within: Within = None,
    between: Between = None,
    covariate: Covariate = None,
    adjust: Adjust = None,
    contrasts: bool = False,
    student: bool = False,
    reading: Reading = READING,
    fitting: Fitting = FITTING,
    computing: Computing = COMPUTING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        contrasts: Give pairs of levels, simple effects and linear trends, in place of the effects.
        student: Assume equal variances in two groups, in place of Welch's test of their estimates.
    """
    output.check(reading.inputs(files))
    trials = with_deadlines_by(reading.load(files, within), between or [])
    say(trials.messages())
    result = compare(
        trials,
        within=within,
        between=between,
        covariate=covariate,
        adjust=adjust,
        student=student,
        jobs=computing.jobs,
        **asdict(fitting),
    )
    # In the mixed model, the method of each cell's estimates is not that of the tests.
    unsaid = ["use_compare", "shrunken", *(["method"] if result.is_in_model else [])]
    if result.models is not None:
        unsaid.append("try_conflict_model")
    say(x for x in result.fit.messages() if not (isinstance(x, Message) and x.code in unsaid))
    if contrasts:
        output.write(result.contrasts, lambda: brief(result.contrasts))
        say(result.messages())
    else:
        output.deliver(result)
    output.draw(lambda plots: plots.estimates(result.fit))
