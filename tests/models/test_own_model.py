"""A model that is defined in one file outside the package works wherever ours do."""

import pickle

import numpy as np
import polars as pl
import pytest
from helpers import margin
from nine_parameters import Lognormal
from numpy.testing import assert_allclose
from scipy import stats

import ezdiffusion as ezd

TRUTH = {
    "drift": 1.2,
    "boundary": 1.2,
    "delay": 0.3,
    "bias": 0.4,
    "spread": 0.4,
    "lower_spread": 0.5,
    "lower_slowing": 0.2,
    "slow_share": 0.1,
    "slow_factor": 7.0,
}
UNBIASED = TRUTH | {"bias": 0.0}
SHAPES = {name: TRUTH[name] for name in ("spread", "lower_spread", "lower_slowing")}


@pytest.fixture(scope="module")
def trials():
    """Two stimuli and two loads; a high load lowers drift by 0.5."""
    row = np.arange(24_000)
    is_a, is_high = row % 2 == 0, row % 4 < 2
    drift = (TRUTH["drift"] - 0.5 * is_high) * np.where(is_a, 1, -1)
    rt, upper = Lognormal(**TRUTH | {"drift": drift}, scale=1).simulate(seed=1)
    columns = {
        "subject": row // 8000,
        "load": np.where(is_high, "high", "easy"),
        "stimulus": np.where(is_a, "a", "b"),
        "response": np.where(upper, "a", "b"),
        "rt": rt,
    }
    options = {"response": "response", "stimulus": "stimulus", "upper": "a", "screen": False}
    return ezd.read(pl.DataFrame(columns), **options)


def test_its_density_and_moments_are_those_of_scipy():
    model = Lognormal(**TRUTH, scale=1).rescaled(0.1)
    usual, slow = (stats.lognorm(0.4, 0.3, 1.2**2 / 5 * factor) for factor in (1, 7))
    share, rt = 1 / (1 + np.exp(-1.84)), np.array([0.2, 0.5, 1, 3])
    assert_allclose([model.drift, model.spread], [0.12, 0.4])
    assert_allclose(model.pdf(rt, True), share * (0.9 * usual.pdf(rt) + 0.1 * slow.pdf(rt)))
    assert_allclose(model.cdf(model.quantile(0.3), True), 0.3 * share)
    expected = [share, 0.9 * usual.mean() + 0.1 * slow.mean()]
    assert_allclose([model.probability(), model.moments().mean], expected, rtol=1e-6)
    with pytest.raises(ezd.InputError, match=r"^slow_share must lie between 0 and 1"):
        Lognormal(**TRUTH | {"slow_share": 2}, scale=1)


def test_a_formula_recovers_all_nine_parameters(trials):
    shared = dict.fromkeys(TRUTH, "~ 1")
    fit = ezd.fit(trials, "full", model=Lognormal, scale=1, **shared | {"drift": "~ load"})
    found = fit.coefficients
    truth = np.tile([TRUTH["drift"], -0.5, *list(TRUTH.values())[1:]], 3)
    assert found.height == 30 and not fit.flags
    limit = stats.norm.isf(0.0005 / 30)
    assert (np.abs(found["estimate"] - truth) < limit * found["se"]).all()
    assert (found["se"] < 0.2 * np.abs(truth)).all()
    assert pickle.loads(pickle.dumps(fit)).table.equals(fit.table)  # noqa: S301


@pytest.mark.parametrize(
    ("method", "objective"), [("regularized", "likelihood"), ("simple", "quantile")]
)
def test_the_other_likelihoods_and_the_tests_take_it(trials, method, objective):
    fit = ezd.fit(trials, method, model=Lognormal, objective=objective, drift="~ load")
    row = ezd.compare(fit, within="load").table.row(0, named=True)
    assert row["parameter"] == "drift" and row["difference"] < 0


def test_the_mixed_model_judges_it_alone(trials):
    result = ezd.compare(trials, within="load", model=Lognormal, scale=1, **SHAPES)
    row = result.table.row(0, named=True)
    assert (row["parameter"], row["method"], row["p_ez"]) == ("drift", "consensus", None)
    assert row["difference_lower"] < -0.5 < row["difference_upper"] < 0


def test_it_is_simulated_and_recovered():
    population = ezd.Population(model=Lognormal, scale=1, **UNBIASED | {"drift": (1.2, 0.3)})
    simulated = ezd.simulate(population, participants=3, trials=50, seed=1).table
    assert simulated.height == 150 and simulated["rt"].min() > TRUTH["delay"]
    result = ezd.recover(population, method="full", trials=2000, replications=200, as_papers=True)
    assert result.table["estimated"].to_list() == [x for x in TRUTH if x != "bias"]
    assert (result.table["coverage"] - 0.95).abs().max() < margin(0.95, 200, 8)
    assert "motor delay (seconds)" in [x.get_ylabel() for x in ezd.plots.recovery(result).axes]


@pytest.fixture(scope="module")
def small_study():
    """Eight subjects who differ much in their delay. A high load halves drift."""
    row = np.arange(3200)
    subject = row // 400
    is_high = row % 2 == 0
    values = UNBIASED | {"drift": np.where(is_high, 0.8, 1.6), "delay": 0.2 + 0.05 * subject}
    rt, correct = Lognormal(**values | {"slow_share": 0}, scale=1).simulate(seed=1)
    columns = {"subject": subject, "group": subject // 4, "load": is_high}
    data = pl.DataFrame(columns | {"rt": rt, "correct": correct})
    return ezd.read(data, by="load", screen=False)


def test_select_ranks_its_parameters(small_study):
    options = {"method": "simple", "model": Lognormal, "within": "load", "repeats": 2}
    with pytest.raises(ezd.InputError, match="6 main parameters make 64 candidates") as caught:
        ezd.select(small_study, **options)
    assert caught.value.message.option == "candidates"
    result = ezd.select(small_study, **options, between="group", candidates=["drift", "delay"])
    assert result.best == {"load": "drift", "group": "delay"}
    assert pickle.loads(pickle.dumps(result)).best == result.best  # noqa: S301
    assert ezd.select(small_study, **options, **SHAPES).overall.height == 8


def test_reliability_covers_its_parameters(small_study):
    # With the shapes known, a delay's error is small beside its SD of 0.12 s over subjects.
    table = ezd.reliability(small_study, "simple", model=Lognormal, repeats=2, **SHAPES).table
    assert set(table["parameter"]) == {"drift", "boundary", "delay"}
    of_levels = table.filter(~pl.col("load").str.contains(" - "))
    assert of_levels.filter(parameter="delay")["reliability"].min() > 0.9


def test_power_finds_an_effect_on_its_parameter():
    population = ezd.Population(model=Lognormal, scale=1, **UNBIASED | {"delay": (0.3, 0.03)})
    design = {"effect_on": "delay", "effect_size": 5, "participants": 8, "replications": 5}
    result = ezd.power(population, method="simple", **design)
    assert result.table.filter(tested="delay")["rejection_rate"].to_list() == [1]
    assert pickle.loads(pickle.dumps(result)).model is Lognormal  # noqa: S301


def test_it_is_drawn_and_reported(trials, tmp_path):
    fit = ezd.fit(trials, "full", model=Lognormal)
    labels = [x.get_ylabel() for x in ezd.plots.estimates(fit).axes]
    assert {"drift (s = 0.1)", "motor delay (seconds)", "bias (log odds)"} <= set(labels)
    assert ezd.plots.distributions(fit).axes[0].lines[1].get_ydata().max() > 1
    ezd.write_report(trials, tmp_path / "a.html", method="full", model=Lognormal, within="load")
    assert "the full lognormal model" in (tmp_path / "a.html").read_text("utf-8")


def test_the_hierarchy_takes_it():
    people = UNBIASED | {"drift": (1.2, 0.2), "boundary": (1.2, 0.1), "delay": (0.3, 0.02)}
    population = ezd.Population(model=Lognormal, scale=1, **people)
    data = ezd.simulate(population, participants=6, trials=100, seed=1).table
    fixed = {name: TRUTH[name] for name in ("spread", "lower_spread", "lower_slowing")}
    options = {"slow_share": "~ 1", "slow_factor": "~ 1", "chains": 2, "warmup": 150, "draws": 150}
    fit = ezd.fit_bayes(
        ezd.read(data, screen=False),
        likelihood="trials",
        model=Lognormal,
        scale=1,
        **fixed,
        **options,
    )
    truth = [TRUTH[name] for name in fit.table["parameter"]]
    assert len(truth) == 5
    assert (np.abs(fit.table["mean"] - np.array(truth)) < 3.9 * fit.table["sd"]).all()


def test_what_it_cannot_do_is_refused(trials):
    with pytest.raises(ezd.InputError, match="method='full'"):
        ezd.fit(trials, "ez", model=Lognormal)
    with pytest.raises(ezd.InputError, match="has no start"):
        ezd.fit(trials, "full", model=Lognormal, start=0.5)

    class Empty(ezd.Model):
        parameters = Lognormal.parameters

    with pytest.raises(ezd.InputError, match="density, distribution, draw"):
        Empty(1, 1, 0.3, scale=1).pdf(0.5, True)
