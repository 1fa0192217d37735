from typing import Annotated

from ezdiffusion.base.messages import Option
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
    number_list,
    several_values,
)
from ezdiffusion.models.catalogue import ALL_PARAMETERS
from ezdiffusion.models.parameters import require_scale
from ezdiffusion.studies.power import (
    DEFAULT_ALPHA,
    DEFAULT_CORRELATION,
    DEFAULT_EFFECT_SIZE,
    DEFAULT_PARTICIPANTS,
    DEFAULT_REPLICATIONS,
    DEFAULT_TRIALS,
    power,
)

PARTICIPANTS = ",".join(map(str, DEFAULT_PARTICIPANTS))
TRIALS = str(DEFAULT_TRIALS)


def command(
    *,
    effect_on: str = "drift",
    effect_size: Annotated[
        list[str] | None,
        several_values(f"In SDs of the population (default: {DEFAULT_EFFECT_SIZE})."),
    ] = None,
    effect: float | None = None,
    participants: Annotated[
        list[str] | None, several_values(f"In each group (default: {PARTICIPANTS}).")
    ] = None,
    trials: Annotated[
        list[str] | None, several_values(f"For each participant and condition (default: {TRIALS}).")
    ] = None,
    method: Methods = None,
    within: bool = False,
    correlation: float = DEFAULT_CORRELATION,
    levels: int = 1,
    target: float | None = None,
    replications: int = DEFAULT_REPLICATIONS,
    alpha: float = DEFAULT_ALPHA,
    deadline: Deadline = None,
    as_papers: bool = False,
    people: People = PEOPLE,
    running: Running = RUNNING,
    output: Plotted = PLOTTED,
    reading: PilotReading = PILOT_READING,
) -> None:
    """
    Args:
        effect_on: The parameter that differs.
        effect: The difference in the parameter's own units, in place of --effect-size.
        within: Each participant does both conditions; by default there are two groups.
        correlation: With --within, how a participant's parameters correlate between conditions.
        levels: The number of difficulty levels, among which each participant's trials are shared.
        target: Also find the fewest participants that give this power, such as 0.8.
        replications: Simulated experiments for each design.
        alpha: The significance level.
        as_papers: Analyse with no screening and no contaminants.
    """
    output.check(reading.inputs(people.pilot))
    effect_on = effect_on.replace("-", "_")
    if effect and effect_on in ALL_PARAMETERS:
        require_scale(ALL_PARAMETERS[effect_on], Option("effect"), people.scale)
    population = people.build(reading, running.seed)
    with running.keywords(output) as keywords:
        result = power(
            population,
            effect_on=effect_on,
            effect_size=number_list("effect_size", effect_size) if effect_size else None,
            effect=effect,
            participants=count_list("participants", participants or [PARTICIPANTS]),
            trials=count_list("trials", trials or [TRIALS]),
            method=method_list(method),
            within=within,
            correlation=correlation,
            levels=levels,
            target=target,
            replications=replications,
            alpha=alpha,
            deadline=deadline,
            as_papers=as_papers,
            **keywords,
        )
        output.deliver(result)
    output.draw(lambda plots: plots.power(result))
