"""How often `select` picks the true model by default, in the scenarios of `findings`."""

import numpy as np

import ezdiffusion as ezd
from validation.common import fail_if, in_processes, table
from validation.findings import SCENARIOS

STUDIES = 100
TARGET = 0.9


def winner(row, number):
    scenario = SCENARIOS[row]
    trials = scenario.simulate(np.random.default_rng([18, row, number]))
    factor = {"between" if scenario.between else "within": "condition"}
    # The default rank does not depend on the splits, so one will do.
    return ezd.select(trials, repeats=1, jobs=1, **factor).best["condition"]


def run():
    rows = []
    for row, scenario in enumerate(SCENARIOS):
        picked = np.array(in_processes(winner, [(row, i) for i in range(STUDIES)]))
        rows.append(
            {
                "What differs": scenario.name,
                "True model": np.mean(picked == (scenario.effect_on or "none")),
                "A false effect": np.mean(~np.isin(picked, [scenario.effect_on, "none"])),
            }
        )
    table(rows)
    fail_if([row["What differs"] for row in rows if row["True model"] < TARGET])
