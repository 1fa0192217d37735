from dataclasses import asdict

from ezdiffusion.analysis.selection import DEFAULT_REPEATS, select
from ezdiffusion.cli.options import (
    COMPUTING,
    FITTING,
    PLOTTED,
    READING,
    Between,
    Computing,
    Files,
    Fitting,
    Plotted,
    Reading,
    Within,
)


def command(
    files: Files,
    /,
    *,
    within: Within = None,
    between: Between = None,
    candidates: list[str] | None = None,
    repeats: int = DEFAULT_REPEATS,
    reading: Reading = READING,
    fitting: Fitting = FITTING,
    computing: Computing = COMPUTING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        candidates: A model to rank, such as drift+boundary or none, or "drift ~ load; boundary ~ cue".
            Repeat it; by default, all eight sets of parameters.
            To rank whole models instead, give --model several names, as in ddm,dmc,ssp.
        repeats: The number of random splits.
    """
    output.check(reading.inputs(files))
    result = select(
        reading.read(files, within),
        within=within,
        between=between,
        candidates=candidates,
        repeats=repeats,
        seed=computing.seed,
        jobs=computing.jobs,
        **asdict(fitting),
    )
    output.deliver(result)
    output.draw(lambda plots: plots.ranking(result))
