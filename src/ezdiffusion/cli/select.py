from dataclasses import asdict

from ezdiffusion.analysis.selection import select
from ezdiffusion.cli.options import (
    COMPUTING,
    MODEL,
    PLOTTED,
    READING,
    Between,
    Computing,
    Files,
    Model,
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
    repeats: int = 10,
    reading: Reading = READING,
    model: Model = MODEL,
    computing: Computing = COMPUTING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        candidates: A model to rank, such as drift+boundary or none. Repeat it; by default, all eight.
        repeats: The number of random splits.
    """
    output.check(reading.inputs(files))
    trials, options = reading.read(files, within), asdict(model) | asdict(computing)
    output.deliver(
        result := select(
            trials,
            within=within,
            between=between,
            candidates=candidates,
            repeats=repeats,
            **options,
        )
    )
    output.draw(lambda plots: plots.ranking(result))
