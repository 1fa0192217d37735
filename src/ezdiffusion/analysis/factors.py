"""Finding the factors of a test, within or between subjects, and the estimates to compare."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Setting
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import column_name, fold
from ezdiffusion.design.coding import sign_of_correct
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
    """Every subset of the names, from the empty one to the one that has them all."""
    return [x for size in range(len(names) + 1) for x in combinations(names, size)]


def effects_by_name(factors: Iterable[str], covariates: list[str]) -> dict[str, tuple[str, ...]]:
    """Map each possible name in the column `effect` to its factors, any covariate first.

    That column joins the factors' names with colons. Splitting it at the colons would be unsafe,
    because a factor's own name may contain a colon.
    """
    effects = subsets(list(factors))[::-1]
    effects += [(name, *some) for name in covariates for some in effects if len(some) < 2]
    return {":".join(effect): effect for effect in effects}


def resolve(trials: Trials, cells: pl.DataFrame, within: Names, between: Names) -> Factors:
    """Check the factors that the user named, and spell them as the columns of `cells` are spelled.

    If no factor is named, every condition that has more than one level becomes a factor.
    """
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
    if congruency := trials.sample.congruency:  # a condition that repeats it could not be tested
        kept = [congruency.condition, *trials.sample.apart_from_congruency(varied)]
        varied = [name for name in varied if name in kept]
    return Factors(
        within=[name for name in varied if varies_within(cells, name)],
        between=[name for name in varied if not varies_within(cells, name)],
    )


def _require_column(trials: Trials, name: str) -> None:
    """Raise an error if the files lack the column.

    Trying to split the trials by the column raises that error, which lists the files' columns.
    """
    with_conditions(trials, [name])


def of_subjects(trials: Trials, column: str, subjects: list[str]) -> pl.Series:
    """The value of a column for each of the `subjects`. It is null for one who has none."""
    values = subject_values(trials, column)
    return pl.Series([values.get(subject) for subject in subjects], dtype=pl.String)


def comparable(sample: Sample, estimates: Estimates) -> dict[str, Floats]:
    """The main estimates, with drift toward the correct response so that stimuli can be averaged."""
    values = {name: estimates.values[name] for name in estimates.tested}
    if estimates.toward_upper and sample.stimulus is not None:
        for name in values:
            if estimates.table[name].signed:
                values[name] = values[name] * sign_of_correct(sample)
    return values


def comparable_at_scale(fit: Fit) -> dict[str, Floats]:
    """The estimates that `comparable` gives, converted to the scale of the fit's table."""
    values = comparable(fit.sample, fit.estimates)
    return {name: fit.spec.table[name].to_scale(x, fit.scale) for name, x in values.items()}
