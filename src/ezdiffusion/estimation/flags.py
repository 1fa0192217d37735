"""Problems with a cell, in plain words."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Mask

FEW_TRIALS = 20
FEW_TIMED = 10
MANY_GUESSES = 0.15
MANY_TIMEOUTS = 0.05  # losing this share of the slowest RTs takes a third off their variance

PERFECT = "perfect accuracy"
CHANCE = "at or below chance"
TOO_FEW = "too few trials"
NO_VARIANCE = "no variance"
NEGATIVE = "negative non-decision time"
TIMEOUTS = "many time-outs"
UNCONVERGED = "did not converge"
AT_LIMIT = "at a limit"
GUESSES = "many contaminants"
NO_SOLUTION = "no solution"
MISFIT = "constraints do not fit"
ONE_RESPONSE = "only one response"

MEANINGS = {
    ONE_RESPONSE: "the other was never given, so drift, boundary and start cannot be told apart",
    GUESSES: f"over {MANY_GUESSES:.0%} of the trials look like guesses; see --max-fast-guesses",
    NO_SOLUTION: "no start gives both stimuli's summaries; try --method simple with --upper",
    MISFIT: "p < .05 in the test of fit, which a true model also gives in one subject of 20",
    UNCONVERGED: "the search found no optimum; free any parameter that is fixed, or tie more",
    AT_LIMIT: "the trials do not pin the model down, and its intervals mislead; try --method regularized",
    PERFECT: "with no errors, drift and boundary are poorly determined; EZ counts half an error",
    CHANCE: "drift is zero or negative; check the scoring, and whether the task was done",
    TOO_FEW: f"under {FEW_TRIALS} trials, or {FEW_TIMED} correct ones, give very noisy estimates",
    NO_VARIANCE: "all RTs are equal, which no diffusion process gives",
    NEGATIVE: "impossible, and mostly due to a few very slow RTs; try --max-rt",
    TIMEOUTS: "the slowest decisions are missing, which makes drift too high and boundary too low",
}


def of_accuracy(accuracy: Floats, trials: Floats) -> dict[str, Mask]:
    return {PERFECT: accuracy == 1, CHANCE: accuracy <= 0.5, TOO_FEW: trials < FEW_TRIALS}


def of_timeouts(timeouts: Floats, trials: Floats) -> dict[str, Mask]:
    return {TIMEOUTS: (timeouts >= 3) & (timeouts > MANY_TIMEOUTS * (timeouts + trials))}


def merged(*sets: Mapping[str, Mask]) -> dict[str, Mask]:
    flags: dict[str, Mask] = {}
    for each in sets:
        for words, cells in each.items():
            flags[words] = flags.get(words, False) | cells
    return flags


def as_text(flags: Mapping[str, Mask]) -> pl.Series:
    """Each cell's flags, joined by semicolons."""
    codes = sum(cells.astype(np.int64) << bit for bit, cells in enumerate(flags.values()))
    distinct, index = np.unique(codes, return_inverse=True)
    texts = ["; ".join(x for bit, x in enumerate(flags) if code >> bit & 1) for code in distinct]
    return pl.Series("flags", texts, pl.String).gather(index)


def explained(flags: Mapping[str, Mask]) -> list[str]:
    """A sentence for each flag that is raised."""
    return [
        f"{cells.sum():,} of {len(cells):,} cells flagged '{words}'"
        + (f": {MEANINGS[words]}." if words in MEANINGS else ".")
        for words, cells in flags.items()
        if cells.any()
    ]
