"""A fixed or an estimated share of contaminants."""

from itertools import product

import numpy as np

import ezdiffusion as ezd
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from ezdiffusion.estimation.methods import METHODS
from validation.common import CLASSIC, fail_if, participants, table

MOST_COST = 0.04  # estimating the share may add this to the median error of the best fixed share


def run():
    rows = []
    missed = []
    for trials, share in product((100, 400), (0.0, 0.02, 0.05)):
        population = ezd.Population.of_2017().changed(scale=0.1, contaminants=share)
        truth, sample = participants(trials, 600, trials, population)
        rows.append({"Trials": trials, "True share": share})
        by_setting = {}
        for name, setting in {"None": 0.0, "Fixed at 0.02": 0.02, "Estimated": []}.items():
            spec = Spec(METHODS["full"], {"contaminants": setting}, intervals=False)
            found = spec.estimate(sample).values
            errors = [
                np.nanmedian(np.abs(found[x] / truth[:, i] - 1))
                for i, x in enumerate(EZ_PARAMETERS)
            ]
            rows[-1][name] = " / ".join(f"{100 * x:.0f}" for x in errors)
            by_setting[name] = np.array(errors)
        if (by_setting["Estimated"] > np.min(list(by_setting.values()), axis=0) + MOST_COST).any():
            missed.append(f"{trials} trials with a share of {share}")
    table(rows)
    if CLASSIC.exists():
        trials = ezd.read(CLASSIC / "speed_acc.csv", by="condition")
        ez, fitted = (ezd.fit(trials, x).table.partition_by("condition") for x in ("ez", "full"))
        table(
            {"Instruction": a["condition"][0]}
            | {x: np.corrcoef(a[x], b[x])[0, 1] for x in EZ_PARAMETERS}
            for a, b in zip(ez, fitted, strict=True)
        )
    fail_if(missed)
