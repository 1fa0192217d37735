from dataclasses import astuple

from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.cli.options import PLOTTED, READING, Plotted, Reading
from ezdiffusion.cli.planning import PEOPLE, People
from ezdiffusion.studies.experiments import Protocol, simulate


def command(
    *,
    trials: int = 100,
    participants: int = 1,
    seed: int | None = None,
    people: People = PEOPLE,
    reading: Reading = READING,
    output: Plotted = PLOTTED,
) -> None:
    """
    Args:
        trials: For each participant.
        participants: How many to draw from the population.
        seed: The seed of the random numbers (default: a new one, which is reported).
    """
    output.check(reading.inputs(people.pilot))
    population = people.build(reading, DEFAULT_SEED if seed is None else seed)
    output.deliver(simulate(population, trials=trials, participants=participants, seed=seed))
    window = astuple(Protocol(population, trials).observation)
    typical = population.model(**population.means, scale=1.0, contaminant_rts=window)
    output.draw(lambda plots: plots.process(typical.rescaled(population.scale)))
