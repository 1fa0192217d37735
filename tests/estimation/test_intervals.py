"""The limits of intervals, against profiles that SciPy finds by brute force."""

import numpy as np
import polars as pl
import pytest
from helpers import as_sample, draw, margin
from nine_parameters import Lognormal
from numpy.testing import assert_allclose
from scipy import optimize, stats

import ezdiffusion as ezd
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.likelihood import profiles
from ezdiffusion.estimation.methods import METHODS

MAIN = ["drift", "boundary", "nondecision"]
TRUTH = {
    "drift": 2.0,
    "boundary": 1.3,
    "nondecision": 0.4,
    "drift_sd": 1.3,
    "start_range": 0.3,
    "nondecision_range": 0.18,
}
TIES = {"boundary": "~ 1", "nondecision": "~ 1"}


def read(model, n, subjects=1, levels=1, deadline=None):
    rt, upper = model.simulate(n * subjects, seed=1)
    row = np.arange(len(rt))
    rt = np.where(rt < (deadline or np.inf), rt, np.nan)
    columns = {"subject": row // n, "level": row % levels, "rt": rt, "correct": upper}
    frame = pl.DataFrame(columns, nan_to_null=True)
    return ezd.read(frame, by="level", deadline=deadline, screen=False)


def limits_of(table, name):
    return table[f"{name}_lower", name, f"{name}_upper"].to_numpy().T


def signed_root(loglik, estimate, k, value):
    """The root of the deviance when coefficient `k` is held at `value`, and the others are refitted."""

    def held(others):
        return -loglik(np.insert(others * np.delete(estimate, k), k, value))

    start = np.ones(len(estimate) - 1)
    found = optimize.minimize(held, start, method="Nelder-Mead", options={"xatol": 1e-2})
    return np.sqrt(2 * (loglik(estimate) + found.fun))


def test_critical_deviances_are_those_of_chi_squared():
    expected = stats.chi2.ppf(0.95, [0.25, 0.5, 1, 1.5, 2])
    assert_allclose(profiles.CRITICAL_DEVIANCES, expected, atol=1e-4)


@pytest.mark.checked
@pytest.mark.parametrize("formula", ["~ 1", "~ level"])
def test_limits_lie_on_the_profile(formula):
    """With a slope, the middle level's drift is a sum of two coefficients."""
    n = 1500
    trials = read(ezd.Diffusion(**TRUTH, scale=1), n, levels=3)
    rt, upper = ezd.Diffusion(**TRUTH, scale=1).simulate(n, seed=1)
    fixed = {"start_range": 0, "contaminants": 0}
    table = ezd.fit(trials, "full", scale=1, drift=formula, **TIES, **fixed).table
    middle = table.row(1, named=True)
    names = [*MAIN, "drift_sd", "nondecision_range"]
    estimate = [middle[name] for name in names]
    if formula == "~ level":
        estimate.append(table["drift"][2] - middle["drift"])

    def loglik(x):
        values = dict(zip(names, np.abs(x), strict=False))
        slope = sum(x[len(names) :])
        total = 0.0
        for level in range(3):
            at_level = values | {"drift": values["drift"] + slope * (level - 1)}
            density = ezd.Diffusion(**at_level, scale=1).pdf(rt[level::3], upper[level::3])
            total += np.log(density + 1e-300).sum()
        return total

    for k, name in enumerate(MAIN):
        for end in ("lower", "upper"):
            root = signed_root(loglik, np.array(estimate), k, middle[f"{name}_{end}"])
            assert abs(root - 1.97) < 0.1, (name, end)


@pytest.mark.parametrize("method", ["full", "regularized"])
def test_intervals_cover_with_100_trials(method):
    runs = 500
    found = ezd.recover(method=method, trials=100, replications=runs, seed=7, jobs=1).table
    coverage = found.filter(pl.col("estimated").is_in(MAIN))["coverage"].to_numpy()
    assert (np.abs(coverage - 0.955) < margin(0.955, runs, 6)).all()


def test_ez_covers_drift_when_errors_are_rare(rng):
    runs = 20_000
    sample = as_sample(*draw(rng, runs * 50, 3, 1.4), runs)
    _, lower, upper = Spec(METHODS["ez"]).estimate(sample).intervals["drift"]
    assert 0.95 < np.mean((lower < 3) & (upper > 3)) < 0.976


@pytest.mark.checked
@pytest.mark.parametrize("method", ["simple", "full", "regularized"])
@pytest.mark.parametrize(
    ("levels", "deadline", "options"),
    [
        (1, None, {}),
        (1, 0.9, {}),
        (1, None, {"objective": "quantile"}),
        (2, None, {"drift": "~ C(level)"}),
        (15, None, {"drift": "~ C(level)", **TIES}),
    ],
)
def test_intervals_hold_their_estimates_and_no_negative_time(method, levels, deadline, options):
    quick = ezd.Diffusion(**TRUTH | {"nondecision": 0.02, "nondecision_range": 0.02}, scale=1)
    trials = read(quick, 60, subjects=8, levels=levels, deadline=deadline)
    table = ezd.fit(trials, method, **options).table
    for name in MAIN:
        lower, estimate, upper = limits_of(table, name)
        assert ((lower <= estimate) & (estimate <= upper) & (lower < upper)).all()
    assert table["nondecision_lower"].min() >= 0


def test_items_keep_wald_intervals_but_shared_parameters_do_not():
    trials = read(ezd.Diffusion(**TRUTH, scale=1), 900, levels=profiles.MOST_VALUES + 1)
    table = ezd.fit(trials, "full", drift="~ C(level)", **TIES).table
    lower, estimate, upper = limits_of(table, "drift")
    assert_allclose(upper - estimate, estimate - lower)
    lower, estimate, upper = limits_of(table, "nondecision")
    assert not np.allclose(upper - estimate, estimate - lower, rtol=0.01)


def test_a_users_model_gets_profiles_that_match_wald_with_many_trials():
    model = Lognormal(drift=1.2, boundary=1.2, delay=0.3, slow_share=0.1, scale=1)
    table = ezd.fit(read(model, 4000), "full", model=Lognormal, scale=1).table
    for name in ("drift", "boundary", "delay"):
        lower, estimate, upper = limits_of(table, name)
        assert_allclose((upper - lower) / (2 * 1.96), table[f"{name}_se"], rtol=0.15)
        assert upper - estimate != pytest.approx(estimate - lower)
