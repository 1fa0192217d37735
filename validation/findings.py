"""What `compare` concludes by default, where it is known which parameter differs."""

import sys

import numpy as np
import polars as pl

import ezdiffusion as ezd
from validation.common import SHARED_DATA, fail_if, in_processes, table
from validation.scenarios import MAIN, SEEN, UNSEEN

EXPERIMENTS = 1000
MOST_IN_A_ROW, MOST_ON_AVERAGE = 0.08, 0.06
COVERAGE = (0.92, 0.98)
METHODS = {"EZ": "p_ez", "Mixed": "p_mixed", "Default": "p"}
SCENARIOS = [*SEEN, *UNSEEN]


def tests_of(trials, **factors):
    result = ezd.compare(trials, scale=1, jobs=1, **factors)
    return result.table.filter(pl.col("parameter").is_in(MAIN))


def simulated(row, number):
    scenario = SCENARIOS[row]
    return tests_of(scenario.simulate(np.random.default_rng([15, row, number])), **scenario.tested)


def shuffled(frame, number):
    """Sixty people of a real task, whose cells of about 72 and 24 trials get each other's trials."""
    rng = np.random.default_rng([15, number])
    people = rng.choice(frame["subject"].unique().sort().to_list(), 60, replace=False)
    frame = frame.filter(pl.col("subject").is_in(people.tolist()))
    frame = frame.with_columns(order=rng.random(frame.height))
    frame = frame.with_columns(condition=pl.col("switch").sort_by("order").over("subject"))
    return tests_of(ezd.read(frame, rt="rt", correct="correct", subject="subject", by="condition"))


def summary(name, tests, effect_on="", difference=0.0):
    """The highest rate of false alarms over the absent effects, the power, and the coverage."""
    is_true = (pl.col("parameter") == effect_on) & (pl.col("effect") == "condition")
    is_of_difficulty = (pl.col("parameter") == "drift") & (pl.col("effect") == "difficulty")
    truth = pl.when(is_true).then(difference).otherwise(0)
    rates = tests.group_by("parameter", "effect").agg(
        *((pl.col(p) < 0.05).mean().alias(method) for method, p in METHODS.items()),
        covers=truth.is_between("difference_lower", "difference_upper").mean(),
    )
    absent = rates.filter(~is_true, ~is_of_difficulty)
    present = rates.filter(is_true)
    return {
        "What differs": name,
        **{method: absent[method].max() for method in METHODS},
        **{f"Power, {x}": present[x].max() if effect_on else "" for x in METHODS},
        "Lowest coverage": rates["covers"].min(),
        "Highest coverage": rates["covers"].max(),
    }


def rows():
    for row, scenario in enumerate(SCENARIOS):
        tests = pl.concat(in_processes(simulated, [(row, i) for i in range(EXPERIMENTS)]))
        difference = scenario.true_difference() if scenario.effect_on else 0
        yield summary(scenario.name, tests, scenario.effect_on, difference), scenario.is_small
    source = SHARED_DATA / "tasks" / "cnp_taskswitch.csv.gz"
    if source.exists():
        frame = pl.read_csv(source).filter(bad_key=0).select("subject", "switch", "rt", "correct")
        tests = pl.concat(in_processes(shuffled, [(frame, i) for i in range(EXPERIMENTS)]))
        yield summary("Nothing: `cnp_taskswitch`, shuffled", tests), False


def run():
    results = []
    for row, is_small in rows():
        print(*row.values(), file=sys.stderr)  # the whole table takes an hour
        results.append((row, is_small))
    table(row for row, _ in results)
    average = np.mean([row["Default"] for row, _ in results])
    print(f"False alarms average {average:.3f}.\n")
    missed = ["false alarms on average"] if average > MOST_ON_AVERAGE else []
    for row, is_small in results:
        name = row["What differs"]
        if row["Default"] > MOST_IN_A_ROW:
            missed.append(f"false alarms in '{name}'")
        if is_small and row["Power, Default"] < row["Power, EZ"]:
            missed.append(f"power in '{name}'")
        if row["Lowest coverage"] < COVERAGE[0] or row["Highest coverage"] > COVERAGE[1]:
            missed.append(f"coverage in '{name}'")
    fail_if(missed)
