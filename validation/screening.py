"""What the default fence does to EZ's mean estimates, with and without slow lapses."""

import numpy as np
import polars as pl

import ezdiffusion as ezd
from validation.common import fail_if, table

POPULATIONS = {
    "2017": ezd.Population.of_2017(),
    "No variability": ezd.Population(
        scale=1, drift=(2.2, 0.6), boundary=(1.2, 0.2), nondecision=(0.4, 0.05)
    ),
    "Fast": ezd.Population(
        scale=1, drift=(3, 0.6), boundary=(1, 0.15), nondecision=0.28, drift_sd=1, start_range=0.2
    ),
    "Hard task": ezd.Population(scale=1, drift=(1, 0.3), boundary=(1.2, 0.15), nondecision=0.35),
    "Very careful": ezd.Population(
        scale=1, drift=(2, 0.5), boundary=(1.7, 0.2), nondecision=0.4, drift_sd=1
    ),
    "Slow task": ezd.Population(scale=1, drift=(1, 0.3), boundary=(1.6, 0.2), nondecision=0.3),
}
LONGEST_LAPSE = {"Slow task": 5}  # in seconds; 3.5 for the others


def mean_estimates(data, screen):
    fitted = ezd.fit(ezd.read(data, screen=screen)).table
    return fitted.select(pl.mean("drift", "boundary", "nondecision")).to_numpy()[0]


def run():
    rng = np.random.default_rng(7)
    rows = []
    for name, population in POPULATIONS.items():
        clean = ezd.simulate(population, participants=10_000, trials=200, seed=7).table
        is_lapse = rng.random(len(clean)) < 0.01
        lapsed = clean.with_columns(
            rt=np.where(
                is_lapse, rng.uniform(2, LONGEST_LAPSE.get(name, 3.5), len(clean)), clean["rt"]
            )
        )
        truth = mean_estimates(clean, screen=False)
        clean_change, lapsed_change, unscreened_change = (
            np.abs(mean_estimates(data, screen) / truth - 1).max()
            for data, screen in ((clean, True), (lapsed, True), (lapsed, False))
        )
        met = clean_change < 0.015 and lapsed_change < 0.03
        rows.append(
            {
                "Population": name,
                "Clean": f"{clean_change:.1%}",
                "Lapses": f"{lapsed_change:.1%}",
                "Lapses, not screened": f"{unscreened_change:.0%}",
                "Targets": "met" if met else "missed",
                "Warns, clean / lapses": " / ".join(warns(x) for x in (clean, lapsed)),
            }
        )
    table(rows)
    fail_if([row["Population"] for row in rows if row["Targets"] == "missed"])


def warns(data):
    return "yes" if ezd.read(data).heavy_tail else "no"
