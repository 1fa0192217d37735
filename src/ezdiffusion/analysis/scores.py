"""The scores whose reliability is measured: estimates, and differences between conditions."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from ezdiffusion.analysis.subject_means import level_names
from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import group_numbers
from ezdiffusion.data.values import Labels
from ezdiffusion.design.formulas import formulas_among
from ezdiffusion.estimation.estimator import Spec

LEAST_SUBJECTS = 4
MOST_LEVELS = 6  # A condition with more levels, such as the item, has too many pairs to show.


class Score(NamedTuple):
    """One row of the table of reliabilities, with the numbers behind it.

    Attributes:
        levels: For each condition, a level or a difference such as "hard - easy".
        parameter: The name of the parameter.
        values: The last axis is the subject, and the one before it is the half or the occasion.
    """

    levels: dict[str, str]
    parameter: str
    values: Floats


def of_conditions(cells: pl.DataFrame, estimates: Mapping[str, Floats]) -> Iterator[Score]:
    """Each parameter in each combination of conditions. The estimates' last axis is the cell."""
    combination = group_numbers(cells, cells.columns[1:])
    for number in np.unique(combination):
        chosen = np.flatnonzero(combination == number)
        for name, values in estimates.items():
            yield Score(_levels(cells, chosen[0]), name, values[..., chosen])


def of_differences(
    cells: pl.DataFrame, estimates: Mapping[str, Floats], spec: Spec
) -> Iterator[Score]:
    """Each parameter's difference between each two levels of a condition within subjects."""
    formulas = formulas_among(spec.rules)
    for condition in cells.columns[1:]:
        for levels, earlier, later in _pairs(cells, condition):
            for name, values in estimates.items():
                if name in formulas and condition not in formulas[name].columns:
                    continue
                difference = values[..., later] - values[..., earlier]
                # A method may tie a parameter with no formula, as ez2 does over the stimuli.
                if not _is_always_zero(difference):
                    yield Score(levels, name, difference)


def _pairs(cells: pl.DataFrame, condition: str) -> Iterator[tuple[dict[str, str], Ints, Ints]]:
    """For each difference, its labels and the earlier and later cell of each subject with both."""
    labels = Labels.of(cells[condition]).rename(str)
    names = level_names(labels)
    if len(names) > MOST_LEVELS:
        return
    others = [name for name in cells.columns[1:] if name != condition]
    combination = group_numbers(cells, others)
    # Each row of this grid has the cells that differ only in the condition. A missing one is −1.
    row = group_numbers(cells, ["subject", *others])
    grid = np.full((row.max() + 1, len(names)), -1)
    grid[row, labels.codes] = np.arange(cells.height)
    for first, second in combinations(range(len(names)), 2):
        pairs = grid[:, [first, second]]
        earlier, later = pairs[(pairs >= 0).all(axis=1)].T
        contrast = {condition: f"{names[second]} - {names[first]}"}
        for number in np.unique(combination[earlier]):
            chosen = combination[earlier] == number
            yield _levels(cells, earlier[chosen][0]) | contrast, earlier[chosen], later[chosen]


def _levels(cells: pl.DataFrame, cell: int) -> dict[str, str]:
    return {name: cells[name][int(cell)] for name in cells.columns[1:]}


def _is_always_zero(differences: Floats) -> bool:
    known = differences[np.isfinite(differences)]
    return bool(known.size and np.abs(known).max() < 1e-10)
