import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ezdiffusion as ezd
from ezdiffusion.base.arrays import expit
from ezdiffusion.engine.wiener.moments import cumulants, upper_logit


def test_the_appendix_example():
    found = ezd.ez(accuracy=0.802, rt_variance=0.112, rt_mean=0.723)
    assert (round(found.drift, 8), round(found.boundary, 7)) == (0.09993853, 0.1399702)
    assert round(found.nondecision, 5) == 0.30003


def test_table_1_gives_table_2():
    found = ezd.ez(
        accuracy=[0.953, 0.953, 0.881, 0.881],
        rt_variance=[0.024, 0.024, 0.009, 0.009],
        rt_mean=[0.517, 0.467, 0.422, 0.372],
    )
    assert found.drift.round(2).tolist() == [0.25] * 4
    assert found.boundary.round(2).tolist() == [0.12, 0.12, 0.08, 0.08]
    assert found.nondecision.round(2).tolist() == [0.30, 0.25, 0.30, 0.25]


def test_forward_then_inverse_returns_the_parameters(rng):
    drift = rng.uniform(-0.5, 0.5, 5000) * 10.0 ** rng.integers(-9, 1, 5000)
    boundary, nondecision = rng.uniform(0.03, 0.25, 5000), rng.uniform(0.1, 1, 5000)
    found = ezd.ez(*ezd.ez_forward(drift, boundary, nondecision, scale=0.1))
    assert_allclose(found.drift, drift, rtol=0, atol=1e-9)
    assert_allclose([found.boundary, found.nondecision], [boundary, nondecision], rtol=1e-9)


@pytest.mark.parametrize("accuracy", [1e-6, 0.2, 0.5 - 1e-9, 0.5 + 1e-12, 0.5001, 0.88, 1 - 1e-9])
def test_equation_7_in_high_precision(accuracy):
    with mpmath.workdps(80):
        p = mpmath.mpf(accuracy)
        odds = mpmath.log(p / (1 - p))
        drift = mpmath.sign(odds) * (odds * (odds * p**2 - odds * p + p - 0.5) / 0.1) ** 0.25
    found = ezd.ez(accuracy, 0.1, 0.8, scale=1)
    assert_allclose([found.drift, found.boundary], [float(drift), float(odds / drift)], rtol=1e-11)


def test_chance_is_the_exact_limit():
    found = ezd.ez(0.5, 0.1, 0.8, scale=1)
    assert found.drift == 0
    assert_allclose([found.boundary, found.nondecision], [2.4**0.25, 0.8 - 2.4**0.5 / 4])
    assert "chance" in found.flags


@pytest.mark.parametrize("drift", [0.01, 1.3, -1.34, 4.5, 40])
@pytest.mark.parametrize("start", [0.1, 0.5, 0.95])
def test_moments_match_the_laplace_transform(drift, start):
    def log_transform(rate):
        q = mpmath.sqrt(mpmath.mpf(drift) ** 2 + 2 * rate)
        return drift * 1.5 * (1 - start) + mpmath.log(
            mpmath.sinh(1.5 * start * q) / mpmath.sinh(1.5 * q)
        )

    with mpmath.workdps(60):
        exact = [float((-1) ** n * mpmath.diff(log_transform, 0, n)) for n in range(1, 6)]
        probability = float(mpmath.exp(log_transform(0)))
    assert_allclose(cumulants(drift, 1.5, start, orders=5), exact, rtol=1e-9)
    assert_allclose(expit(upper_logit(drift, 1.5, start)), probability, rtol=1e-12)


def test_perfect_accuracy_counts_half_an_error():
    found = ezd.ez(1, 0.02, 0.5, trials=50)
    assert found.drift == ezd.ez(0.99, 0.02, 0.5).drift
    assert found.flags == "perfect accuracy"


def test_one_bad_entry_does_not_stop_the_rest():
    found = ezd.ez([0.8, 1.0, np.nan, 80], 0.1, 0.7)
    assert np.isfinite(found.drift).tolist() == [True, False, False, False]
    assert all(found.flags[1:])


@pytest.mark.parametrize(
    ("summaries", "cause"),
    [
        ((0.8, 112_000, 723), "milliseconds"),
        ((0.8, 112_000, 0.723), "milliseconds"),
        ((80, 0.1, 0.7), "percentage"),
        ((1, 0.1, 0.7), "trials="),
        ((0.8, 0, 0.7), "variance"),
        (([0.8, 0.9], [0.1] * 3, 0.7), "same length"),
    ],
)
def test_impossible_summaries_are_refused(summaries, cause):
    with pytest.raises(ezd.InputError, match=cause):
        ezd.ez(*summaries)
