from typing import Annotated

from ezdiffusion.cli.options import PLOTTED, Plotted
from ezdiffusion.cli.planning import (
    PEOPLE,
    PILOT_READING,
    RUNNING,
    Deadline,
    Methods,
    People,
    PilotReading,
    Running,
    count_list,
    method_list,
    several_values,
)
from ezdiffusion.studies.recovery import DEFAULT_REPLICATIONS, DEFAULT_TRIALS, recover

TRIALS = ",".join(map(str, DEFAULT_TRIALS))


def command(
    *,
    trials: Annotated[
        list[str] | None, several_values(f"For each participant (default: {TRIALS}).")
    ] = None,
    method: Methods = None,
    replications: int = DEFAULT_REPLICATIONS,
    deadline: Deadline = None,
    as_papers: bool = False,
    people: People = PEOPLE,
    running: Running = RUNNING,
    output: Plotted = PLOTTED,
    reading: PilotReading = PILOT_READING,
) -> None:
    """
    Args:
        replications: Simulated participants for each number of trials.
        as_papers: Analyse with no screening and no contaminants.
    """
    output.check(reading.inputs(people.pilot))
    population = people.build(reading, running.seed)
    with running.keywords(output) as keywords:
        result = recover(
            population,
            trials=count_list("trials", trials or [TRIALS]),
            method=method_list(method),
            replications=replications,
            deadline=deadline,
            as_papers=as_papers,
            **keywords,
        )
        output.deliver(result)
    output.draw(lambda plots: plots.recovery(result))
