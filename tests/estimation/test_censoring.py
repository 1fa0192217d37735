"""The likelihood under deadlines, cut-offs and go/no-go, against brute-force integration."""

from dataclasses import replace
from functools import cache

import numpy as np
import oracle
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ezdiffusion as ezd
from ezdiffusion.data.recording import as_recorded
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.window import Window
from ezdiffusion.design.blocks import one_block
from ezdiffusion.engine.likelihood import evaluate_units
from ezdiffusion.estimation.likelihood.packing import pack
from ezdiffusion.estimation.likelihood.searching import bound_model
from ezdiffusion.models.parameters import for_search

TRIALS = 40
SIMPLE = {"drift": 1.1, "boundary": 1.5, "nondecision": 0.3, "start": 0.45}
NO_VARIABILITY = {"drift_sd": 0.0, "start_range": 0.0, "nondecision_range": 0.0}
MODELS = {
    "simple": SIMPLE | NO_VARIABILITY,
    "full": SIMPLE | {"drift_sd": 1.2, "start_range": 0.3, "nondecision_range": 0.2},
    "start range": SIMPLE | NO_VARIABILITY | {"start_range": 0.4},
}
VARYING = np.resize([0.7, 0.9, 1.3], TRIALS)
WINDOWS = {
    "censored": Window(deadline=0.9, counts_timeouts=True),
    "long deadline": Window(deadline=4.0, counts_timeouts=True),
    "no deadline": Window(counts_timeouts=True),
    "truncated": Window(deadline=0.9),
    "lower cut-off": Window(fastest=0.45),
    "both cut-offs": Window(fastest=0.45, slowest=1.1),
    "censored and cut": Window(fastest=0.45, deadline=1.0, counts_timeouts=True),
    "censored by trial": Window(deadline=VARYING, counts_timeouts=True),
    "truncated by trial": Window(deadline=VARYING),
    "go/no-go": Window(deadline=1.0, counts_timeouts=True, go_no_go=True),
    "go/no-go and cut": Window(0.42, 0.8, 1.0, counts_timeouts=True, go_no_go=True),
}


def recorded(model, window, seed=0):
    """One cell of two stimuli, in which the drift leads to the correct response."""
    stimulus = np.arange(TRIALS) % 2
    rt, upper = model.simulate(TRIALS, seed=seed)
    cells = pl.DataFrame({"subject": ["a"]})
    offsets = np.array([0, TRIALS])
    sample = Sample(cells, offsets, rt, upper == stimulus, stimulus, response_coded=True)
    return as_recorded(replace(sample, window=window))


def with_shares(parameters, window):
    return parameters | {"contaminants": 0.03, "omissions": 0.1 if window.counts_timeouts else 0.0}


def engine(model, sample, values, binned=False):
    """The engine's results, as a function of the parameters on the scale of the search."""
    mirrored = sample.all_trials.stimulus == 0
    data, _ = pack(sample, one_block(sample, np.ones(1, bool)), mirrored, binned)
    data = data._replace(model=bound_model(model, fixed=()))
    point = np.array([for_search(x, values[x.name]) for x in model.table])
    return point, lambda x: evaluate_units(data, x[None])


def brute_force(sample, values):
    """Each trial's log likelihood, with every probability integrated from the oracle's density."""
    window = sample.window
    own = {name: x for name, x in values.items() if name not in ("contaminants", "omissions")}
    share = values["contaminants"]
    attended = 1 - values["omissions"]
    slowest_guess = sample.rt.max()
    seen = [True] if window.go_no_go else [False, True]
    width = own["nondecision_range"]

    def of_model(rt, upper, sign, **changes):
        parameters = own | {"drift": sign * own["drift"]} | changes
        return np.exp(oracle.log_density(rt, upper, **parameters))

    @cache
    def by(time, sign):
        # The density of decision time is weighted by the chance that non-decision time is short enough.
        longest = min(time, 30) - own["nondecision"] + width / 2
        edges = np.append(np.geomspace(1e-3, 30, 16), longest - width)
        nodes, weights = oracle.rule(np.unique(edges.clip(0, max(longest, 0))))
        if width:
            weights = weights * np.minimum((longest - nodes) / width, 1)
        densities = [
            sum(of_model(t, upper, sign, nondecision=0, nondecision_range=0) for upper in seen)
            for t in nodes
        ]
        of_guess = min(time / slowest_guess, 1)
        return attended * ((1 - share) * (weights @ densities) + share * of_guess)

    trials = sample.all_trials
    deadlines = trials.window.deadlines(len(trials.rt))
    logs = []
    for rt, upper, stimulus, deadline in zip(
        trials.rt, trials.upper, trials.stimulus, deadlines, strict=True
    ):
        sign = 1 if stimulus else -1
        timeout = 1 - by(deadline, sign)
        kept = by(min(deadline, window.slowest), sign) - by(window.fastest, sign)
        kept += timeout if window.counts_timeouts else 0
        likelihood = timeout
        if np.isfinite(rt):
            likelihood = attended * (
                (1 - share) * of_model(rt, upper, sign) + share / len(seen) / slowest_guess
            )
        logs.append(np.log(likelihood / kept))
    return np.array(logs)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("model", MODELS)
def test_the_likelihood_agrees_with_brute_force(model, window):
    values = with_shares(MODELS[model], WINDOWS[window])
    sample = recorded(ezd.Diffusion(**values, scale=1), WINDOWS[window])
    assert (sample.n_timeouts[0] > 0) == WINDOWS[window].counts_timeouts
    point, evaluate = engine(ezd.Diffusion, sample, values)
    assert abs(evaluate(point).loglik[0] - brute_force(sample, values).sum()) < 1e-6


def test_the_chance_of_a_time_out_agrees_with_the_cdf_far_from_usual_values(rng):
    for _ in range(200):
        boundary = 10 ** rng.uniform(-1, 1)
        values = NO_VARIABILITY | {
            "drift": rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 1.8) / boundary,
            "boundary": boundary,
            "nondecision": 0.3,
            "start": rng.uniform(0.02, 0.98),
            "drift_sd": rng.choice([0, rng.uniform(0, 20) / boundary]),
        }
        deadline = 0.3 + boundary**2 * 10 ** rng.uniform(-3, 2)
        in_time = ezd.Diffusion(**values, scale=1).cdf(deadline, [False, True]).sum()
        values |= {"contaminants": 0.0, "omissions": 0.1}
        # The two samples differ only in that the second has a time-out.
        logliks = []
        for rt in ([deadline], [deadline, np.inf]):
            ones = np.ones(len(rt), int)
            cells = pl.DataFrame({"subject": ["a"]})
            sample = Sample(cells, np.array([0, len(rt)]), np.array(rt), np.isfinite(rt), ones)
            sample = replace(sample, window=Window(deadline=deadline, counts_timeouts=True))
            point, evaluate = engine(ezd.Diffusion, sample.timeouts_apart(), values)
            logliks.append(evaluate(point).loglik[0])
        assert_allclose(np.diff(logliks), np.log(1 - 0.9 * in_time), atol=1e-6)


def differences(evaluate, point, step=1e-6):
    return np.array(
        [
            evaluate(point + h).loglik[0] - evaluate(point - h).loglik[0]
            for h in step * np.eye(len(point))
        ]
    ) / (2 * step)


@pytest.mark.checked
@pytest.mark.parametrize("binned", [False, True])
@pytest.mark.parametrize("window", WINDOWS)
def test_gradients_match_differences(window, binned):
    values = MODELS["full"] | {"contaminants": 0.03, "omissions": 0.1}
    sample = recorded(ezd.Diffusion(**values, scale=1), WINDOWS[window])
    point, evaluate = engine(ezd.Diffusion, sample, values, binned)
    assert_allclose(evaluate(point).gradient[0], differences(evaluate, point), rtol=1e-4, atol=1e-4)


@pytest.mark.checked
@pytest.mark.parametrize("window", WINDOWS)
def test_gradients_match_differences_without_a_range_of_nondecision_times(window):
    values = MODELS["full"] | {"nondecision_range": 0.0, "contaminants": 0.03, "omissions": 0.1}
    sample = recorded(ezd.Diffusion(**values, scale=1), WINDOWS[window])
    point, evaluate = engine(ezd.Diffusion, sample, values)
    is_free = np.array(ezd.Diffusion.table.names) != "nondecision_range"
    found, expected = evaluate(point).gradient[0], differences(evaluate, point)
    assert_allclose(found[is_free], expected[is_free], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("window", ["censored and cut", "both cut-offs", "go/no-go and cut"])
def test_the_curvature_is_the_sum_of_each_trials_squared_score(window):
    values = with_shares(MODELS["simple"], WINDOWS[window])
    sample = recorded(ezd.Diffusion(**values, scale=1), WINDOWS[window])
    names = [*SIMPLE, "contaminants"] + (["omissions"] if values["omissions"] else [])
    scores = []
    for name in names:
        above, below = (
            brute_force(sample, values | {name: values[name] + h}) for h in (1e-5, -1e-5)
        )
        scores.append((above - below) / 2e-5)
    point, evaluate = engine(ezd.Diffusion, sample, values)
    index = [ezd.Diffusion.table.index(name) for name in names]
    expected = np.array(scores) @ np.array(scores).T
    assert_allclose(
        evaluate(point).curvature[0][np.ix_(index, index)], expected, rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("window", ["censored", "both cut-offs", "censored and cut"])
def test_the_bins_and_the_timeouts_have_probabilities_that_sum_to_one(window):
    """With one trial in all, the likelihoods of its possible outcomes are the probabilities."""
    window = WINDOWS[window]
    values = with_shares(MODELS["full"], window) | {"contaminants": 0.0}
    cells = pl.DataFrame({"subject": ["a"]})

    def loglik(rt, correct):
        sample = Sample(
            cells, np.array([0, len(rt)]), np.array(rt), np.array(correct), np.ones(len(rt), int)
        )
        sample = replace(sample, window=window).timeouts_apart()
        point, evaluate = engine(ezd.Diffusion, sample, values, binned=True)
        return evaluate(point).loglik[0]

    total = np.exp(loglik([0.6], [True])) + np.exp(loglik([0.6], [False]))
    if window.counts_timeouts:
        total += np.exp(loglik([0.6, np.inf], [True, False]) - loglik([0.6], [True]))
    assert_allclose(total, 1, atol=1e-8)
