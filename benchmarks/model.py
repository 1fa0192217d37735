"""The full model, in CPU time."""

from functools import partial

import numpy as np
from hddm_wfpt import wfpt
from scipy.optimize import minimize
from ssms.basic_simulators.simulator import simulator

import ezdiffusion as ezd
from benchmarks.timing import best, faster, wall

MEANS = {"drift": 2.23, "boundary": 1.25, "nondecision": 0.435}
FULL = MEANS | {"drift_sd": 1.33, "start_range": 0.3, "nondecision_range": 0.183}
SUBJECTS, PEER_SUBJECTS = 300, 12


def peer_loglik(signed, v, a, t, sv=0.0, sz=0.0, st=0.0):
    """With HDDM's default settings."""
    return wfpt.wiener_like(signed, v, sv, a, 0.5, sz, t, st, 1e-4, 2, 2, 1, 1e-3)


def peer_fit(signed, first):
    with np.errstate(invalid="ignore"):
        return minimize(lambda x: -peer_loglik(signed, *x), first, method="Nelder-Mead").x


def participants(rng, count, trials):
    population, seed = ezd.Population.of_2017(), int(rng.integers(2**31))
    return ezd.read(
        ezd.simulate(population, participants=count, trials=trials, seed=seed).table, screen=False
    )


def fits(rng, n):
    trials = participants(rng, SUBJECTS, n)
    signed = np.where(trials.sample.correct, trials.sample.rt, -trials.sample.rt).reshape(
        SUBJECTS, n
    )[:PEER_SUBJECTS]
    first = ezd.fit(trials, scale=1).table[list(MEANS)].to_numpy()[:PEER_SUBJECTS].copy()
    first[:, 2] = np.clip(first[:, 2], 0.1, np.abs(signed).min(axis=1) - 0.01)
    for method, extra, least in (("full", [1, 0.2, 0.15], 100), ("simple", [], 10)):
        theirs = best(
            lambda extra=extra: [
                peer_fit(x, [*y, *extra]) for x, y in zip(signed, first, strict=True)
            ],
            1,
        )
        for words, options in (("", {}), (", no contaminants", {"contaminants": 0}))[
            : 1 + bool(extra)
        ]:
            ours = best(partial(ezd.fit, trials, method, jobs=1, **options), 2) / SUBJECTS
            yield faster(
                f"A {method} fit of {n:,} trials{words}",
                ours,
                theirs / PEER_SUBJECTS,
                "hddm-wfpt, Nelder-Mead",
                least,
            )


def run(rng, _):
    for n in (100, 200, 1000):
        yield from fits(rng, n)

    model = ezd.Diffusion(**FULL, scale=1)
    rt, upper = model.simulate(1000, seed=int(rng.integers(2**31)))
    signed = np.where(upper, rt, -rt)
    theirs = best(lambda: [peer_loglik(signed, *FULL.values()) for _ in range(20)]) / 20
    ours = best(lambda: [model.loglik(rt, upper) for _ in range(500)]) / 500
    yield faster("Full log likelihood of 1,000 trials", ours, theirs, "hddm-wfpt", 30)
    varied = ezd.Diffusion(**FULL | {"drift": rng.normal(2.23, 0.5, 1000)}, scale=1)
    ours = best(lambda: [varied.loglik(rt, upper) for _ in range(50)]) / 50
    yield faster("The same, with drift differing by trial", ours, theirs, "hddm-wfpt, one drift", 2)

    simple, n = ezd.Diffusion(**MEANS, scale=1), 1_000_000
    rt, upper = simple.simulate(n, seed=1)
    theirs = best(
        partial(wfpt.pdf_array, np.where(upper, rt, -rt), 2.23, 0, 1.25, 0.5, 0, 0.435, 0, 1e-4)
    )
    yield faster(
        "Simple density, a trial",
        best(lambda: simple.pdf(rt, upper)) / n,
        theirs / n,
        "hddm-wfpt",
        4,
    )

    theta = model.to("ssm-simulators")
    theirs = best(lambda: simulator(theta=theta, model="full_ddm", n_samples=n // 10)) * 10
    ours = best(lambda: model.simulate(n, seed=1, jobs=1))
    yield faster("Full-model simulation, a trial", ours / n, theirs / n, "ssm-simulators", 25)

    trials = participants(rng, 1000, 200)
    jobs = {
        "Fits": lambda k: ezd.fit(trials, "full", jobs=k).table["loglik"],
        "Simulation": lambda k: model.simulate(20 * n, seed=1, jobs=k).rt,
    }
    for name, work in jobs.items():
        assert np.array_equal(work(1), work(2))
        yield faster(
            f"{name} on two threads, by the clock",
            wall(partial(work, 2)),
            wall(partial(work, 1)),
            "one thread, the same numbers",
            1.8,
        )
