import numpy as np
import oracle
import polars as pl
import pytest
from helpers import REFERENCE
from numpy.testing import assert_allclose
from scipy import stats

import ezdiffusion as ezd

FULL = {
    "drift": 2.2,
    "boundary": 1.2,
    "nondecision": 0.4,
    "start": 0.45,
    "drift_sd": 1.0,
    "start_range": 0.3,
    "nondecision_range": 0.2,
}


def wide(seed):
    parameters = oracle.wide_parameters(np.random.default_rng(seed))
    return parameters, ezd.Diffusion(**parameters, scale=1)


def test_the_reference_values():
    table = pl.read_csv(REFERENCE / "density_cdf.csv")
    model, upper = (
        ezd.Diffusion(**table[list(FULL)].to_dict(), scale=1),
        table["response"] == "upper",
    )
    assert_allclose(model.pdf(table["rt"], upper), table["density"], rtol=1e-6)
    assert_allclose(model.cdf(table["rt"], upper), table["cdf"], rtol=0, atol=1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_the_log_density_is_right_far_into_both_tails(seed):
    parameters, model = wide(seed)
    rt, lead = (
        model.simulate(5, seed=seed).rt,
        parameters["nondecision"] - parameters["nondecision_range"] / 2,
    )
    rt = np.tile(
        [
            *rt,
            lead + (rt.min() - lead) / 2,
            lead + (rt.min() - lead) / 30,
            rt.max() * 3,
            rt.max() * 300,
        ],
        2,
    )
    upper = np.arange(len(rt)) < len(rt) / 2
    exact = [oracle.log_density(*trial, **parameters) for trial in zip(rt, upper, strict=True)]
    assert_allclose(model.logpdf(rt, upper), exact, rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_the_cdf_never_falls_and_sums_to_one(seed):
    _, model = wide(seed)
    times = np.append(np.geomspace(1e-3, 500, 2000), np.inf)
    lower, upper = model.cdf(times, False), model.cdf(times, True)
    assert (np.diff([lower, upper]) >= 0).all()
    assert_allclose([lower[-1] + upper[-1], upper[-1]], [1, model.probability()], rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", ["drift_sd", "start_range", "nondecision_range", "contaminants"])
@pytest.mark.parametrize("size", [1e-13, 1e-8, 2e-7])
def test_each_variability_goes_smoothly_to_zero(name, size):
    rt = np.linspace(0.45, 1.5, 30)
    near, at = (ezd.Diffusion(**FULL | {name: x}, scale=1) for x in (size, 0))
    assert_allclose(
        [near.pdf(rt, True), near.cdf(rt, False)],
        [at.pdf(rt, True), at.cdf(rt, False)],
        rtol=1e-6,
        atol=1e-7,
    )


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"drift": 0, "drift_sd": 0},
        {"drift": -3, "start": 0.8},
        {"drift": 40, "start_range": 0, "nondecision_range": 0},
        {"start": 0.1, "start_range": 0.2, "contaminants": 0.1},
    ],
)
def test_ten_million_trials_follow_the_closed_forms_and_the_cdf(change):
    model, n = ezd.Diffusion(**FULL | change, scale=1), 10_000_000
    rt, upper = model.simulate(n, seed=1)
    side = upper.mean() > 0.5
    own, (mean, variance, _) = rt[upper == side], model.moments(side)
    times = model.quantile(np.linspace(0.02, 0.98, 25), side)
    expected = np.array([model.probability(), *model.cdf(times, True), *model.cdf(times, False)])
    found = [
        upper.mean(),
        *(np.mean((rt < t) & (upper == x)) for x in (True, False) for t in times),
    ]
    z = stats.norm.isf(0.0005 / 265)  # 53 comparisons in each of 5 models
    assert (
        np.abs(found - expected) <= z * np.sqrt(np.abs(expected * (1 - expected)) / n) + 1e-7
    ).all()
    assert abs(own.mean() - mean) < z * np.sqrt(variance / len(own))
    assert abs(own.var() - variance) < z * np.sqrt(np.var((own - mean) ** 2) / len(own))


def test_a_seed_gives_the_same_trials_on_any_threads():
    one, two = (ezd.Diffusion(**FULL, scale=1).simulate(100_000, seed=3, jobs=x) for x in (1, 2))
    assert np.array_equal(one, two)


def test_parameters_may_differ_by_trial(rng):
    drift = rng.normal(1, 1, 50)
    model = ezd.Diffusion(**FULL | {"drift": drift}, scale=1)
    rt, upper = model.simulate(seed=1)
    each = [
        ezd.Diffusion(**FULL | {"drift": v}, scale=1).pdf(*x)
        for v, *x in zip(drift, rt, upper, strict=True)
    ]
    assert_allclose(model.loglik(rt, upper), np.log(each).sum())


def test_scale_changes_nothing_but_the_numbers():
    model = ezd.Diffusion(**FULL, scale=1)
    assert_allclose(model.rescaled(0.1).drift_sd, 0.1)
    assert_allclose(model.rescaled(0.1).pdf(0.7, True), model.pdf(0.7, True))


def test_impossible_and_missing_rts():
    for model in (ezd.Diffusion(**FULL, scale=1), ezd.Diffusion(1, 1, 0.3, scale=1)):
        assert_allclose(model.pdf([-1, 0.29, np.inf, np.nan], 1), [0, 0, 0, np.nan])


@pytest.mark.parametrize(
    "change",
    [
        {"boundary": 0},
        {"start": 1},
        {"drift": np.nan},
        {"drift_sd": -1},
        {"start_range": 0.95},
        {"nondecision": 400},
        {"nondecision_range": 0.9},
        {"contaminants": 5},
    ],
)
def test_impossible_parameters_are_refused_by_name(change):
    with pytest.raises(ezd.InputError, match=f"^{next(iter(change))} "):
        ezd.Diffusion(**FULL | change, scale=1)
