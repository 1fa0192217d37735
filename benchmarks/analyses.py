"""Designs, studies and reports."""

from functools import partial

import numpy as np
import polars as pl

import ezdiffusion as ezd
from benchmarks.timing import CLASSIC, SPEED_ACC, Row, best, command, within
from ezdiffusion.studies.experiments import StudyProtocol


def on_real_data(folder):
    fit = command("fit", *SPEED_ACC)[0]
    yield within("`select` on `speed_acc`", command("select", *SPEED_ACC)[0], fit, "`fit`", 5)
    yield within(
        "The same for two factors",
        command("select", *SPEED_ACC, "--by", "frequency")[0],
        fit,
        "`fit`",
        5,
    )
    report = command("report", *SPEED_ACC, "--out", folder / "a.html", "--force")[0]
    yield within("`report` on `speed_acc`", report, fit, "`fit`", 10)
    trials = ezd.read(CLASSIC / "speed_acc.csv", by=["condition", "frequency"])
    formulas = {"drift": "~ frequency", "boundary": "~ condition", "nondecision": "~ 1"}
    tied, apart = (
        best(lambda: ezd.fit(trials, "full", **formulas)),
        best(lambda: ezd.fit(trials, "full")),
    )
    yield within("A constrained full fit of its 204 cells", tied, apart, "separate fits", 3)


def with_items(rng, items, pool):
    """Four subjects, who each see `items` of `pool` items 40 times."""
    item = np.repeat([rng.permutation(pool)[:items] for _ in range(4)], 40)
    drift = rng.uniform(0.8, 2.2, pool)[item]
    rt, correct = ezd.Diffusion(drift, 1.2, 0.35, scale=1).simulate(seed=1)
    subject = np.arange(len(item)) // (40 * items)
    names = [f"item{x}" for x in item]
    table = pl.DataFrame({"subject": subject, "item": names, "rt": rt, "correct": correct})
    return ezd.read(table, by="item")


def growth(rng):
    tied = {"drift": "~ item", "boundary": "~ 1", "nondecision": "~ 1"}
    jobs = [
        ("EZ with a drift for each", 1, lambda x: ezd.fit(x, **tied)),
        ("The same with nothing tied", 1, lambda x: ezd.fit(x, drift="~ item")),
        ("The same if subjects see different items", 2, lambda x: ezd.fit(x, **tied)),
        ("The simple model with a drift for each", 1, lambda x: ezd.fit(x, "simple", **tied)),
        ("The full model with a drift for each", 1, lambda x: ezd.fit(x, "full", **tied)),
        ("`compare` by EZ", 1, lambda x: ezd.compare(x, within="item", method="ez")),
        ("`select`", 1, lambda x: ezd.select(x, within="item", repeats=2)),
    ]
    for name, pools, job in jobs:
        few, many = (best(partial(job, with_items(rng, n, pools * n))) for n in (50, 500))
        yield within(f"500 items: {name}", many, few, "50 items", 12)


def run(rng, folder):
    if CLASSIC.exists():
        yield from on_real_data(folder)
    yield from growth(rng)

    population = ezd.Population.of_2017()
    protocol = StudyProtocol(population, 100, as_papers=True)
    people = population.draw(rng.standard_normal((33 * 60, 8)))  # a task's worth
    for method, replications in (("ez", 2000), ("regularized", 99)):

        def bare(method=method, replications=replications):
            for _ in range(replications // 33):
                protocol.analyse(protocol.run(rng, people), method)

        design = {
            "participants": 30,
            "method": method,
            "replications": replications // 33 * 33,
            "as_papers": True,
        }
        ours = best(lambda design=design: ezd.power(**design, jobs=1))
        yield within(
            f"A power study by {method}", ours, best(bare), "its bare simulations and fits", 1.2
        )
    few, many = (
        command("power", "--participants", 30, "--replications", n, repeats=1)[1]
        for n in (1000, 10_000)
    )
    yield Row(
        "Its peak memory at 10,000 replications",
        f"{many / 1e6:.0f} MB",
        f"1,000: {few / 1e6:.0f} MB",
        many / few,
        most=1.05,
    )

    times = {}
    for subjects in (50, 500):
        table = ezd.simulate(population, participants=subjects, trials=400, seed=1).table
        table.with_columns(condition=np.arange(len(table)) % 4).write_csv(folder / "a.csv")
        times[subjects] = command(
            "report", folder / "a.csv", "--out", folder / "a.html", "--force", repeats=1
        )[0]
    yield within(
        "`report` on 500 subjects in 4 conditions", times[500], times[50], "50 subjects", 10
    )
    size = (folder / "a.html").stat().st_size / 1e6
    yield Row("Its size", f"{size:.1f} MB", "10 MB", size / 10, most=1)
