"""EZ with a biased start: pairing the cells of the two stimuli, and giving each its estimates."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message
from ezdiffusion.data.sample import Sample
from ezdiffusion.design import coding
from ezdiffusion.estimation import flags
from ezdiffusion.estimation.estimates import Estimates, wald
from ezdiffusion.estimation.estimator import Spec
from ezdiffusion.estimation.ez import truncated
from ezdiffusion.estimation.ez.edges import edges_of
from ezdiffusion.estimation.ez.summaries import CORRECT, ERRORS, summarise

TOWARD_UPPER = np.array([[-1], [1]])  # the sign of each stimulus's correct response
START_FROM_ERRORS = Message(
    "ez2_truncated",
    "Where decisions were cut off, the start comes from the speed of errors, not the RT variances.",
)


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
        trials = _with_known_stimuli(sample).all_trials
        assert trials.stimulus is not None
        sample = trials.regroup(2 * trials.cell + trials.stimulus, cells).timeouts_apart()
    if sample.timeouts is not None:
        sample = replace(sample, timeouts=replace(sample.timeouts, response_coded=True))
    return replace(sample, response_coded=True)


def _with_known_stimuli(sample: Sample) -> Sample:
    """Time-outs whose stimulus is unknown belong to no cell, so then none are counted."""
    timeouts = sample.timeouts
    if timeouts is None or (timeouts.stimulus is not None and (timeouts.stimulus >= 0).all()):
        return sample
    return replace(sample, window=replace(sample.window, counts_timeouts=False), timeouts=None)


def estimate(sample: Sample, spec: Spec) -> Estimates:
    """Each cell's estimates. The two cells of a pair have the same boundary and start."""
    # Imported only now, since SciPy is slow to import and plain EZ does without it.
    from ezdiffusion.estimation.ez import ez2_equations, ez2_truncated

    summaries = summarise(sample, spec.pool_errors)
    edges = edges_of(sample, summaries, spec.pool_errors)
    pairs = _pairs(sample)
    paired = summaries.at(pairs)
    notes = [coding.describe(sample, mirrored=False)]
    of_truncation = {}
    errors = None
    with np.errstate(invalid="ignore", divide="ignore"):
        if edges is None:
            solution = ez2_equations.solve(paired, spec.pool_errors)
            if spec.intervals:
                errors = ez2_equations.standard_errors(solution, paired, spec.pool_errors)
        else:
            lags = sample.summary.mean[pairs, ERRORS] - sample.summary.mean[pairs, CORRECT]
            known = ez2_truncated.Pairs.of(paired, lags, edges.at(pairs), spec.pool_errors)
            solution = ez2_truncated.solve(known)
            if spec.intervals:
                errors = ez2_truncated.standard_errors(solution, known)
            for flag, is_raised in ez2_truncated.flags_of(solution, known).items():
                of_truncation[flag] = np.isin(np.arange(len(sample)), pairs[is_raised])
            notes += [truncated.NOTE, START_FROM_ERRORS]
    if errors is None:
        errors = ez2_equations.Solution._make(np.full_like(values, np.nan) for values in solution)
    solution = solution._replace(drift=solution.drift * TOWARD_UPPER)
    values = _by_cell(solution._asdict(), pairs, len(sample))
    intervals = {
        name: wald(spec.table[name], values[name], error)
        for name, error in _by_cell(errors._asdict(), pairs, len(sample)).items()
    }
    raised = summaries.flags_with(values["nondecision"]) | of_truncation
    raised[flags.NO_SOLUTION] = np.isnan(values["start"])
    return Estimates(spec.table, values, intervals, raised, notes=tuple(notes), toward_upper=True)


def _pairs(sample: Sample) -> Ints:
    """The cells of each subject and condition that has both stimuli, as stimuli by pairs."""
    stimulus_conditions = [name for name in sample.conditions if sample.tells_stimulus(name)]
    pair = sample.group_cells(sample.apart_from_stimulus(sample.cells.columns))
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
