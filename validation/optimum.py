"""Finding the optimum of the full model."""

from unittest.mock import patch

import numpy as np

from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.methods import METHODS
from validation.common import fail_if, participants, table

STARTS = 40
TARGET = 0.99  # the share of all subjects whose optimum is found


def run():
    rng, spec = (
        np.random.default_rng(1),
        Spec(METHODS["full"], {"contaminants": 0.0}, intervals=False),
    )
    ranges = [(1, 4), (0.8, 1.5), (0, 6), (0, 0.95), (-0.2, 0.85), (0, 1)]
    starts = np.column_stack([rng.uniform(*x, STARTS) for x in ranges])
    rows, misses = [], []
    for trials, count in ((100, 334), (200, 333), (1000, 333)):
        sample = participants(trials, count, trials)[1]
        found = best = spec.estimate(sample).statistics["loglik"]
        for start in starts:  # each by itself, so that no search is cut short for another's sake
            with patch("ezdiffusion.models.ddm.FULL_STARTS", start[None]):
                best = np.fmax(best, spec.estimate(sample).statistics["loglik"])
        misses += list(best - found)
        rows.append(
            {
                "Trials": trials,
                "Subjects": count,
                "Within 0.01": np.mean(best - found < 0.01),
                "Largest gap": (best - found).max(),
            }
        )
    table(
        [
            *rows,
            {
                "Trials": "all",
                "Subjects": len(misses),
                "Within 0.01": np.mean(np.array(misses) < 0.01),
                "Largest gap": max(misses),
            },
        ]
    )
    fail_if(["all subjects"] if np.mean(np.array(misses) < 0.01) < TARGET else [])
