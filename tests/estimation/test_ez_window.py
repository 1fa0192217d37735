"""The methods that work from summaries, on RTs that a deadline or a cut-off has truncated."""

import subprocess
import sys
from dataclasses import replace

import mpmath
import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, as_sample, draw, margin, two_choice
from numpy.testing import assert_allclose
from scipy import integrate, stats

import ezdiffusion as ezd
from ezdiffusion.base.arrays import expit
from ezdiffusion.data.window import Window
from ezdiffusion.engine.hierarchy import linearise
from ezdiffusion.engine.wiener import truncated_equations
from ezdiffusion.engine.wiener.truncated_moments import (
    EARLIEST_END,
    LATEST_CUT,
    Edges,
    truncated,
    whole_moments,
)
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.bayes.building import hierarchy_for
from ezdiffusion.estimation.bayes.likelihoods import OfSummaries
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez import ez2
from ezdiffusion.estimation.ez.edges import edges_of
from ezdiffusion.estimation.ez.estimators import BiasedEZ, PlainEZ
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS, summarise
from ezdiffusion.estimation.ez.targets import Targets
from ezdiffusion.estimation.options import ModelOptions, ParameterOptions

TRUTH = {"drift": 2.0, "boundary": 1.2, "nondecision": 0.35}  # the defaults of `draw`
PLAIN = Spec(PlainEZ())


def edges_between(fastest, end):
    """One end for each cell, with the widest limits. A `fastest` of 0 is no cut-off."""
    return Edges(
        fastest=np.where(fastest > 0, fastest, -np.inf),
        latest_cut=np.full(end.shape, LATEST_CUT),
        ends=end[None],
        earliest_ends=np.full((1, *end.shape), EARLIEST_END),
        weights=np.ones((1, *end.shape)),
    )


def solved(*summaries_and_window):
    accuracy, mean, variance, fastest, end = np.atleast_1d(*summaries_and_window)
    return truncated_equations.solve(
        accuracy, mean, variance, edges_between(fastest, end)
    ).squeeze()


def cut(sample, fastest=0.0, deadline=np.inf, counted=False):
    """What is left of a sample under a lower cut-off and a deadline."""
    is_late = sample.rt > deadline
    sample = replace(
        sample,
        rt=np.where(is_late, np.inf, sample.rt),
        correct=sample.correct & ~is_late,
        window=Window(fastest=fastest, deadline=deadline, counts_timeouts=counted),
    )
    sample = sample.filter(sample.rt >= fastest)
    return sample.timeouts_apart() if counted else sample.filter(np.isfinite(sample.rt))


def cut_trials(trials, *window, **named):
    return replace(trials, sample=cut(trials.sample, *window, **named))


def two_drifts(rng, subjects, n, drifts=(1.2, 2.4)):
    """A study in which the conditions differ in drift alone."""
    cells = []
    for subject in range(subjects):
        ability, boundary, nondecision = rng.normal([1, 1.3, 0.4], [0.15, 0.15, 0.04])
        for condition, drift in zip("ab", drifts, strict=True):
            rt, correct = draw(rng, n, ability * drift, boundary, nondecision)
            columns = {"subject": subject, "condition": condition, "rt": rt, "correct": correct}
            cells.append(pl.DataFrame(columns))
    return ezd.read(pl.concat(cells), by="condition", screen=False)


def assert_recovers(estimates, truth, cells):
    """Means within 5% of the truth, and intervals that cover it 92 to 98% of the time."""
    for name, value in truth.items():
        interval = estimates.intervals[name]
        covered = ((interval.lower < value) & (value < interval.upper)).mean()
        assert abs(np.mean(estimates.values[name] / value) - 1) < 0.05, name
        assert 0.92 - margin(0.92, cells, 4) < covered < 0.98 + margin(0.98, cells, 4), name


def unlimited(fastest, ends, weights=(1.0,)):
    """The edges of one cell, which are never held."""
    ends = np.array(ends, float)[:, None]
    return Edges(
        np.array([fastest]),
        np.array([np.inf]),
        ends,
        0 * np.isfinite(ends),
        np.array(weights)[:, None],
    )


def exact_moments(strength, start, early, late):
    """The share and moments 1 to 4 of the upper decisions in a window, by the small-time series."""
    distance = 1 - mpmath.mpf(start)

    def density(t):
        images = (distance + 2 * k for k in range(-12, 13))
        series = sum(x * mpmath.exp(-(x**2) / (2 * t)) for x in images)
        return series * mpmath.exp(-(strength**2) * t / 2) / t**1.5

    def integral(n, low, high):
        return mpmath.quad(lambda t: t**n * density(t), np.geomspace(low, high, 6).tolist())

    sums = [integral(n, max(early, 1e-4), min(late, 8)) for n in range(5)]
    return float(sums[0] / integral(0, 1e-4, 8)), [float(x / sums[0]) for x in sums[1:]]


@pytest.mark.parametrize(
    ("strength", "start", "early", "late"),
    [
        (0.0, 0.5, 0.0, 0.3),
        (2.4, 0.5, 0.05, 0.2),
        (-1.0, 0.5, 0.006, np.inf),
        (15.0, 0.5, 0.015, 0.035),
        (2.0, 0.8, 0.004, 0.1),
        (3.0, 0.25, 0.0, 0.25),
    ],
)
def test_the_truncated_cumulants_agree_with_quadrature(strength, start, early, late):
    share, (m1, m2, m3, m4) = exact_moments(strength, start, early, late)
    variance = m2 - m1**2
    fourth = m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    expected = [m1, variance, m3 - 3 * m1 * m2 + 2 * m1**3, fourth - 3 * variance**2]
    strengths = np.array([strength])
    whole = whole_moments(strengths, start, orders=5)
    found = truncated(strengths, np.ones(1), np.zeros(1), unlimited(early, [late]), whole, start)
    assert_allclose(found.kappa[0, :, 0], expected, rtol=1e-7)
    assert_allclose(found.shares, share, rtol=1e-9)


def summaries_between(drift, boundary, nondecision, fastest, end):
    """Accuracy, mean and variance, by integrating the density that the likelihoods use."""
    rt = np.linspace(max(fastest, nondecision), end, 4001)
    density = ezd.Diffusion(drift, boundary, nondecision, scale=1).pdf(rt, True)
    total, first, second = (integrate.simpson(density * rt**n, x=rt) for n in range(3))
    return expit(drift * boundary), first / total, second / total - (first / total) ** 2


@pytest.mark.parametrize("pace", [0.01, 1, 100])
def test_exact_summaries_give_back_the_parameters(rng, pace):
    for drift in (0.0, *rng.uniform(-1, 4, 12)):
        boundary = rng.uniform(0.7, 2)
        mean_time = ezd.ez_forward(drift, boundary, 0, scale=1).rt_mean
        fastest = 0.3 + rng.uniform(-0.2, 0.25) * mean_time
        end = 0.3 + rng.uniform(0.9, 4) * mean_time
        truth = drift / pace**0.5, boundary * pace**0.5, 0.3 * pace
        window = fastest * pace, end * pace
        found = solved(*summaries_between(*truth, *window), *window)
        assert_allclose(found, truth, rtol=1e-5, atol=1e-12)


def test_every_cell_has_a_solution_unless_its_rts_pile_up(rng):
    cells = 3000
    sd = np.exp(rng.uniform(-5, 2, cells))
    mean = 10 * sd
    room = np.exp(rng.uniform(-0.5, 2, cells))
    fastest = mean - sd * rng.uniform(0.3, 3, cells)
    accuracy = expit(rng.uniform(-3, 9, cells))
    found = solved(accuracy, mean, sd**2, fastest, mean + room * sd)
    assert np.isnan(found[0][room <= 1]).all() and np.isfinite(found[0][room > 1.25]).all()
    plain = ezd.ez(accuracy, sd**2, mean, scale=1, rt_unit="s")
    assert np.nanmax(found[1] / plain.boundary) < 5


@pytest.mark.parametrize("lost", [0.05, 0.15, 0.3])
@pytest.mark.parametrize(("counted", "lapses"), [(False, 0), (True, 0), (True, 0.05)])
def test_ez_recovers_the_truth_under_a_deadline(rng, lost, counted, lapses):
    rt, correct = draw(rng, 1000 * 400)
    deadline = np.quantile(rt, 1 - lost)
    rt[rng.random(len(rt)) < lapses] = np.inf
    sample = cut(as_sample(rt, correct, 1000), deadline=deadline, counted=counted)
    assert_recovers(PLAIN.estimate(sample), TRUTH, 1000)


@pytest.mark.parametrize("pool_errors", [False, True])
@pytest.mark.parametrize("shares", [(0.05, 1), (0.15, 1), (0.05, 0.85)])
def test_ez_recovers_the_truth_under_a_lower_cutoff(rng, shares, pool_errors):
    rt, correct = draw(rng, 1000 * 400)
    sample = cut(as_sample(rt, correct, 1000), *np.quantile(rt, shares))
    assert_recovers(Spec(PlainEZ(), pool_errors=pool_errors).estimate(sample), TRUTH, 1000)


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("deadlines", [[0.6, 0.6, 0.9, np.inf], np.linspace(0.55, 1.2, 500)])
def test_deadlines_may_differ_from_trial_to_trial(rng, deadlines, counted):
    rt, correct = draw(rng, 1000 * 400)
    deadline = rng.choice(deadlines, len(rt))
    sample = cut(as_sample(rt, correct, 1000), deadline=deadline, counted=counted)
    assert_recovers(PLAIN.estimate(sample), TRUTH, 1000)


def test_each_cell_may_have_its_own_deadline(rng):
    sample = as_sample(*draw(rng, 400), 2)
    together = PLAIN.estimate(cut(sample, deadline=np.repeat([0.7, 1.0], 200), counted=True))
    for cell, deadline in enumerate([0.7, 1.0]):
        alone = PLAIN.estimate(cut(sample, deadline=deadline, counted=True))
        assert_allclose(together.rows[cell], alone.rows[cell], rtol=1e-12)


@pytest.mark.parametrize(
    "options",
    [{}, {"boundary": "~ 1"}, {"method": "ez2"}, {"method": "ez2", "pool_errors": True}],
)
def test_a_window_that_no_decision_reaches_changes_nothing(rng, options):
    data = two_choice(rng, 300, 6, start=0.55)
    trials = ezd.read(data, response="response", stimulus="stimulus", by="stimulus", upper="a")
    plain = ezd.fit(trials, **options)
    wide = ezd.fit(cut_trials(trials, 0.05, 60.0), **options)
    for name, values in plain.estimates.columns(scale=1).items():
        assert_allclose(wide.estimates.columns(scale=1)[name], values, rtol=1e-7)
    assert "ez_truncated" in [note.code for note in wide.notes]
    assert "ez_truncated" not in [note.code for note in plain.notes]


def test_drift_alone_gives_no_false_effects_under_a_deadline(rng):
    studies = 200
    hard, easy = (
        PLAIN.estimate(
            cut(
                as_sample(*draw(rng, studies * 30 * 150, drift, 1.25, 0.435), studies * 30),
                0.0,
                1.0,
            )
        )
        for drift in (1.34, 2.45)
    )
    for name in ("boundary", "nondecision"):
        differences = (hard.values[name] - easy.values[name]).reshape(studies, 30)
        false_alarms = (stats.ttest_1samp(differences, 0, axis=1).pvalue < 0.05).mean()
        assert false_alarms < 0.05 + margin(0.05, studies, 2)


@pytest.mark.parametrize("options", [{}, {"nondecision": 0.35}])
@pytest.mark.parametrize("varies", [False, True])
def test_odd_cells_are_flagged_and_stop_no_others(rng, options, varies):
    rt, correct = (x.reshape(7, 200) for x in draw(rng, 7 * 200))
    correct[1] = True
    correct[2] = np.arange(200) % 2 == 0
    rt[3] = np.where(np.arange(200) < 10, 0.4, rng.uniform(0.98, 1, 200))
    rt[4] = 1 - rng.gamma(2, 0.05, 200).clip(0, 0.6)
    rt[5] = 5
    rt[6] = 0.5
    deadline = 1 + (rng.uniform(0, 0.01, rt.size) if varies else 0.0)
    sample = cut(as_sample(rt.ravel(), correct.ravel(), 7), 0.2, deadline)
    estimates = ModelOptions.of(options).spec(sample, 1).estimate(sample)
    assert np.flatnonzero(~estimates.has_estimate).tolist() == [3, 5, 6]
    assert np.flatnonzero(estimates.flags[flags.PILED_UP]).tolist() == [3]
    assert estimates.flags[flags.EARLY_END][4] and not estimates.flags[flags.EARLY_END][0]


def test_a_cutoff_with_no_rts_near_it_leaves_a_long_tail_alone(rng):
    sample = as_sample(0.4 + rng.lognormal(-1.5, 1, 4000), rng.random(4000) < 0.85, 10)
    plain = PLAIN.estimate(sample)
    assert (plain.values["nondecision"] < 0.28).any()
    under_cutoff = PLAIN.estimate(cut(sample, fastest=0.28))
    for name in EZ_PARAMETERS:
        assert_allclose(under_cutoff.values[name], plain.values[name], atol=1e-3)


def test_a_cutoff_among_the_decisions_is_flagged(rng):
    rt, correct = draw(rng, 20_000)
    for share, is_flagged in ((0.01, False), (0.3, True)):
        sample = cut(as_sample(rt, correct, 1), np.quantile(rt, share))
        assert PLAIN.estimate(sample).flags[flags.HIGH_CUTOFF].item() == is_flagged


def test_few_time_outs_limit_the_correction(rng):
    # A wide range of non-decision times makes RTs as symmetric as an early deadline would.
    rt, correct = draw(rng, 4000, 4, 0.8, 0.5, 0.5, 0, 0, 0.5)
    sample = as_sample(rt, correct, 1)
    deadline = np.quantile(rt, 0.99)

    def lost(counted):
        left = cut(sample, 0.0, deadline, counted)
        parameters = PLAIN.estimate(left).rows[0][:3, None]
        edges = edges_of(left, summarise(left))
        return 1 - truncated_equations.decisions_at(parameters, edges, orders=1).shares.item()

    assert 0.01 < lost(counted=True) < 0.01 + margin(0.01, 4000) < 0.1 < lost(counted=False)


@pytest.mark.parametrize("counted", [False, True])
def test_tied_ez_recovers_the_truth_and_keeps_its_test_of_fit(rng, counted):
    subjects = 500
    conditions = [draw(rng, subjects * 400, drift) for drift in (1.2, 2.4)]
    rt, correct = (
        np.hstack([x.reshape(subjects, -1) for x in both]).ravel()
        for both in zip(*conditions, strict=True)
    )
    labels = np.repeat(np.arange(subjects), 2).astype(str)
    cells = pl.DataFrame({"subject": labels, "condition": ["a", "b"] * subjects})
    sample = cut(replace(as_sample(rt, correct, 2 * subjects), cells=cells), 0.0, 0.8, counted)
    estimates = (
        ModelOptions.of({"boundary": "~ 1", "nondecision": "~ 1"}).spec(sample, 1).estimate(sample)
    )
    assert_recovers(estimates, TRUTH | {"drift": np.tile([1.2, 2.4], subjects)}, subjects)
    assert abs(estimates.flags[flags.MISFIT].mean() - 0.05) < margin(0.05, subjects)


def test_the_slopes_of_tied_ez_match_differences(rng):
    rt, correct = draw(rng, 40 * 100)
    sample = cut(as_sample(rt, correct, 40), 0.42, rng.choice([0.7, 0.9], len(rt)), counted=True)
    summaries = summarise(sample)
    targets = Targets.of(summaries, edges_of(sample, summaries))
    parameters = rng.uniform([0.5, 0.8, 0.2], [3, 2, 0.45], (40, 3))
    _, slopes = targets.residuals(parameters)
    for k, step in enumerate(1e-6 * np.eye(3)):
        difference = (
            targets.residuals(parameters - step)[0] - targets.residuals(parameters + step)[0]
        )
        assert_allclose(slopes[..., k], difference / 2e-6, rtol=1e-5, atol=1e-5)


def test_the_true_parameters_predict_truncated_summaries(rng):
    sample = cut(as_sample(*draw(rng, 1000 * 2000), 1000), 0.0, 0.75)
    truth = replace(PLAIN.estimate(sample), values={k: np.array([x]) for k, x in TRUTH.items()})
    chi2 = PlainEZ().prediction_error(sample, truth, np.zeros(1000, int), PLAIN)
    assert abs(chi2.mean() - 3) < 3.3 * np.sqrt(6 / 1000)


def test_select_finds_that_only_drift_differs(rng):
    trials = cut_trials(two_drifts(rng, 30, 300), 0.0, 1.0)
    assert ezd.select(trials, within="condition", repeats=5).best == {"condition": "drift"}


@pytest.mark.parametrize("lost", [0.1, 0.3])
@pytest.mark.parametrize(("counted", "pool_errors"), [(False, False), (True, True)])
def test_ez2_recovers_a_biased_start_under_a_deadline(rng, lost, counted, pool_errors):
    data = two_choice(rng, 800, 300, start=0.62)
    sample = ezd.read(
        data, response="response", stimulus="stimulus", upper="a", screen=False
    ).sample
    sample = cut(sample, 0.0, np.quantile(sample.rt, 1 - lost), counted)
    paired = ez2.by_stimulus(sample)
    assert paired.n_timeouts.reshape(-1, 2).sum(axis=1).tolist() == sample.n_timeouts.tolist()
    estimates = Spec(BiasedEZ(), pool_errors=pool_errors).estimate(paired)
    assert_recovers(estimates, TRUTH | {"drift": np.tile([-1.5, 1.5], 300), "start": 0.62}, 300)


def test_ez2_does_without_the_stimuli_of_time_outs(rng):
    trials = ezd.read(two_choice(rng, 400, 3), response="response", stimulus="stimulus", upper="a")
    counted = cut(trials.sample, 0.0, 0.9, counted=True)
    unknown = replace(counted.timeouts, stimulus=np.full_like(counted.timeouts.stimulus, -1))
    found, expected = (
        Spec(BiasedEZ()).estimate(ez2.by_stimulus(x)).values["start"]
        for x in (replace(counted, timeouts=unknown), cut(trials.sample, 0.0, 0.9))
    )
    assert np.isfinite(found).all() and (found == expected).all()


def summary_posterior(trials):
    return Posterior.of(hierarchy_for(trials, ParameterOptions(), OfSummaries(), {}))


@pytest.mark.checked
@pytest.mark.parametrize("counted", [False, True])
def test_the_truncated_summary_gradient_matches_differences(rng, counted):
    trials = two_drifts(rng, 6, 60)
    deadline = rng.choice([0.65, 0.9, np.inf], len(trials))
    posterior = summary_posterior(cut_trials(trials, 0.47, deadline, counted))
    density = posterior.density()
    point = posterior.start + rng.normal(0, 0.5, len(posterior.start))
    steps = 1e-6 * np.eye(len(point))
    differences = [(density(point + x)[0] - density(point - x)[0]) / 2e-6 for x in steps]
    assert_allclose(density(point)[1], differences, atol=1e-4)


def at_start(posterior, observed):
    (coefficients,) = posterior.coefficients(posterior.start[None])
    return linearise(coefficients, posterior.hierarchy.structure, *observed)[1]


def test_the_summary_likelihood_ignores_a_window_that_no_decision_reaches(rng):
    trials = two_drifts(rng, 4, 60)
    posterior = summary_posterior(trials)
    plain = at_start(posterior, posterior.observed)
    wide = at_start(posterior, summary_posterior(cut_trials(trials, 0.05, 60.0)).observed)
    assert_allclose(wide.loglik, plain.loglik, rtol=1e-6)
    assert_allclose(wide.gradient, plain.gradient, rtol=1e-4, atol=1e-4)
    assert_allclose(wide.curvature, plain.curvature, rtol=1e-4)


def test_the_truncated_summary_curvature_is_that_of_tied_ez(rng):
    trials = cut_trials(two_drifts(rng, 3, 20_000), 0.4, 0.9)
    posterior = summary_posterior(trials)
    work = at_start(posterior, posterior.observed)
    summaries = summarise(trials.sample)
    targets = Targets.of(summaries, edges_of(trials.sample, summaries))
    _, slopes = targets.residuals(work.parameters[:, :3])
    assert_allclose(work.curvature[:, :3, :3], slopes.mT @ slopes, rtol=0.05)


def test_bayes_finds_no_boundary_effect_when_only_drift_differs(rng):
    trials = cut_trials(two_drifts(rng, 30, 150), 0.0, 1.0)
    ignoring = replace(trials, sample=replace(trials.sample, window=Window()))
    corrected, wrong = (ezd.fit_bayes(x, chains=2, draws=1000) for x in (trials, ignoring))
    effects = corrected.table.filter(term="condition[b]")
    drift, boundary, nondecision = effects["mean"] / effects["sd"]
    assert drift > 10 and abs(boundary) < 3.5 and abs(nondecision) < 3.5
    assert wrong.table.filter(parameter="boundary", term="condition[b]")["bf10"].item() > 100


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("deadline", [0.65, 0.8, 1.2])
def test_the_checks_of_skew_allow_for_a_deadline(rng, deadline, counted):
    trials = cut_trials(two_drifts(rng, 60, 2000, (1, 4)), 0.0, deadline, counted)
    table = ezd.check(trials).table
    for name in ("skew", "skew rise"):
        results = table.filter(check=name)["result"]
        assert (results == "pass").mean() > 0.95 - margin(0.05, len(results), 2), name


def test_rts_with_no_skew_still_fail_under_a_deadline(rng):
    data = pl.DataFrame({"rt": rng.normal(0.6, 0.08, 2000), "correct": rng.random(2000) < 0.85})
    checks = ezd.check(cut_trials(ezd.read(data), 0.0, 0.78, counted=True))
    assert checks.table.filter(check="skew")["result"].item() == "fail"


def test_the_check_of_bias_joins_the_stimuli_of_a_sample_with_time_outs(rng):
    data = two_choice(rng, 2000, 2, start=0.65)
    trials = ezd.read(data, response="response", stimulus="stimulus", by="stimulus")
    table = ezd.check(cut_trials(trials, 0.0, 1.0, counted=True)).table
    assert (table.filter(check="start bias")["result"] == "fail").all()


def test_truncated_ez_needs_neither_scipy_nor_numba():
    code = (
        "import sys, ezdiffusion as ezd; "
        f"ezd.fit(ezd.read({str(EXAMPLE)!r}, min_rt=0.3, deadline=1)); "
        "assert not {'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
