"""How often reading finds a deadline."""

import numpy as np
import polars as pl

from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample
from ezdiffusion.data.unscreened import Unscreened
from ezdiffusion.engine.wiener.simulation import simulate
from ezdiffusion.reading.deadlines.ending import find_ending
from validation.common import fail_if, table

UNCUT_STUDIES = 600
CUT_STUDIES = 200
MOST_TRIALS = 60_000  # in a study; only every 50th study may be larger
MOST_FALSE_ALARMS = 0.01  # of any kind of study
MOST_FALSE_ALARMS_IN_ALL = 0.003
CUTS = (0.01, 0.02, 0.05, 0.15, 0.3)
# For each number of subjects and of trials, a cut, and the share of studies in which it and every
# larger cut must be found. With 30% of 400 RTs gone, the rest may look like uniform numbers.
FOUND_FROM = {
    (1, 400): (0.15, 0.7),
    (1, 2000): (0.05, 0.9),
    (20, 200): (0.05, 0.9),
    (100, 400): (0.02, 0.9),
}


def diffusion(rng, subjects, trials, variability):
    """RTs and accuracy by subject, condition and trial, for a task that is drawn at random."""
    task = rng.uniform([1, 0.8, 0.25], [4, 2, 0.5])
    spread = rng.uniform([0, 0, 0], [1.5, 0.4, 0.2]) * variability
    rt = np.empty((subjects, 2, trials // 2))
    correct = np.empty(rt.shape, bool)
    for subject in range(subjects):
        drift, boundary, nondecision = task * rng.lognormal(0, [0.25, 0.15, 0.1])
        for condition, ease in enumerate((1, 0.7)):
            row = np.array([[drift * ease, boundary, nondecision, 0.5, *spread, 0]])
            simulate(rng, row, rt[subject, condition], correct[subject, condition])
    return rt, correct


def replaced(rng, trials, low, high):
    """Between 1 and 10% of the trials become guesses, with RTs that are uniform in a range."""
    rt, correct = trials
    is_guess = rng.random(rt.shape) < rng.choice([0.01, 0.02, 0.05, 0.1])
    guesses = rng.uniform(low, high, rt.shape)
    return np.where(is_guess, guesses, rt), np.where(is_guess, rng.random(rt.shape) < 0.5, correct)


def contaminated(rng, *size):
    trials = diffusion(rng, *size, variability=rng.integers(2))
    return replaced(rng, trials, 0.1, rng.choice([2, 3, 5, trials[0].max()]))


def lapsing(rng, *size):
    return replaced(
        rng, diffusion(rng, *size, variability=rng.integers(2)), 2, rng.choice([3.5, 5])
    )


def made_up(draw):
    def trials(rng, subjects, n):
        shape = (subjects, 2, n // 2)
        return draw(rng, shape), rng.random(shape) < 0.85

    return trials


KINDS = {
    "No variability": lambda rng, *size: diffusion(rng, *size, variability=0),
    "With variability": lambda rng, *size: diffusion(rng, *size, variability=1),
    "Uniform contaminants": contaminated,
    "Slow lapses": lapsing,
    "Uniform RTs": made_up(lambda rng, shape: rng.uniform(0.3, 1.2, shape)),
    "Normal RTs": made_up(lambda rng, shape: rng.normal(0.7, 0.1, shape)),
}


def ending(rng, rt, correct, keep):
    """What reading makes of the kept trials, once their RTs are rounded to 1, 10 or 17 ms."""
    step = rng.choice([0.001, 0.01, 1 / 60])
    subjects, conditions, trials = rt.shape
    cells = pl.DataFrame(
        {
            "subject": np.repeat(np.arange(subjects), conditions).astype(str),
            "condition": ["easy", "hard"] * subjects,
        }
    )
    offsets = np.arange(cells.height + 1) * trials
    sample = Sample(cells, offsets, np.round(rt.ravel() / step) * step, correct.ravel())
    unscreened = Unscreened(sample, np.arange(rt.size)).filter(keep.ravel())
    return find_ending(unscreened, Recipe(rt_unit="s"))


def sizes(rng):
    """Numbers of subjects, from 1 to 300, and of trials, from 20 to 2,000."""
    for study in range(UNCUT_STUDIES):
        subjects, trials = np.exp(rng.uniform(0, np.log([300, 100]))) * [1, 20]
        if study % 50:
            trials = min(trials, MOST_TRIALS / subjects)
        yield int(subjects), int(trials)


def false_alarms(rng, kind):
    """The shares of uncut studies in which a deadline is found, and in which it is found wrongly.

    For the second, the RTs past a common deadline are time-outs, and so are 2% lapses.
    """
    edges = []
    wrong = []
    for size in sizes(rng):
        rt, correct = kind(rng, *size)
        everything = np.ones(rt.shape, bool)
        edges.append(not ending(rng, rt, correct, everything).window.is_open)
        timed_out = (rt > np.quantile(rt, 1 - rng.choice(CUTS))) | (rng.random(rt.shape) < 0.02)
        found = ending(rng, np.where(timed_out, np.inf, rt), correct & ~timed_out, everything)
        wrong.append(bool(np.ndim(found.window.deadline) or found.has_edge or found.notes))
    return np.mean(edges), np.mean(wrong)


def power(rng, size, cut):
    found = []
    for _ in range(CUT_STUDIES):
        rt, correct = diffusion(rng, *size, variability=rng.integers(2))
        found.append(ending(rng, rt, correct, rt <= np.quantile(rt, 1 - cut)).has_edge)
    return np.mean(found)


def trimmed(rng, size):
    """The share of studies in which a cut at 2.5 SDs above each cell's own mean is found."""
    found = []
    for _ in range(CUT_STUDIES):
        rt, correct = diffusion(rng, *size, variability=rng.integers(2))
        limit = rt.mean(axis=2, keepdims=True) + 2.5 * rt.std(axis=2, keepdims=True)
        found.append(ending(rng, rt, correct, rt <= limit).has_edge)
    return np.mean(found)


def run():
    rng = np.random.default_rng(14)
    rates = {name: false_alarms(rng, kind) for name, kind in KINDS.items()}
    table(
        {
            "RTs": name,
            "Studies": UNCUT_STUDIES,
            "A deadline in uncut RTs": f"{edges:.1%}",
            "Time-outs at one deadline misread": f"{wrong:.1%}",
        }
        for name, (edges, wrong) in rates.items()
    )
    powers = {size: {cut: power(rng, size, cut) for cut in CUTS} for size in FOUND_FROM}
    table(
        {"Subjects": subjects, "Trials": trials}
        | {f"{cut:.0%} deleted": f"{share:.0%}" for cut, share in found.items()}
        | {"Each cell cut at 2.5 SDs": f"{trimmed(rng, (subjects, trials)):.0%}"}
        for (subjects, trials), found in powers.items()
    )
    missed = [name for name, shares in rates.items() if max(shares) > MOST_FALSE_ALARMS]
    if np.mean(list(rates.values()), axis=0).max() > MOST_FALSE_ALARMS_IN_ALL:
        missed.append("all uncut studies")
    for size, (smallest, least) in FOUND_FROM.items():
        if any(share < least for cut, share in powers[size].items() if cut >= smallest):
            missed.append(f"{size[0]} subjects with {size[1]} trials")
    fail_if(missed)
