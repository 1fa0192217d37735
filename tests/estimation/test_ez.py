from itertools import product

import numpy as np
import polars as pl
import pytest
from helpers import REAL, REFERENCE, as_sample, draw, margin, needs_real_data, study
from numpy.testing import assert_allclose

import ezdiffusion as ezd
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.methods import METHODS


@needs_real_data
def test_speed_acc_matches_the_reference(cli):
    table = cli(
        'fit --rt rt --correct "response = stim_cat" --subject id --by condition '
        '--where "NOT censor" --no-screen',
        REAL / "classic" / "speed_acc.csv",
    ).table
    expected = pl.read_csv(REFERENCE / "speed_acc_ez.csv")
    assert table[:, :2].equals(expected[:, :2])
    assert_allclose(table[expected.columns[2:]], expected[:, 2:], rtol=1e-9)


@pytest.mark.parametrize(
    ("drift", "boundary", "n"), list(product([1, 2, 3], [0.8, 1.1, 1.4], [50, 250, 1000]))
)
def test_intervals_cover_in_the_papers_cells(rng, drift, boundary, n):
    runs = 4000
    found = Spec(METHODS["ez"]).estimate(
        as_sample(*draw(rng, runs * n, drift, boundary, 0.3), runs)
    )
    for truth, (_, lower, upper) in zip(
        (drift, boundary, 0.3), found.intervals.values(), strict=True
    ):
        covered = np.mean((lower < truth) & (truth < upper))
        assert 0.93 - margin(0.93, runs, 81) < covered < 0.99 + margin(0.99, runs, 81)


def test_bootstrap_agrees_with_the_exact_errors(rng):
    rt, correct = draw(rng, 20_000)
    trials = ezd.read(pl.DataFrame({"rt": rt, "correct": correct}))
    exact, resampled = ezd.fit(trials).table, ezd.fit(trials, bootstrap=400).table
    errors = ["drift_se", "boundary_se", "nondecision_se"]
    # 400 resamples give an SD to 3.5%, and this sample's fourth moment adds about 3%.
    assert_allclose(resampled[errors], exact[errors], rtol=3.3 * np.hypot(0.035, 0.03))
    assert resampled["drift"].equals(exact["drift"])


def test_bootstrap_depends_on_the_seed_alone():
    trials = ezd.read(study(), by="condition")
    one, two, other = (
        ezd.fit(trials, bootstrap=40, seed=s, jobs=j).table for s, j in [(3, 1), (3, 2), (4, 2)]
    )
    assert one.equals(two)
    assert not one.equals(other)


def test_pooling_uses_every_rt():
    data = study(subjects=["a"])
    table = ezd.fit(ezd.read(data), pool_errors=True).table
    assert_allclose(table["rt_mean", "rt_variance"].row(0), [data["rt"].mean(), data["rt"].var()])


def test_scale_multiplies_drift_and_boundary_alone():
    trials = ezd.read(study())
    paper, unit = ezd.fit(trials).table, ezd.fit(trials, scale=1).table
    assert_allclose(unit["drift", "boundary_upper"], paper["drift", "boundary_upper"] * 10)
    assert unit["nondecision"].equals(paper["nondecision"])


def test_each_bad_cell_keeps_its_row_and_its_reason(rng):
    rt, correct = draw(rng, 60)
    cells = {
        "": (rt, correct),
        "perfect accuracy": (rt, True),
        "at or below chance": (rt, np.arange(60) % 3 == 0),
        "too few trials": (rt[:1], True),
        "no variance": (np.full(60, 0.7), correct),
        "negative non-decision time": (np.append(rt[1:], 9), correct | (np.arange(60) == 59)),
        "many time-outs": (np.where(np.arange(60) < 15, np.nan, rt), correct),
    }
    frames = [
        pl.DataFrame({"subject": f"s{i}", "rt": x, "correct": y})
        for i, (x, y) in enumerate(cells.values())
    ]
    table = ezd.fit(ezd.read(pl.concat(frames), screen=False)).table
    assert all(flag in found for flag, found in zip(cells, table["flags"], strict=True))
    assert table["flags"][0] == ""
    assert table["drift"].is_null().to_list() == [False, False, False, True, True, False, False]
