"""Which conditions vary within subjects, and which between them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.shell import as_options
from ezdiffusion.data.sample import Sample, varies_within
from ezdiffusion.data.trials import Trials
from ezdiffusion.data.values import column_name, fold
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.reading.columns import with_conditions

Names = str | Sequence[str] | None


def as_list(names: Names) -> list[str]:
    given = [names] if isinstance(names, str) else names or ()
    return list(dict.fromkeys(map(column_name, given)))


def resolve(
    trials: Trials, cells: pl.DataFrame, within: Names, between: Names
) -> tuple[list[str], list[str]]:
    """The factors by their names among the cells. If none is named, every condition is one."""
    known = {fold(name): name for name in cells.columns[1:]}
    inner, outer = ([known.get(fold(x), x) for x in as_list(names)] for names in (within, between))
    for name in inner:
        if name not in cells.columns[1:]:
            with_conditions(trials, [name])  # it says so if there is no such column
            raise InputError(f"The trials were not split by {name}. Read them with by={name!r}.")
        if not varies_within(cells, name):
            raise InputError(f"Each subject has just one {name}. Use {as_options(between=name)}.")
    if inner or outer:
        return inner, outer
    varied = [name for name in known.values() if cells[name].n_unique() > 1]
    inner = [name for name in varied if varies_within(cells, name)]
    return inner, [name for name in varied if name not in inner]


def comparable(sample: Sample, estimates: Estimates) -> dict[str, Floats]:
    """The main estimates, with drift toward the correct response so that stimuli can be averaged."""
    values = {name: estimates.values[name] for name in estimates.tested}
    if estimates.toward_upper and sample.stimulus is not None:
        lower, upper = sample.stimulus_counts.T
        for name in values:
            if estimates.table[name].signed:
                values[name] = values[name] * np.where(lower > upper, -1, 1)
    return values


def comparable_at_scale(fit: Fit) -> dict[str, Floats]:
    """As `comparable`, at the scale of the fit's table."""
    values = comparable(fit.sample, fit.estimates)
    return {name: fit.spec.table[name].to_scale(x, fit.scale) for name, x in values.items()}
