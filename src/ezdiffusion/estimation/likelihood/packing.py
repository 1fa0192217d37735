"""Trials in the order and form that the engine takes.

`design.blocks` explains the terms block, unit and pattern, and `engine.likelihood` the term run.
"""

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints, Mask
from ezdiffusion.data.sample import Sample, sort_by_cell
from ezdiffusion.data.window import Window
from ezdiffusion.design.blocks import Design
from ezdiffusion.engine import likelihood as engine
from ezdiffusion.engine.censoring import WINDOW_TIMES
from ezdiffusion.engine.kernels import EXACT, NO_MODEL
from ezdiffusion.engine.lanes import WIDTH
from ezdiffusion.estimation.likelihood.bins import BEYOND_LAST_EDGE, Entries, into_bins
from ezdiffusion.estimation.likelihood.spans import are_truncated, find_spans, window_times
from ezdiffusion.models.observation import Observation

OUTCOMES = 3
LOWER, UPPER, TIMEOUT = range(OUTCOMES)


def pack(
    sample: Sample, design: Design, mirrored: Mask, binned: bool, guesses_until: float = 0.0
) -> tuple[engine.Data, Ints]:
    """The data, not yet bound to a model, and the first run of each block.

    A run has the trials of one span that agree in their response. `mirrored` has an entry for each
    of `sample.all_trials`. The guesses range up to a cell's slowest RT, or else to `guesses_until`.
    """
    trials = sample.all_trials
    window = sample.window
    has_window = window.needs_correction
    units, place_in_block, position = _order_of_units(design)
    spans = find_spans(trials, position[design.trial_unit], mirrored, binned)
    fitted_spans = int(np.searchsorted(spans.position, len(units)))
    rt, sizes = _sorted_responses(trials, spans.of_trial, fitted_spans)

    # The CDF of a response is needed even where the response was never given.
    has_run = (sizes[:, :TIMEOUT] > 0) | has_window
    if window.go_no_go:
        has_run[:, LOWER] = False
    span, response = np.nonzero(has_run)
    offsets = np.append(0, np.cumsum(sizes[span, response]))
    cell = design.unit_cell[units[spans.position[span]]]
    slowest = np.maximum(sample.slowest_rts[cell, None], guesses_until)
    deadline = spans.deadline[span]
    entries, guesses = _entries(rt, offsets, slowest, window, deadline, binned)

    runs = np.zeros((len(offsets), engine.RUN_COLUMNS), np.int64)
    runs[:-1, engine.UNIT] = place_in_block[spans.position[span]]
    runs[:-1, engine.IS_UPPER] = response == UPPER
    runs[:-1, engine.SIGN] = np.where(spans.is_mirrored[span], -1, 1)
    runs[:-1, engine.CONGRUENCY] = sample.congruency_codes[cell]
    if has_window:
        times = window_times(window, deadline, sizes[span, TIMEOUT])
        entries = _with_times(entries, times, guesses)
        runs[:-1, engine.ENDS_SPAN] = response == UPPER
        runs[:-1, engine.RESPONSES] = sizes[span, LOWER] + sizes[span, UPPER]
        runs[:-1, engine.TIMEOUTS] = sizes[span, TIMEOUT]
        runs[:-1, engine.IS_TRUNCATED] = are_truncated(window, deadline)
    runs[:, engine.FIRST] = entries.offsets
    first_units = np.append(np.flatnonzero(place_in_block == 0), len(units))
    first_runs = np.searchsorted(spans.position[span], first_units)
    return _as_data(entries, runs, binned, has_window), first_runs


def _order_of_units(design: Design) -> tuple[Ints, Ints, Ints]:
    """The fitted units in the engine's order, their places in their blocks, and each unit's position."""
    units = np.concatenate([pattern.units.ravel() for pattern in design.patterns])
    place_in_block = np.concatenate(
        [np.arange(x.units.size) % x.units.shape[1] for x in design.patterns]
    )
    position = np.full(len(design.unit_cell), len(units))  # units that are not fitted come last
    position[units] = np.arange(len(units))
    return units, place_in_block, position


def _entries(
    rt: Floats, offsets: Ints, slowest: Floats, window: Window, deadline: Floats, binned: bool
) -> tuple[Entries, Observation]:
    """The runs' trials or bins, and their guesses. `slowest` and `deadline` have a row for each run."""
    if binned:
        guesses = Observation.in_fits(BEYOND_LAST_EDGE * slowest, window.go_no_go)
        end = np.minimum(window.slowest, deadline)
        return into_bins(rt, offsets, guesses, window.fastest, end), guesses
    guesses = Observation.in_fits(slowest, window.go_no_go)
    of_guess = np.repeat(guesses.guess_density, np.diff(offsets))
    return Entries(rt, np.ones(len(rt)), of_guess, offsets), guesses


def _sorted_responses(trials: Sample, span: Ints, fitted_spans: int) -> tuple[Floats, Ints]:
    """The RTs of the fitted spans by span and response, and a count of each span's outcomes."""
    outcome = np.where(np.isinf(trials.rt), TIMEOUT, trials.upper)
    order, offsets = sort_by_cell(span * OUTCOMES + outcome, (int(span.max()) + 1) * OUTCOMES)
    rt = trials.rt[order[: offsets[fitted_spans * OUTCOMES]]]
    return rt[np.isfinite(rt)], np.diff(offsets).reshape(-1, OUTCOMES)[:fitted_spans]


def _with_times(entries: Entries, times: Floats, guesses: Observation) -> Entries:
    """Add each run's row of `times` at its end."""
    places = np.repeat(entries.offsets[1:], WINDOW_TIMES)
    return Entries(
        rt=np.insert(entries.rt, places, times.ravel()),
        counts=np.insert(entries.counts, places, 0),
        of_guess=np.insert(entries.of_guess, places, guesses.guess_cdf(times).ravel()),
        offsets=entries.offsets + WINDOW_TIMES * np.arange(len(entries.offsets)),
    )


def _as_data(entries: Entries, runs: Ints, binned: bool, has_window: bool) -> engine.Data:
    padding = np.ones(WIDTH)  # the engine reads this many entries at a time
    return engine.Data(
        rt=np.append(entries.rt, padding),
        counts=np.append(entries.counts, padding),
        of_guess=np.append(entries.of_guess, padding),
        runs=runs,
        binned=binned,
        has_window=has_window,
        effort=EXACT,
        model=NO_MODEL,
    )
