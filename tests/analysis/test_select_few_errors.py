"""Tied EZ and its cross-validation, when cells have few errors or few trials."""

import numpy as np
import polars as pl
import pytest
from helpers import CASES, as_sample, draw
from numpy.testing import assert_allclose
from scipy import stats

import ezdiffusion as ezd
from ezdiffusion.base.arrays import expit
from ezdiffusion.engine.wiener.truncated_moments import Edges
from ezdiffusion.estimation.ez import targets
from ezdiffusion.estimation.ez.summaries import summarise
from ezdiffusion.estimation.ez.targets import Targets


def study(rng, first, second, sizes, subjects=40):
    """Two conditions, each with its drift, boundary and non-decision time, and its trials."""
    cells = []
    for subject in range(subjects):
        for condition, parameters, n in zip("ab", (first, second), sizes, strict=True):
            rt, correct = draw(rng, n, *parameters)
            columns = {"subject": subject, "condition": condition, "rt": rt, "correct": correct}
            cells.append(pl.DataFrame(columns))
    return ezd.read(pl.concat(cells), by="condition")


def test_drift_ranks_first_at_98_against_93_percent_correct():
    trials = ezd.read(CASES / "select_high_accuracy.csv")
    best = ezd.select(trials, "ez", within="condition").overall.row(0, named=True)
    assert (best["model"], best["rank_aic"], best["rank_bic"]) == ("drift", 1, 1)


@pytest.mark.parametrize("sizes", [(60, 60), (72, 24)])
@pytest.mark.parametrize("drift", [1.7, 3.2])
@pytest.mark.parametrize(
    ("model", "change"),
    [
        ("none", [0, 0, 0]),
        ("drift", [-1.2, 0, 0]),
        ("boundary", [0, 0.4, 0]),
        ("nondecision", [0, 0, 0.07]),
    ],
)
def test_the_true_model_is_picked(rng, model, change, drift, sizes):
    first = np.array([drift, 1.25, 0.35])
    trials = study(rng, first, first + change, sizes)
    assert ezd.select(trials, "ez", repeats=3).best == {"condition": model}


def test_tied_estimates_do_not_run_away_when_there_are_no_errors(rng):
    trials = study(rng, (4.5, 1.4), (3.5, 1.4), (30, 12), subjects=200)
    table = ezd.fit(trials, boundary="~ 1", nondecision="~ 1", scale=1).table
    # The true log odds are at most 6.3, and those of a twentieth of an error in 30 trials are 6.4.
    assert (table["drift"] * table["boundary"]).max() < 12
    assert table["flags"].str.contains("converge").mean() < 0.02


def test_accuracy_counts_by_its_binomial_deviance(rng):
    rt, _ = draw(rng, 3 * 30)
    errors = np.array([1, 3, 15])
    correct = (np.arange(30) >= errors[:, None]).ravel()
    targets = Targets.of(summarise(as_sample(rt, correct, 3)), None)
    residuals, _ = targets.residuals(np.tile([4.0, 1.5, 0.3], (3, 1)))
    best, predicted = (stats.binom.logpmf(errors, 30, p) for p in (errors / 30, expit(-6.0)))
    assert_allclose(residuals[:, 0] ** 2, 2 * (best - predicted))


def test_the_slopes_match_differences_when_there_are_no_errors(rng):
    rt, _ = draw(rng, 60 * 20)
    targets = Targets.of(summarise(as_sample(rt, np.ones(len(rt), bool), 60)), None)
    parameters = rng.uniform([1, 0.8, 0.2], [6, 2, 0.45], (60, 3))
    _, slopes = targets.residuals(parameters)
    for k, step in enumerate(1e-6 * np.eye(3)):
        below, above = (targets.residuals(parameters + x)[0] for x in (-step, step))
        assert_allclose(slopes[..., k], (below - above) / 2e-6, rtol=1e-5, atol=1e-5)


def test_a_search_under_a_deadline_does_not_sum_the_series_for_absurd_log_odds():
    """At these log odds the series has millions of terms, which took minutes."""
    edges = Edges(*np.array([[-np.inf], [0.4]]), *np.array([[[2.0]], [[0.6]], [[1.0]]]))
    of_mean, _ = targets._truncated_predictions(*np.array([[1e5], [1e3], [0.3]]), edges)
    assert np.isnan(of_mean[0]).all()
