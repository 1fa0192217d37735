"""Simulated data, and tolerances that come from the Monte Carlo error."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from ezdiffusion.data.sample import Sample
from ezdiffusion.engine.wiener.simulation import simulate

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
CASES = ROOT / "tests" / "cases"
EXAMPLE = ROOT / "examples" / "study"
REAL = ROOT.parent / "shared" / "data"
needs_real_data = pytest.mark.skipif(
    not REAL.exists(), reason="the real data sets belong to others, and are not in ../shared/data"
)


def margin(rate, runs, comparisons=1):
    """How far an observed rate may stray before a right method fails once in 1,000 seeds."""
    return stats.norm.isf(0.0005 / comparisons) * np.sqrt(rate * (1 - rate) / runs)


def draw(rng, n, drift=2.0, boundary=1.2, nondecision=0.35, start=0.5, *variabilities):
    rt, upper = np.empty(n), np.empty(n, bool)
    row = np.zeros((1, 8))
    row[0, : 4 + len(variabilities)] = drift, boundary, nondecision, start, *variabilities
    simulate(rng, row, rt, upper)
    return rt, upper


def as_sample(rt, correct, cells):
    """Equal runs of trials, each a subject of its own."""
    labels = pl.DataFrame({"subject": np.arange(cells).astype(str)})
    return Sample(labels, np.arange(cells + 1) * (len(rt) // cells), rt, correct)


def two_choice(rng, n, subjects=1, drift=1.5, boundary=1.2, nondecision=0.35, start=0.5):
    """Stimulus A drifts up and B down."""
    total = n * subjects
    is_a = np.arange(total) % 2 == 0
    up, down = (draw(rng, total, v, boundary, nondecision, start) for v in (drift, -drift))
    return pl.DataFrame(
        {
            "subject": np.repeat(np.arange(subjects), n),
            "stimulus": np.where(is_a, "a", "b"),
            "response": np.where(np.where(is_a, up[1], down[1]), "a", "b"),
            "rt": np.where(is_a, up[0], down[0]),
        }
    )


def study(seed=0, subjects=("007", "07", "José"), n=40):
    """Trials by subject and condition, with RTs to the millisecond."""
    rng = np.random.default_rng(seed)
    cells = []
    for subject in subjects:
        for condition, drift in (("easy", 2.0), ("hard", 1.0)):
            rt, correct = draw(rng, n, drift)
            columns = {"rt": rt.round(3), "correct": correct.astype(int)}
            cells.append(pl.DataFrame({"subject": subject, "condition": condition, **columns}))
    return pl.concat(cells)
