"""Simulated experiments, and their analysis by any method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Estimator, Spec
from ezdiffusion.estimation.methods import METHODS, find_estimator
from ezdiffusion.models.model import Model, Simulated, simulate_rows
from ezdiffusion.models.observation import CONTAMINANTS, Observation
from ezdiffusion.studies.populations import Population


class Variant(NamedTuple):
    """A method as studies name it.

    Attributes:
        binned: Whether it uses the quantile objective, as in `full-quantile`.
        tied: Whether only drift varies over the levels of difficulty, as in `full-tied`.
    """

    estimator: Estimator
    binned: bool = False
    tied: bool = False


VARIANTS = {
    **{name: Variant(x) for name, x in METHODS.items()},
    **{
        f"{name}-quantile": Variant(x, binned=True)
        for name, x in METHODS.items()
        if x.uses_each_trial
    },
    **{f"{name}-tied": Variant(x, tied=True) for name, x in METHODS.items() if x.can_tie},
}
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
        model = self.population.model
        rows[:, model.table.where("signed")] *= np.tile(factors.ravel(), len(participants))[:, None]
        rt, upper = np.empty(len(rows) * each), np.empty(len(rows) * each, bool)
        simulate_rows(model, self.observation, rng, rows, Simulated(rt, upper))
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
    def observation(self) -> Observation:
        """Guesses come from 0.1 s to about 2.8 s in the 2017 population."""
        return Observation.in_simulations(self.population.model.slow_rt(self.population.means))

    def screened(self, sample: Sample, fence: screening.Fence) -> Sample:
        if self.as_papers:
            return sample
        return sample.filter(screening.screen(sample, Recipe(), fence) == 0)

    def analyse(
        self, sample: Sample, variant: str, intervals: bool = False
    ) -> tuple[Sample, Estimates]:
        estimator, binned, tied = VARIANTS[variant]
        table = self.population.model.table
        parameters: dict[str, float | Rule] = {}
        if tied:
            parameters |= {name: [] for name in table.with_role("main") if not table[name].signed}
        if estimator.uses_each_trial:
            for name, default in table.defaults("bias").items():
                spread = self.population.spreads[name]
                if spread.mean != default or spread.sd > 0:
                    parameters[name] = []  # it is estimated, with one value for each participant
            if self.as_papers:
                parameters[CONTAMINANTS.name] = 0.0
        spec = Spec(
            estimator, parameters, self.population.model, binned, intervals=intervals, jobs=1
        )
        sample = estimator.in_own_cells(sample)
        return sample, spec.estimate(sample)


def checked_methods(methods: str | Sequence[str], model: type[Model]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    for name in names or [""]:
        require_choice(Option("method"), name, VARIANTS)
        find_estimator(VARIANTS[name].estimator.name, model)
    return names


def need_both_stimuli(methods: Sequence[str]) -> bool:
    return any(VARIANTS[name].estimator.needs_both_stimuli for name in methods)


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
        rng, population.draw(rng.standard_normal((participants, len(population.spreads))))
    )
    table = pl.DataFrame(
        {"subject": sample.cell + 1, "rt": sample.rt, "correct": sample.correct.astype(np.int8)}
    )
    notes = (repr(population), f"Simulated with seed {seed}. `correct` is 1 at the upper boundary.")
    return Result(table=table, notes=notes)
