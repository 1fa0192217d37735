"""What estimates predict of the trials that an experiment records.

The model's compiled functions (its kernels) are called directly, since EZ's non-decision time can
be negative, which a `Model` would refuse.
"""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.models.model import Model
from ezdiffusion.models.observation import Observation, share_of_guesses, share_of_omissions

# Deadlines that change from trial to trial are represented by these quantiles of them.
DEADLINE_QUANTILES = (np.arange(8) + 0.5) / 8


class Histograms(NamedTuple):
    """RT densities, with a row for errors and then a row for correct responses.

    `observed` has a density for each bin, and `predicted` has one for each of the `times`.
    """

    observed: Floats
    predicted: Floats
    times: Floats


def predicted_cdf(
    model: type[Model], sample: Sample, estimates: Estimates, cell: int, times: Floats
) -> Floats:
    """The share of a cell's responses that are errors by each time, and the share that are correct.

    As in the data, the responses are only those within the cut-offs and the deadline.
    """
    if not estimates.has_estimate[cell] or sample.sizes[cell] == 0:
        return np.full((2, len(times)), np.nan)
    window = sample.window
    if not window.needs_correction:
        return _response_cdf(model, sample, estimates, cell, times)
    cdfs = []
    for end in np.minimum(_deadlines(sample, cell), window.slowest):
        within = np.append(np.clip(times, window.fastest, end), [window.fastest, end])
        cdf = _response_cdf(model, sample, estimates, cell, within)
        at_times, at_fastest, at_end = np.split(cdf, [len(times), len(times) + 1], axis=1)
        cdfs.append((at_times - at_fastest) / max((at_end - at_fastest).sum(), 1e-300))
    return np.asarray(np.mean(cdfs, axis=0))


def predicted_timeouts(model: type[Model], sample: Sample, estimates: Estimates) -> Floats:
    """Each cell's fitted share of trials with no response, among those that the cut-offs keep."""
    window = sample.window
    shares = np.full(len(sample), np.nan)
    for cell in np.flatnonzero(estimates.has_estimate).tolist():
        deadlines = _deadlines(sample.all_trials, cell)
        times = np.broadcast_arrays(
            deadlines, np.minimum(deadlines, window.slowest), window.fastest
        )
        cdf = _response_cdf(model, sample, estimates, cell, np.ravel(times)).sum(axis=0)
        at_deadline, at_end, at_fastest = cdf.reshape(len(times), -1)
        timeout = np.mean(1 - at_deadline)
        shares[cell] = timeout / (timeout + np.mean(at_end - at_fastest))
    return shares


def share_past_end(model: type[Model], sample: Sample, estimates: Estimates) -> Floats:
    """The share of each cell's fitted decisions that come after its deadline or cut-off."""
    trials = sample.all_trials
    cells = np.flatnonzero(estimates.has_estimate)
    ends = np.bincount(trials.cell, np.broadcast_to(trials.window.end, len(trials.rt)), len(sample))
    times = np.repeat(ends[cells] / trials.sizes[cells], 2)
    in_time = np.zeros(len(times))
    if len(cells):
        responses = np.tile([False, True], len(cells))
        model.kernels().cdf(times, responses, estimates.rows[cells], in_time)
    shares = np.full(len(sample), np.nan)
    shares[cells] = 1 - in_time.reshape(-1, 2).sum(axis=1)
    return shares


def _deadlines(trials: Sample, cell: int) -> Floats:
    """The deadline of a cell's trials, or a few that stand for equal parts of them."""
    deadlines = trials.window.deadlines(len(trials.rt))[
        trials.offsets[cell] : trials.offsets[cell + 1]
    ]
    if (deadlines == deadlines[0]).all():
        return deadlines[:1]
    return np.quantile(deadlines, DEADLINE_QUANTILES, method="inverted_cdf")


def _response_cdf(
    model: type[Model], sample: Sample, estimates: Estimates, cell: int, times: Floats
) -> Floats:
    """A cell's fitted probability of an error, and of a correct response, by each time."""
    row = estimates.rows[cell]
    guesses = Observation.in_fits(sample.slowest_rts[cell], sample.window.go_no_go)
    # The share of the trials that called for the lower response, and for the upper one.
    shares = np.array([0, 1])
    if estimates.toward_upper or estimates.mirrored:
        shares = sample.stimulus_counts[cell] / sample.stimulus_counts[cell].sum()
    both_times = np.tile(times, 2)
    total = np.zeros(len(both_times))
    for calls_for_upper in np.flatnonzero(shares).astype(bool):
        rows = model.table.mirrored(row[None], estimates.mirrored and not calls_for_upper)
        is_upper = np.repeat([not calls_for_upper, calls_for_upper], len(times))
        values = np.empty(len(both_times))
        model.kernels().cdf(both_times, is_upper, rows, values)
        values = guesses.cdf(values, both_times, share_of_guesses(model.table, row))
        if sample.window.go_no_go:
            values[~is_upper] = 0  # a decision to withhold is no response
        total += shares[int(calls_for_upper)] * values
    return np.asarray((1 - share_of_omissions(model.table, row)) * total.reshape(2, -1))


def histograms(
    model: type[Model], sample: Sample, estimates: Estimates, cells: Ints, edges: Floats
) -> Histograms:
    """The observed and the predicted densities of the pooled RTs of some cells."""
    times = np.linspace(edges[0], edges[-1], 5 * len(edges))
    counts = np.zeros((2, len(edges) - 1))
    expected = np.zeros((2, len(times)))
    cells = cells[estimates.has_estimate[cells] & (sample.sizes[cells] > 0)]
    for cell in cells.tolist():
        own = slice(sample.offsets[cell], sample.offsets[cell + 1])
        rt = sample.rt[own]
        counts += [np.histogram(rt[sample.correct[own] == x], edges)[0] for x in (False, True)]
        expected += len(rt) * predicted_cdf(model, sample, estimates, cell, times)
    trials = max(sample.sizes[cells].sum(), 1)
    predicted = np.asarray(np.gradient(expected, times, axis=1)) / trials
    return Histograms(counts / np.diff(edges) / trials, predicted, times)
