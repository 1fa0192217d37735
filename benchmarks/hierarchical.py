"""Hierarchical models: effective draws of the worst population coefficient, a CPU second."""

import time
from importlib.util import find_spec

import ezdiffusion as ezd
from benchmarks.timing import CLASSIC, Row, best, within
from ezdiffusion.estimation.bayes.building import hierarchy_for
from ezdiffusion.estimation.bayes.likelihoods import OfSummaries
from ezdiffusion.estimation.bayes.posterior import Posterior
from ezdiffusion.estimation.options import ParameterOptions


def rate(work):
    started = time.process_time()
    effective = work()
    return effective / (time.process_time() - started)


def hssm_rate(sampler):
    """One chain of 300 draws. The model is built, and its caches warmed, before the timing."""
    import arviz
    import hssm
    import pandas as pd

    data = pd.read_csv(CLASSIC / "cavanagh.csv")
    data["response"] = 2 * data["response"] - 1
    formulas = {"v": "1 + C(stim)", "a": "1", "t": "1"}
    model = hssm.HSSM(
        data,
        z=0.5,
        include=[{"name": k, "formula": f"{k} ~ {x} + (1|subj_idx)"} for k, x in formulas.items()],
    )

    def run(steps):
        trace = model.sample(
            sampler=sampler, chains=1, cores=1, tune=steps, draws=steps, progressbar=False
        )
        names = ["v_Intercept", "v_C(stim)", "a_Intercept", "t_Intercept"]
        sizes = arviz.ess(trace, var_names=names)
        return min(float(sizes[name].min()) for name in names)

    run(5)
    return rate(lambda: run(300))


def gradient_time(subjects):
    trials = ezd.read(ezd.simulate(ezd.Population.of_2017(), participants=subjects, seed=1).table)
    posterior = Posterior.of(hierarchy_for(trials, ParameterOptions(), OfSummaries(), {}))
    density = posterior.density()
    return best(lambda: [density(posterior.start) for _ in range(200)]) / 200


def run(_rng, _folder):
    yield within(
        "A `summary` gradient, 2,000 subjects",
        gradient_time(2000),
        gradient_time(200),
        "200 subjects",
        11,
    )
    if not CLASSIC.exists():
        return
    peers = {name: hssm_rate(name) for name in ("nutpie", "numpyro")} if find_spec("hssm") else {}
    trials = ezd.read(CLASSIC / "cavanagh.csv", by="stim")
    for likelihood, least in (("trials", 30), ("summary", 300)):
        options = {
            "likelihood": likelihood,
            "drift": "~ stim",
            "boundary": "~ 1",
            "nondecision": "~ 1",
        }
        ezd.fit_bayes(trials, draws=10, **options)
        ours = rate(
            lambda options=options: ezd.fit_bayes(trials, **options).table["ess_bulk"].min()
        )
        job, beside = (
            f"`cavanagh`, `{likelihood}`",
            ", ".join(f"{name} {x:.2g}" for name, x in peers.items()),
        )
        yield (
            Row(job, f"{ours:,.0f}", f"HSSM: {beside}", ours / max(peers.values()), least)
            if peers
            else Row(job, f"{ours:,.0f}", "HSSM needs Python 3.12")
        )
