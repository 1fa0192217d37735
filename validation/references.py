"""EZ against the reference tables."""

import numpy as np
import polars as pl
from scipy import stats

import ezdiffusion as ezd
from validation.common import REFERENCE, fail_if, table

REPLICATIONS = 400


def run():
    expected = pl.read_csv(REFERENCE / "ez_power.csv")
    found = expected.join(
        ezd.replicate_power(method="ez", replications=REPLICATIONS).table, on=expected.columns[:-1]
    )
    theirs, ours = found["rejection_rate", "rejection_rate_right"].to_numpy().T
    # The reference is good to ±0.015, which is taken as two of its standard errors.
    z = (ours - theirs) / np.sqrt(theirs * (1 - theirs) / REPLICATIONS + 0.0075**2)
    table(
        [
            {
                "Rates": len(z),
                "Mean difference": (ours - theirs).mean(),
                "RMS z": np.sqrt((z**2).mean()),
                "Largest z": np.abs(z).max(),
            }
        ]
    )
    # With Bonferroni's correction, chance alone exceeds this once in 100 runs.
    limit = stats.norm.isf(0.01 / 2 / len(z))
    fail_if(["the largest z"] if np.abs(z).max() > limit else [])
