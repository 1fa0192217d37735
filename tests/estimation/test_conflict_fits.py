"""Fitting the models that change with time, in every analysis."""

import numpy as np
import polars as pl
import pytest
from helpers import REAL, REFERENCE, needs_real_data
from own_process import Linear
from scipy import stats

import ezdiffusion as ezd
from validation import conflict_optimum

NAMES = ["dmc", "ssp", "collapsing"]
FAR = stats.norm.isf(0.0005 / 100)  # in standard errors, for about 100 comparisons


def at_means(name):
    people = ezd.Population.typical(name, scale=1)
    return ezd.Population(model=name, scale=1, **people.means)


def assert_near(fit, truth):
    row = fit.table.row(0, named=True)
    for name in fit.estimates.tested:
        assert abs(row[name] - truth[name]) < FAR * row[f"{name}_se"], name


@needs_real_data
def test_dmc_reaches_the_reference_optimum():
    best = pl.read_csv(REFERENCE / "dmc_best_fits.csv")
    trials = ezd.read(REAL / "tasks" / "ulrich2015_flanker.csv", where="subject <= 8", screen=False)
    table = ezd.fit(trials, "full", model="dmc", contaminants=0).table
    found = table.group_by("subject", maintain_order=True).agg(pl.sum("loglik"))["loglik"]
    assert found.to_numpy() == pytest.approx(best["loglik"].to_numpy(), abs=0.1)


def test_dmc_reaches_the_best_of_random_starts(monkeypatch, rng):
    monkeypatch.setattr(conflict_optimum, "SUBJECTS", 20)
    monkeypatch.setattr(conflict_optimum, "STARTS", 6)
    misses = (conflict_optimum.gaps("dmc", 400, rng) > 0.1).sum()
    assert misses <= stats.binom.isf(0.001, 20, 0.05)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("method", "objective"), [("full", "likelihood"), ("full", "quantile"), (None, "likelihood")]
)
def test_recovery_under_a_deadline_with_contaminants(name, method, objective):
    people = at_means(name).changed(scale=1, contaminants=0.02 * (objective == "likelihood"))
    deadline = 1.3 if name == "collapsing" else 0.6
    table = ezd.simulate(people, trials=6000, deadline=deadline, seed=1).table
    trials = ezd.read(table, deadline=deadline)
    fit = ezd.fit(trials, method, model=name, objective=objective, scale=1)
    assert fit.method == (method or "regularized")
    assert fit.table["n_timeouts"].sum() > 100
    assert_near(fit, people.means | people.model.derive(people.means))
    shares = fit.timeouts
    assert shares["predicted"].to_numpy() == pytest.approx(shares["observed"].to_numpy(), abs=0.025)


@pytest.fixture(scope="module")
def sessions():
    """Amplitude doubles in the second session."""
    parts = []
    for session, amplitude in (("a", 0.1), ("b", 0.2)):
        people = at_means("dmc").changed(scale=1, amplitude=(amplitude, 0.02))
        table = ezd.simulate(people, participants=8, trials=400, seed=ord(session)).table
        parts.append(table.with_columns(session=pl.lit(session)))
    return pl.concat(parts)


def test_parameters_are_shared_over_congruency_but_not_over_other_conditions(sessions):
    trials = ezd.read(sessions, by="session")
    table = ezd.fit(trials, model="dmc").table
    assert table.columns[:3] == ["subject", "session", "congruency"]
    assert table["drift"].n_unique() == table["amplitude"].n_unique() == 16
    assert table["start_shape"].n_unique() <= 8
    tied = ezd.fit(trials, model="dmc", drift="~ 1", nondecision="~ congruency").table
    assert (tied["drift"].n_unique(), tied["nondecision"].n_unique()) == (8, 16)


def test_a_condition_that_gives_the_congruency_away_is_shared_too(sessions):
    table = sessions.with_columns(
        kind=pl.when(congruency="congruent").then(pl.lit("x")).otherwise(pl.lit("y"))
    )
    assert ezd.fit(ezd.read(table, by="kind"), model="ssp").table["drift"].n_unique() == 8


def test_naming_the_upper_response_changes_nothing(sessions):
    side = pl.when(pl.int_range(pl.len()) % 2 == 0)
    table = sessions.with_columns(stimulus=side.then(1).otherwise(0))
    table = table.with_columns(response=(pl.col("stimulus") == pl.col("correct")).cast(int))
    plain = ezd.fit(ezd.read(sessions), model="dmc")
    named = ezd.fit(
        ezd.read(table, response="response", stimulus="stimulus", upper="1"), model="dmc"
    )
    assert named.table["amplitude"].equals(plain.table["amplitude"])
    assert ezd.fit(named.trials, "simple").table["start_se"].count()


def test_compare_and_select_find_the_effect_in_the_amplitude(sessions):
    trials = ezd.read(sessions, by="session")
    tests = ezd.compare(trials, model="dmc").table
    found = tests.filter(verdict="effect", effect="session")["parameter"].to_list()
    assert [x for x in found if x in ezd.DMC.table] == ["amplitude"]
    candidates = ["none", "drift", "amplitude"]
    assert ezd.select(trials, model="dmc", candidates=candidates, repeats=1).best == {
        "session": "amplitude"
    }


def test_ssp_is_tested_by_its_interference_time():
    parts = []
    for group, rate in (("old", 12), ("young", 28)):
        people = at_means("ssp").changed(scale=1, shrink_rate=(rate, 2))
        table = ezd.simulate(people, participants=6, trials=400, seed=rate).table
        parts.append(table.with_columns(pl.col("subject") + rate * 10, group=pl.lit(group)))
    result = ezd.compare(ezd.read(pl.concat(parts)), between="group", model="ssp")
    verdicts = dict(result.table["parameter", "verdict"].iter_rows())
    assert verdicts["interference_time"] == "effect"
    assert not {"shrink_rate", "spotlight"} & verdicts.keys()
    # The mixed model's estimates are drawn toward each other, and must not be tested.
    mixed = ezd.compare(result.fit.trials, between="group", model="ssp", method="mixed").table
    assert "shrink_rate" in mixed["parameter"] and "interference_time" not in mixed["parameter"]
    assert result.means["interference_time"].to_numpy() == pytest.approx(
        [1.8 / 12, 1.8 / 28], rel=0.25
    )


@pytest.mark.parametrize("method", ["full", "regularized", "mixed"])
def test_what_the_data_cannot_tell_is_flagged(method):
    table = ezd.simulate(ezd.Population.typical("ssp"), participants=6, trials=200, seed=1).table
    fit = ezd.fit(ezd.read(table), method, model="ssp")
    found = fit.table
    ratio = found["spotlight"] / found["shrink_rate"]
    assert found["interference_time"].to_numpy() == pytest.approx(ratio.to_numpy())
    assert (found["interference_time_lower"] < found["interference_time"]).all()
    assert (found["interference_time"] < found["interference_time_upper"]).all()
    if method != "mixed":
        assert found["flags"].str.contains("shrink rate undetermined").mean() > 0.5
        assert any("report the interference time" in x for x in fit.warnings)


def test_a_fixed_spotlight_leaves_the_rate_determined():
    table = ezd.simulate(at_means("ssp"), trials=3000, seed=1).table
    row = ezd.fit(ezd.read(table), "full", model="ssp", spotlight=1.8).table.row(0, named=True)
    assert row["flags"] == ""
    relative = [row[f"{x}_se"] / row[x] for x in ("shrink_rate", "interference_time")]
    assert relative[0] == pytest.approx(relative[1], rel=1e-4)


def test_a_shared_range_that_is_too_wide_for_one_cell_is_no_obstacle():
    parts = []
    for level, time, width in (("slow", 0.9, 0.8), ("fast", 0.12, 0.02)):
        people = at_means("collapsing").changed(scale=1, nondecision=time, nondecision_range=width)
        parts.append(
            ezd.simulate(people, trials=400, seed=1).table.with_columns(level=pl.lit(level))
        )
    fit = ezd.fit(ezd.read(pl.concat(parts), by="level"), model="collapsing", drift="~ 1")
    assert fit.estimates.has_estimate.all()


def test_the_mixed_model_takes_a_strong_drift_with_a_wide_start():
    people = at_means("dmc").changed(
        scale=1, drift=(10, 1), boundary=2, amplitude=0.25, start_shape=2
    )
    trials = ezd.read(ezd.simulate(people, participants=5, trials=200, seed=1).table)
    assert ezd.fit(trials, "mixed", model="dmc").estimates.has_estimate.all()


def test_flat_boundaries_are_an_ordinary_result():
    people = at_means("collapsing").changed(scale=1, collapse_rate=0)
    table = ezd.simulate(people, participants=12, trials=300, seed=1).table
    fit = ezd.fit(ezd.read(table), "full", model="collapsing")
    at_zero = fit.table.filter(collapse_rate=0)
    assert at_zero.height and not at_zero["flags"].str.contains("limit").any()


@pytest.mark.parametrize("name", NAMES)
def test_the_studies(name):
    people = ezd.Population.typical(name)
    found = ezd.recover(people, trials=1000, replications=30).table
    assert found.filter(estimated="drift")["correlation"][0] > 0.85
    assert ("interference_time" in found["estimated"]) == (name == "ssp")
    if name == "ssp":
        notes = ezd.power(people, effect_on="shrink_rate", participants=2, replications=1).notes
        assert any("shrink_rate and interference_time is power" in x for x in notes)
    rates = ezd.power(people, effect_size=3, participants=10, replications=3).table
    assert rates.filter(tested="drift")["rejection_rate"][0] == 1


@pytest.mark.parametrize("name", NAMES)
def test_the_hierarchical_model(name):
    people = ezd.Population.typical(name, scale=1)
    trials = ezd.read(ezd.simulate(people, participants=3, trials=100, seed=1).table)
    fit = ezd.fit_bayes(trials, model=name, draws=20, warmup=30, chains=2, scale=1)
    drift = fit.table.row(0, named=True)
    assert abs(drift["mean"] - people.means["drift"]) < FAR * drift["sd"]
    assert "method='mixed'" in fit.warnings[0]  # so few draws cannot converge
    assert ("interference_time" in fit.subjects.columns) == (name == "ssp")
    if name != "collapsing":
        predicted = fit.predictive(studies=3).filter(measure="rt_mean")["predicted"]
        assert predicted[1] - predicted[0] > 0.01


def test_a_model_of_ones_own_works_wherever_ours_do(tmp_path):
    values = {"drift": (1.2, 0.3), "boundary": 2.2, "nondecision": 0.3, "closing": (1.2, 0.2)}
    people = ezd.Population(model=Linear, scale=1, nondecision_range=0.1, **values)
    table = ezd.simulate(people, participants=8, trials=600, seed=1).table
    trials = ezd.read(table.with_columns(half=pl.int_range(pl.len()) % 2), by="half")
    mixed = ezd.fit(trials, "mixed", model=Linear, scale=1).population
    assert mixed.filter(parameter="closing")["mean"][0] == pytest.approx(1.2, abs=0.4)
    assert ezd.select(trials, model=["ddm", Linear], repeats=1).best == {"model": "Linear"}
    analysis = ezd.write_report(trials, tmp_path / "report.html", model=Linear, closing="~ 1")
    assert "boundary" in analysis.tests.table["parameter"]
    assert ezd.recover(people, trials=2000, replications=10).table["correlation"][0] > 0.9
    posterior = ezd.fit_bayes(trials, model=Linear, draws=10, warmup=10, chains=2)
    assert "closing" in posterior.table["parameter"]
    assert ezd.plots.process(Linear(1, 2, 0.3, closing=1, scale=1)).axes


def test_delta_and_accuracy_functions_agree_with_the_model_and_a_direct_count():
    table = ezd.simulate(at_means("dmc"), trials=40_000, seed=1).table
    fit = ezd.fit(ezd.read(table, screen=False), model="dmc")
    deciles = np.arange(1, 10) / 10
    slow, fast = (
        np.quantile(table.filter(congruency=x, correct=1)["rt"], deciles)
        for x in ("incongruent", "congruent")
    )
    assert fit.delta["observed"].to_numpy() == pytest.approx(slow - fast, abs=1e-4)
    # The last decile of 20,000 RTs has a standard error of about 2 ms.
    assert fit.delta["predicted"].to_numpy() == pytest.approx(slow - fast, abs=0.011)
    functions = fit.conditional_accuracy.filter(congruency="incongruent")
    fastest = table.filter(congruency="incongruent").sort("rt").head(4000)
    assert functions["observed"][0] == pytest.approx(fastest["correct"].mean())
    assert functions["predicted"].to_numpy() == pytest.approx(
        functions["observed"].to_numpy(), abs=0.03
    )
    assert functions["rt_predicted"].to_numpy() == pytest.approx(
        functions["rt_observed"].to_numpy(), abs=0.006
    )
    (line,) = [x for x in ezd.plots.delta(fit).axes[0].lines if x.get_linewidth() == 1.4]
    assert line.get_ydata() == pytest.approx(fit.delta["predicted"].to_numpy())
