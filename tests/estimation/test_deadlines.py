"""What a user gets from each command under a deadline, cut-offs and go/no-go."""

import pickle

import numpy as np
import polars as pl
import pytest
from helpers import CASES, REAL, margin, needs_real_data, two_choice
from nine_parameters import Lognormal
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import ezdiffusion as ezd
from ezdiffusion.estimation.prediction import histograms

TRUTH = {"drift": 1.5, "boundary": 1.4, "nondecision": 0.3}
DEADLINE = 1.0  # about a sixth of the decisions are slower
GO_NO_GO = {"go": 2.5, "no-go": -1.6, "boundary": 1.3, "start": 0.55}


def decisions(subjects=1, n=20_000, seed=1, **changes):
    rt, upper = ezd.Diffusion(**TRUTH | changes, scale=1).simulate(subjects * n, seed=seed)
    return pl.DataFrame({"subject": np.arange(subjects * n) // n, "rt": rt, "correct": upper})


def timed_out(frame, deadline=DEADLINE):
    return frame.with_columns(pl.when(pl.col("rt") < deadline).then("rt"))


def drift_effect(subjects=12, n=300):
    """Only drift differs between the conditions, so the hard one has more time-outs."""
    parts = [
        decisions(subjects, n, seed, drift=drift).with_columns(condition=pl.lit(name))
        for seed, (name, drift) in enumerate({"easy": 2.2, "hard": 1.0}.items())
    ]
    return timed_out(pl.concat(parts))


def go_no_go(subjects=1, n=40_000, load_on_boundary=0.0):
    row = np.arange(subjects * n)
    is_no_go = row % 4 == 0
    is_loaded = row % 8 < 4
    drift = np.where(is_no_go, GO_NO_GO["no-go"], GO_NO_GO["go"])
    boundary = GO_NO_GO["boundary"] + load_on_boundary * is_loaded
    model = ezd.Diffusion(drift, boundary, 0.3, start=GO_NO_GO["start"], scale=1)
    rt, upper = model.simulate(seed=2)
    columns = {
        "subject": row // n,
        "kind": np.where(is_no_go, "no-go", "go"),
        "load": np.where(is_loaded, "high", "low"),
        "rt": pl.Series(np.where(upper & (rt < 1.2), rt, np.nan), nan_to_null=True),
    }
    return pl.DataFrame(columns)


def assert_near(row, truth):
    """Within 3.9 standard errors, which a right fit misses once in 10,000."""
    assert {x: row[x] for x in truth if not abs(row[x] - truth[x]) < 3.9 * row[f"{x}_se"]} == {}


def only_row(frame, method="simple", reading=None, **options):
    trials = ezd.read(frame, **reading or {})
    return ezd.fit(trials, method, scale=1, contaminants=0, **options).table.row(0, named=True)


@pytest.mark.parametrize("objective", ["likelihood", "quantile"])
@pytest.mark.parametrize("omissions", [0, 0.1])
def test_time_outs_are_told_from_omissions(omissions, objective):
    frame = timed_out(decisions(omissions=omissions))
    row = only_row(frame, objective=objective)
    assert_near(row, TRUTH | {"omissions": omissions})
    assert (row["n_trials"], row["n_timeouts"]) == (frame["rt"].count(), frame["rt"].null_count())
    assert row["flags"] == ""


@pytest.mark.parametrize("objective", ["likelihood", "quantile"])
@pytest.mark.parametrize(
    "reading", [{"max_rt": 1}, {"deadline": 1}, {"min_rt": 0.4}, {"min_rt": 0.4, "max_rt": 1.1}]
)
def test_cut_offs_are_corrected_for(reading, objective):
    row = only_row(decisions(), reading=reading, objective=objective)
    assert_near(row, TRUTH)
    assert "omissions" not in row


def test_a_deadline_that_changes_from_trial_to_trial(rng):
    frame = decisions(n=3000).with_columns(limit=rng.uniform(0.7, 1.3, 3000))
    frame = timed_out(frame, pl.col("limit"))
    for kept in (frame, frame.drop_nulls()):
        assert_near(only_row(kept, reading={"deadline": "limit"}), TRUTH)


def test_the_full_model_recovers_its_variabilities_under_a_deadline():
    truth = TRUTH | {"drift_sd": 1.0, "start_range": 0.3, "nondecision_range": 0.15}
    row = only_row(timed_out(decisions(n=100_000, **truth), 1.3), "full")
    assert_near(row, truth)
    assert row["flags"] == ""


def test_a_full_fit_that_lacks_its_tail_is_flagged():
    trials = ezd.read(timed_out(decisions(20, 200, drift_sd=1.0), 0.8))
    flagged = {flag.code: cells for flag, cells in ezd.fit(trials, "full").flags.items()}
    assert flagged["tail_missing"].mean() > 0.8
    assert "tail_missing" not in [flag.code for flag in ezd.fit(trials, "regularized").flags]


def test_a_biased_start_is_recovered_when_time_outs_have_no_stimulus(rng):
    frame = two_choice(rng, 20_000, boundary=1.4, nondecision=0.3, start=0.6)
    in_time = pl.col("rt") < DEADLINE
    correct = pl.col("response") == pl.col("stimulus")
    frame = frame.select(pl.when(in_time).then(pl.col("rt", "response")), correct=correct & in_time)
    assert_near(only_row(frame, reading={"upper": "a"}), TRUTH | {"start": 0.6})


def test_the_reported_likelihood_is_that_of_the_reported_parameters():
    frame = timed_out(decisions(n=300, omissions=0.1))
    row = only_row(frame, reading={"deadline": DEADLINE})
    model = ezd.Diffusion(**{x: row[x] for x in [*TRUTH, "omissions"]}, scale=1)
    responses = frame.drop_nulls()
    timeout = 1 - model.cdf(DEADLINE, [False, True]).sum()
    expected = model.loglik(responses["rt"], responses["correct"]) + row["n_timeouts"] * np.log(
        timeout
    )
    assert_allclose(row["loglik"], expected, atol=1e-6)
    assert_allclose(row["bic"], 4 * np.log(300) - 2 * expected)


def test_a_model_of_the_users_own_takes_a_deadline():
    truth = {"drift": 1.2, "boundary": 1.2, "delay": 0.3}
    shape = {
        "spread": 0.4,
        "lower_spread": 0.5,
        "lower_slowing": 0.2,
        "slow_share": 0,
        "slow_factor": 7,
    }
    rt, upper = Lognormal(**truth, **shape, scale=1).simulate(5000, seed=1)
    frame = timed_out(pl.DataFrame({"rt": rt, "correct": upper}), np.quantile(rt, 0.8))
    assert_near(only_row(frame, "full", model=Lognormal, **shape), truth)


def test_omissions_need_time_outs():
    with pytest.raises(ezd.InputError) as error:
        ezd.fit(ezd.read(decisions(n=100)), "simple", omissions="~ 1")
    assert error.value.message.code == "no_timeouts"


def test_time_outs_are_flagged_only_if_they_are_not_corrected_for():
    frame = timed_out(decisions(n=400))
    assert ezd.fit(ezd.read(frame)).table["flags"].to_list() == [""]
    unscreened = ezd.fit(ezd.read(frame, screen=False)).table
    assert unscreened["flags"].to_list() == ["many time-outs"]
    assert unscreened["n_timeouts"].to_list() == [frame["rt"].null_count()]
    dropped = ezd.fit(ezd.read(frame.drop_nulls(), screen=False)).table
    assert_frame_equal(unscreened.select(*TRUTH), dropped.select(*TRUTH))


def test_a_cell_of_only_time_outs_stops_no_other():
    frame = timed_out(decisions(3, 200)).with_columns(pl.when(pl.col("subject") != 1).then("rt"))
    for method in ("ez", "simple", "regularized"):
        fit = ezd.fit(ezd.read(frame), method)
        assert fit.table["drift"].is_null().to_list() == [False, True, False]
        assert fit.table["n_trials", "n_timeouts"].row(1) == (0, 200)
    frame = drift_effect(3, 200)
    frame = frame.with_columns(
        pl.when((pl.col("subject") != 1) | (pl.col("condition") == "easy")).then("rt")
    )
    for method in ("ez", "simple", "regularized"):
        fit = ezd.fit(ezd.read(frame, by="condition"), method)
        assert fit.table["drift"].is_null().arg_true().to_list() == [3]
        assert fit.timeouts["observed"][3] == 1


def test_the_bootstrap_redraws_the_time_outs_too():
    trials = ezd.read(timed_out(decisions(n=1000, omissions=0.1), 5))
    fit = ezd.fit(trials, "simple", bootstrap=200)
    share = fit.table["omissions"][0]
    # The SD of 200 draws has a relative standard error of 5%.
    assert_allclose(fit.table["omissions_se"], np.sqrt(share * (1 - share) / 1000), rtol=3.3 * 0.05)


@pytest.mark.parametrize("method", ["ez", "simple"])
def test_select_finds_that_only_drift_differs(method):
    result = ezd.select(ezd.read(drift_effect()), method, within="condition", repeats=3)
    assert result.best == {"condition": "drift"}


def test_deleted_late_trials_no_longer_give_false_effects():
    tests = ezd.compare(ezd.fit(ezd.read(CASES / "late_trials_absent.csv", by="condition"))).table
    p = dict(tests["parameter", "p_adjusted"].rows())
    assert p["drift"] < 0.001 and min(p["boundary"], p["nondecision"]) > 0.05


def test_the_hierarchy_of_trials_counts_time_outs():
    trials = ezd.read(drift_effect(), by="condition")
    result = ezd.fit_bayes(
        trials, likelihood="trials", scale=1, contaminants=0, draws=300, chains=2
    )
    rows = {(x["parameter"], x["term"]): x for x in result.table.iter_rows(named=True)}
    truth = {
        ("drift", "condition[hard]"): -1.2,
        ("boundary", "Intercept"): TRUTH["boundary"],
        ("boundary", "condition[hard]"): 0,
        ("nondecision", "condition[hard]"): 0,
    }
    assert [x for x in truth if abs(rows[x]["mean"] - truth[x]) > 3.9 * rows[x]["sd"]] == []
    predicted = result.predictive(studies=100).filter(measure="timeouts")
    assert_allclose(predicted["predicted"], predicted["observed"], atol=margin(0.25, 3600))


@pytest.mark.parametrize("method", ["ez", "simple"])
@pytest.mark.parametrize("reading", [{}, {"min_rt": 0.42, "max_rt": 0.9}])
def test_predicted_rts_follow_the_recorded_ones(method, reading):
    fit = ezd.fit(ezd.read(timed_out(decisions()), **reading), method)
    edges = np.linspace(0, 1.2, 13)
    found = histograms(ezd.Diffusion, fit.sample, fit.estimates, np.arange(1), edges)
    assert_allclose(np.trapezoid(found.predicted, found.times).sum(), 1)
    correct = np.trapezoid(found.predicted[1] * found.times, found.times) / fit.table["accuracy"][0]
    assert_allclose(correct, fit.table["rt_mean"], atol=0.01)


def test_predicted_time_outs_follow_the_observed_ones():
    for method in ("ez", "simple"):
        shares = ezd.fit(ezd.read(timed_out(decisions(n=100_000))), method).timeouts
        assert_allclose(shares["predicted"], shares["observed"], atol=0.015)


def test_trials_and_fits_with_time_outs_pickle():
    fit = ezd.fit(ezd.read(timed_out(decisions(2, 200))), "simple")
    copy = pickle.loads(pickle.dumps(fit))  # noqa: S301
    assert_frame_equal(ezd.fit(copy.trials, "simple").table, fit.table)


@pytest.mark.parametrize("method", [None, "simple"])
def test_go_no_go_recovers_both_drifts_and_the_start(method):
    fit = ezd.fit(ezd.read(go_no_go()), method, scale=1, contaminants=0)
    assert fit.table["kind"].to_list() == ["go", "no-go"]
    for row in fit.table.iter_rows(named=True):
        shared = {name: GO_NO_GO[name] for name in ("boundary", "start")}
        assert_near(row, {"drift": GO_NO_GO[row["kind"]], **shared})
    assert ("method_gave_way" in [note.code for note in fit.notes]) == (method is None)
    rates = fit.timeouts
    assert rates["outcome"].to_list() == ["misses", "false alarms"]
    assert_allclose(rates["observed"], 1 - fit.table["accuracy"])
    assert_allclose(rates["predicted"], rates["observed"], atol=margin(0.15, 10_000))


def test_methods_that_need_two_responses_refuse_go_no_go():
    trials = ezd.read(go_no_go(3, 400))
    calls = [
        lambda: ezd.fit(trials, "ez"),
        lambda: ezd.fit(trials, "ez2"),
        lambda: ezd.fit_bayes(trials, likelihood="summary"),
        lambda: ezd.check(trials),
        lambda: ezd.select(trials, within="kind"),
    ]
    for call in calls:
        with pytest.raises(ezd.InputError, match=r"(?i)go/no-go|go and no-go"):
            call()


def test_a_formula_for_drift_holds_for_each_stimulus():
    trials = ezd.read(go_no_go(1, 4000))
    assert ezd.fit(trials, "simple", drift="~ 1").table["drift"].sign().to_list() == [1, -1]
    fit = ezd.fit(trials, "simple", drift="~ load")
    assert (fit.table["drift"].n_unique(), fit.table["boundary"].n_unique()) == (4, 2)


def test_no_false_alarms_are_flagged_and_still_fitted():
    frame = go_no_go(2, 400)
    never = (pl.col("subject") == 0) & (pl.col("kind") == "no-go")
    table = ezd.fit(ezd.read(frame.with_columns(pl.when(~never).then("rt")))).table
    assert table["drift"].null_count() == 0
    assert ["perfect accuracy" in x for x in table["flags"]] == [False, True, False, False]


def test_subjects_with_no_false_alarms_stay_in_the_tests():
    is_perfect = (pl.col("subject") < 3) & (pl.col("kind") == "no-go")
    frame = go_no_go(8, 400).with_columns(pl.when(~is_perfect).then("rt"))
    fit = ezd.fit(ezd.read(frame, by="load"))
    tests = ezd.compare(fit, within=["kind", "load"])
    assert tests.left_out.is_empty()
    assert_allclose(tests.means["accuracy"].mean(), fit.table["accuracy"].mean())
    assert_allclose(tests.means["rt_mean"].mean(), fit.table.filter(kind="go")["rt_mean"].mean())


def test_counterbalanced_stimuli_still_share_their_parameters():
    frame = go_no_go(4, 400)
    is_go = pl.col("kind") == "go"
    by_subject = frame.with_columns(is_x=is_go == (pl.col("subject") % 2 == 0))
    split, plain = (ezd.fit(ezd.read(by_subject, by=x)).table for x in ("is_x", None))
    assert_allclose(split["boundary"], plain["boundary"], rtol=1e-3)
    by_block = frame.with_columns(is_x=is_go == (pl.col("load") == "high"))
    with pytest.raises(ezd.InputError, match="never share a combination of load, is_x"):
        ezd.fit(ezd.read(by_block, by=["load", "is_x"]))


def test_an_effect_on_the_boundary_comes_with_a_warning_of_lapses():
    fit = ezd.fit(ezd.read(go_no_go(8, 1000, load_on_boundary=0.6), by="load"))
    assert "lapses_in_go_no_go" in [x.code for x in ezd.compare(fit, within="load").warnings]


def test_a_go_no_go_pilot_is_refused():
    with pytest.raises(ezd.InputError, match="only tasks with two responses"):
        ezd.Population.from_pilot(ezd.read(go_no_go(4, 200)))


def test_the_prior_does_not_pull_the_go_and_no_go_drifts_together():
    hierarchy = ezd.fit_bayes(ezd.read(go_no_go(6, 120)), scale=1, draws=300, warmup=300, chains=2)
    effect = hierarchy.table.filter(parameter="drift").row(1, named=True)
    assert abs(effect["mean"] - (GO_NO_GO["no-go"] - GO_NO_GO["go"])) < 3.9 * effect["sd"]
    assert effect["sd"] < 0.5


def test_select_lets_the_start_vary_with_the_stimulus_if_asked(rng):
    trials = ezd.read(
        two_choice(rng, 400), response="response", stimulus="stimulus", upper="b", by="stimulus"
    )
    table = ezd.select(
        trials, "simple", within="stimulus", candidates=["drift", "drift+start"]
    ).table
    assert table["aic"].n_unique() == 2


def test_an_omission_has_the_likelihood_of_its_share():
    model = ezd.Diffusion(2, 1.2, 0.3, omissions=0.2, scale=1)
    assert_allclose(model.loglik([0.5, np.inf], True), model.logpdf(0.5, True) + np.log(0.2))


def test_select_and_reliability_take_go_no_go():
    trials = ezd.read(go_no_go(6, 1600, load_on_boundary=0.5), by="load")
    assert ezd.select(trials, "simple", repeats=2).best == {"load": "boundary"}
    assert set(ezd.reliability(trials, repeats=1).table["method"]) == {"regularized"}


def test_the_hierarchy_takes_go_no_go():
    result = ezd.fit_bayes(ezd.read(go_no_go(6, 600)), scale=1, contaminants=0, draws=200, chains=2)
    assert result.notes[0].code == "likelihood_gave_way"
    rows = {(x["parameter"], x["term"]): x for x in result.table.iter_rows(named=True)}
    truth = {
        ("drift", "Intercept"): GO_NO_GO["go"],
        ("drift", "kind[no-go]"): GO_NO_GO["no-go"] - GO_NO_GO["go"],
        ("boundary", "Intercept"): GO_NO_GO["boundary"],
    }
    assert [x for x in truth if abs(rows[x]["mean"] - truth[x]) > 3.9 * rows[x]["sd"]] == []


@needs_real_data
def test_real_misses_and_false_alarms_are_predicted(tmp_path):
    trials = ezd.read(REAL / "tasks" / "hedge2018_gonogo.csv.gz")
    rates = ezd.write_report(trials, tmp_path / "report.html").tables["timeouts"]
    assert set(rates["outcome"]) == {"misses", "false alarms"}
    assert rates["r"].min() > 0.9
    assert_allclose(rates["predicted"], rates["observed"], atol=0.03)


def test_a_simulated_deadline_changes_only_the_late_trials():
    population = ezd.Population.of_2017()
    whole = ezd.simulate(population, participants=5, seed=3).table
    cut = ezd.simulate(population, participants=5, deadline=0.9, seed=3).table
    assert_frame_equal(cut.drop_nulls(), whole.filter(pl.col("rt") < 0.9))
    assert cut.height == whole.height > cut["rt"].count() == cut["correct"].count()


def test_recover_under_a_deadline():
    population = ezd.Population(scale=1, **TRUTH, omissions=0.05)
    result = ezd.recover(
        population, method=["ez", "simple"], trials=400, deadline=1, replications=300
    )
    main = result.table.filter(pl.col("estimated").is_in(TRUTH))
    assert (main["bias"].abs() / main["truth"]).max() < 0.05
    assert (main["coverage"] - 0.95).abs().max() < margin(0.95, 300, 6)
    assert result.table.filter(estimated="omissions")["method"].to_list() == ["simple"]


def test_power_under_a_deadline_has_no_false_boundary_effects(cli):
    line = "power --drift 1.2,0.2 --boundary 1.4,0.1 --nondecision 0.3,0.03 --scale 1 --effect 0.8"
    table = cli(
        f"{line} --within --deadline 1 --participants 20 --trials 200 --replications 400"
    ).table
    rates = dict(table.filter(method="ez")["tested", "rejection_rate"].rows())
    assert rates["drift"] > 0.99
    assert max(rates["boundary"], rates["nondecision"]) < 0.05 + margin(0.05, 400, 2)


@pytest.mark.parametrize("command", ["simulate", "recover", "power"])
@pytest.mark.parametrize(
    ("deadline", "cause"), [(0.3, "would respond on only"), (1500, "in seconds")]
)
def test_a_planned_deadline_that_cannot_be_meant(cli, command, deadline, cause):
    run = cli(f"{command} --deadline {deadline}")
    assert run.code == 2 and cause in run.err


def test_a_model_with_omissions_gives_fewer_responses():
    plain = ezd.Diffusion(**TRUTH, scale=1)
    lapsing = ezd.Diffusion(**TRUTH, omissions=0.2, scale=1)
    assert_allclose(lapsing.pdf(0.6, True), 0.8 * plain.pdf(0.6, True))
    assert_allclose(lapsing.cdf(np.inf, True), lapsing.probability())
    assert_allclose(lapsing.quantile(0.3), plain.quantile(0.3))
    rt, _ = lapsing.simulate(10_000, seed=1)
    assert abs(np.isinf(rt).mean() - 0.2) < margin(0.2, 10_000)
