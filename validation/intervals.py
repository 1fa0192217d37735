"""Coverage of 95% intervals."""

from itertools import product

import ezdiffusion as ezd
from validation.common import table

SIMPLE = ezd.Population(scale=0.1, drift=0.15, boundary=0.12, nondecision=0.3)
BIASED = SIMPLE.changed(scale=0.1, start=0.6)


def run():
    covered = [
        x
        for drift, boundary in product((0.1, 0.2, 0.3), (0.08, 0.11, 0.14))
        for x in ezd.recover(
            SIMPLE.changed(scale=0.1, drift=drift, boundary=boundary), replications=10_000
        ).table["coverage"]
    ]
    print(f"EZ in the 27 cells of the 2007 paper: {min(covered):.3f} to {max(covered):.3f}.\n")
    cases = [
        ("ez2", "simple model, start 0.6", BIASED, [500]),
        ("simple", "simple model", SIMPLE, [100, 1000]),
    ]
    cases += [(x, "2017 population", None, [100, 1000]) for x in ("full", "regularized")]
    rows = []
    for method, name, population, trials in cases:
        found = ezd.recover(population, method=method, trials=trials, replications=2000).table
        for (n,), part in found.group_by("trials", maintain_order=True):
            coverage = dict(part["estimated", "coverage"].rows())
            rows.append(
                {"Method": method, "Data": name, "Trials": n}
                | {x: coverage.get(x, "") for x in ezd.Diffusion.table.names[:-2]}
            )
    table(rows)
