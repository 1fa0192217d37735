"""What estimates predict, and how far trials lie from it.

The model's compiled functions (its kernels) are called directly, since EZ's non-decision time can
be negative, which a `Model` would refuse.
"""

from typing import NamedTuple

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.estimates import Estimates
from ezdiffusion.models.model import Model
from ezdiffusion.models.observation import ASSUMED, CONTAMINANTS, Observation, share_of_guesses

# A new RT may be faster than a fit allows. With no guesses, that one trial would have an infinite
# deviance, and every model would look equally bad.
LEAST_SHARE_OF_GUESSES = ASSUMED[CONTAMINANTS.name]


class Histograms(NamedTuple):
    """RT densities, with a row for errors and then a row for correct responses.

    `observed` has a density for each bin, and `predicted` has one for each of the `times`.
    """

    observed: Floats
    predicted: Floats
    times: Floats


def deviance(model: type[Model], sample: Sample, estimates: Estimates, source: Ints) -> Floats:
    """The deviance of each cell's trials under the estimates of cell number `source[cell]`."""
    deviances = np.full(len(sample), np.nan)
    upper = sample.upper
    mirrored = np.asarray(sample.stimulus == 0) if estimates.mirrored else np.zeros_like(upper)
    for cell in np.flatnonzero(estimates.has_estimate[source] & (sample.sizes > 0)):
        trials = np.arange(sample.offsets[cell], sample.offsets[cell + 1])
        observed = Observation.in_fits(sample.rt[trials].max())
        row = estimates.row(source[cell])
        share = max(float(share_of_guesses(model.table, row)), LEAST_SHARE_OF_GUESSES)
        deviances[cell] = 0
        for is_mirrored in np.unique(mirrored[trials]):
            own = trials[mirrored[trials] == is_mirrored]
            rows = model.table.mirrored(row[None], is_mirrored)
            logs = np.empty(len(own))
            model.kernels().log_density(sample.rt[own], upper[own], rows, logs)
            logs = observed.log_density(logs, sample.rt[own], share)
            deviances[cell] -= 2 * logs.sum()
    return deviances


def predicted_cdf(
    model: type[Model], sample: Sample, estimates: Estimates, cell: int, times: Floats
) -> Floats:
    """A cell's fitted probability of an error, and of a correct response, by each time."""
    if not estimates.has_estimate[cell]:
        return np.full((2, len(times)), np.nan)
    row = estimates.row(cell)
    # The share of the trials that called for the lower response, and for the upper one.
    shares = np.array([0, 1])
    if estimates.toward_upper or estimates.mirrored:
        shares = sample.stimulus_counts[cell] / sample.sizes[cell]
    both_times = np.tile(times, 2)
    total = np.zeros(len(both_times))
    for calls_for_upper in np.flatnonzero(shares).astype(bool):
        rows = model.table.mirrored(row[None], estimates.mirrored and not calls_for_upper)
        responses = np.repeat([not calls_for_upper, calls_for_upper], len(times))
        values = np.empty(len(both_times))
        model.kernels().cdf(both_times, responses, rows, values)
        total += shares[int(calls_for_upper)] * values
    observed = Observation.in_fits(sample.rt[sample.offsets[cell] : sample.offsets[cell + 1]].max())
    return observed.cdf(total, both_times, share_of_guesses(model.table, row)).reshape(2, -1)


def histograms(
    model: type[Model], sample: Sample, estimates: Estimates, cells: Ints, edges: Floats
) -> Histograms:
    """The observed and the predicted densities of the pooled RTs of some cells."""
    times = np.linspace(edges[0], edges[-1], 5 * len(edges))
    counts = np.zeros((2, len(edges) - 1))
    expected = np.zeros((2, len(times)))
    cells = cells[estimates.has_estimate[cells]]
    for cell in cells.tolist():
        own = slice(sample.offsets[cell], sample.offsets[cell + 1])
        rt = sample.rt[own]
        counts += [np.histogram(rt[sample.correct[own] == x], edges)[0] for x in (False, True)]
        expected += len(rt) * predicted_cdf(model, sample, estimates, cell, times)
    trials = max(sample.sizes[cells].sum(), 1)
    predicted = np.asarray(np.gradient(expected, times, axis=1)) / trials
    return Histograms(counts / np.diff(edges) / trials, predicted, times)
