"""EZ with a biased start: pairing the cells of the two stimuli, and giving each its estimates."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.data.sample import Sample
from ezdiffusion.design import coding
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, wald
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez.summaries import summarise

TOWARD_UPPER = np.array([[-1], [1]])  # the sign of each stimulus's correct response


def by_stimulus(sample: Sample) -> Sample:
    """The trials with a cell for each stimulus."""
    if sample.stimulus is None or (sample.stimulus < 0).any() or not (sample.stimulus == 0).any():
        raise InputError(
            "stimulus_needed",
            "ez2 needs to know each trial's stimulus, of two. Add {--response} and {--stimulus}.",
        )
    if not any(map(sample.tells_stimulus, sample.conditions)):
        name = "stimulus_class" if "stimulus" in sample.conditions else "stimulus"
        labels = pl.Series(name, list(sample.responses) * len(sample))
        # Each cell becomes two consecutive cells, the first for the lower stimulus.
        cells = sample.cells[np.repeat(np.arange(len(sample)), 2)].with_columns(labels)
        sample = sample.regroup(2 * sample.cell + sample.stimulus, cells)
    return replace(sample, response_coded=True)


def estimate(sample: Sample, spec: Spec) -> Estimates:
    """Each cell's estimates. The two cells of a pair have the same boundary and start."""
    # Imported only now, since SciPy is slow to import and plain EZ does without it.
    from ezdiffusion.estimation.ez.ez2_equations import Solution, solve, standard_errors

    summaries = summarise(sample, spec.pool_errors)
    pairs = _pairs(sample)
    paired = summaries.at(pairs)
    with np.errstate(invalid="ignore", divide="ignore"):
        solution = solve(paired, spec.pool_errors)
        if spec.intervals:
            errors = standard_errors(solution, paired, spec.pool_errors)
        else:
            errors = Solution._make(np.full_like(values, np.nan) for values in solution)
    solution = solution._replace(drift=solution.drift * TOWARD_UPPER)
    values = _by_cell(solution._asdict(), pairs, len(sample))
    intervals = {
        name: wald(spec.table[name], values[name], error)
        for name, error in _by_cell(errors._asdict(), pairs, len(sample)).items()
    }
    raised = summaries.flags_with(values["nondecision"])
    raised[flags.NO_SOLUTION] = np.isnan(values["start"])
    note = coding.describe(sample, mirrored=False)
    return Estimates(spec.table, values, intervals, raised, notes=(note,), toward_upper=True)


def _pairs(sample: Sample) -> Ints:
    """The cells of each subject and condition that has both stimuli, as stimuli by pairs."""
    stimulus_conditions = [name for name in sample.conditions if sample.tells_stimulus(name)]
    pair = sample.group_cells(
        [name for name in sample.cells.columns if name not in stimulus_conditions]
    )
    cell, stimulus = np.nonzero(sample.stimulus_counts)
    pairs = np.full((2, pair.max() + 1), -1)
    pairs[stimulus, pair[cell]] = cell
    is_filled = pairs >= 0
    if is_filled.sum() < len(cell):  # a pair has several cells for the same stimulus
        raise InputError(
            "stimulus_split",
            "ez2 pairs one cell for each stimulus, but {conditions} splits a stimulus into several. "
            "Leave it out of {--by}, or use {--method simple} with formulas.",
            conditions=stimulus_conditions,
        )
    return pairs[:, is_filled.all(axis=0)]


def _by_cell(solution: Mapping[str, Floats], pairs: Ints, cells: int) -> dict[str, Floats]:
    """Each parameter with an entry for each cell, which is NaN if the cell is in no pair."""
    columns = {}
    for name, values in solution.items():
        columns[name] = np.full(cells, np.nan)
        columns[name][pairs] = values
    return columns
