"""Contrasts, differences and adjusted tests of each subject's own estimates, against plain regressions."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from populations import changed, people, row, trials_of
from scipy import stats

import ezdiffusion as ezd


def fitted(rng, levels):
    cells = changed(people(rng, 15, levels), "drift", 0.7, pl.col("condition") == levels[1])
    cells = cells.with_columns(age=pl.col("subject") * 7 % 11 + pl.col("subject") / 3)
    fit = ezd.fit(ezd.read(trials_of(rng, cells), by="condition"), "ez")
    wide = fit.table.pivot("condition", index="subject", values="drift")
    return fit, wide[list(levels)].to_numpy(), cells.unique("subject", maintain_order=True)


def regression(y, *columns):
    """Each coefficient's estimate, the half width of its interval, and its p."""
    design = np.column_stack([np.ones(len(y)), *columns])
    estimates, (squares,), *_ = np.linalg.lstsq(design, y)
    df = len(y) - design.shape[1]
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / df)
    p = 2 * stats.t.sf(np.abs(estimates / errors), df)
    return np.column_stack([estimates, stats.t.isf(0.025, df) * errors, p])


def numbers(test):
    return [test["difference"], test["difference_upper"] - test["difference"], test["p"]]


def test_pairs_are_paired_t_tests_with_holms_correction(rng):
    fit, drift, _ = fitted(rng, "abc")
    pairs = ezd.compare(fit).contrasts.filter(parameter="drift")
    assert pairs["contrast"].to_list() == [
        "b - a",
        "c - a",
        "c - b",
    ]  # and no trend over mere names
    p = np.array(
        [stats.ttest_rel(drift[:, j], drift[:, i]).pvalue for i, j in [(0, 1), (0, 2), (1, 2)]]
    )
    assert_allclose(pairs["p"], p)
    assert_allclose(pairs["p_adjusted"].sort(), np.maximum.accumulate(np.sort(p) * [3, 2, 1]))


@pytest.mark.parametrize(
    ("levels", "values"),
    [
        (["1", "2", "10"], [1, 2, 10]),
        ([".25", ".5", ".75"], [0.25, 0.5, 0.75]),
        (["-0.5", "0", "2"], [-0.5, 0, 2]),
        (["soa-50", "soa-100", "soa-400"], [50, 100, 400]),
        (["Low", "Medium", "High"], [0, 1, 2]),
    ],
)
def test_a_trend_is_the_mean_of_the_subjects_slopes(rng, levels, values):
    fit, drift, _ = fitted(rng, levels)
    trend = ezd.compare(fit).contrasts.filter(parameter="drift", kind="linear trend")
    (expected,) = regression(np.polyfit(values, drift.T, 1)[0])
    assert_allclose(numbers(trend.row(0, named=True)), expected)


@pytest.mark.parametrize("adjust", [None, "age"])
def test_differences_in_a_mixed_design_agree_with_regression(rng, adjust):
    fit, drift, subjects = fitted(rng, "ab")
    result = ezd.compare(fit, within="condition", between="group", adjust=adjust)
    in_y = (subjects["group"] == "y").to_numpy()
    others = [subjects["age"] - subjects["age"].mean()] if adjust else []
    change = drift[:, 1] - drift[:, 0]
    of_change = regression(change, in_y - 0.5, *others)
    assert_allclose(numbers(row(result, "drift")), of_change[0])
    assert_allclose(numbers(row(result, "drift", "group:condition")), of_change[1])
    of_mean = regression(drift.mean(axis=1), in_y, *others)
    assert_allclose(numbers(row(result, "drift", "group")), of_mean[1])
    simple = result.contrasts.filter(parameter="drift", at="group = x").row(0, named=True)
    assert_allclose(numbers(simple), regression(change, in_y, *others)[0])


def test_a_covariate_that_is_the_group_cannot_be_held_constant(rng):
    fit, _, _ = fitted(rng, "ab")
    with pytest.raises(ezd.InputError, match="no longer differs"):
        ezd.compare(fit, between="group", adjust="CASE WHEN subject < 10 THEN 1 ELSE 2 END")
