"""Simulated experiments in which it is known which parameter differs."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

import ezdiffusion as ezd

MAIN = ("drift", "boundary", "nondecision")
USUAL = {"drift": (2.23, 0.6), "boundary": (1.25, 0.3, 0.55, 2.5), "nondecision": (0.435, 0.08)}


def population(drift_sd, start_range, nondecision_range, **others):
    return ezd.Population(
        scale=1,
        drift_sd=drift_sd,
        start_range=(*start_range, 0, 0.85),
        nondecision_range=nondecision_range,
        **USUAL | others,
    )


VARIABLE = population((1.33, 0.5), (0.3, 0.12), (0.18, 0.06))
STEADY = population((0.3, 0.2), (0.05, 0.05), (0.08, 0.03))
SLOW = population(
    (0.35, 0.15), (0.15, 0.05), (0.4, 0.1),
    drift=(0.7, 0.2), boundary=(3.2, 0.6), nondecision=(0.9, 0.2),
)  # fmt: skip
GUESSING = VARIABLE.changed(scale=1, contaminants=0.05)
# The populations from here on were first simulated after the rule of `consensus` had been fixed.
ACCURATE = population((0.6, 0.3), (0.15, 0.1), (0.12, 0.04), drift=(3.6, 0.6), boundary=(1.5, 0.25))
HASTY = population(
    (0.9, 0.4), (0.55, 0.15), (0.1, 0.03),
    drift=(3, 0.8), boundary=(0.85, 0.15), nondecision=(0.3, 0.04),
)  # fmt: skip
HARD = population((1, 0.4), (0.2, 0.1), (0.28, 0.08), drift=(0.9, 0.35), boundary=(1.6, 0.35))
MIXED_UP = population((1, 0.9), (0.3, 0.3), (0.18, 0.14), contaminants=(0.02, 0.03))


@dataclass(frozen=True)
class Scenario:
    """A design. `factors` multiply the parameter `effect_on` in each level of `condition`.

    `difficulty` multiplies drift in each level of a second factor, which has that name.
    """

    name: str
    population: ezd.Population
    effect_on: str = ""
    factors: tuple = (1, 1)
    trials: tuple = (150, 150)
    subjects: int = 30
    between: bool = False
    deadline: float = np.inf
    difficulty: tuple = (1,)
    is_small: bool = False
    tested: dict = field(init=False)

    def __post_init__(self):
        within = ["difficulty"] if len(self.difficulty) > 1 else []
        if self.between:
            tested = {"within": within, "between": "condition"}
        else:
            tested = {"within": ["condition", *within]}
        object.__setattr__(self, "tested", tested)

    def cells(self, rng, subjects=None):
        """The true parameters of each subject in each cell."""
        people = (subjects or self.subjects) * (2 if self.between else 1)
        drawn = self.population.draw(rng.standard_normal((people, len(self.population.spreads))))
        table = pl.DataFrame(drawn, list(self.population.spreads)).with_row_index("subject")
        levels = pl.DataFrame(
            {"level": [0, 1], "factor": self.factors, "n": self.trials}, strict=False
        )
        table = table.join(levels, how="cross").join(
            pl.DataFrame({"difficulty": self.difficulty}, strict=False), how="cross"
        )
        if self.between:
            table = table.filter(pl.col("subject") % 2 == pl.col("level"))
        if self.effect_on:
            table = table.with_columns(pl.col(self.effect_on) * pl.col("factor"))
        widest_range = pl.min_horizontal("nondecision_range", 1.9 * pl.col("nondecision"))
        return table.with_columns(
            drift=pl.col("drift") * pl.col("difficulty"),
            nondecision_range=widest_range,
            condition=pl.col("level").replace_strict({0: "a", 1: "b"}),
        ).sort("subject", "condition", "difficulty")

    def true_difference(self):
        """The population's mean of `effect_on` in the second level, minus that in the first."""
        cells = self.cells(np.random.default_rng(0), subjects=100_000)
        first, second = (cells.filter(level=x)[self.effect_on].mean() for x in (0, 1))
        return second - first

    def trials_of(self, cells, rng):
        rows = cells[np.repeat(np.arange(cells.height), cells["n"])]
        model = ezd.Diffusion(
            **{name: rows[name].to_numpy() for name in self.population.spreads},
            contaminant_rts=(0.1, 2.8),
            scale=1,
        )
        rt, correct = model.simulate(seed=int(rng.integers(2**31)), jobs=1)
        frame = rows.select(
            "subject",
            "condition",
            "difficulty",
            *(["age"] if "age" in rows.columns else []),
            rt=pl.Series(np.where(rt < self.deadline, rt, np.nan)),
            correct=pl.Series(correct),
        )
        by = ["condition", "difficulty"] if len(self.difficulty) > 1 else "condition"
        return ezd.read(frame, rt="rt", correct="correct", subject="subject", by=by)

    def simulate(self, rng):
        return self.trials_of(self.cells(rng), rng)


HUNDRED = (100, 100)
CAUTION = {"effect_on": "boundary", "factors": (0.7, 1.3)}
ABILITY = {"effect_on": "drift", "factors": (0.6, 1.5)}


def small(name, population, effect_on, change, trials=HUNDRED, **design):
    factors = (1 - change, 1 + change)
    return Scenario(name, population, effect_on, factors, trials, is_small=True, **design)


SEEN = [
    Scenario("Boundary × 0.7 and 1.3, variable", VARIABLE, **CAUTION),
    Scenario("Boundary × 0.7 and 1.3, steady", STEADY, **CAUTION),
    Scenario("Drift × 0.6 and 1.5, variable", VARIABLE, **ABILITY),
    Scenario("Drift × 0.6 and 1.5, steady", STEADY, **ABILITY),
    Scenario("Drift × 0.6 and 1.1, 1 s deadline", VARIABLE, "drift", (0.6, 1.1), deadline=1),
    Scenario("Nothing, 72 and 24 trials, steady", STEADY, trials=(72, 24), difficulty=(1.3,)),
    small("Drift ± 8%, variable", VARIABLE, "drift", 0.08),
    small("Boundary ± 3%, variable", VARIABLE, "boundary", 0.03),
    Scenario("Drift, slow task", SLOW, **ABILITY, trials=HUNDRED),
    Scenario("Boundary, 5% contaminants", GUESSING, **CAUTION, trials=HUNDRED),
    Scenario("Boundary, groups of 20", VARIABLE, **CAUTION, trials=HUNDRED, subjects=20, between=True),
    small("Drift ± 10%, groups of 30", VARIABLE, "drift", 0.1, between=True),
    small("Drift ± 4%, steady", STEADY, "drift", 0.04),
]  # fmt: skip
UNSEEN = [
    Scenario("Boundary, near-perfect accuracy", ACCURATE, **CAUTION, trials=HUNDRED),
    Scenario("Drift, near-perfect accuracy", ACCURATE, "drift", (0.8, 1.2), HUNDRED),
    Scenario("Boundary, 10 subjects, hasty", HASTY, **CAUTION, subjects=10),
    Scenario("Drift, 20 trials, hard", HARD, **ABILITY, trials=(20, 20)),
    Scenario("Non-decision × 0.9 and 1.1, mixed up", MIXED_UP, "nondecision", (0.9, 1.1), HUNDRED),
    Scenario("Boundary, 2 × 3, mixed up", MIXED_UP, **CAUTION, trials=(40, 40), difficulty=(0.6, 1, 1.4)),
    small("Non-decision ± 1%, hasty", HASTY, "nondecision", 0.01),
    small("Drift ± 8%, hard", HARD, "drift", 0.08),
    small("Boundary ± 3%, near-perfect accuracy", ACCURATE, "boundary", 0.03),
]  # fmt: skip
