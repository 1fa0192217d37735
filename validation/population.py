"""What the mixed model says of single subjects, and of a correlation with their true parameters."""

from dataclasses import replace

import numpy as np
import polars as pl

import ezdiffusion as ezd
from validation.common import fail_if, in_processes, table
from validation.findings import COVERAGE, SCENARIOS
from validation.scenarios import MAIN, STEADY, VARIABLE, Scenario

STUDIES_OF_CELLS = 40  # each has 60 cells or more
STUDIES_OF_CORRELATIONS = 200
TRUE_R, TOLERANCE = 0.5, 0.03
POPULATIONS = {"variable": VARIABLE, "steady": STEADY}


def covered(row, number):
    """For each parameter, the share of the cells whose interval holds the true value."""
    scenario = SCENARIOS[row]
    rng = np.random.default_rng([16, row, number])
    cells = scenario.cells(rng)
    found = ezd.fit(scenario.trials_of(cells, rng), "mixed", scale=1, jobs=1).table
    return [cells[x].is_between(found[f"{x}_lower"], found[f"{x}_upper"]).mean() for x in MAIN]


def correlated(population, parameter, number):
    """Sixty subjects do 50 trials, and their age correlates with one true parameter."""
    scenario = Scenario("", POPULATIONS[population], trials=(25, 25), subjects=60)
    rng = np.random.default_rng([17, MAIN.index(parameter), number])
    cells = scenario.cells(rng)
    everyone = replace(scenario, subjects=20_000).cells(np.random.default_rng(0))[parameter]
    true_z = (cells[parameter] - everyone.mean()) / everyone.std()
    noise = rng.standard_normal(60)[cells["subject"]]
    cells = cells.with_columns(age=TRUE_R * true_z + np.sqrt(1 - TRUE_R**2) * noise, condition=0)
    trials = scenario.trials_of(cells, rng)
    by_default, by_ez = (
        ezd.compare(trials, covariate="age", method=x, jobs=1).table.filter(parameter=parameter)
        for x in (None, "ez")
    )
    covers = by_default.select(pl.lit(TRUE_R).is_between("effect_size_lower", "effect_size_upper"))
    return by_ez["effect_size"].item(), by_default["effect_size"].item(), covers.item()


def run():
    missed = []
    rows = []
    for row, scenario in enumerate(SCENARIOS):
        shares = np.mean(in_processes(covered, [(row, i) for i in range(STUDIES_OF_CELLS)]), axis=0)
        rows.append({"What differs": scenario.name, **dict(zip(MAIN, shares, strict=True))})
        if shares.min() < COVERAGE[0] or shares.max() > COVERAGE[1]:
            missed.append(f"coverage in '{scenario.name}'")
    table(rows)

    rows = []
    for population in POPULATIONS:
        for parameter in MAIN:
            studies = [(population, parameter, i) for i in range(STUDIES_OF_CORRELATIONS)]
            by_ez, by_default, covers = np.mean(in_processes(correlated, studies), axis=0)
            labels = {"Population": population, "Parameter": parameter}
            rows.append({**labels, "EZ's r": by_ez, "Default r": by_default, "Coverage": covers})
            if abs(by_default - TRUE_R) > TOLERANCE:
                missed.append(f"r of {parameter}, {population}")
    table(rows)
    fail_if(missed)
