"""Dropping the trials that no decision process gives."""

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats
from ezdiffusion.data.ledger import Reason
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample

FASTEST_RT = 0.1
FENCE_IQRS = 15
FENCE_TRIALS = 8  # with fewer, the quartiles are too loose to judge a trial by
FAST_GUESS_RT = 0.25  # as in the 2007 paper


def screen(sample: Sample, recipe: Recipe) -> Array:
    """Each trial's reason to be dropped; 0 keeps it."""
    reasons = np.zeros(len(sample.rt), np.int8)
    screening = recipe.screen is not False
    if (lowest := FASTEST_RT * screening if recipe.min_rt is None else recipe.min_rt) > 0:
        reasons[sample.rt < lowest] = Reason.TOO_FAST
    if recipe.max_rt is not None:
        reasons[sample.rt > recipe.max_rt] = Reason.TOO_SLOW
    elif screening:
        fences = _fences(sample.filter(reasons == 0) if reasons.any() else sample)
        filled = np.flatnonzero(sample.sizes)
        slowest = np.maximum.reduceat(sample.rt, sample.offsets[filled])
        for cell in filled[slowest > fences[filled]].tolist():
            own = slice(sample.offsets[cell], sample.offsets[cell + 1])
            reasons[own][sample.rt[own] > fences[cell]] = Reason.TOO_SLOW
    if recipe.max_fast_guesses is not None:
        subject = sample.group_cells(["subject"])[sample.cell]
        guesses = np.bincount(subject, sample.rt < (recipe.fast_guess_rt or FAST_GUESS_RT))
        per = np.bincount(subject) if recipe.max_fast_guesses < 1 else 1
        reasons[(guesses > recipe.max_fast_guesses * per)[subject]] = Reason.FAST_GUESSING_SUBJECT
    return reasons


def describe(recipe: Recipe) -> str:
    """The cut-offs in words."""
    screening = recipe.screen is not False
    lowest = FASTEST_RT * screening if recipe.min_rt is None else recipe.min_rt
    rules = [f"under {lowest:g} s"] if lowest else []
    if recipe.max_rt is not None:
        rules.append(f"over {recipe.max_rt:g} s")
    elif screening:
        rules.append(
            f"more than {FENCE_IQRS} interquartile ranges above their cell's third quartile"
        )
    return f"RTs {' or '.join(rules)} were dropped." if rules else "RTs were not screened."


def _fences(sample: Sample) -> Floats:
    cell = np.repeat(np.arange(len(sample), dtype=np.uint32), sample.sizes)
    quartiles = (
        pl.DataFrame({"cell": pl.Series(cell).set_sorted(), "rt": sample.rt})
        .group_by("cell")
        .agg(low=pl.quantile("rt", 0.25, "linear"), high=pl.quantile("rt", 0.75, "linear"))
    )
    filled, low, high = (column.to_numpy() for column in quartiles)
    fences = np.full(len(sample), np.inf)
    fences[filled] = np.where(high > low, high + FENCE_IQRS * (high - low), np.inf)
    return np.where(sample.sizes >= FENCE_TRIALS, fences, np.inf)
