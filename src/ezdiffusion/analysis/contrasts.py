"""Pairs of levels, simple effects and linear trends."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.analysis.statistics import MeanDifference
from ezdiffusion.analysis.weights import Levels, Weights
from ezdiffusion.base import views
from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError

MOST_CONTRASTS = 2000
# A dash or a point begins a number only at the start of a word, so not in "soa-100" or "load.2".
NUMBER = re.compile(r"(?<![^\s(=])-?\d*[.,]?\d+|\d+(?:[.,]\d+)?")
# Levels have a trend if they are numbers, or if their words all come from one of these scales.
MIDDLE = ("medium", "middle", "mid", "med", "moderate", "intermediate")
SCALES = (
    ("very low", "low", *MIDDLE, "high", "very high"),
    ("very easy", "easy", *MIDDLE, "hard", "difficult", "very hard"),
    ("short", *MIDDLE, "long"),
    ("small", *MIDDLE, "large"),
    ("weak", *MIDDLE, "strong"),
    ("slow", *MIDDLE, "fast"),
    ("young", *MIDDLE, "old"),
    ("congruent", "neutral", "incongruent"),
)
# These columns tell the rows apart. Holm's correction is within each `FAMILY`.
KEYS = ["parameter", "effect", "kind", "contrast", "at"]
FAMILY = ["parameter", "effect", "kind"]
NUMBERS = ["difference", "difference_lower", "difference_upper", "statistic", "df", "p"]


class Contrast(NamedTuple):
    """A comparison of the levels of the factor `effect`, perhaps `at` one level of another factor."""

    effect: str
    kind: str
    contrast: str
    at: str | None
    weights: Weights


def table_of_contrasts(
    levels: Levels,
    measures: Iterable[str],
    estimate: Callable[[str, Weights], MeanDifference | None],
) -> pl.DataFrame:
    """A row for each contrast and measure, unless `estimate` says that there is nothing to test."""
    contrasts = list(islice(_contrasts(levels), MOST_CONTRASTS + 1))
    if len(contrasts) > MOST_CONTRASTS:
        raise InputError(
            "too_many_contrasts",
            "{factors} make over {most:,} contrasts. Test fewer factors, or merge some levels.",
            factors=list(levels),
            most=MOST_CONTRASTS,
        )
    rows = []
    for measure in measures:
        for *labels, weights in contrasts:
            if found := estimate(measure, weights):
                numbers = (found.value, *found.interval, found.t, found.df, found.p)
                rows.append((measure, *labels, *map(float, numbers)))
    schema = dict.fromkeys(KEYS, pl.String) | dict.fromkeys(NUMBERS, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def brief(table: pl.DataFrame) -> pl.DataFrame:
    """The main columns of a table of contrasts, for a screen or a page."""
    shown = [*KEYS, "verdict", "difference", "statistic", "df", "p_adjusted"]
    return views.with_intervals(table, ["difference"]).select(shown)


def _contrasts(levels: Levels) -> Iterator[Contrast]:
    for factor, own in levels.items():
        for label, weights in _pairs(own):
            yield Contrast(factor, "pair", label, None, {factor: weights})
        if (values := _as_numbers(own)) is not None:
            centred = values - values.mean()
            label = f"per step from {own[values.argmin()]} to {own[values.argmax()]}"
            if NUMBER.search(own[0]):
                label = f"per unit of {factor}"
            slope = centred / (centred @ centred)
            yield Contrast(factor, "linear trend", label, None, {factor: slope})
        for other in (name for name in levels if name != factor):
            for level, only in zip(levels[other], np.eye(len(levels[other])), strict=True):
                for label, weights in _pairs(own):
                    both = {factor: weights, other: only}
                    yield Contrast(factor, "simple effect", label, f"{other} = {level}", both)


def _pairs(levels: list[str]) -> Iterator[tuple[str, Floats]]:
    for first, second in combinations(range(len(levels)), 2):
        weights = np.zeros(len(levels))
        weights[[first, second]] = -1, 1
        yield f"{levels[second]} - {levels[first]}", weights


def _as_numbers(levels: list[str]) -> Floats | None:
    """The places of three or more levels on a scale, as in "load2, load4, load8" or "low, mid, high"."""
    if len(levels) < 3:
        return None
    numbers = [NUMBER.findall(level) for level in levels]
    if len({NUMBER.sub("", x) for x in levels}) == 1 and all(len(x) == 1 for x in numbers):
        values = np.array([float(number.replace(",", ".")) for (number,) in numbers])
        return values if np.ptp(values) > 0 else None
    words = [level.casefold().replace("_", " ") for level in levels]
    for scale in SCALES:
        if set(words) <= set(scale):
            return np.argsort(np.argsort([scale.index(word) for word in words])).astype(float)
    return None
