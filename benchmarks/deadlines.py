"""Deadlines, against the same trials with none."""

from functools import partial

import numpy as np
import polars as pl

import ezdiffusion as ezd
from benchmarks.timing import best, command, within

SUBJECTS = 300
LATE = 0.15


def with_timeouts(table):
    """The slowest trials of all have no response."""
    in_time = pl.col("rt") < pl.col("rt").quantile(1 - LATE)
    return table.with_columns(pl.when(in_time).then(pl.col("rt", "correct")))


def simulated(rng, participants, trials):
    population = ezd.Population.of_2017()
    seed = int(rng.integers(2**31))
    return ezd.simulate(population, participants=participants, trials=trials, seed=seed).table


def run(rng, folder):
    for trials in (100, 400):
        table = simulated(rng, SUBJECTS, trials)
        studies = [ezd.read(x) for x in (with_timeouts(table), table)]
        for method in ("simple", "full", "regularized"):
            # The two take turns, so that a busy moment slows both.
            times = [
                [best(partial(ezd.fit, x, method, jobs=1), 1) for x in studies] for _ in range(5)
            ]
            censored, plain = np.min(times, axis=0) / SUBJECTS
            job = f"A censored {method} fit of {trials} trials"
            yield within(job, censored, plain, "uncensored", 1.5)

    for participants in (30, 3000):
        table = simulated(rng, participants, 400)
        table.write_csv(folder / "plain.csv")
        with_timeouts(table).write_csv(folder / "timeouts.csv")
        censored = command("fit", folder / "timeouts.csv", repeats=5)[0]
        plain = command("fit", folder / "plain.csv", repeats=5)[0]
        job = f"`fit` by EZ with a deadline, {participants:,} subjects"
        yield within(job, censored, plain, "with none", 2)
