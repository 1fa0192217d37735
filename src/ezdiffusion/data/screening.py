"""Dropping the trials that no decision process gives."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats
from ezdiffusion.data.ledger import Reason
from ezdiffusion.data.sample import Sample
from ezdiffusion.reading.recipe import Recipe

FASTEST_RT = 0.1
FENCE_TRIALS = 8  # with fewer, the quartiles are too loose to judge a trial by
USUAL_SHARE_TOO_SLOW = 0.0025  # clean data of an ordinary task lose about 0.001
FAST_GUESS_RT = 0.25  # as in the 2007 paper


class Fence(NamedTuple):
    """A slow trial is dropped if it lies beyond both limits of its cell.

    Attributes:
        iqrs: Interquartile ranges above the third quartile.
        sds: SDs above the mean, both of the trials that lie within the first limit.
    """

    iqrs: float
    sds: float


FENCE = Fence(iqrs=5, sds=8)


def screen(sample: Sample, recipe: Recipe, fence: Fence = FENCE) -> Array:
    """Each trial's reason to be dropped; 0 keeps it."""
    reasons = np.zeros(len(sample.rt), np.int8)
    screening = recipe.screen is not False
    if (lowest := FASTEST_RT * screening if recipe.min_rt is None else recipe.min_rt) > 0:
        reasons[sample.rt < lowest] = Reason.TOO_FAST
    if recipe.max_rt is not None:
        reasons[sample.rt > recipe.max_rt] = Reason.TOO_SLOW
    elif screening:
        limits = _slow_limits(sample.filter(reasons == 0) if reasons.any() else sample, fence)
        reasons[sample.rt > np.repeat(limits, sample.sizes)] = Reason.TOO_SLOW
    if recipe.max_fast_guesses is not None:
        subject = sample.group_cells(["subject"])[sample.cell]
        guesses = np.bincount(subject, sample.rt < (recipe.fast_guess_rt or FAST_GUESS_RT))
        per = np.bincount(subject) if recipe.max_fast_guesses < 1 else 1
        reasons[(guesses > recipe.max_fast_guesses * per)[subject]] = Reason.FAST_GUESSING_SUBJECT
    return reasons


def has_heavy_tail(too_slow: int, used: int, recipe: Recipe) -> bool:
    """Whether the fence dropped so many trials that what it left may mislead a variance."""
    return recipe.max_rt is None and too_slow >= 5 and too_slow > USUAL_SHARE_TOO_SLOW * used


def describe(recipe: Recipe) -> str:
    """The cut-offs in words."""
    screening = recipe.screen is not False
    lowest = FASTEST_RT * screening if recipe.min_rt is None else recipe.min_rt
    rules = [f"under {lowest:g} s"] if lowest else []
    if recipe.max_rt is not None:
        rules.append(f"over {recipe.max_rt:g} s")
    elif screening:
        rules.append(
            f"more than {FENCE.sds} SDs above their cell's mean (both taken without the RTs over "
            f"{FENCE.iqrs} interquartile ranges above the third quartile)"
        )
    return f"RTs {' or '.join(rules)} were dropped." if rules else "RTs were not screened."


def _slow_limits(sample: Sample, fence: Fence) -> Floats:
    """Each cell's slowest acceptable RT."""
    limits = _quartile_limits(sample, fence.iqrs)
    filled = np.flatnonzero(sample.sizes)
    starts = sample.offsets[filled]
    inside = sample.rt <= np.repeat(limits, sample.sizes)
    rt = np.where(inside, sample.rt, 0)
    n = np.add.reduceat(inside, starts, dtype=np.int32)
    mean = np.add.reduceat(rt, starts) / n
    variance = np.add.reduceat(np.square(rt, out=rt), starts) / n - mean**2
    sd = np.sqrt(np.maximum(variance, 0) * n / np.maximum(n - 1, 1))
    limits[filled] = np.maximum(limits[filled], mean + fence.sds * sd)
    return limits


def _quartile_limits(sample: Sample, iqrs: float) -> Floats:
    cell = np.repeat(np.arange(len(sample), dtype=np.uint32), sample.sizes)
    quartiles = (
        pl.DataFrame({"cell": pl.Series(cell).set_sorted(), "rt": sample.rt})
        .group_by("cell")
        .agg(low=pl.quantile("rt", 0.25, "linear"), high=pl.quantile("rt", 0.75, "linear"))
    )
    filled, low, high = (column.to_numpy() for column in quartiles)
    fences = np.full(len(sample), np.inf)
    fences[filled] = np.where(high > low, high + iqrs * (high - low), np.inf)
    return np.where(sample.sizes >= FENCE_TRIALS, fences, np.inf)
