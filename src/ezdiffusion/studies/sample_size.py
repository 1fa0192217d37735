"""Searching for the fewest participants that give the power that is wanted."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.studies.rejections import Experiment, PowerStudy

MOST_PARTICIPANTS = 2000
PRECISION = 0.03  # The search ends when the number of participants is known to within this share.


class SampleSizes(NamedTuple):
    """What a search found.

    Attributes:
        table: The rates of all the designs that were simulated.
        smallest: The row of the smallest design for each effect, number of trials and method.
    """

    table: pl.DataFrame
    smallest: pl.DataFrame


def search(
    study: PowerStudy,
    table: pl.DataFrame,
    experiments: list[Experiment],
    methods: tuple[str, ...],
    target: float,
) -> SampleSizes:
    """Find the fewest participants that reach the `target` power, by simulating more designs.

    The search starts from the `experiments`, whose rates are already in the `table`.
    """
    # Experiments that differ only in their number of participants share one search.
    fewest = min(experiment.participants for experiment in experiments)
    starts = [experiment for experiment in experiments if experiment.participants == fewest]
    smallest = []
    for experiment, method in product(starts, methods):
        rows = _power_curve(table, experiment, method)
        if rows.is_empty():
            raise InputError(
                "effect_not_estimated",
                "{method} does not estimate {parameter}, so it has no power to aim for.",
                method=method,
                parameter=experiment.effect_on,
            )
        while participants := _next_size(rows, target, study.alpha):
            more = study.rates([replace(experiment, participants=participants)], (method,))
            table = pl.concat([table, more]).unique(
                ["effect", "trials", "participants", "method", "tested"], maintain_order=True
            )
            rows = _power_curve(table, experiment, method)
        rows = rows.sort("participants")
        enough = rows.filter(pl.col("rejection_rate") >= target)
        smallest.append(rows.tail(1) if enough.is_empty() else enough.head(1))
    return SampleSizes(
        table=table.sort("effect", "trials", "participants", maintain_order=True),
        smallest=pl.concat(smallest),
    )


def _power_curve(table: pl.DataFrame, experiment: Experiment, method: str) -> pl.DataFrame:
    """The rows with a method's power in an experiment, at any number of participants."""
    return table.filter(
        method=method,
        tested=experiment.effect_on,
        trials=experiment.protocol.trials,
        effect=experiment.effect,
    )


def _next_size(curve: pl.DataFrame, target: float, alpha: float) -> int | None:
    """The number of participants to try next, or None if the search is over."""
    power: dict[int, float] = dict(curve["participants", "rejection_rate"].rows())
    enough = min((n for n in power if power[n] >= target), default=MOST_PARTICIPANTS + 1)
    too_few = max((n for n in power if n < enough), default=1)
    if enough - too_few <= max(1, PRECISION * enough):
        return None
    # The expected t grows with the square root of the sample size. That rule extrapolates from the
    # size whose power is nearest to the target.
    nearest = min(power, key=lambda n: abs(power[n] - target))
    guess = nearest * (_expected_t(target, alpha) / _expected_t(power[nearest], alpha)) ** 2
    # The guess is kept away from the sizes already tried, so that each step narrows the range:
    # by about 3% of the size, and by a fifth of the range once both of its ends are known.
    least_step = max(1, too_few // 30)
    if enough <= MOST_PARTICIPANTS:
        least_step = max(least_step, (enough - too_few) // 5)
    # A step of over half the range could lead back to a size that has been tried.
    least_step = min(least_step, (enough - too_few) // 2)
    return int(min(max(guess, too_few + least_step), enough - least_step))


def _expected_t(power: float, alpha: float) -> float:
    """The mean of a test statistic that has this power, by the normal approximation."""
    return float(ndtri(np.clip(power, alpha, 0.999)) - ndtri(alpha / 2))


def verdicts(smallest: pl.DataFrame, target: float, within: bool) -> list[Message]:
    """A note for each search, which gives the smallest design or says that there is none."""
    notes = []
    for row in smallest.iter_rows(named=True):
        goal = Message(
            "power_wanted",
            "For power {target:g} on an effect of {effect:.3g} by {method}",
            target=target,
            effect=row["effect"],
            method=row["method"],
        )
        design = Message(
            "design",
            "{participants:,} {who} with {trials:,} trials ({power:.2f})",
            participants=row["participants"],
            who="participants" if within else "participants a group",
            trials=row["trials"],
            power=row["rejection_rate"],
        )
        if row["rejection_rate"] >= target:
            note = Message(
                "smallest_design",
                "{goal}, the smallest design is {design}.",
                goal=goal,
                design=design,
            )
        else:
            note = Message(
                "target_out_of_reach",
                "{goal}, it is out of reach even for {design}.",
                goal=goal,
                design=design,
            )
        notes.append(note)
    return notes
