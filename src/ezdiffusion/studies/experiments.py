"""Simulated experiments, and their analysis by any method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError, require_positive, require_whole
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.base.result import Result
from ezdiffusion.base.seeds import fresh_seed, generator
from ezdiffusion.data import congruency, screening
from ezdiffusion.data.congruency import WORDS, Congruency
from ezdiffusion.data.recipe import Recipe, require_cutoff
from ezdiffusion.data.recording import as_recorded
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.window import OPEN, Window
from ezdiffusion.design.formulas import Rule
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.models.observation import CONTAMINANTS, OMISSIONS, Observation
from ezdiffusion.models.simulating import Simulated, simulate_rows
from ezdiffusion.studies.populations import Population, describe, require_population
from ezdiffusion.studies.tasks import OMITTED_AT_DEFAULT
from ezdiffusion.studies.variants import VARIANTS, Variant

MOST_TRIALS = 100_000_000  # This limits the size of one simulated experiment.
MOST_LEVELS = 50
LEAST_IN_TIME = 0.5
CONGRUENCIES = (congruency.CONGRUENT, congruency.INCONGRUENT)


# Seeds and checkpoints depend on the names and the order of these fields; see tasks.py.
@dataclass(frozen=True)
class StudyProtocol:
    """What a participant does, and how their trials are analysed.

    Attributes:
        population: Where the participants come from.
        trials: The number of trials for each participant, shared equally among the levels.
        levels: The number of levels of difficulty. They multiply drift by factors from 0.5 to 1.5.
        two_stimuli: Whether half the trials drift toward each response, so that bias can show.
        as_papers: Whether to analyse as the papers did, with no screening and no contaminants.
        deadline: The time in seconds after which a trial is a time-out.
    """

    population: Population
    trials: int
    levels: int = 1
    two_stimuli: bool = False
    as_papers: bool = False
    deadline: float | None = field(default=None, metadata={OMITTED_AT_DEFAULT: True})

    def __post_init__(self) -> None:
        if self.deadline is not None:
            _require_deadline(self.deadline, self.population)
        require_whole(Option("levels"), self.levels, 1, MOST_LEVELS)
        require_whole(Option("trials"), self.trials, self._drift_factors.size, MOST_TRIALS)

    @property
    def is_conflict_task(self) -> bool:
        """Whether half of each level's trials are congruent, and half incongruent."""
        return self.population.model.table.has_congruency

    @property
    def _drift_factors(self) -> Floats:
        """What drift is multiplied by, with a row for each cell and a column for each stimulus."""
        level_factors = np.linspace(0.5, 1.5, self.levels) if self.levels > 1 else np.ones(1)
        if self.is_conflict_task:
            return np.outer(np.repeat(level_factors, len(CONGRUENCIES)), [1])
        directions = [1, -1] if self.two_stimuli else [1]
        return np.outer(level_factors, directions)

    def run(self, rng: np.random.Generator, participants: Floats) -> Sample:
        """Simulate the trials. `participants` has a row of parameters for each participant."""
        return as_recorded(self.decisions(rng, participants))

    @property
    def window(self) -> Window:
        if self.deadline is None and OMISSIONS.name not in self.population.spreads:
            return OPEN
        return Window(deadline=self.deadline or math.inf, counts_timeouts=True)

    def decisions(self, rng: np.random.Generator, participants: Floats) -> Sample:
        """The simulated trials as they would end if there were no deadline."""
        model = self.population.model
        rows = np.zeros((len(participants), len(model.table)))
        rows[:, [model.table.index(name) for name in self.population.spreads]] = participants
        factors = self._drift_factors.ravel()
        # Each participant does a block of trials for each level and stimulus.
        blocks = np.repeat(rows, len(factors), axis=0)
        blocks[:, model.table.where("signed")] *= np.tile(factors, len(participants))[:, None]
        for name in model.table.with_role("design"):
            blocks[:, model.table.index(name)] = np.resize(CONGRUENCIES, len(blocks))
        block_size = self.trials // len(factors)
        rt = np.empty(len(blocks) * block_size)
        upper = np.empty(len(rt), bool)
        simulate_rows(model, self.observation, rng, blocks, Simulated(rt, upper))
        cells = self._cells(len(participants))
        offsets = np.arange(cells.height + 1) * block_size * self._drift_factors.shape[1]
        if self.is_conflict_task:
            codes = Congruency(congruency.NAME, {WORDS[code]: code for code in CONGRUENCIES})
            return Sample(cells, offsets, rt, upper, window=self.window, congruency=codes)
        if not self.two_stimuli:
            return Sample(cells, offsets, rt=rt, correct=upper, window=self.window)
        upper_then_lower = np.repeat(np.array([1, 0], np.int8), block_size)
        stimulus = np.tile(upper_then_lower, cells.height)
        return Sample(
            cells,
            offsets,
            rt=rt,
            correct=upper == stimulus,
            stimulus=stimulus,
            response_coded=True,
            window=self.window,
        )

    def _cells(self, participants: int) -> pl.DataFrame:
        words = [WORDS[code] for code in CONGRUENCIES] if self.is_conflict_task else [""]
        subject, level, kind = np.indices((participants, self.levels, len(words))).reshape(3, -1)
        columns = {"subject": subject}
        if self.levels > 1:
            columns["level"] = level
        if self.is_conflict_task:
            columns[congruency.NAME] = np.array(words)[kind]
        # Casting a whole frame would need polars' threads, which a forked process lacks.
        return pl.DataFrame([pl.Series(name, x).cast(pl.String) for name, x in columns.items()])

    @property
    def observation(self) -> Observation:
        """The RT range of simulated guesses: 0.1 s to about 2.8 s in the 2017 population."""
        return Observation.in_simulations(self.population.model.slow_rt(self.population.means))

    def screened(self, sample: Sample, fence: screening.Fence) -> Sample:
        """The trials that `read` would keep."""
        if self.as_papers:
            return sample
        return sample.filter(screening.screen(sample, Recipe(), fence) == 0)

    def analyse(
        self, sample: Sample, method: str, intervals: bool = False
    ) -> tuple[Sample, Estimates]:
        """Fit a method. Return the sample, in the cells that the method uses, and the estimates."""
        variant = VARIANTS[method]
        spec = Spec(
            estimator=variant.estimator,
            parameters=self._constraints(variant),
            model=self.population.model,
            binned=variant.binned,
            intervals=intervals,
            jobs=1,
        )
        sample = variant.estimator.in_own_cells(sample)
        return sample, spec.estimate(sample)

    def _constraints(self, variant: Variant) -> dict[str, float | Rule]:
        """The parameters that are fixed in the fits, or that have one value for each participant."""
        table = self.population.model.table
        varies_with_nothing: Rule = []
        constraints: dict[str, float | Rule] = {}
        if variant.tied:
            for name in table.with_role("main"):
                if not table[name].signed:
                    constraints[name] = varies_with_nothing
        if variant.estimator.uses_each_trial:
            # A bias is estimated if the population has one.
            for name, unbiased in table.defaults("bias").items():
                spread = self.population.spreads[name]
                if spread.mean != unbiased or spread.sd > 0:
                    constraints[name] = varies_with_nothing
            if self.as_papers:
                constraints[CONTAMINANTS.name] = 0.0
        return constraints


def about_deadline(deadline: float | None, population: Population) -> list[Message]:
    if deadline is None:
        return []
    note = Message(
        "planned_deadline",
        "At the deadline of {deadline:g} s, a typical participant has {share:.0%} time-outs.",
        deadline=deadline,
        share=1 - _share_in_time(deadline, population),
    )
    return [note]


def _share_in_time(deadline: float, population: Population) -> float:
    of_design = dict.fromkeys(population.model.table.with_role("design"), CONGRUENCIES)
    typical = population.model(**population.means, **of_design, scale=1.0)
    return float(np.mean(typical.cdf(deadline, False) + typical.cdf(deadline, True)))


def _require_deadline(deadline: float, population: Population) -> None:
    """Refuse a deadline that would leave most trials of a typical participant with no response."""
    require_positive(Option("deadline"), deadline)
    require_cutoff("deadline", deadline)
    in_time = _share_in_time(deadline, population)
    if in_time < LEAST_IN_TIME:
        raise InputError(
            "deadline_too_short",
            "With {deadline}, a typical participant would respond on only {share:.0%} of the trials. "
            "Give a longer one, in seconds.",
            deadline=Setting(deadline=deadline),
            share=in_time,
        )


def as_counts(option: Option, values: int | Sequence[int]) -> list[int]:
    """One or more numbers of trials or participants, in order. Each must be at least 2."""
    counts = sorted(set(np.ravel(values).tolist()))
    if not counts:
        raise InputError("no_numbers", "{option} needs at least one number.", option=option)
    for count in counts:
        require_whole(option, count, 2, MOST_TRIALS)
    return counts


def simulate(
    population: Population,
    *,
    trials: int = 100,
    participants: int = 1,
    deadline: float | None = None,
    seed: int | None = None,
) -> Result:
    """Simulate an experiment, as a table that `read` takes.

    Args:
        population: Where the participants are drawn from.
        trials: The number of trials for each participant.
        participants: How many participants to draw.
        deadline: The time in seconds after which a trial ends with no response.
        seed: The seed of the random numbers. By default it is a new one, which the notes give.

    Returns:
        A `Result` with a row for each trial. Its table has `subject`, `rt` in seconds, and
            `correct`, which is 1 for a response at the upper boundary and 0 for the other. A trial with
            no response has neither an `rt` nor a `correct`. A conflict model adds `congruency`, and
            half of each participant's trials are congruent.

    Raises:
        InputError: If `population` is no `Population`, a count is not a whole number above 0, there
            would be over 100 million trials, the deadline is not a positive number of seconds, or
            most trials would end at it.

    Examples:
        >>> result = ezd.simulate(ezd.Population.of_2017(), participants=3, trials=50, seed=1)
        >>> result.table.columns, result.table.height
        (['subject', 'rt', 'correct'], 150)
    """
    require_population(population)
    require_whole(Option("participants"), participants, 1)
    protocol = StudyProtocol(population, trials, deadline=deadline)
    if trials * participants > MOST_TRIALS:
        raise InputError(
            "too_many_trials",
            "That is over {most:,} trials. Simulate them in parts.",
            most=MOST_TRIALS,
        )
    if seed is None:
        seed = fresh_seed()
    rng = generator(seed)
    normal = rng.standard_normal((participants, len(population.spreads)))
    decisions = protocol.decisions(rng, population.draw(normal))
    late = np.flatnonzero(protocol.window.times_out(decisions.rt))
    table = pl.DataFrame(
        {
            "subject": decisions.cell // (len(decisions) // participants) + 1,
            **{name: decisions.cells[name].gather(decisions.cell) for name in decisions.conditions},
            "rt": pl.Series(decisions.rt).scatter(late, None),
            "correct": pl.Series(decisions.correct.astype(np.int8)).scatter(late, None),
        }
    )
    note = Message(
        "simulated", "Simulated with seed {seed}. `correct` is 1 at the upper boundary.", seed=seed
    )
    return Result(
        table=table, notes=(describe(population), *about_deadline(deadline, population), note)
    )
