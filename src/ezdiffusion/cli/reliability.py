from dataclasses import asdict

from ezdiffusion.analysis.reliability import DEFAULT_REPEATS, reliability
from ezdiffusion.cli.options import (
    COMPUTING,
    FITTING,
    OUTPUT,
    READING,
    Computing,
    Files,
    Fitting,
    Output,
    Reading,
)


def command(
    files: Files,
    /,
    *,
    repeats: int = DEFAULT_REPEATS,
    reading: Reading = READING,
    fitting: Fitting = FITTING,
    computing: Computing = COMPUTING,
    output: Output = OUTPUT,
) -> None:
    """
    Args:
        repeats: The number of random splits.
    """
    output.check(reading.inputs(files))
    result = reliability(
        reading.read(files),
        repeats=repeats,
        seed=computing.seed,
        jobs=computing.jobs,
        **asdict(fitting),
    )
    output.deliver(result)
