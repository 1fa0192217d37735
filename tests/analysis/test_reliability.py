"""The reliability of differences, and test-retest reliability."""

import numpy as np
import polars as pl
import pytest
from helpers import REAL, margin, needs_real_data, two_choice
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import ezdiffusion as ezd
from ezdiffusion.analysis import split_half
from ezdiffusion.analysis.retest import intraclass_correlation, retest_measures

PARAMETERS = ["drift", "boundary", "nondecision"]


def simulated(drift, trials):
    """Trials from true drifts by subject, session and condition."""
    rt, correct = ezd.Diffusion(drift.reshape(-1, 1), 1.2, 0.35, scale=1).simulate(trials, seed=1)
    subject, session, condition = np.indices(drift.shape).reshape(3, -1).repeat(trials, axis=1)
    return pl.DataFrame(
        {
            "subject": subject,
            "session": session + 1,
            "condition": np.array(["easy", "hard", "harder"])[condition],
            "rt": rt.ravel(),
            "correct": correct.ravel(),
        }
    )


@pytest.fixture(scope="module")
def data():
    return simulated(np.random.default_rng(0).normal(1.5, 0.4, (12, 2, 2)), trials=60)


def row(result, **labels):
    return result.table.filter(**labels).row(by_predicate=pl.lit(True), named=True)


def test_a_difference_has_the_reliability_of_its_share_of_true_variance(rng):
    easy = rng.normal(2, 0.5, 400)
    cost = rng.normal(0.6, 0.3, 400)
    trials = ezd.read(simulated(np.stack([easy, easy - cost], -1)[:, None], 150), by="condition")
    result = ezd.reliability(trials, repeats=5)
    estimated = np.diff(ezd.fit(trials, scale=1).table["drift"].to_numpy().reshape(-1, 2))
    expected = cost.var() / estimated.var()
    found = row(result, condition="hard - easy", parameter="drift")["reliability"]
    # A reliability of r has a standard error near 2 (1 − r) / √n.
    assert abs(found - expected) < 3.3 * 2 * (1 - expected) / np.sqrt(400)
    assert abs(row(result, condition="hard - easy", parameter="boundary")["r"]) < 3.3 / np.sqrt(400)


def test_differences_follow_at_each_level_of_the_other_conditions(data):
    data = data.with_columns(group=pl.col("subject") % 2)
    table = ezd.reliability(ezd.read(data, by=["group", "condition", "session"]), repeats=2).table
    labels = table.filter(parameter="drift", group="0")["condition", "session"].rows()
    assert labels[4:] == [
        ("hard - easy", "1"),
        ("hard - easy", "2"),
        ("easy", "2 - 1"),
        ("hard", "2 - 1"),
    ]
    assert set(table["group"]) == {"0", "1"} and set(table["n_subjects"]) == {6}


def test_many_levels_get_no_differences(data):
    trials = ezd.read(data.with_columns(item=pl.int_range(pl.len()) % 7), by="item")
    assert ezd.reliability(trials, repeats=1).table.height == 7 * 3


@pytest.mark.parametrize("retest", [None, "session"])
def test_tied_parameters_get_no_differences(data, retest):
    result = ezd.reliability(ezd.read(data, by="condition"), retest=retest, boundary="~ 1")
    differences = result.table.filter(condition="hard - easy")
    assert differences["parameter"].to_list() == ["drift", "nondecision"]


def test_a_difference_is_of_drift_toward_the_correct_response(rng):
    # Subjects differ in ability, which the difference of signed drifts would count twice.
    people = [
        two_choice(rng, 1500, drift=drift).with_columns(subject=subject)
        for subject, drift in enumerate(np.linspace(1, 3, 60))
    ]
    result = ezd.reliability(ezd.read(pl.concat(people)), "ez2", repeats=3)
    assert row(result, stimulus="a", parameter="drift")["r"] > 0.5
    assert abs(row(result, stimulus="b - a", parameter="drift")["r"]) < 3.3 / np.sqrt(60)
    assert "start" not in result.table.filter(stimulus="b - a")["parameter"]


@pytest.mark.parametrize("slope", [-1, -0.5, -0.1, 0, 1])
def test_low_and_perfect_correlations_give_ordered_numbers(rng, slope):
    first, noise = rng.normal(size=(2, 5, 30))
    pairs = np.stack([first, slope * first + (1 - abs(slope)) * noise], axis=1)
    pairs[0, 0, 2:] = np.nan
    pairs[1] = 0
    found = split_half.measures(pairs)
    assert -1 <= found["reliability_lower"] <= found["reliability"]
    assert found["reliability"] <= found["reliability_upper"] <= 1
    assert_allclose(found["r"], split_half.measures(pairs[2:])["r"])


def test_the_icc_is_that_of_shrout_and_fleiss():
    judges = [[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]]
    found = intraclass_correlation(np.array(judges, float))
    assert_allclose(found, [0.29, 0.02, 0.76], atol=0.005)


@pytest.mark.parametrize(("occasions", "true_sd"), [(2, 1.5), (2, 0), (4, 0.7)])
def test_the_interval_covers_the_true_icc(rng, occasions, true_sd):
    truth = true_sd**2 / (true_sd**2 + 0.2**2 + 1)
    covered = []
    for _ in range(1000):
        values = rng.normal(0, true_sd, 30) + rng.normal(0, 0.2, (occasions, 1))
        icc, lower, upper = intraclass_correlation(values + rng.normal(size=values.shape))
        assert lower < icc < upper
        covered.append(lower < truth < upper)
    assert abs(np.mean(covered) - 0.95) < margin(0.95, 1000, comparisons=3)


def test_occasions_that_agree_fully_or_not_at_all():
    x = np.arange(6.0)
    assert retest_measures(np.array([x, x]))["reliability_lower"] == 1
    assert np.isnan(retest_measures(np.ones((2, 6)))["reliability"])
    opposite = retest_measures(np.array([x, 5 - x]))
    assert opposite["reliability_lower"] <= opposite["reliability"] < 0


def test_practice_lowers_the_icc_but_not_the_correlation(rng):
    practice = np.array([0, 0.4, 0.8])
    drift = rng.normal(1.2, 0.5, (200, 1)) + rng.normal(0, 0.2, (200, 3)) + practice
    trials = ezd.read(simulated(drift[..., None], 200))
    found = row(ezd.reliability(trials, retest="session"), parameter="drift")
    # The sampling variance of a drift is near 1 / (trials × mean decision time).
    variance = 0.5**2 + 0.2**2 + 1 / (200 * 0.28)
    tolerance = 3.3 * (1 - 0.5**2) / np.sqrt(3 * 200)
    assert abs(found["r"] - 0.5**2 / variance) < tolerance
    assert abs(found["reliability"] - 0.5**2 / (variance + practice.var(ddof=1))) < tolerance


@pytest.mark.parametrize("method", ["ez", "simple"])
def test_each_occasion_is_fitted_by_itself(data, method):
    options = {"drift": "~ condition", "boundary": "~ 1", "jobs": 1}
    sessions = [ezd.read(data.filter(session=x), screen=False) for x in (1, 2)]
    tables = [ezd.fit(x, method, **options).table for x in sessions]
    trials = ezd.read(data, screen=False)
    result = ezd.reliability(trials, method, retest="session", **options)
    boundaries = [x.filter(condition="easy")["boundary"] for x in tables]
    costs = [np.diff(x["drift"].to_numpy())[::2] for x in tables]
    for labels, values in [(("easy", "boundary"), boundaries), (("hard - easy", "drift"), costs)]:
        found = row(result, condition=labels[0], parameter=labels[1])
        assert_allclose(found["r"], np.corrcoef(values)[0, 1], atol=1e-4)


def test_it_makes_no_difference_where_else_the_occasions_are_named(data):
    trials = ezd.read(data, by="condition", screen=False)
    plain = ezd.reliability(trials, retest="session", boundary="~ 1")
    trials = ezd.read(data, by=["session", "condition"], screen=False)
    named = ezd.reliability(trials, retest="Session", boundary="~ session")
    assert_frame_equal(plain.table, named.table)


def test_subjects_who_lack_an_occasion_are_left_out_and_named(data):
    lacking = data.filter((pl.col("subject") != 7) | (pl.col("session") == 1))
    result = ezd.reliability(ezd.read(lacking), retest="session")
    without = ezd.reliability(ezd.read(data.filter(pl.col("subject") != 7)), retest="session")
    assert_frame_equal(result.table, without.table)
    assert [x.values["subjects"] for x in result.warnings] == [["7"]]


@pytest.mark.parametrize(
    ("retest", "by", "code"),
    [
        ("group", None, "one_occasion"),
        ("subject", None, "retest_not_column"),
        ("rare", None, "too_few_retested"),
        ("session", "day", "nothing_repeated"),
        (["session"], None, "retest_not_column"),
    ],
)
def test_columns_that_are_no_occasions_are_refused(data, retest, by, code):
    data = data.with_columns(
        group=pl.col("subject") % 2,
        rare=pl.when(pl.col("subject") < 3).then("session").otherwise(1),
        day="session",
    )
    with pytest.raises(ezd.InputError) as raised:
        ezd.reliability(ezd.read(data, by=by), retest=retest)
    assert raised.value.message.code == code


def test_the_stimulus_is_no_occasion(rng):
    with pytest.raises(ezd.InputError, match="tells the stimuli apart"):
        ezd.reliability(ezd.read(two_choice(rng, 100, subjects=5)), retest="stimulus")


def test_the_command_takes_retest(cli, data):
    data.write_csv("trials.csv")
    table = cli("reliability trials.csv --by condition --retest session").table
    assert table["parameter"].to_list() == PARAMETERS * 3 and "session" not in table.columns
    mistyped = cli("reliability trials.csv --retest sesion")
    assert mistyped.code == 2 and "session" in mistyped.err


@needs_real_data
def test_a_real_switch_cost_is_far_less_reliable_than_its_parts():
    trials = ezd.read(REAL / "tasks" / "cnp_taskswitch.csv.gz", by="switch")
    drift = ezd.reliability(trials).table.filter(parameter="drift")
    assert drift["switch"][2] == "switch - noswitch"
    assert drift["reliability_lower"][2] < 0.42 < drift["reliability_upper"][2]
    assert drift["reliability_upper"][2] < drift["reliability_lower"][:2].min()


@needs_real_data
def test_real_sessions_agree_less_than_halves_of_one():
    trials = ezd.read(REAL / "tasks" / "hedge2018_flanker.csv.gz", by=["condition", "session"])
    labels = {"condition": "congruent", "parameter": "drift"}
    retest = row(ezd.reliability(trials, retest="session"), **labels)
    halves = row(ezd.reliability(trials, repeats=5), session="1", **labels)
    assert retest["n_subjects"] == 47
    assert 0 < retest["reliability_lower"] < retest["reliability"] < halves["reliability"]
