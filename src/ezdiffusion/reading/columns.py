"""Putting more of the trials' columns to use, after they have been read."""

from collections.abc import Iterable

import polars as pl

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import listing
from ezdiffusion.base.shell import as_options
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import column_name, fold
from ezdiffusion.reading.cells import split_name
from ezdiffusion.reading.guessing.software import PLAINLY_CONDITIONS


def with_conditions(trials: Trials, names: Iterable[str]) -> tuple[Trials, list[str]]:
    """Trials whose cells are split by these columns too, and each one's name among the cells."""
    names = [column_name(name) for name in names]
    known = {fold(name): name for name in trials.sample.conditions}
    if new := list({fold(name): name for name in names if fold(name) not in known}.values()):
        trials = trials.extended(conditions=new)
    return trials, [known.setdefault(fold(name), split_name(name)[1]) for name in names]


def with_plain_conditions(trials: Trials) -> Trials:
    """If not split at all: split by the columns named like conditions, or by the only one."""
    names = [x for x in trials.candidates if x != trials.recipe.stimulus]
    named = [x for x in names if PLAINLY_CONDITIONS.fullmatch(fold(x))]
    chosen = named if 0 < len(named) <= 2 else names if len(names) == 1 else []
    return trials.extended(chosen) if chosen and not trials.sample.conditions else trials


def with_predictors(trials: Trials, names: list[str]) -> Trials:
    """Trials that carry these columns' numbers, in `sample.predictors`."""
    return trials.extended(predictors=names)


def subject_values(trials: Trials, name: str) -> dict[str, str]:
    """Each subject's one value of a column."""
    trials, (name,) = with_conditions(trials, [name])
    pairs = trials.sample.cells.select("subject", name).unique(maintain_order=True)
    if len(
        several := pairs.filter(pl.col("subject").is_duplicated())["subject"].unique(
            maintain_order=True
        )
    ):
        raise InputError(
            f"Subject {listing(several)} has more than one {name}. If it is a condition, use "
            f"{as_options(within=name)}; if ids repeat across groups, add {as_options(subject=name)}."
        )
    return dict(pairs.iter_rows())
