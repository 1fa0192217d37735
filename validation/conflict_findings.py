"""Which model is picked, and what `compare` then concludes."""

from collections import Counter

import numpy as np
import polars as pl
from scipy import stats

import ezdiffusion as ezd
from ezdiffusion.analysis.rivals import fit_rivals
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.studies.experiments import StudyProtocol
from validation.common import SHARED_DATA, fail_if, in_processes, table

SUBJECTS = 20
STUDIES = 60
EXPERIMENTS = 200
LEAST_PICKED = 0.9  # at 1,000 trials
STANDARD = ezd.Population(
    scale=1,
    drift=(4, 0.9, 1.5, 8),
    boundary=(1.1, 0.2, 0.6, 2),
    nondecision=(0.33, 0.035, 0.2, 0.5),
    drift_sd=(0.8, 0.4, 0, 2),
    start_range=(0.3, 0.1, 0, 0.7),
    nondecision_range=(0.12, 0.04, 0.02, 0.3),
)
CONFLICT_MODELS = ["ddm", "dmc", "ssp"]
# Each has the true model, the models that are compared, a population, and any effect of congruency.
TRUTHS = {
    "dmc": ("dmc", CONFLICT_MODELS, ezd.Population.typical("dmc"), None),
    "ssp": ("ssp", CONFLICT_MODELS, ezd.Population.typical("ssp"), None),
    "ddm, incongruent drift 1 lower": ("ddm", CONFLICT_MODELS, STANDARD, {"drift": -1}),
    "ddm, incongruent 35 ms later": ("ddm", CONFLICT_MODELS, STANDARD, {"nondecision": 0.035}),
    "collapsing": ("collapsing", ["ddm", "collapsing"], ezd.Population.typical("collapsing"), None),
    "ddm of 2017": ("ddm", ["ddm", "collapsing"], ezd.Population.of_2017(), None),
}
# Each has a model, and the shifts of its parameters in the second of two sessions.
EFFECTS = [
    ("dmc", {}),
    ("dmc", {"amplitude": 0.05}),
    ("dmc", {"boundary": 0.25}),
    ("dmc", {"drift": 1.2}),
    ("ssp", {}),
    ("ssp", {"shrink_rate": -7}),
    ("ssp", {"boundary": 0.25}),
    ("ssp", {"drift": 1.2}),
    ("collapsing", {"collapse_rate": 0.5}),
    ("collapsing", {"boundary": 0.5}),
]


def frame_of(population, rng, normal, trials, shifts=None):
    sample = StudyProtocol(population, trials).run(rng, population.draw(normal, shifts))
    return sample.cells[sample.cell].with_columns(rt=sample.rt, correct=sample.correct)


def picks(truth, trials, seed):
    """The model that a study picks, and how many of its subjects pick each."""
    _, models, population, effect = TRUTHS[truth]
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal((SUBJECTS, len(population.spreads)))
    if effect:
        frame = pl.concat(
            frame_of(population, rng, normal, trials // 2, shifts).with_columns(
                congruency=pl.lit(x)
            )
            for x, shifts in (("congruent", None), ("incongruent", effect))
        )
    else:
        frame = frame_of(population, rng, normal, trials)
    ranking = fit_rivals(ezd.read(frame), [ModelOptions(model=x) for x in models], jobs=1).table()
    return ranking["model"][0], Counter(dict(ranking["model", "best_for"].iter_rows()))


def run_picks():
    rows = []
    missed = []
    for truth, (true_model, models, _, _) in TRUTHS.items():
        row = {"Truth": truth, "Among": ", ".join(models)}
        for trials in (200, 1000):
            found = in_processes(picks, [(truth, trials, seed) for seed in range(STUDIES)])
            of_studies = np.mean([best == true_model for best, _ in found])
            of_subjects = sum(x[true_model] for _, x in found) / (STUDIES * SUBJECTS)
            row[f"{trials:,} trials"] = f"{of_studies:.2f} ({of_subjects:.2f})"
        if of_studies < LEAST_PICKED:
            missed.append(truth)
        rows.append(row)
    table(rows)
    return missed


def effects_found(name, shifts, seed):
    rng = np.random.default_rng(seed)
    population = ezd.Population.typical(name)
    normal = rng.standard_normal((SUBJECTS, len(population.spreads)))
    frame = pl.concat(
        frame_of(population, rng, normal, 200, own).with_columns(session=pl.lit(session))
        for session, own in (("a", None), ("b", shifts))
    )
    tests = ezd.compare(ezd.read(frame, by="session"), within="session", model=name, jobs=1).table
    tests = tests.filter(~pl.col("parameter").is_in(["rt_mean", "accuracy"]))
    return dict(tests.select("parameter", pl.col("verdict") == "effect").iter_rows())


def run_effects():
    rows = []
    missed = []
    most = stats.binom.isf(0.001, EXPERIMENTS, 0.05) / EXPERIMENTS
    for name, shifts in EFFECTS:
        found = pl.DataFrame(
            in_processes(effects_found, [(name, shifts, x) for x in range(EXPERIMENTS)])
        )
        rates = found.mean().row(0, named=True)
        changed = [{"shrink_rate": "interference_time"}.get(x, x) for x in shifts]
        worst = max((x for x in rates if x not in changed), key=rates.get)
        effect = ", ".join(f"{x} {shift:+g}" for x, shift in shifts.items()) or "none"
        power = f"{rates[changed[0]]:.2f}" if changed else ""
        false_alarms = f"{rates[worst]:.3f} ({worst})"
        rows.append(
            {"Model": name, "Effect": effect, "Power": power, "Most false alarms": false_alarms}
        )
        if rates[worst] > most:
            missed.append(f"{name}, {effect}")
    table(rows)
    return missed


def run_real():
    rows = []
    missed = []
    for file, models, options in (
        ("ulrich2015_flanker.csv", CONFLICT_MODELS, {"by": "congruency"}),
        ("hedge2018_flanker.csv.gz", CONFLICT_MODELS, {"by": "condition"}),
        ("roitman2002.csv", ["ddm", "collapsing"], {"by": "coherence", "subject": "monkey"}),
    ):
        trials = ezd.read(SHARED_DATA / "tasks" / file, **options)
        ranking = fit_rivals(trials, [ModelOptions(model=x) for x in models], jobs=None).table()
        gaps = [f"{x} {gap:.0f}" for x, gap in ranking["model", "aic_above_best"].iter_rows()]
        rows.append({"Data": file.split(".")[0], "AIC above the best": ", ".join(gaps)})
        if ranking["model"][0] == "ddm":
            missed.append(file)
    table(rows)
    return missed


def run():
    fail_if([*run_picks(), *run_effects(), *(run_real() if SHARED_DATA.exists() else [])])
