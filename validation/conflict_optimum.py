"""Finding the optimum of the models that change with time."""

from unittest.mock import patch

import numpy as np

import ezdiffusion as ezd
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.methods import METHODS
from ezdiffusion.models.catalogue import MODELS
from ezdiffusion.studies.experiments import StudyProtocol
from validation.common import fail_if, table

STARTS = 40
SUBJECTS = 200
TARGET = 0.95
# Both the subjects and the starts are drawn evenly from these ranges, which are wider than the
# typical populations.
RANGES = {
    "dmc": {
        "drift": (2, 8),
        "boundary": (0.7, 1.6),
        "nondecision": (0.25, 0.4),
        "nondecision_sd": (0.01, 0.06),
        "amplitude": (0.03, 0.28),
        "peak_time": (0.02, 0.24),
        "start_shape": (2, 8),
    },
    "ssp": {
        "drift": (2, 7),
        "boundary": (0.8, 1.8),
        "nondecision": (0.25, 0.4),
        "nondecision_range": (0.04, 0.22),
        "spotlight": (1, 2.6),
        "shrink_rate": (8, 50),
    },
    "collapsing": {
        "drift": (0.3, 3),
        "boundary": (1.2, 3.2),
        "nondecision": (0.2, 0.45),
        "nondecision_range": (0.02, 0.25),
        "collapse_rate": (0, 2),
    },
}


def gaps(name, trials, rng):
    """How far each subject's fit falls short of the best of the random starts."""
    model, ranges = MODELS[name], RANGES[name]
    population = ezd.Population.typical(name)
    columns = {x: np.full(SUBJECTS, mean) for x, mean in population.means.items()}
    columns |= {x: rng.uniform(*limits, SUBJECTS) for x, limits in ranges.items()}
    sample = StudyProtocol(population, trials).run(rng, np.column_stack(list(columns.values())))
    spec = Spec(METHODS["full"], {"contaminants": 0.0}, model, intervals=False)

    def fitted():
        return spec.estimate(sample).statistics["loglik"].reshape(SUBJECTS, -1).sum(axis=1)

    found = best = fitted()
    for _ in range(STARTS):  # each by itself, so that no search is cut short for another's sake
        start = {x: rng.uniform(*limits) for x, limits in ranges.items()}
        with patch.object(model, "starting_values", return_value=start):
            best = np.fmax(best, fitted())
    return np.nan_to_num(best - found, nan=np.inf)


def run(seed=1):
    rng = np.random.default_rng(seed)
    rows = []
    for name in RANGES:
        for trials in (200, 1000):
            gap = gaps(name, trials, rng)
            shares = {f"Within {x}": np.mean(gap < x) for x in (0.01, 0.1)}
            rows.append({"Model": name, "Trials": trials, **shares, "Largest gap": gap.max()})
    table(rows)
    fail_if([f"{x['Model']}, {x['Trials']}" for x in rows if x["Within 0.01"] < TARGET])
