"""What estimates predict, and how far trials lie from it."""

from typing import TYPE_CHECKING

import numpy as np

from ezdiffusion.base.arrays import Floats, Ints
from ezdiffusion.data.sample import Sample
from ezdiffusion.fitting.interface import Estimates, Spec
from ezdiffusion.fitting.least_squares import Targets
from ezdiffusion.fitting.summaries import summarise
from ezdiffusion.model.parameters import CORE

if TYPE_CHECKING:
    from ezdiffusion.model.diffusion import Diffusion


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
    from ezdiffusion.model.diffusion import Diffusion

    values = {name: float(x[cell]) for name, x in estimates.values.items()}
    values["drift"] *= sign
    return Diffusion(**values, scale=1.0, contaminant_rts=(0.0, slowest))
