"""Estimates under deadlines, cut-offs and go/no-go."""

import numpy as np
import polars as pl

import ezdiffusion as ezd
from validation.common import fail_if, table

PARTICIPANTS = 2000  # so a coverage of .95 is good to ±.01
TRIALS = 400
MAIN = ["drift", "boundary", "nondecision"]
MOST_BIAS = 0.05
COVERAGE = (0.92, 0.98)
SIMPLE = {"drift": 1.8, "boundary": 1.3, "nondecision": 0.35}
# Each case is a share of late decisions, whether their rows stay in the data, and a share of lapses.
CASES = {
    "5% time-outs": (0.05, True, 0),
    "15% time-outs": (0.15, True, 0),
    "30% time-outs": (0.30, True, 0),
    "5% deleted": (0.05, False, 0),
    "15% deleted": (0.15, False, 0),
    "30% deleted": (0.30, False, 0),
    "5% lapses, a long deadline": (0, True, 0.05),
    "15% time-outs and 5% lapses": (0.15, True, 0.05),
}
LONG_DEADLINE = 20
GO_NO_GO_TRIALS = 1500
MOST_GO_NO_GO_BIAS = 0.1
# The drifts of go and no-go stimuli, the boundary, the start, the share of no-go trials, the deadline.
GO_NO_GO_TASKS = [
    (2.8, -2.2, 1.3, 0.65, 0.25, 1.25),
    (1.8, -1.8, 1.2, 0.5, 0.5, 2),
    (2.2, -1.2, 1.5, 0.6, 0.2, 1),
]


def people_of(method, rng):
    """Each participant's parameters under the method's own model."""
    if method in ("ez", "simple"):
        return {name: np.full(PARTICIPANTS, x) for name, x in SIMPLE.items()}
    population = ezd.Population.of_2017()
    drawn = population.draw(rng.standard_normal((PARTICIPANTS, len(population.spreads))))
    return dict(zip(population.spreads, drawn.T, strict=True))


def trials_of(people, case, seed):
    """Each participant has a deadline of their own, so that the same share of each one's trials is late."""
    late, keeps_rows, lapses = case
    deadline = np.full(PARTICIPANTS, LONG_DEADLINE, float)
    if late:
        times = np.geomspace(0.2, 6, 300)
        model = ezd.Diffusion(**{name: x[:, None] for name, x in people.items()}, scale=1)
        in_time = model.cdf(times, True) + model.cdf(times, False)
        deadline = np.array([np.interp(1 - late, cdf, times) for cdf in in_time])
    by_trial = {name: np.repeat(x, TRIALS) for name, x in people.items()}
    rt, upper = ezd.Diffusion(**by_trial, omissions=lapses, scale=1).simulate(seed=seed)
    subject = np.repeat(np.arange(PARTICIPANTS), TRIALS)
    frame = pl.DataFrame(
        {"subject": subject, "rt": rt, "correct": upper, "limit": deadline[subject]}
    )
    frame = frame.with_columns(pl.when(pl.col("rt") < pl.col("limit")).then("rt"))
    return ezd.read(frame if keeps_rows else frame.drop_nulls(), deadline="limit")


def recovery(methods):
    """Print each method's bias and coverage in each case, and give the rows that miss a target."""
    rows = []
    for method in methods:
        people = people_of(method, np.random.default_rng(1))
        for seed, (name, case) in enumerate(CASES.items()):
            found = ezd.fit(trials_of(people, case, seed), method, scale=1).table
            bias = [found[x].mean() / people[x].mean() - 1 for x in MAIN]
            coverage = [covers(found, x, people[x]) for x in MAIN]
            is_met = max(map(abs, bias)) <= MOST_BIAS and all(
                COVERAGE[0] <= x <= COVERAGE[1] for x in coverage
            )
            rows.append(
                {
                    "Method": method,
                    "Data": name,
                    "Bias": " / ".join(f"{x:+.1%}" for x in bias),
                    "Coverage": " / ".join(f"{x:.3f}" for x in coverage),
                    "Target": "met" if is_met else "**missed**",
                }
            )
    table(rows)
    return [f"{row['Method']} with {row['Data']}" for row in rows if row["Target"] != "met"]


def covers(found, name, truth):
    """A cell with no estimate counts as not covered."""
    lower, upper = found[f"{name}_lower", f"{name}_upper"].to_numpy().T
    return np.mean((lower <= truth) & (truth <= upper))


def go_no_go():
    rows = []
    missed = []
    row = np.arange(500 * GO_NO_GO_TRIALS)
    for seed, (go, no_go, boundary, start, share, deadline) in enumerate(GO_NO_GO_TASKS):
        is_no_go = row % 20 < 20 * share
        model = ezd.Diffusion(np.where(is_no_go, no_go, go), boundary, 0.28, start=start, scale=1)
        rt, upper = model.simulate(seed=seed)
        columns = {
            "subject": row // GO_NO_GO_TRIALS,
            "stimulus": np.where(is_no_go, "no-go", "go"),
            "rt": pl.Series(np.where(upper & (rt < deadline), rt, np.nan), nan_to_null=True),
        }
        found = ezd.fit(ezd.read(pl.DataFrame(columns)), scale=1).table
        estimates = [
            found.filter(stimulus="go")["drift"].mean(),
            found.filter(stimulus="no-go")["drift"].mean(),
            found["boundary"].mean(),
        ]
        bias = np.divide(estimates, [go, no_go, boundary]) - 1
        task = f"{go} / {no_go} / {boundary}, start {start}, {share:.0%} no-go, {deadline} s"
        rows.append({"Task": task, "Bias": " / ".join(f"{x:+.1%}" for x in bias)})
        if np.abs(bias).max() > MOST_GO_NO_GO_BIAS:
            missed.append(task)
    table(rows)
    return missed


def run():
    fail_if(recovery(["ez", "simple", "regularized"]) + go_no_go())
