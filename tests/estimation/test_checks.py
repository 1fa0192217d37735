import numpy as np
import polars as pl
import pytest
from helpers import draw, margin, study, two_choice
from numpy.testing import assert_allclose
from scipy import stats

import ezdiffusion as ezd
from ezdiffusion.estimation.ez.advice import BIAS, SPEED, advice_for


def rows(data, name, **options):
    return ezd.check(ezd.read(data, **options)).table.filter(check=name)


def test_skew_is_dagostinos_test():
    data = study(subjects=["a"])
    found, rt = rows(data, "skew"), data.filter(correct=1)["rt"]
    assert_allclose(found["effect", "statistic", "p"].row(0), [stats.skew(rt), *stats.skewtest(rt)])
    assert found["result"][0] == "pass"


@pytest.mark.parametrize(("drift", "n"), [(1, 50), (2, 100), (3, 250), (1, 1000)])
def test_false_alarms_stay_under_7_percent(rng, drift, n):
    data = two_choice(rng, n, 3000, drift, 1.1)
    table = ezd.check(ezd.read(data, response="response", stimulus="stimulus")).table
    for name in ("error speed", "start bias"):
        tested = table.filter(pl.col("statistic").is_not_null(), check=name)
        assert (tested["result"] == "fail").mean() < 0.05 + margin(0.05, tested.height, 8) < 0.071


def test_symmetric_rts_fail(rng):
    data = pl.DataFrame({"rt": rng.uniform(0.3, 1, 300), "correct": rng.random(300) < 0.8})
    assert rows(data, "skew")["result_bonferroni"][0] == "fail"


def test_skew_that_falls_with_difficulty_fails(rng):
    easy = pl.DataFrame(dict(zip(("rt", "correct"), draw(rng, 2000, 3), strict=True)))
    hard = pl.DataFrame({"rt": rng.normal(1, 0.1, 2000), "correct": rng.random(2000) < 0.7})
    data = pl.concat(
        [easy.with_columns(level=pl.lit("easy")), hard.with_columns(level=pl.lit("hard"))]
    )
    assert rows(data, "skew rise", by="level")["level", "result"].rows() == [("hard", "fail")]


def test_slow_errors_fail_and_fit_says_so(rng):
    rt, correct = draw(rng, 3000, 2, 1.4, 0.3, 0.5, 2)
    data = pl.DataFrame({"rt": rt, "correct": correct})
    found = rows(data, "error speed")
    assert found["result"][0] == "fail" and found["effect"][0] > 0
    assert any("checks fail: error speed" in line for line in ezd.fit(ezd.read(data)).warnings)


@pytest.mark.parametrize("by", [None, "stimulus"])
def test_a_biased_start_fails_and_points_to_ez2(rng, by):
    result = ezd.check(ezd.read(two_choice(rng, 1000, start=0.65), by=by))
    assert set(result.table.filter(check="start bias")["result"]) == {"fail"}
    assert any("ez2" in line for line in result.warnings)


@pytest.mark.parametrize(
    ("check", "upper", "options", "option"),
    [
        (SPEED, None, {"method": "ez"}, "method"),
        (SPEED, None, {"method": "simple"}, "drift_sd"),
        (SPEED, None, {"method": "regularized", "start_range": 0}, "start_range"),
        (SPEED, None, {"method": "regularized"}, None),
        (BIAS, "a", {"method": "ez"}, "method"),
        (BIAS, None, {"method": "simple"}, "upper"),
        (BIAS, "a", {"method": "simple", "start": 0.5}, "start"),
        (BIAS, "a", {"method": "simple"}, None),
        (BIAS, None, {"method": "ez2"}, None),
    ],
)
def test_advice_names_only_what_the_fit_lacks(rng, check, upper, options, option):
    trials = ezd.read(two_choice(rng, 100), upper=upper)
    advice = advice_for(check, ezd.fit(trials, **options).estimates)
    assert advice.option == option
    assert (advice.code == "allowed_for") == (option is None)


def test_few_errors_give_no_verdict(rng):
    data = pl.DataFrame({"rt": draw(rng, 50)[0], "correct": np.arange(50) > 1})
    assert rows(data, "error speed")["result", "p"].row(0) == ("too few errors to tell", None)


def test_ez2_flags_every_cell_if_no_subject_saw_both_stimuli():
    data = study(subjects=["a", "b"])
    stimulus = pl.when(pl.col("subject") == "a").then(pl.lit("left")).otherwise(pl.lit("right"))
    trials = ezd.read(data.with_columns(stimulus=stimulus), stimulus="stimulus")
    assert ezd.fit(trials, "ez2").table["flags"].str.contains("no solution").all()
