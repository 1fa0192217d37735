from typing import Annotated

from ezdiffusion.cli.options import PLOTTED, READING, Plotted, Reading
from ezdiffusion.cli.planning import (
    PEOPLE,
    RUNNING,
    Methods,
    People,
    Running,
    grid,
    grid_option,
    methods,
)
from ezdiffusion.studies.recovery import recover


def command(
    *,
    trials: Annotated[
        list[str] | None, grid_option("For each participant (default: 50,250,1000).")
    ] = None,
    method: Methods = None,
    replications: int = 1000,
    as_papers: bool = False,
    people: People = PEOPLE,
    running: Running = RUNNING,
    output: Plotted = PLOTTED,
    reading: Reading = READING,
) -> None:
    """
    Args:
        replications: Simulated participants for each number of trials.
        as_papers: Analyse with no screening and no contaminants.
    """
    output.check(reading.inputs(people.pilot))
    population, design = (
        people.build(reading, running.seed),
        grid("trials", trials) | methods(method),
    )
    with running.keywords(output) as keywords:
        output.deliver(
            result := recover(
                population, replications=replications, as_papers=as_papers, **design, **keywords
            )
        )
    output.draw(lambda plots: plots.recovery(result))
