from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.cli.options import PLOTTED, Plotted
from ezdiffusion.cli.planning import PEOPLE, PILOT_READING, Deadline, People, PilotReading
from ezdiffusion.data.congruency import INCONGRUENT
from ezdiffusion.models.model import Model
from ezdiffusion.studies.experiments import StudyProtocol, simulate
from ezdiffusion.studies.populations import Population


def command(
    *,
    trials: int = 100,
    participants: int = 1,
    deadline: Deadline = None,
    seed: int | None = None,
    people: People = PEOPLE,
    reading: PilotReading = PILOT_READING,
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
    output.deliver(
        simulate(population, trials=trials, participants=participants, deadline=deadline, seed=seed)
    )
    output.draw(lambda plots: plots.process(_average_participant(population, trials)))


def _average_participant(population: Population, trials: int) -> Model:
    """The model at the population's means, with the simulation's range of RTs for guesses."""
    observation = StudyProtocol(population, trials).observation
    guess_rts = (observation.fastest_guess, observation.slowest_guess)
    incongruent = dict.fromkeys(population.model.table.with_role("design"), INCONGRUENT)
    at_unit_noise = population.model(
        **population.means, **incongruent, scale=1.0, contaminant_rts=guess_rts
    )
    return at_unit_noise.rescaled(population.scale)
