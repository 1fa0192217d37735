"""Conflict tasks and collapsing boundaries, in CPU time on one core."""

import logging
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyddm

import ezdiffusion as ezd
from benchmarks.timing import CLASSIC, Row, best, duration, faster

FLANKER = CLASSIC.parent / "tasks" / "ulrich2015_flanker.csv"
PEER_SUBJECTS = 3
SUBJECTS = 100


def peer_dmc():
    """With PyDDM's default grid, in the usual ranges."""

    def drift(t, v, amplitude, tau, congruency):
        return v + congruency * amplitude / tau * (1 - t / tau) * np.exp(1 - t / tau)

    def start(x, shape, half):
        weights = np.maximum(1 - (x / half) ** 2, 0) ** (shape - 1)
        return weights / weights.sum()

    def nondecision(T, mean, sd):
        weights = np.exp(-(((T - mean) / sd) ** 2) / 2)
        return weights / weights.sum()

    ranges = {"v": (0.5, 9), "half": (0.15, 1.2), "mean": (0.15, 0.6), "sd": (0.0075, 0.1)}
    ranges |= {"amplitude": (0.005, 0.3), "tau": (0.015, 0.25), "shape": (2, 8)}
    return pyddm.gddm(
        drift=drift,
        bound="half",
        starting_position=start,
        nondecision=nondecision,
        mixture_coef=0,
        parameters=ranges,
        conditions=["congruency"],
    )


def peer_collapsing(longest):
    def nondecision(T, mean, width):
        weights = np.clip(0.5 + (width / 2 - np.abs(T - mean)) / 0.005, 0, 1)
        return weights / weights.sum()

    ranges = {
        "v": (0, 5),
        "half": (0.3, 2.5),
        "rate": (0, 3),
        "mean": (0.15, 0.6),
        "width": (0, 0.3),
    }
    return pyddm.gddm(
        drift=lambda v: v,
        bound=lambda t, half, rate: half * np.exp(-rate * t),
        nondecision=nondecision,
        mixture_coef=0,
        parameters=ranges,
        T_dur=max(2.0, np.ceil(longest * 10) / 10),
    )


def peer_fit(model, table):
    """The CPU time of PyDDM's default fit, and its estimates."""
    frame = pd.DataFrame(table.drop("subject").to_dict(as_series=False))
    sample = pyddm.Sample.from_pandas_dataframe(frame, "rt", "correct")
    started = time.process_time()
    with np.errstate(all="ignore"):
        model.fit(sample, verbose=False)
    elapsed = time.process_time() - started
    found = {name: float(x) for part in model.parameters().values() for name, x in part.items()}
    return elapsed, found


def exact_loglik(name, found, table):
    if name == "dmc":
        model = ezd.DMC(
            *(found["v"], 2 * found["half"], found["mean"]),
            nondecision_sd=found["sd"],
            amplitude=found["amplitude"],
            peak_time=found["tau"],
            start_shape=found["shape"],
            congruency=table["congruency"].to_numpy(),
            scale=1,
        )
    else:
        model = ezd.Collapsing(
            *(found["v"], 2 * found["half"], found["mean"]),
            nondecision_range=found["width"],
            collapse_rate=found["rate"],
            scale=1,
        )
    return model.loglik(table["rt"].to_numpy(), table["correct"].to_numpy())


def beside_peer(job, name, table, peer_model, least, rng):
    """Both fit without contaminants or screening. Our time includes the intervals."""
    fit = partial(ezd.fit, method="full", model=name, contaminants=0, jobs=1)
    trials = ezd.read(table, screen=False)
    subjects = table.partition_by("subject")
    theirs, alone, gaps = [], [], []
    for number in rng.choice(len(subjects), PEER_SUBJECTS, replace=False):
        own = subjects[number]
        elapsed, found = peer_fit(peer_model(own["rt"].max()), own)
        theirs.append(elapsed)
        one = ezd.read(own, screen=False)
        alone.append(best(partial(fit, one)))
        gaps.append(fit(one).table["loglik"].sum() - exact_loglik(name, found, own))
    in_study = best(partial(fit, trials), 2) / len(subjects)
    yield faster(f"{job}, within a study", in_study, np.mean(theirs), "PyDDM", least)
    yield faster(
        "The same, as a call for that subject alone", np.mean(alone), np.mean(theirs), "PyDDM"
    )
    yield Row("Log likelihood above PyDDM's estimates", f"{min(gaps):.2f} to {max(gaps):.2f}")


def simulated(name, rng, trials):
    seed = int(rng.integers(2**31))
    people = ezd.Population.typical(name)
    return ezd.simulate(people, participants=SUBJECTS, trials=trials, seed=seed).table


def run(rng, _):
    logging.disable(logging.WARNING)
    flanker = pl.read_csv(FLANKER) if FLANKER.exists() else simulated("dmc", rng, 336)
    codes = pl.col("congruency").replace_strict({"congruent": 1, "incongruent": -1})
    flanker = flanker.with_columns(codes)
    yield from beside_peer(
        "A DMC fit of a flanker subject", "dmc", flanker, lambda _: peer_dmc(), 700, rng
    )
    collapse = simulated("collapsing", rng, 500)
    yield from beside_peer(
        "A collapsing fit of 500 trials", "collapsing", collapse, peer_collapsing, 2000, rng
    )
    for name in ("dmc", "ssp", "collapsing"):
        for n in (200, 2000):
            trials = ezd.read(simulated(name, rng, n))
            seconds = best(partial(ezd.fit, trials, model=name, jobs=1), 1) / SUBJECTS
            yield Row(f"The default fit of `{name}`, {n:,} trials", duration(seconds))
