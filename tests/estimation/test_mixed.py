"""The mixed-effects model."""

import pickle

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, margin, two_choice
from numpy.testing import assert_allclose
from populations import MAIN, changed, people, trials_of
from scipy import linalg, optimize, stats

import ezdiffusion as ezd
from ezdiffusion.estimation.mixed import population
from ezdiffusion.estimation.mixed.links import Links
from ezdiffusion.estimation.mixed.population import Gaussians, Hyperprior
from ezdiffusion.models.parameters import Table


def test_the_population_is_the_maximum_of_the_penalised_restricted_likelihood(rng):
    """A general optimiser works on the subjects' estimates stacked into one normal vector."""
    subjects = 25
    noise = [np.diag(rng.uniform(0.1, 1, 2)) for _ in range(subjects)]
    truth = np.array([[1, 0.4], [0.4, 0.5]])
    estimates = np.array([rng.multivariate_normal([1, 2], truth + x) for x in noise])
    stacked = np.tile(np.eye(2), (subjects, 1))

    def covariance_of(x):
        root = np.array([[np.exp(x[0]), 0], [x[1], np.exp(x[2])]])
        return root @ root.T

    def generalised_least_squares(covariance):
        total = linalg.block_diag(*(covariance + x for x in noise))
        information = stacked.T @ np.linalg.solve(total, stacked)
        effects = np.linalg.solve(
            information, stacked.T @ np.linalg.solve(total, estimates.ravel())
        )
        return effects, information, total

    def loss(x):
        covariance = covariance_of(x)
        effects, information, total = generalised_least_squares(covariance)
        loglik = stats.multivariate_normal(stacked @ effects, total).logpdf(estimates.ravel())
        sds = np.sqrt(np.diag(covariance))
        weight = population.CORRELATION_PENALTY + 2 / 4
        penalty = weight / 2 * np.log(np.linalg.det(covariance / np.outer(sds, sds)))
        penalty += np.log(sds[1]) - (sds**2).sum() / (2 * 3**2)
        return -(loglik - np.log(np.linalg.det(information)) / 2 + penalty)

    expected = covariance_of(optimize.minimize(loss, np.zeros(3)).x)
    information = np.linalg.inv(noise)
    sites = Gaussians(information, (information @ estimates[..., None])[..., 0])
    design = np.tile(np.eye(2), (subjects, 1, 1))
    prior = Hyperprior(Gaussians(np.zeros((2, 2)), np.zeros(2)), np.full(2, 3), np.array([0, 1]))
    covariance = np.eye(2)
    for _ in range(300):
        fit = population.meta_analysis(sites, design, covariance, prior)
        covariance = population.better_covariance(fit, design, prior)
    assert_allclose(covariance, expected, atol=1e-4)
    assert_allclose(fit.effects, generalised_least_squares(expected)[0], atol=1e-4)

    without_first = Gaussians(sites.information[1:], sites.target[1:])
    others = population.meta_analysis(without_first, design[1:], fit.covariance, prior)
    assert_allclose(fit.influences()[0], fit.effects - others.effects)


def test_the_links_have_the_slopes_that_they_claim(rng):
    table = Table(ezd.Diffusion.table[x] for x in ("boundary", "drift_sd", "contaminants"))
    links = Links(table, np.array([0.1, 0, 1e-6]), np.array([9, 40, 0.4]), np.array([1, 2, 1]))
    linear = rng.uniform([-1, -2, -5], [3, 2, 1], (200, 3))
    above, below = (links.values(x) + links.below_zero(x) for x in (linear + 1e-6, linear - 1e-6))
    assert_allclose(links.slopes(linear), (above - below) / 2e-6, atol=1e-6)
    inside = np.abs(linear) * [1, 1, -1] + 0.1
    assert_allclose(links.linear(links.values(inside)), inside)


def test_subjects_and_their_population_are_recovered(rng):
    cells = changed(people(rng, 120), "drift", 0.7)
    cells = cells.with_columns(
        nondecision=pl.col("nondecision") + 0.2 * (pl.col("boundary") - 1.25)
    )
    trials = ezd.read(trials_of(rng, cells), by="condition")
    fit = ezd.fit(trials, "mixed", scale=1)
    alone = ezd.fit(trials, "regularized", scale=1).table
    for name in MAIN:
        covered = cells[name].is_between(fit.table[f"{name}_lower"], fit.table[f"{name}_upper"])
        assert abs(covered.mean() - 0.95) < margin(0.95, 120, len(MAIN))
        assert (fit.table[name] - cells[name]).abs().mean() < (
            alone[name] - cells[name]
        ).abs().mean()

    truth = cells.group_by("subject").agg(pl.mean(*MAIN))
    found = fit.population.filter(pl.col("parameter").is_in(MAIN))
    # The error of a mean or an SD is under the SD of the subjects' own errors, over √120.
    errors = [4 * (alone[name] - cells[name]).std() / np.sqrt(120) for name in MAIN]
    assert (np.abs(found["mean"] - truth[MAIN].mean().to_numpy()[0]) < errors).all()
    assert (np.abs(found["sd"] - truth[MAIN].std().to_numpy()[0]) < errors).all()
    expected = np.corrcoef(truth["boundary"], truth["nondecision"])[0, 1]
    assert abs(found["r_boundary"][2] - expected) < 2 / np.sqrt(120)


def test_a_biased_start_is_found(rng):
    data = two_choice(rng, 200, subjects=20, start=0.62)
    start = ezd.fit(ezd.read(data, upper="a"), "mixed").table
    assert abs(start["start"].mean() - 0.62) < 3.3 * start["start_se"].mean()
    assert start["start_lower"].min() > 0.5


def test_a_predictor_may_vary_by_trial(rng):
    cells = people(rng, 16, levels=range(80)).with_columns(n=1, strength=rng.normal(size=16 * 80))
    cells = cells.with_columns(drift=pl.col("drift") + 0.5 * pl.col("strength")).drop("condition")
    fit = ezd.fit(ezd.read(trials_of(rng, cells)), "mixed", drift="~ strength", scale=1)
    slope = fit.coefficients.row(1, named=True)
    assert (slope["subject"], slope["term"]) == ("population", "strength")
    assert abs(slope["estimate"] - 0.5) < 3.3 * slope["se"] < 0.5


def test_a_trait_in_one_formula_leaves_the_other_parameters_pooled(rng):
    cells = people(rng, 30).with_columns(age=20 + pl.col("subject"))
    cells = cells.with_columns(drift=pl.col("drift") - 0.05 * (pl.col("age") - 35))
    trials = ezd.read(trials_of(rng, cells), by="condition")
    fit = ezd.fit(trials, "mixed", drift="~ condition + age", scale=1)
    slope = fit.coefficients.filter(term="age").row(0, named=True)
    assert abs(slope["estimate"] + 0.05) < 3.3 * slope["se"]
    assert_allclose(fit.population["sd"][1], cells["boundary"].std(), rtol=0.3)
    result = ezd.compare(trials, within="condition", drift="~ condition + age")
    assert result.table["p_ez"].count() == 3
    lacking = ezd.read(trials_of(rng, cells[1:]), by="condition")
    assert "drift" not in ezd.compare(lacking, within="condition", drift="~ age").table["parameter"]


def test_a_subject_who_only_guesses_is_flagged(rng):
    data = trials_of(rng, people(rng, 16))
    guesses = pl.col("subject") == 0
    data = data.with_columns(
        rt=pl.when(guesses).then(pl.Series(rng.uniform(0.12, 0.4, data.height))).otherwise("rt"),
        correct=pl.when(guesses).then(pl.int_range(pl.len()) % 9 < 5).otherwise("correct"),
    )
    trials = ezd.read(data, by="condition")
    assert (
        ezd.fit(trials, "mixed").table.filter(pl.col("flags") != "")["subject"].unique().item()
        == "0"
    )
    assert "at_limit_in_model" in [x.code for x in ezd.compare(trials).warnings]


def test_the_numbers_do_not_depend_on_the_cores_and_survive_pickling():
    trials = ezd.read(EXAMPLE, by="condition")
    one, two = (ezd.fit(trials, "mixed", jobs=jobs) for jobs in (1, 2))
    assert one.table.equals(two.table)
    copy = pickle.loads(pickle.dumps(one))  # noqa: S301
    assert copy.population.equals(two.population)


@pytest.mark.parametrize(
    ("job", "code"),
    [
        (lambda x: ezd.fit(x, "mixed", bootstrap=50), "method_pools_subjects"),
        (lambda x: ezd.reliability(x, "mixed"), "method_pools_subjects"),
        (lambda x: ezd.fit(x, "consensus"), "consensus_only_tests"),
        (lambda x: ezd.fit(x).population, "no_population"),
        (lambda _: ezd.fit(ezd.read(EXAMPLE / "sim01.csv"), "mixed"), "too_few_for_mixed"),
    ],
)
def test_what_shrunken_estimates_cannot_do_is_refused(job, code):
    with pytest.raises(ezd.InputError) as error:
        job(ezd.read(EXAMPLE))
    assert error.value.message.code == code
