"""Coverage of 95% intervals."""

from itertools import product

import ezdiffusion as ezd
from validation.common import fail_if, table
from validation.deadlines import COVERAGE, MAIN

SIMPLE = ezd.Population(scale=0.1, drift=0.15, boundary=0.12, nondecision=0.3)
BIASED = SIMPLE.changed(scale=0.1, start=0.6)
STEADY = ezd.Population.of_2017().changed(
    scale=1, drift_sd=0.3, start_range=0.05, nondecision_range=0.08
)
TRIALS = [50, 100, 400, 1000]
# Each case is a method, a population of its own model with its name, and the numbers of trials.
CASES = [
    ("ez2", "Simple model, start 0.6", BIASED, [500]),
    ("simple", "Simple model", SIMPLE, [100, 1000]),
    ("full", "2017 population", None, TRIALS),
    ("full", "Steady population", STEADY, TRIALS),
    ("regularized", "2017 population", None, TRIALS),
]


def is_honest(coverage):
    return COVERAGE[0] <= coverage <= COVERAGE[1]


def ez_cells():
    """Print the range of EZ's coverage in the 2007 design, and give the cells that miss the target."""
    covered = {}
    for drift, boundary in product((0.1, 0.2, 0.3), (0.08, 0.11, 0.14)):
        population = SIMPLE.changed(scale=0.1, drift=drift, boundary=boundary)
        found = ezd.recover(population, replications=10_000).table
        for name, n, coverage in found["estimated", "trials", "coverage"].rows():
            covered[f"ez's {name} at drift {drift}, boundary {boundary}, {n} trials"] = coverage
    lowest, highest = min(covered.values()), max(covered.values())
    print(f"EZ in the 27 cells of the 2007 paper: {lowest:.3f} to {highest:.3f}.\n")
    return [cell for cell, coverage in covered.items() if not is_honest(coverage)]


def other_methods(cases):
    """Print each case's coverage, and give the rows in which a main parameter misses the target."""
    rows = []
    missed = []
    for method, name, population, trials in cases:
        found = ezd.recover(population, method=method, trials=trials, replications=2000).table
        for (n,), part in found.group_by("trials", maintain_order=True):
            coverage = dict(part["estimated", "coverage"].rows())
            rows.append(
                {"Method": method, "Data": name, "Trials": n}
                | {x: coverage.get(x, "") for x in ezd.Diffusion.table.names[:-2]}
            )
            if not all(is_honest(coverage[x]) for x in MAIN):
                missed.append(f"{method} with {name}, {n} trials")
    table(rows)
    return missed


def run():
    fail_if(ez_cells() + other_methods(CASES))
