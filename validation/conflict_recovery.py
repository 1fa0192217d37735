"""Recovery of the models that change with time."""

import polars as pl

import ezdiffusion as ezd
from validation.common import fail_if, table

REPLICATIONS = 1000
TRIALS = (200, 1000)
# These hold for each parameter that is tested and is not declared weak.
LEAST_CORRELATION = 0.8  # at 1,000 trials
LEAST_COVERAGE = 0.9


def run():
    rows = []
    missed = []
    for name in ("dmc", "ssp", "collapsing"):
        people = ezd.Population.typical(name, scale=1)
        found = ezd.recover(
            people, trials=TRIALS, method=["regularized", "full"], replications=REPLICATIONS
        )
        varying = found.table.filter(pl.col("correlation").is_not_null())
        for (quantity,), own in varying.group_by("estimated", maintain_order=True):
            parameter = people.model.table[quantity]
            row = {"Model": name, "Parameter": quantity + (" (weak)" if parameter.is_weak else "")}
            for x in own.sort("method", "trials", descending=[True, False]).iter_rows(named=True):
                bias = x["bias"] / x["truth"]
                title = f"`{x['method']}`, {x['trials']:,}"
                row[title] = f"{x['correlation']:.2f}, {bias:+.0%}, {x['coverage']:.2f}"
                is_loose = x["trials"] == max(TRIALS) and x["correlation"] < LEAST_CORRELATION
                is_judged = (
                    x["method"] == "regularized" and parameter.is_tested and not parameter.is_weak
                )
                if is_judged and (is_loose or x["coverage"] < LEAST_COVERAGE):
                    missed.append(f"{name}, {quantity}, {x['trials']}")
            rows.append(row)
    table(rows)
    fail_if(missed)
