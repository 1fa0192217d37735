"""Every feature, on a usual study and on ten times as many subjects."""

import warnings
from functools import partial

import numpy as np
import polars as pl

import ezdiffusion as ezd
from benchmarks.timing import Row, command, duration, python, wall

HEADING = ("Feature", "Python, usual / ×10", "Command, usual / ×10", "Peak memory, ×10")
SUBJECTS, TRIALS = 30, 200
# Nothing was tuned on these. Each is drift, boundary, non-decision time, start, and trials a cell.
ODD = {
    "slow task": (0.5, 4.0, 1.2, 0.5, 200),
    "strong bias": (1.5, 1.3, 0.3, 0.8, 200),
    "near-perfect accuracy": (4.5, 1.6, 0.3, 0.5, 200),
    "3,000 tiny cells": (2.0, 1.2, 0.3, 0.5, 12),
}


def write(rng, path, subjects, v=1.8, a=1.2, t=0.35, start=0.5, n=TRIALS):
    index = np.arange(subjects * 2 * n)
    right, easy, own = (
        index % 2 == 0,
        index // n % 2,
        np.repeat(rng.uniform(0.8, 1.2, (3, subjects)), 2 * n, axis=1),
    )
    drift = v * own[0] * (1 + 0.3 * easy) * np.where(right, 1, -1)
    model = ezd.Diffusion(
        drift,
        a * own[1],
        t * own[2],
        start=start,
        drift_sd=v / 3,
        start_range=0.1,
        nondecision_range=t / 3,
        scale=1,
    )
    rt, upper = model.simulate(seed=int(rng.integers(2**31)))
    columns = {
        "subject": index // (2 * n),
        "condition": easy,
        "stimulus": right * 1,
        "response": upper * 1,
        "rt": rt.round(3),
    }
    pl.DataFrame(columns).write_csv(path)
    return path


def features(folder):
    """Each as a command line, and as a function of the trials."""
    yield "inspect", lambda trials: trials
    for method in ("ez", "ez2", "simple", "full", "regularized", "mixed"):
        yield f"fit --method {method}", partial(ezd.fit, method=method)
    yield "fit --bootstrap 200", partial(ezd.fit, bootstrap=200)
    yield "fit --boundary ~1", partial(ezd.fit, boundary="~1")
    yield "check", ezd.check
    yield "compare", ezd.compare
    yield "select", ezd.select
    yield "reliability", ezd.reliability
    yield "bayes", ezd.fit_bayes
    yield "report --force --out", partial(ezd.write_report, path=folder / "a.html", force=True)


def studies():
    """Each as a command line that ends in its size, that size, and a function of the size."""
    people = ezd.Population.of_2017()
    yield "simulate --participants", 300, lambda n: ezd.simulate(people, participants=n)
    yield "recover --replications", 1000, lambda n: ezd.recover(replications=n)
    yield "power --replications", 100, lambda n: ezd.power(replications=n)


def row(name, calls, lines):
    runs = [command(*line, repeats=1) for line in lines]
    times = [[wall(x, 1) for x in calls], [time for time, _ in runs]]
    return Row(
        name, *(" / ".join(map(duration, x)) for x in times), remark=f"{runs[-1][1] / 1e6:.0f} MB"
    )


def run(rng, folder):
    warnings.simplefilter("ignore", ezd.DataWarning)
    paths = [write(rng, folder / f"{k}.csv", SUBJECTS * k) for k in (1, 10)]
    coded = {"response": "response", "stimulus": "stimulus", "by": "condition"}
    options = [word for name, x in coded.items() for word in (f"--{name}", x)]

    def calls(work, files):
        return [lambda path=path: work(ezd.read(path, **coded)) for path in files]

    for line, work in features(folder):
        name, *words = line.split() + [folder / "a.html"] * line.endswith("--out")
        calls(work, paths)[0]()  # imports are the command's cost
        yield row(
            f"`{line.removesuffix(' --force --out')}`",
            calls(work, paths),
            [(name, x, *options, *words) for x in paths],
        )
    for line, size, work in studies():
        sizes = (size, 10 * size)
        yield row(
            f"`{line} {size}`",
            [partial(work, n) for n in sizes],
            [(*line.split(), n) for n in sizes],
        )
    for name, (*parameters, n) in ODD.items():
        path = write(rng, folder / "odd.csv", 1500 if n < 20 else SUBJECTS, *parameters, n)
        yield row(
            f"`fit --method full`, {name}",
            calls(partial(ezd.fit, method="full"), [path]),
            [("fit", path, *options, "--method", "full")],
        )
    yield row(
        "`calc`",
        [partial(ezd.ez, 0.8, 0.1, 0.7)],
        [("calc", "--accuracy", 0.8, "--rt-variance", 0.1, "--rt-mean", 0.7)],
    )
    yield Row(
        "Start-up: `import ezdiffusion`; `--help`",
        duration(python("import ezdiffusion")[0]),
        duration(command("--help")[0]),
        remark=" ",
    )
    first, peak = command(
        "fit", paths[0], "--method", "full", repeats=1, NUMBA_CACHE_DIR=str(folder / "cache")
    )
    yield Row(
        "The first `fit --method full`, which compiles",
        "",
        duration(first),
        remark=f"{peak / 1e6:.0f} MB",
    )
