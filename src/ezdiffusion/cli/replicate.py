from typing import Any, Literal

from ezdiffusion.cli.options import PLOTTED, Plotted
from ezdiffusion.cli.planning import RUNNING, Methods, Running, methods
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
    options: dict[str, Any] = methods(method) | (
        {} if replications is None else {"replications": replications}
    )
    replicate = replicate_recovery if study == "recovery" else replicate_power
    with running.keywords(output) as keywords:
        output.deliver(result := replicate(**options, **keywords))
    output.draw(lambda plots: getattr(plots, study)(result))
