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
    retest: str | None = None,
    repeats: int = DEFAULT_REPEATS,
    reading: Reading = READING,
    fitting: Fitting = FITTING,
    computing: Computing = COMPUTING,
    output: Output = OUTPUT,
) -> None:
    """
    Args:
        retest: A column of occasions, such as session, to compare in place of random halves.
        repeats: The number of random splits.
    """
    output.check(reading.inputs(files))
    result = reliability(
        reading.read(files, [retest] if retest else None),
        retest=retest,
        repeats=repeats,
        seed=computing.seed,
        jobs=computing.jobs,
        **asdict(fitting),
    )
    output.deliver(result)
