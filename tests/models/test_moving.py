"""The solver for a drift and boundaries that change with time."""

import numpy as np
import polars as pl
import pytest
from helpers import REFERENCE
from own_process import CLOSING, USUAL, Linear, Step, Wavy
from scipy import integrate, stats

import ezdiffusion as ezd
from ezdiffusion.design.blocks import one_block
from ezdiffusion.engine.likelihood import evaluate_units
from ezdiffusion.estimation.likelihood.packing import pack
from ezdiffusion.estimation.likelihood.searching import bound_model
from ezdiffusion.models.catalogue import MODELS
from ezdiffusion.models.parameters import for_search
from ezdiffusion.studies.experiments import StudyProtocol
from validation import forward_equation

BOTH = np.array([[False], [True]])
CASES = pl.read_csv(REFERENCE / "moving_density.csv", infer_schema_length=None)
DMC = {"amplitude": 0.18, "peak_time": 0.06, "start_shape": 3, "congruency": -1}
SSP = {"spotlight": 1.8, "shrink_rate": 20, "congruency": -1}


def random_model(name, rng):
    shared = {"drift": rng.uniform(-1, 7), "boundary": rng.uniform(0.5, 2.4), "nondecision": 0.4}
    uniform = {"nondecision_range": rng.choice([0, 1e-3, rng.uniform(0, 0.4)])}
    own = {
        "dmc": {
            "nondecision_sd": rng.choice([0, 1e-3, rng.uniform(0, 0.06)]),
            "amplitude": rng.uniform(-0.1, 0.3),
            "peak_time": rng.uniform(0.015, 0.25),
            "start_shape": rng.uniform(2, 12),
            "congruency": rng.choice([-1, 0, 1]),
        },
        "ssp": uniform | SSP | {"shrink_rate": rng.uniform(8, 60)},
        "collapsing": uniform
        | {"start": rng.uniform(0.2, 0.8), "collapse_rate": rng.uniform(0, 6)},
        "linear": uniform | {"closing": rng.uniform(0.3, 8)},
    }[name]
    return (MODELS | {"linear": Linear})[name](**shared, **own, scale=1)


@pytest.mark.checked
@pytest.mark.parametrize("case", CASES.partition_by("model", "case"), ids=lambda x: x["model"][0])
def test_densities_match_the_reference(case):
    model = MODELS[case["model"][0]]
    values = {x: case[x][0] for x in model.table.names if x in case.columns}
    found = model(**values, scale=1).pdf(case["rt"], case["upper"])
    # The reference has eight digits.
    assert found == pytest.approx(case["density"].to_numpy(), rel=1e-4, abs=0)
    assert np.abs(found - case["density"].to_numpy()).max() < 1e-6 * case["density"].max()


@pytest.mark.parametrize(
    "model",
    [
        ezd.DMC(4, 1.1, 0, **DMC, scale=1),
        ezd.SSP(4, 1.1, 0, **SSP, scale=1),
        ezd.Collapsing(1, 2, 0, start=0.4, collapse_rate=0.7, scale=1),
    ],
    ids=lambda x: type(x).__name__,
)
def test_the_error_is_relative_far_into_the_slow_tail(model):
    times = np.geomspace(0.05, 2.2, 14)
    exact = forward_equation.of_model(model, times)
    assert exact[:, -1].max() < 1e-5 * exact.max()
    assert model.pdf(times, BOTH) == pytest.approx(exact, rel=1e-4, abs=0)


@pytest.mark.parametrize("width", [0, 0.001, 0.15])
@pytest.mark.parametrize("drift", [-2, 0, 6])
def test_without_conflict_or_collapse_they_are_the_diffusion_model(drift, width):
    plain = {"drift": drift, "boundary": 1.2, "nondecision": 0.3, "scale": 1}
    ranged = plain | {"nondecision_range": width}
    pairs = [
        (ezd.Collapsing(**ranged, start=0.3), ezd.Diffusion(**ranged, start=0.3)),
        (ezd.SSP(**ranged, **SSP | {"congruency": 1}), ezd.Diffusion(**ranged)),
        (ezd.DMC(**plain, amplitude=0, peak_time=0.1), ezd.Diffusion(**plain)),
        (ezd.DMC(**plain, amplitude=0.2, peak_time=0.1, congruency=0), ezd.Diffusion(**plain)),
    ]
    rt = 0.3 + np.geomspace(0.01, 12, 40)
    for model, standard in pairs:
        # Far out, the error of `Diffusion` itself is relative to the log density.
        expected = pytest.approx(standard.logpdf(rt, BOTH), abs=1e-5, rel=3e-6)
        assert model.logpdf(rt, BOTH) == expected
        assert model.cdf(rt, BOTH) == pytest.approx(standard.cdf(rt, BOTH), abs=1e-6)


def test_a_flat_beta_start_is_a_uniform_one():
    model = ezd.DMC(2, 1.2, 0.3, amplitude=0, peak_time=0.1, start_shape=1, scale=1)
    standard = ezd.Diffusion(2, 1.2, 0.3, start_range=1, scale=1)
    rt = 0.3 + np.geomspace(0.001, 3, 30)
    assert model.pdf(rt, BOTH) == pytest.approx(standard.pdf(rt, BOTH), rel=1e-4)


def test_a_normal_nondecision_time_is_a_convolution_in_the_fast_tail_too():
    decisions = ezd.DMC(4, 1.1, 0, **DMC, scale=1)
    model = ezd.DMC(4, 1.1, 0.3, nondecision_sd=0.03, **DMC, scale=1)
    log_times = np.linspace(-14, 1.2, 6000)
    times = np.exp(log_times)
    weights = decisions.pdf(times, True) * times
    for rt in (0.1, 0.2, 0.3, 0.5, 1.5):
        exact = np.trapezoid(weights * stats.norm.pdf(rt - times, 0.3, 0.03), log_times)
        assert model.pdf(rt, True) == pytest.approx(exact, rel=1e-4, abs=0)


@pytest.mark.checked
@pytest.mark.parametrize("name", ["dmc", "ssp", "collapsing", "linear"])
def test_mass_and_a_rising_cdf(name, rng):
    rt = 0.4 + np.concatenate([np.linspace(-0.4, 0.3, 28_001), np.geomspace(0.3001, 40, 2000)])
    for _ in range(6):
        model = random_model(name, rng)
        for upper in (False, True):
            integral = integrate.cumulative_simpson(model.pdf(rt, upper), x=rt, initial=0)
            # A row of parameters for each time keeps the model from smoothing its own CDF.
            cdf = np.empty(len(rt[::50]))
            rows = np.array([[getattr(model, x) for x in model.table.names]], float)
            model.kernels().cdf(rt[::50].copy(), np.full(len(cdf), upper), rows, cdf)
            assert np.diff(cdf).min() > -1e-7
            # The integral itself is inexact where a density begins with a jump.
            assert cdf == pytest.approx(integral[::50], abs=5e-4)
        assert model.cdf(np.inf, BOTH).sum() == pytest.approx(1, abs=1e-9)


def test_boundaries_that_meet_end_every_decision():
    model = Linear(0.5, 2, 0.3, closing=2.5, scale=1)
    meeting = 0.3 + 2 / 2.5
    assert model.cdf(meeting, BOTH).sum() == pytest.approx(1, abs=1e-9)
    assert model.pdf(meeting + np.array([0, 0.01, 5]), BOTH).max() < 1e-20
    assert model.simulate(20_000, seed=1).rt.max() < meeting
    times = np.linspace(0.1, 0.75, 8)
    exact = forward_equation.of_model(model, times)
    assert model.pdf(0.3 + times, BOTH) == pytest.approx(exact, rel=1e-4, abs=0)


def test_a_sudden_collapse_is_solved():
    model = ezd.Collapsing(1, 3, 0.3, collapse_rate=200, scale=1)
    assert model.cdf(0.33, BOTH).sum() == pytest.approx(1, abs=1e-9)


@pytest.mark.checked
@pytest.mark.parametrize("name", ["dmc", "ssp", "collapsing", "linear"])
def test_the_simulator_follows_the_cdf(name, rng):
    model = random_model(name, rng)
    rt, upper = model.simulate(20_000, seed=2)
    # This is uniform if both the responses and their RTs are right.
    ranks = model.cdf(rt, upper) + upper * model.cdf(np.inf, False)
    assert stats.kstest(ranks, "uniform").pvalue > 0.001 / 4


def test_simulated_trials_are_those_of_a_random_walk(rng):
    model = ezd.DMC(4, 1.1, 0, **DMC, scale=1)
    n, step = 20_000, 2e-4
    half = 0.55 - 0.5826 * np.sqrt(step)  # Siegmund's correction for crossings between steps
    position = 1.1 * (rng.beta(3, 3, n) - 0.5)
    signed = []
    time = 0
    while len(position):
        position += model.drift_at(time + step / 2, model) * step
        position += rng.normal(0, np.sqrt(step), len(position))
        time += step
        has_ended = np.abs(position) > half
        signed += list(time * np.sign(position[has_ended]))
        position = position[~has_ended]
    rt, upper = model.simulate(n, seed=3)
    assert stats.ks_2samp(signed, np.where(upper, rt, -rt)).pvalue > 0.001


def test_moments_and_quantiles_agree_with_simulated_trials():
    model = ezd.SSP(0.4, 0.12, 0.3, nondecision_range=0.1, **SSP, scale=0.1)
    rt, upper = model.simulate(200_000, seed=4)
    correct = rt[upper]
    assert abs(correct.mean() - model.moments().mean) < 4 * correct.std() / np.sqrt(len(correct))
    assert model.cdf(model.quantile(0.3), True) == pytest.approx(0.3 * model.probability())


@pytest.mark.parametrize("sd", [0.03, 0.15])
def test_a_normal_nondecision_time_adds_only_to_the_variance(sd):
    model = ezd.DMC(4, 1.1, 0.3, nondecision_sd=sd, **DMC, scale=1)
    rt = np.linspace(-1, 6, 7001)
    density = model.pdf(rt, True) / model.probability()
    mean = np.trapezoid(density * rt, rt)
    variance, third = (np.trapezoid(density * (rt - mean) ** k, rt) for k in (2, 3))
    assert model.moments() == pytest.approx((mean, variance, third / variance**1.5), rel=1e-4)
    assert model.cdf(model.quantile(0.001), True) == pytest.approx(0.001 * model.probability())


def test_a_parameter_in_the_units_of_the_drift_must_say_so():
    class Pulled(ezd.Model):
        parameters = (*USUAL, ezd.Parameter("pull", label="pull", default=1, bounds=(0, 5)))

        @staticmethod
        def drift_at(t, p):
            return p.drift + p.pull * np.exp(-t / 0.08)

    with pytest.raises(ezd.InputError, match=r"pull .* scales_with_noise"):
        Pulled(1, 1, 0.3, scale=1).simulate(5)


def test_the_amplitude_scales_as_the_boundary_does():
    model = ezd.DMC(4, 1.1, 0.3, **DMC, scale=1)
    rescaled = model.rescaled(0.1)
    assert rescaled.amplitude == pytest.approx(0.018)
    assert rescaled.pdf(0.5, True) == pytest.approx(model.pdf(0.5, True))


@pytest.mark.checked
@pytest.mark.parametrize("deadline", [None, 0.9])
@pytest.mark.parametrize("name", ["dmc", "ssp", "collapsing", "wavy"])
def test_the_likelihood_and_its_gradient(name, deadline, rng):
    if name == "wavy":
        values = {"drift": 2, "boundary": 1, "nondecision": 0.3, "nondecision_range": 0.1}
        people = ezd.Population(model=Wavy, scale=1, **values)
    else:
        people = ezd.Population.typical(name)
    means = people.draw(np.zeros((1, len(people.spreads))))
    sample = StudyProtocol(people, 400, deadline=deadline).run(rng, means)
    table = people.model.table
    given = dict(zip(people.spreads, means[0], strict=True))
    row = np.array([for_search(x, given.get(x.name, 0)) for x in table], float)
    data, _ = pack(
        sample, one_block(sample, np.ones(len(sample), bool)), sample.all_trials.rt < 0, False
    )
    data = data._replace(
        model=bound_model(people.model, ["congruency", "contaminants", "omissions"])
    )

    def evaluated(row):
        return evaluate_units(data, np.tile(row, (len(sample), 1)))

    found = evaluated(row)
    for cell, code in enumerate(sample.congruency_codes):
        model = people.model(**given | dict.fromkeys(table.with_role("design"), code), scale=1)
        own = sample.cell == cell
        exact = model.loglik(sample.rt[own], sample.correct[own])
        if sample.n_timeouts[cell]:
            exact += sample.n_timeouts[cell] * np.log(1 - model.cdf(deadline, BOTH).sum())
        assert found.loglik[cell] == pytest.approx(exact, abs=0.005)
    for k in np.flatnonzero(data.model.is_free):
        error = 1 / np.sqrt(found.curvature[:, k, k].sum())
        step = np.eye(len(row))[k] * 0.01 * error
        slope = (evaluated(row + step).loglik - evaluated(row - step).loglik).sum() / (2 * step[k])
        assert found.gradient[:, k].sum() == pytest.approx(slope, abs=0.02 / error), table.names[k]


@pytest.mark.parametrize(
    ("make", "match"),
    [
        (lambda: ezd.Collapsing(1, 2, 0.3, collapse_rate=-1, scale=1), "collapse_rate"),
        (lambda: ezd.DMC(4, 1, 0.3, **DMC | {"congruency": 2}, scale=1), "congruency"),
        (lambda: ezd.DMC(4, 1, 0.3, **DMC | {"peak_time": 0}, scale=1), "peak_time"),
        (lambda: ezd.SSP(4, 1, 0.3, nondecision_range=0.7, **SSP, scale=1), "at most twice"),
        (lambda: Wavy(1, 1, 0.3, b3=-2, scale=1).pdf(0.5, True), "cannot be solved"),
        (lambda: Wavy(1, 1, 0.3, b3=-2, scale=1).simulate(5), "cannot be solved"),
    ],
)
def test_impossible_parameters_are_refused(make, match):
    with pytest.raises(ezd.InputError, match=match):
        make()


@pytest.mark.parametrize(
    ("own", "match"),
    [
        ((*USUAL[:2], CLOSING), "needs nondecision"),
        ((*USUAL, ezd.Diffusion.table["drift_sd"]), "cannot have drift_sd"),
        ((*USUAL, ezd.DMC.table["nondecision_sd"]), "not both"),
    ],
)
def test_parameters_that_the_solver_would_ignore_are_refused(own, match):
    with pytest.raises(ezd.InputError, match=match):

        class Mistaken(ezd.Model):
            parameters = own
            boundary_at = staticmethod(Linear.boundary_at)


def test_a_misspelled_parameter_is_reported_by_its_function():
    class Misspelled(ezd.Model):
        parameters = USUAL

        @staticmethod
        def drift_at(t, p):
            return p.drfit

    with pytest.raises(ezd.InputError, match=r"Misspelled\.drift_at"):
        Misspelled(1, 1, 0.3, scale=1).pdf(0.5, True)


def test_a_jump_in_the_drift_is_reported():
    with pytest.warns(ezd.DataWarning, match="changes abruptly"):
        Step(2, 1.5, 0.3, 0.2, scale=1).simulate(10, seed=1)
