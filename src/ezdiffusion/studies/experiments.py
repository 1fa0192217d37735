"""Simulated experiments, and their analysis by any method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError, require_choice, require_whole
from ezdiffusion.base.messages import Option
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import fresh_seed, generator
from ezdiffusion.data import screening
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.formulas import Rule
from ezdiffusion.estimation.interface import Estimates, Spec
from ezdiffusion.estimation.methods import METHODS, estimate
from ezdiffusion.estimation.preparation import sample_for
from ezdiffusion.models.ddm import fill
from ezdiffusion.models.parameters import PARAMETERS
from ezdiffusion.studies.populations import Population

LIKELIHOODS = ("simple", "full", "regularized")
VARIANTS = [
    *METHODS,
    *(f"{x}-quantile" for x in LIKELIHOODS),
    *(f"{x}-tied" for x in ("ez", *LIKELIHOODS)),
]
MOST_TRIALS = 100_000_000  # of one simulated experiment


@dataclass(frozen=True)
class Protocol:
    """What a participant does, and how their trials are analysed.

    Attributes:
        trials: In all, shared equally among the levels.
        levels: Of difficulty. They multiply drift by factors from 0.5 to 1.5.
        two_stimuli: Whether half the trials drift toward each response, so that bias can show.
        as_papers: No screening and no contaminants in the fits; otherwise, `fit`'s defaults.
    """

    population: Population
    trials: int
    levels: int = 1
    two_stimuli: bool = False
    as_papers: bool = False

    def __post_init__(self) -> None:
        require_whole(Option("levels"), self.levels, 1, 50)
        require_whole(
            Option("trials"), self.trials, self.levels * (1 + self.two_stimuli), MOST_TRIALS
        )

    def run(self, rng: np.random.Generator, participants: Floats) -> Sample:
        """Simulate the participants, whose parameters are the rows."""
        sides = 1 + self.two_stimuli
        each, cells = self.trials // (self.levels * sides), len(participants) * self.levels
        factors = np.outer(
            np.linspace(0.5, 1.5, self.levels) if self.levels > 1 else 1, [1, -1][:sides]
        )
        rows = np.repeat(participants, factors.size, axis=0)
        rows[:, 0] *= np.tile(factors.ravel(), len(participants))
        rt, upper = np.empty(len(rows) * each), np.empty(len(rows) * each, bool)
        fill(rng, rows, rt, upper, self.contaminant_rts)
        labels = {
            "subject": np.arange(cells) // self.levels,
            "level": np.arange(cells) % self.levels,
        }
        table = pl.DataFrame(labels)[:, : 1 + (self.levels > 1)].cast(pl.String)
        offsets = np.arange(cells + 1) * each * sides
        if not self.two_stimuli:
            return Sample(table, offsets, rt, upper)
        stimulus = np.tile(np.repeat(np.array([1, 0], np.int8), each), cells)
        return Sample(table, offsets, rt, upper == stimulus, stimulus, response_coded=True)

    @property
    def contaminant_rts(self) -> tuple[float, float]:
        """From a fast guess to a slow lapse: 0.1 s to about 2.8 s in the 2017 population."""
        spreads = self.population.spreads
        return 0.1, 0.1 + spreads["nondecision"].mean + 1.45 * spreads["boundary"].mean ** 2

    def screened(self, sample: Sample, fence: screening.Fence) -> Sample:
        if self.as_papers:
            return sample
        return sample.filter(screening.screen(sample, Recipe(), fence) == 0)

    def analyse(
        self, sample: Sample, variant: str, intervals: bool = False
    ) -> tuple[Sample, Estimates]:
        method, _, suffix = variant.partition("-")
        parameters: dict[str, float | Rule] = {}
        if suffix == "tied":
            parameters |= {"boundary": [], "nondecision": []}
        if method in LIKELIHOODS:
            if self.population.spreads["start"][:2] != (0.5, 0):
                parameters["start"] = []
            if self.as_papers:
                parameters["contaminants"] = 0.0
        objective = "quantile" if suffix == "quantile" else "likelihood"
        spec = Spec(method, parameters, objective, intervals=intervals, jobs=1)
        sample = sample_for(sample, spec)
        return sample, estimate(sample, spec)


def checked_methods(methods: str | Sequence[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    for name in names or [""]:
        require_choice(Option("method"), name, VARIANTS)
    return names


def as_grid(option: str, values: int | Sequence[int], least: int) -> list[int]:
    grid = sorted(set(np.ravel(values).tolist()))
    for value in grid or [None]:
        require_whole(option, value, least, MOST_TRIALS)
    return grid


def simulate(
    population: Population, *, trials: int = 100, participants: int = 1, seed: int | None = None
) -> Result:
    """Simulated trials as a table that `read` takes. The upper response counts as correct."""
    require_whole(Option("participants"), participants, 1)
    protocol = Protocol(population, trials)
    if trials * participants > MOST_TRIALS:
        raise InputError(f"That is over {MOST_TRIALS:,} trials. Simulate them in parts.")
    rng = generator(seed := fresh_seed() if seed is None else seed)
    sample = protocol.run(
        rng, population.draw(rng.standard_normal((participants, len(PARAMETERS))))
    )
    table = pl.DataFrame(
        {"subject": sample.cell + 1, "rt": sample.rt, "correct": sample.correct.astype(np.int8)}
    )
    notes = (repr(population), f"Simulated with seed {seed}. `correct` is 1 at the upper boundary.")
    return Result(table=table, notes=notes)
