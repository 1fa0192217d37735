"""Dropping trials that are too fast or too slow, and subjects who often guess."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Array, Floats
from ezdiffusion.base.messages import Message
from ezdiffusion.data.ledger import Reason
from ezdiffusion.data.recipe import Recipe
from ezdiffusion.data.sample import Sample

FASTEST_RT = 0.1
FENCE_TRIALS = 8  # a cell with fewer trials has no fence, since its quartiles are too imprecise
USUAL_SHARE_TOO_SLOW = 0.0025  # clean data of an ordinary task lose about 0.001
# In clean data a share of 0.001 to 0.004 of the trials lies beyond the quartile limit. The share
# grows with the variability of the drift rate.
USUAL_SHARE_FAR_OUT = 0.005
FAST_GUESS_RT = 0.25  # as in the 2007 paper


class Fence(NamedTuple):
    """A slow trial is dropped if it lies beyond both limits of its cell.

    Attributes:
        iqrs: Interquartile ranges above the third quartile.
        sds: SDs above the mean. The SD and the mean are of the trials within the first limit.
    """

    iqrs: float
    sds: float


FENCE = Fence(iqrs=5, sds=8)


class Screening(NamedTuple):
    """What screening found.

    Attributes:
        reasons: Each trial's `Reason` to be dropped; 0 keeps it.
        heavy_tail: A warning for methods that rest on the variance of RT, if slow RTs are many.
    """

    reasons: Array
    heavy_tail: Message | None


def screen(sample: Sample, recipe: Recipe, fence: Fence = FENCE) -> Array:
    """Each trial's reason to be dropped; 0 keeps it."""
    return examine(sample, recipe, fence).reasons


def examine(sample: Sample, recipe: Recipe, fence: Fence = FENCE) -> Screening:
    """Screen the trials, and also check whether unusually many RTs are very slow."""
    reasons = np.zeros(len(sample.rt), np.int8)
    heavy_tail = None
    reasons[sample.rt < _fastest_rt(recipe)] = Reason.TOO_FAST
    if recipe.max_rt is not None:
        reasons[sample.rt > recipe.max_rt] = Reason.TOO_SLOW
    elif has_fence(recipe):
        not_too_fast = sample.filter(reasons == 0) if reasons.any() else sample
        limits, far_out = _slow_limits(not_too_fast, fence)
        too_slow = sample.rt > np.repeat(limits, sample.sizes)
        reasons[too_slow] = Reason.TOO_SLOW
        heavy_tail = _heavy_tail(far_out, int(np.count_nonzero(too_slow)), len(not_too_fast.rt))
    if recipe.max_fast_guesses is not None:
        subject = sample.group_cells(["subject"])[sample.cell]
        guesses = np.bincount(subject, sample.rt < (recipe.fast_guess_rt or FAST_GUESS_RT))
        if recipe.max_fast_guesses < 1:  # it is a share of the subject's trials
            has_too_many = guesses > recipe.max_fast_guesses * np.bincount(subject)
        else:
            has_too_many = guesses > recipe.max_fast_guesses
        reasons[has_too_many[subject]] = Reason.FAST_GUESSING_SUBJECT
    return Screening(reasons, heavy_tail)


def has_fence(recipe: Recipe) -> bool:
    return recipe.max_rt is None and recipe.screen is not False


def truncated_at_fences(sample: Sample) -> Sample:
    """The screened trials, with each cell's fence as the end of its window."""
    window = sample.window
    if not window.is_fenced or window.counts_timeouts:
        return sample
    # The few trials that are gone hardly moved the fence, so it can be found again without them.
    limits, _ = _slow_limits(sample, FENCE)
    ends = np.maximum(limits, sample.slowest_by_cell())[sample.cell]
    return replace(sample, window=replace(window, deadline=np.minimum(window.deadline, ends)))


def describe(recipe: Recipe) -> Message:
    """The cut-offs in words."""
    rules = []
    order: Message | str = ""
    if _fastest_rt(recipe):
        rules.append(Message("under", "under {seconds:g} s", seconds=_fastest_rt(recipe)))
    if recipe.max_rt is not None:
        rules.append(Message("over", "over {seconds:g} s", seconds=recipe.max_rt))
    elif has_fence(recipe):
        rules.append(
            Message(
                "beyond_fence",
                "more than {sds} SDs above their cell's mean (both taken without the RTs over "
                "{iqrs} interquartile ranges above the third quartile)",
                sds=FENCE.sds,
                iqrs=FENCE.iqrs,
            )
        )
        if recipe.split_by:
            names = " and ".join(recipe.split_by)
            order = Message("before_split", ", before the cells were split by {names}", names=names)
    if not rules:
        return Message("not_screened", "RTs were not screened.")
    rule = rules[0]
    if len(rules) == 2:
        rule = Message("either", "{fast} or {slow}", fast=rules[0], slow=rules[1])
    return Message("screened", "RTs {rule} were dropped{order}.", rule=rule, order=order)


def _fastest_rt(recipe: Recipe) -> float:
    if recipe.min_rt is not None:
        return recipe.min_rt
    return 0 if recipe.screen is False else FASTEST_RT


def _heavy_tail(far_out: int, too_slow: int, trials: int) -> Message | None:
    """A warning if unusually many RTs are very slow, or else None.

    `too_slow` counts the dropped trials, and `far_out` those beyond the quartile limit. Both are
    needed, since in a slow task most lapses exceed the quartile limit but are not dropped.
    """
    many_dropped = too_slow >= 5 and too_slow > USUAL_SHARE_TOO_SLOW * (trials - too_slow)
    # In a small study the count is noisy, so it must exceed the usual one by a standard error.
    usual = USUAL_SHARE_FAR_OUT * trials
    many_far_out = far_out >= 10 and far_out > usual + np.sqrt(usual)
    if not (many_dropped or many_far_out):
        return None
    return Message(
        "heavy_tail",
        "{far_out:,} RTs were far slower than the rest ({too_slow:,} lay beyond the fence), so "
        "lapses are common or the tail is long. Either can move these estimates by several per "
        "cent; confirm with {--method regularized}.",
        far_out=far_out,
        too_slow=too_slow,
    )


def _slow_limits(sample: Sample, fence: Fence) -> tuple[Floats, int]:
    """Each cell's slowest acceptable RT, and the number of trials beyond the quartile limit."""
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
    return limits, len(inside) - int(n.sum())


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
