"""Which method has the power, and the fewest false alarms."""

import polars as pl

import ezdiffusion as ezd
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from validation.common import fail_if, table

MOST_FALSE_ALARMS = 0.08
PAPER = ezd.Population.of_2017()
POPULATIONS = {
    "2017": PAPER,
    "2017, 5% contaminants": PAPER.changed(scale=0.1, contaminants=0.05),
    "Slow": ezd.Population(
        scale=1, drift=(0.7, 0.25), boundary=(3.2, 0.6), nondecision=(0.9, 0.2),
        drift_sd=(0.35, 0.15), start_range=(0.15, 0.05), nondecision_range=(0.4, 0.1),
    ),
    "Fast and steady": ezd.Population(
        scale=1, drift=(3, 0.7), boundary=(0.9, 0.15), nondecision=(0.3, 0.04),
        drift_sd=(0.4, 0.2), start_range=(0.1, 0.05), nondecision_range=(0.06, 0.02),
    ),
}  # fmt: skip


def run():
    rows = []
    for name, population in POPULATIONS.items():
        design = {
            "participants": 30,
            "trials": 100,
            "replications": 1000,
            "method": ["ez", "regularized"],
        }
        rates = pl.concat(ezd.power(population, effect_on=x, **design).table for x in EZ_PARAMETERS)
        for method in design["method"]:
            own, focal = rates.filter(method=method), pl.col("tested") == pl.col("effect_on")
            power = dict(own.filter(focal)["tested", "rejection_rate"].rows())
            rows.append(
                {
                    "Population": name,
                    "Method": method,
                    **power,
                    "Most false alarms": own.filter(~focal)["rejection_rate"].max(),
                }
            )
    table(rows)

    design = {"participants": 30, "trials": 150, "replications": 300, "as_papers": True}
    one, three = (
        ezd.power(method=x, levels=k, **design).table
        for x, k in ((["ez", "full"], 1), (["ez", "ez-tied", "full-tied"], 3))
    )
    table(
        {"Conditions": levels, "Method": method, "Power for drift": rate}
        for levels, rates in ((1, one), (3, three))
        for method, rate in rates.filter(tested="drift")["method", "rejection_rate"].rows()
    )
    too_many = [row for row in rows if row["Most false alarms"] > MOST_FALSE_ALARMS]
    fail_if([f"{row['Method']} on {row['Population']}" for row in too_many])
