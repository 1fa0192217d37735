"""Designs, studies and reports."""

import numpy as np

import ezdiffusion as ezd
from benchmarks.timing import CLASSIC, SPEED_ACC, Row, best, command, within
from ezdiffusion.studies.experiments import Protocol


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


def run(rng, folder):
    if CLASSIC.exists():
        yield from on_real_data(folder)

    protocol = Protocol(population := ezd.Population.of_2017(), 100, as_papers=True)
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
