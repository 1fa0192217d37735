from typing import Literal

from ezdiffusion.cli.options import PLOTTED, Plotted
from ezdiffusion.cli.planning import RUNNING, Methods, Running, method_list
from ezdiffusion.studies.papers import replicate_power, replicate_recovery


def command(
    study: Literal["recovery", "power"],
    /,
    *,
    method: Methods = None,
    replications: int | None = None,
    running: Running = RUNNING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        study: recovery is Figures 6 to 11 of the 2007 paper, by EZ. power is the four sets of the
            2017 paper, by ez, full-quantile, full, simple and regularized.
        replications: For each cell (default: as in the paper, 1,000 or 100).
    """
    output.check()
    with running.keywords(output) as keywords:
        # Each study has its own defaults, so only what was typed is passed on.
        if method:
            keywords["method"] = method_list(method)
        if replications is not None:
            keywords["replications"] = replications
        replicate = replicate_recovery if study == "recovery" else replicate_power
        result = replicate(**keywords)
        output.deliver(result)
    if study == "recovery":
        output.draw(lambda plots: plots.recovery(result))
    else:
        output.draw(lambda plots: plots.power(result))
