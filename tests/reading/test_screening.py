"""The default fence removes lapses, and leaves clean data nearly as they are."""

import numpy as np
import polars as pl
import pytest
from helpers import CASES

import ezdiffusion as ezd

POPULATIONS = {
    "2017": ezd.Population.of_2017(),
    "no variability": ezd.Population(scale=1, drift=2, boundary=1.2, nondecision=0.35),
    "fast": ezd.Population(
        scale=1, drift=(3, 0.6), boundary=(1, 0.15), nondecision=0.28, drift_sd=1, start_range=0.2
    ),
}


def mean_estimates(data, **options):
    table = ezd.fit(ezd.read(data, **options)).table
    return table.select(pl.mean("drift", "boundary", "nondecision")).to_numpy()[0]


@pytest.mark.parametrize("name", POPULATIONS)
def test_mean_estimates_hardly_move(rng, name):
    clean = ezd.simulate(POPULATIONS[name], participants=5000, trials=200, seed=1).table
    is_lapse = rng.random(len(clean)) < 0.01
    lapsed = clean.with_columns(rt=np.where(is_lapse, rng.uniform(2, 3.5, len(clean)), clean["rt"]))
    truth = mean_estimates(clean, screen=False)
    assert np.abs(mean_estimates(clean) / truth - 1).max() < 0.015
    assert np.abs(mean_estimates(lapsed) / truth - 1).max() < 0.03


def test_a_small_study_with_lapses():
    clean, lapsed = (
        mean_estimates(CASES / name, by="condition") for name in ("lapses_clean.csv", "lapses.csv")
    )
    assert np.abs(lapsed / clean - 1).max() < 0.03
    assert "beyond the fence" in ezd.fit(ezd.read(CASES / "lapses.csv")).warnings[-1]
    assert not ezd.fit(ezd.read(CASES / "lapses_clean.csv")).warnings


def test_the_fence_is_the_rule_that_the_manual_states(rng):
    rt = 0.3 + rng.lognormal(-1.5, 1.2, (300, 40))
    low, high = np.quantile(rt, [0.25, 0.75], axis=1, keepdims=True)
    inside = np.ma.array(rt, mask=rt > high + 5 * (high - low))
    limit = inside.mean(axis=1) + 8 * inside.std(axis=1, ddof=1)
    too_slow = inside.mask & (rt > limit.data[:, None])
    data = pl.DataFrame({"subject": np.arange(rt.size) // 40, "rt": rt.ravel(), "correct": 1})
    dropped = ezd.read(data).dropped["row"].to_numpy() - 1
    assert too_slow.any() and np.array_equal(dropped, np.flatnonzero(too_slow))


def test_lapses_that_stay_inside_the_fence_are_flagged(rng):
    slow = ezd.Population(scale=1, drift=1, boundary=1.65, nondecision=0.3)
    clean = ezd.simulate(slow, participants=1000, trials=200, seed=1).table
    is_lapse = rng.random(len(clean)) < 0.01
    lapsed = clean.with_columns(rt=np.where(is_lapse, rng.uniform(2, 5, len(clean)), clean["rt"]))
    trials = ezd.read(lapsed)
    assert trials.table["n_too_slow"].sum() < 0.0025 * len(trials)
    assert trials.heavy_tail in ezd.fit(trials).warnings
    assert ezd.read(clean).heavy_tail is None
