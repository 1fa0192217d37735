"""What estimates predict, and how far trials lie from it."""

from typing import TYPE_CHECKING

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import Sample
from ezdiffusion.estimation.ez.least_squares import Targets
from ezdiffusion.estimation.ez.summaries import summarise
from ezdiffusion.estimation.interface import Estimates, Spec
from ezdiffusion.models.parameters import CORE, PARAMETERS

if TYPE_CHECKING:
    from ezdiffusion.models.ddm import Diffusion


def prediction_error(sample: Sample, estimates: Estimates, source: Ints, spec: Spec) -> Floats:
    """Each cell's deviance from the estimates of cell `source`: χ² of its summaries for EZ."""
    if spec.method == "ez":
        parameters = np.stack([estimates.values[name][source] for name in CORE], axis=-1)
        residuals = Targets.of(summarise(sample, spec.pool_errors)).residuals(parameters)[0]
        return np.asarray((residuals**2).sum(axis=-1))
    errors = np.full(len(sample), np.nan)
    upper = sample.upper
    turned = np.asarray(sample.stimulus == 0) if estimates.mirrored else np.zeros_like(upper)
    for cell in np.flatnonzero(
        np.isfinite(estimates.values["boundary"][source]) & (sample.sizes > 0)
    ):
        own = np.arange(sample.offsets[cell], sample.offsets[cell + 1])
        slowest, errors[cell] = sample.rt[own].max(), 0
        for sign in (1, -1)[: 1 + estimates.mirrored]:
            trials = own[turned[own] == (sign < 0)]
            model = cell_model(estimates, source[cell], slowest, sign)
            errors[cell] -= 2 * model.loglik(sample.rt[trials], upper[trials])
    return errors


def cell_model(estimates: Estimates, cell: int, slowest: float, sign: int = 1) -> "Diffusion":
    """A cell's fitted model at s = 1, with its drift multiplied by `sign`."""
    from ezdiffusion.models.ddm import Diffusion

    values = {name: float(x[cell]) for name, x in estimates.values.items()}
    values["drift"] *= sign
    return Diffusion(**values, scale=1.0, contaminant_rts=(0.0, slowest))


def predicted_cdf(sample: Sample, estimates: Estimates, cell: int, times: Floats) -> Floats:
    """A cell's fitted probability of an error, and of a correct response, by each time."""
    from ezdiffusion.engine.wiener.distribution import distribution

    if np.isnan(estimates.values["boundary"][cell]):
        return np.full((2, len(times)), np.nan)
    # The kernel itself, since EZ's non-decision time can be negative, which `Diffusion` refuses.
    row = np.array(
        [
            estimates.values[x][cell] if x in estimates.values else 0.5 * (x == "start")
            for x in PARAMETERS
        ]
    )
    row[4] **= 2
    named = estimates.toward_upper or estimates.mirrored
    shares = sample.stimulus_counts[cell] / sample.sizes[cell] if named else np.array([0, 1])
    both, total, out = np.tile(times, 2), np.zeros(2 * len(times)), np.empty(2 * len(times))
    for stimulus in np.flatnonzero(shares):
        own = row * np.where(
            (np.arange(len(row)) == 0) & estimates.mirrored & (stimulus == 0), -1, 1
        )
        distribution(both, np.repeat([stimulus == 0, stimulus == 1], len(times)), own[None], out)
        total += shares[stimulus] * out
    slowest = sample.rt[sample.offsets[cell] : sample.offsets[cell + 1]].max()
    return np.asarray((1 - row[7]) * total + row[7] * np.clip(both / slowest, 0, 1) / 2).reshape(
        2, -1
    )


def histograms(
    sample: Sample, estimates: Estimates, cells: Ints, edges: Floats
) -> tuple[Floats, Floats, Floats]:
    """Errors and correct responses of some cells together: the observed density in each bin, and
    the predicted density at five times as many times, which come last."""
    times = np.linspace(edges[0], edges[-1], 5 * len(edges))
    observed, predicted, n = np.zeros((2, len(edges) - 1)), np.zeros((2, len(times))), 0
    for cell in cells[np.isfinite(estimates.values["boundary"][cells])].tolist():
        rt, correct = (
            x[sample.offsets[cell] : sample.offsets[cell + 1]] for x in (sample.rt, sample.correct)
        )
        observed += [np.histogram(rt[correct == side], edges)[0] for side in (False, True)]
        predicted += len(rt) * predicted_cdf(sample, estimates, cell, times)
        n += len(rt)
    density = np.asarray(np.gradient(predicted, times, axis=1))
    return observed / np.diff(edges) / max(n, 1), density / max(n, 1), times
