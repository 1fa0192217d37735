"""Simulate the example study in examples/study. No real person is in it.

Two groups of 12 decide whether dots move left or right, in an easy and a hard condition.
Difficulty lowers drift. The older group has wider boundaries and a longer non-decision time.
"""

from pathlib import Path

import numpy as np
import polars as pl

import ezdiffusion as ezd

TRIALS = 200
rng = np.random.default_rng(2007)

for number in range(1, 25):
    older = number > 12
    condition = rng.permutation(np.repeat(["easy", "hard"], TRIALS // 2))
    drift = rng.normal(2.3, 0.3) - np.where(condition == "hard", rng.normal(1.0, 0.15), 0)
    boundary, nondecision = (
        rng.normal(1.1 + 0.3 * older, 0.12),
        rng.normal(0.35 + 0.06 * older, 0.03),
    )
    variability = {"drift_sd": 0.5, "start_range": 0.1, "nondecision_range": 0.1}
    rt, correct = ezd.Diffusion(drift, boundary, nondecision, **variability, scale=1).simulate(
        seed=number
    )
    right = rng.random(TRIALS) < 0.5
    columns = {
        "subject": f"sim{number:02}",
        "group": "older" if older else "younger",
        "age": rng.integers(60, 80) if older else rng.integers(18, 30),
        "condition": condition,
        "stimulus": np.where(right, "right", "left"),
        "response": np.where(right == correct, "right", "left"),
        "correct": correct.astype(int),
        "rt": np.round(rt * 1000).astype(int),
    }
    pl.DataFrame(columns).write_csv(Path(__file__).parent / "study" / f"sim{number:02}.csv")
