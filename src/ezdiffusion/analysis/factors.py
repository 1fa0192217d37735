"""The two sides of a test: the factors, within or between subjects, and the estimates to compare."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Setting
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import column_name, fold
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.reading.columns import subject_values, with_conditions

Names = str | Sequence[str] | None


class Factors(NamedTuple):
    """The names of the factors that vary within subjects, and of those that vary between them."""

    within: list[str]
    between: list[str]


def as_list(names: Names) -> list[str]:
    """One name, several or none, as a list without repeats."""
    if isinstance(names, str):
        names = [names]
    return list(dict.fromkeys(column_name(name) for name in names or ()))


def subsets(names: list[str]) -> list[tuple[str, ...]]:
    """Every choice among the names, from none of them to all."""
    return [x for size in range(len(names) + 1) for x in combinations(names, size)]


def resolve(trials: Trials, cells: pl.DataFrame, within: Names, between: Names) -> Factors:
    """The factors, spelled as the cells spell them. If none is named, every condition is one."""
    conditions = [name for name in cells.columns if name != "subject"]
    spelling = {fold(name): name for name in conditions}
    named = Factors(
        within=[spelling.get(fold(name), name) for name in as_list(within)],
        between=[spelling.get(fold(name), name) for name in as_list(between)],
    )
    for name in named.within:
        if name in named.between:
            raise InputError(
                "within_and_between",
                "Give {name} as {--within} or as {--between}, not both.",
                name=name,
            )
        if name not in conditions:
            _require_column(trials, name)
            raise InputError(
                "not_split",
                "The trials were not split by {name}. Read them with {remedy}.",
                name=name,
                remedy=Setting(by=name),
            )
        if not varies_within(cells, name):
            raise InputError(
                "not_within_subjects",
                "Each subject has just one {name}. Use {remedy}.",
                name=name,
                remedy=Setting(between=name),
            )
    if named.within or named.between:
        return named
    varied = [name for name in spelling.values() if cells[name].n_unique() > 1]
    return Factors(
        within=[name for name in varied if varies_within(cells, name)],
        between=[name for name in varied if not varies_within(cells, name)],
    )


def _require_column(trials: Trials, name: str) -> None:
    """Splitting by a column that the files lack raises an error that lists those they have."""
    with_conditions(trials, [name])


def of_subjects(trials: Trials, column: str, subjects: list[str]) -> pl.Series:
    """The value of a column for each of the `subjects`. It is null for one who has none."""
    values = subject_values(trials, column)
    return pl.Series([values.get(subject) for subject in subjects], dtype=pl.String)


def comparable(sample: Sample, estimates: Estimates) -> dict[str, Floats]:
    """The main estimates, with drift toward the correct response so that stimuli can be averaged."""
    values = {name: estimates.values[name] for name in estimates.tested}
    if estimates.toward_upper and sample.stimulus is not None:
        calls_for_lower, calls_for_upper = sample.stimulus_counts.T
        sign = np.where(calls_for_lower > calls_for_upper, -1, 1)
        for name in values:
            if estimates.table[name].signed:
                values[name] = values[name] * sign
    return values


def comparable_at_scale(fit: Fit) -> dict[str, Floats]:
    """As `comparable`, at the scale of the fit's table."""
    values = comparable(fit.sample, fit.estimates)
    return {name: fit.spec.table[name].to_scale(x, fit.scale) for name, x in values.items()}
